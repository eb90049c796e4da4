// Package nodeclass finds what a node class selects in an account.
package nodeclass

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/ssm"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/memo"
)

// lifetime is just under the minute at which the controller asks.
const lifetime = 50 * time.Second

// Resolved is a node class with what it selects. It is shared, and never changes.
type Resolved struct {
	Class *api.NodeClass
	// At is when the subnets' free addresses were read.
	At time.Time
	// Subnets and Groups are sorted by ID. Of the Images that suit a type, the first is used.
	Subnets      []Subnet
	Groups       []awsv1.SecurityGroup
	Images       []awsv1.AMI
	Reservations []Reservation
	// Placement is nil without a placement group.
	Placement *Placement
}

// Status lists what was found.
func (r *Resolved) Status() awsv1.EC2NodeClassStatus {
	status := awsv1.EC2NodeClassStatus{AMIs: r.Images, SecurityGroups: r.Groups}
	for _, subnet := range r.Subnets {
		status.Subnets = append(status.Subnets, subnet.Subnet)
	}
	for _, reservation := range r.Reservations {
		status.CapacityReservations = append(status.CapacityReservations, reservation.CapacityReservation)
	}
	return *status.DeepCopy()
}

// GroupIDs returns the security groups' IDs, sorted.
func (r *Resolved) GroupIDs() []string {
	var ids []string
	for _, group := range r.Groups {
		ids = append(ids, group.ID)
	}
	return ids
}

// Zones maps the zones that the class can launch in to their IDs.
func (r *Resolved) Zones() map[string]string {
	zones := map[string]string{}
	for _, subnet := range r.Subnets {
		if r.Placement == nil || r.Placement.Zone == "" || r.Placement.Zone == subnet.Zone {
			zones[subnet.Zone] = subnet.ZoneID
		}
	}
	return zones
}

// Resolver resolves node classes, and remembers the results for a short while.
type Resolver struct {
	ec2   *ec2.EC2
	ssm   *ssm.SSM
	clock clock.PassiveClock
	cache *memo.Cache[*Resolved]
}

// NewResolver returns a resolver that only reads.
func NewResolver(ec2 *ec2.EC2, ssm *ssm.SSM, clock clock.PassiveClock) *Resolver {
	return &Resolver{ec2, ssm, clock, memo.New[*Resolved](clock, lifetime)}
}

// Resolve looks a class up for a cluster of a Kubernetes version such as 1.33.
func (r *Resolver) Resolve(ctx context.Context, class *api.NodeClass, version string) (*Resolved, error) {
	return r.cache.Get(ctx, version+memo.Key(class), func() (*Resolved, error) { return r.load(ctx, class, version) })
}

// AllSubnets returns every subnet of the account, without a class or images.
func (r *Resolver) AllSubnets(ctx context.Context) (*Resolved, error) {
	subnets, err := r.subnets(ctx, []awsv1.SubnetSelectorTerm{{}})
	return &Resolved{Subnets: subnets}, err
}

// Forget makes the next resolution of every class a fresh one.
func (r *Resolver) Forget() { r.cache.Forget() }

func (r *Resolver) load(ctx context.Context, class *api.NodeClass, version string) (*Resolved, error) {
	resolved := &Resolved{Class: class.DeepCopy(), At: r.clock.Now()}
	spec := &class.Spec
	var err error
	if resolved.Subnets, err = r.subnets(ctx, spec.SubnetSelectorTerms); err != nil {
		return nil, err
	}
	if resolved.Groups, err = r.groups(ctx, spec.SecurityGroupSelectorTerms); err != nil {
		return nil, err
	}
	if resolved.Images, err = r.images(ctx, spec.AMISelectorTerms, version); err != nil {
		return nil, err
	}
	if resolved.Reservations, err = r.reservations(ctx, spec.CapacityReservationSelectorTerms); err != nil {
		return nil, err
	}
	if resolved.Placement, err = r.placement(ctx, spec.PlacementGroupSelector, resolved.Subnets); err != nil {
		return nil, err
	}
	return resolved, nil
}

func configError(reason, format string, args ...any) error {
	return &cloud.ConfigError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// distinct sorts what several terms found, and drops the repeats.
func distinct[T any](items []T, compare func(a, b T) int) []T {
	slices.SortFunc(items, compare)
	return slices.CompactFunc(items, func(a, b T) bool { return compare(a, b) == 0 })
}
