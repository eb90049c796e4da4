// Package fleet launches machines with CreateFleet, exactly once for each launch ID.
package fleet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/machine"
)

// requestVersion must change with any change to the call that a stored request gives: EC2 refuses
// a repeat that differs from the first call.
const requestVersion = 1

// Request is the stored form of a CreateFleet call. It is kept on every claim, so it is brief.
type Request struct {
	Version int `json:"version"`
	// Author names the process that prepared the request. Any other cannot know whether it was sent.
	Author           string            `json:"author"`
	CapacityType     string            `json:"capacityType"`
	Context          string            `json:"context,omitempty"`
	Tags             map[string]string `json:"tags"`
	SecurityGroups   []string          `json:"securityGroups"`
	InPlacementGroup bool              `json:"inPlacementGroup,omitempty"`
	Dedicated        bool              `json:"dedicated,omitempty"`
	CapacityBlock    bool              `json:"capacityBlock,omitempty"`
	// Subnets has one subnet for each zone.
	Subnets   map[string]Subnet `json:"subnets"`
	Templates []Template        `json:"templates"`
}

// Subnet is the subnet to use in a zone.
type Subnet struct {
	ID string `json:"id"`
	// Spare is whether the zone has another to try when this one is full.
	Spare bool `json:"spare,omitempty"`
}

// Template is a launch template with the types that it is for.
type Template struct {
	Name        string `json:"name"`
	Image       string `json:"image"`
	Reservation string `json:"reservation,omitempty"`
	Types       []Type `json:"types"`
}

// Type is an instance type in some zones. The lowest rank is tried first.
type Type struct {
	Name  string   `json:"name"`
	Rank  int      `json:"rank"`
	Zones []string `json:"zones"`
}

func decode(stored json.RawMessage) (*Request, error) {
	var request Request
	if err := json.Unmarshal(stored, &request); err != nil {
		return nil, err
	}
	if request.Version != requestVersion {
		return nil, fmt.Errorf("version %d is not known", request.Version)
	}
	if len(request.Templates) == 0 {
		return nil, errors.New("it names no launch template")
	}
	return &request, nil
}

// Input returns the call for a number of machines.
func (r *Request) Input(launchID string, count int) *ec2.CreateFleetInput {
	tags := map[string]string{machine.TagLaunchID: launchID}
	maps.Copy(tags, r.Tags)
	input := &ec2.CreateFleetInput{
		Type: new(ec2.FleetTypeInstant), ClientToken: &launchID, Context: client.Optional(r.Context),
		TagSpecifications: client.TagEach(tags, ec2.ResourceTypeFleet, ec2.ResourceTypeInstance, ec2.ResourceTypeVolume),
		TargetCapacitySpecification: &ec2.TargetCapacitySpecificationRequest{
			TotalTargetCapacity: new(int64(count)), DefaultTargetCapacityType: new(ec2.DefaultTargetCapacityTypeOnDemand),
		},
	}
	switch {
	case r.CapacityBlock:
		input.TargetCapacitySpecification.DefaultTargetCapacityType = new(ec2.DefaultTargetCapacityTypeCapacityBlock)
	case r.CapacityType == api.Spot:
		input.TargetCapacitySpecification.DefaultTargetCapacityType = new(ec2.DefaultTargetCapacityTypeSpot)
		input.SpotOptions = &ec2.SpotOptionsRequest{AllocationStrategy: new(ec2.SpotAllocationStrategyPriceCapacityOptimized)}
	default:
		// EC2 follows the plan's order, so that the plan's prices decide and consolidation agrees with the launch.
		input.OnDemandOptions = &ec2.OnDemandOptionsRequest{AllocationStrategy: new(ec2.FleetOnDemandAllocationStrategyPrioritized)}
	}
	for _, template := range r.Templates {
		input.LaunchTemplateConfigs = append(input.LaunchTemplateConfigs, &ec2.FleetLaunchTemplateConfigRequest{
			LaunchTemplateSpecification: &ec2.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &template.Name, Version: new("$Latest")},
			Overrides:                   r.overrides(template),
		})
	}
	return input
}

func (r *Request) overrides(template Template) (overrides []*ec2.FleetLaunchTemplateOverridesRequest) {
	for _, t := range template.Types {
		for _, zone := range t.Zones {
			override := &ec2.FleetLaunchTemplateOverridesRequest{InstanceType: &t.Name, AvailabilityZone: &zone, SubnetId: new(r.Subnets[zone].ID)}
			if r.CapacityType != api.Spot && !r.CapacityBlock {
				override.Priority = new(float64(t.Rank))
			}
			overrides = append(overrides, override)
		}
	}
	return overrides
}

// capacityPool is an instance type in a zone.
type capacityPool struct{ instanceType, zone string }

// poolOf reads which override a part of a reply is about. What the reply leaves out stays empty.
func (r *Request) poolOf(echo *ec2.LaunchTemplateAndOverridesResponse) capacityPool {
	if echo == nil || echo.Overrides == nil {
		return capacityPool{}
	}
	p := capacityPool{instanceType: aws.StringValue(echo.Overrides.InstanceType)}
	for zone, subnet := range r.Subnets {
		if aws.StringValue(echo.Overrides.AvailabilityZone) == zone || aws.StringValue(echo.Overrides.SubnetId) == subnet.ID {
			p.zone = zone
		}
	}
	return p
}

func (r *Request) templateOf(p capacityPool) (Template, bool) {
	for _, template := range r.Templates {
		if slices.ContainsFunc(template.Types, func(t Type) bool { return t.Name == p.instanceType && slices.Contains(t.Zones, p.zone) }) {
			return template, true
		}
	}
	return Template{}, false
}

// pools lists the request's capacity pools that match, where an empty field matches all.
func (r *Request) pools(match capacityPool) (pools []capacityPool) {
	for _, template := range r.Templates {
		for _, t := range template.Types {
			for _, zone := range t.Zones {
				if cmp.Or(match.instanceType, t.Name) == t.Name && cmp.Or(match.zone, zone) == zone {
					pools = append(pools, capacityPool{t.Name, zone})
				}
			}
		}
	}
	return pools
}
