package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/memo"
	"joiner.dev/joiner/cloud/aws/profile"
)

// dryRunDraft drafts a launch of a small on-demand type. Permissions seldom depend on which.
func (p *Provider) dryRunDraft(ctx context.Context, pool *api.Pool) (*draft, error) {
	s, err := p.resolve(ctx, pool.Class)
	if err != nil {
		return nil, err
	}
	infos, err := p.regionTypes(ctx)
	if err != nil {
		return nil, err
	}
	for _, info := range slices.SortedStableFunc(slices.Values(infos), func(a, b *instancetype.Info) int { return cmp.Compare(a.CPUs, b.CPUs) }) {
		choices := []api.Choice{{InstanceType: info.Name, CapacityType: api.OnDemand, Zones: info.Zones}}
		if spec := (cloud.LaunchSpec{Pool: pool, Choices: choices, Labels: pool.Labels, Taints: pool.Taints}); len(p.offered(s, infos, spec)) > 0 {
			return p.draft(ctx, spec)
		}
	}
	return nil, &cloud.ConfigError{Reason: "NoInstanceTypes", Message: "no instance type suits the node class's images, zones and network settings"}
}

// runInstances is the launch that a fleet makes on its caller's behalf.
func (d *draft) runInstances(profile string) *ec2.RunInstancesInput {
	t := d.request.Templates[0]
	input := &ec2.RunInstancesInput{
		MinCount: new(int64(1)), MaxCount: new(int64(1)), ImageId: &t.Image, InstanceType: &t.Types[0].Name,
		SubnetId: new(d.request.Subnets[t.Types[0].Zones[0]].ID), SecurityGroupIds: sdk.StringSlice(d.request.SecurityGroups),
		MetadataOptions:   &ec2.InstanceMetadataOptionsRequest{HttpTokens: &d.specs[0].Class.Class.Spec.MetadataOptions.HTTPTokens},
		TagSpecifications: client.TagEach(d.request.Tags, ec2.ResourceTypeInstance, ec2.ResourceTypeVolume, ec2.ResourceTypeNetworkInterface),
	}
	if profile != "" {
		input.IamInstanceProfile = &ec2.IamInstanceProfileSpecification{Name: &profile}
	}
	return input
}

func (d *draft) runSpotInstances(profile string, tagRequest bool) *ec2.RunInstancesInput {
	input := d.runInstances(profile)
	input.InstanceMarketOptions = &ec2.InstanceMarketOptionsRequest{MarketType: new(ec2.MarketTypeSpot)}
	if tagRequest {
		input.TagSpecifications = append(input.TagSpecifications, client.TagEach(d.request.Tags, ec2.ResourceTypeSpotInstancesRequest)...)
	}
	return input
}

// dryRun returns nil if the launch would have been made.
func (p *Provider) dryRun(ctx context.Context, input *ec2.RunInstancesInput) error {
	_, err := p.clients.EC2.RunInstancesWithContext(ctx, input.SetDryRun(true))
	if client.Code(err) == "DryRunOperation" {
		return nil
	}
	return err
}

// unanswered returns a dry run's error if it says nothing about the launch, as when the call was throttled.
func unanswered(err error) error {
	if client.Rejected(err) {
		return nil
	}
	return client.Wrap("ec2:RunInstances", err)
}

// mayTagSpotRequests asks EC2, because the stock policy of Karpenter 0.31 forbids those tags and later ones demand them.
func (p *Provider) mayTagSpotRequests(ctx context.Context, d *draft) (bool, error) {
	return p.spotTagging.Get(ctx, memo.Key(d.request.Tags), func() (bool, error) {
		for _, tagged := range []bool{true, false} {
			if err := p.dryRun(ctx, d.runSpotInstances("", tagged)); !client.Denied(err) {
				return tagged, unanswered(err)
			}
		}
		return true, nil
	})
}

// checkProfileKnown fails until EC2, which trails IAM by some seconds, takes the profile made for a class.
// Other refusals are left to the launch, which reports them in its pool.
func (p *Provider) checkProfileKnown(ctx context.Context, s resolvedClass) error {
	_, err := p.knownProfiles.Get(ctx, s.profile, func() (known struct{}, _ error) {
		pool := &api.Pool{Ref: api.Ref{Kind: api.KindNodePool, Name: s.Class.Name}}
		d, err := p.dryRunDraft(ctx, pool.WithClass(s.Class))
		if err != nil {
			return known, err
		}
		if err = p.dryRun(ctx, d.runInstances(s.profile)); err != nil && profile.Unknown(client.Message(err)) {
			return known, fmt.Errorf("EC2 does not know the new instance profile %s yet", s.profile)
		}
		return known, unanswered(err)
	})
	return err
}
