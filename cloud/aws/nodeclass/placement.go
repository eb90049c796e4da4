package nodeclass

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/client"
)

// Placement is a placement group.
type Placement struct {
	ID, Strategy string
	// Zone is set for a cluster group, which lies in one zone.
	Zone       string
	Partitions int
}

func (r *Resolver) placement(ctx context.Context, selector *awsv1.PlacementGroupSelector, subnets []Subnet) (*Placement, error) {
	if selector == nil {
		return nil, nil
	}
	input := &ec2.DescribePlacementGroupsInput{GroupNames: []*string{&selector.Name}}
	if selector.ID != "" {
		input = &ec2.DescribePlacementGroupsInput{GroupIds: []*string{&selector.ID}}
	}
	found, err := r.ec2.DescribePlacementGroupsWithContext(ctx, input)
	if err != nil && (!client.Rejected(err) || client.Denied(err)) {
		return nil, client.Wrap("ec2:DescribePlacementGroups", err)
	}
	if err != nil || len(found.PlacementGroups) == 0 || aws.StringValue(found.PlacementGroups[0].State) != ec2.PlacementGroupStateAvailable {
		return nil, configError("PlacementGroupNotFound", "placementGroupSelector: no placement group %q is available", cmp.Or(selector.ID, selector.Name))
	}
	group := found.PlacementGroups[0]
	placement := &Placement{ID: aws.StringValue(group.GroupId), Strategy: aws.StringValue(group.Strategy), Partitions: int(aws.Int64Value(group.PartitionCount))}
	if placement.Strategy == ec2.PlacementStrategyCluster {
		placement.Zone, err = r.clusterZone(ctx, aws.StringValue(group.GroupName), subnets)
	}
	return placement, err
}

// clusterZone returns the zone of the group's instances. For an empty group it picks one, so that
// a plan never counts on several.
func (r *Resolver) clusterZone(ctx context.Context, group string, subnets []Subnet) (string, error) {
	zone := slices.MinFunc(subnets, func(a, b Subnet) int { return cmp.Compare(a.Zone, b.Zone) }).Zone
	input := &ec2.DescribeInstancesInput{MaxResults: new(pageSize), Filters: []*ec2.Filter{
		client.Filter("placement-group-name", group), client.Filter("instance-state-name", "pending", "running"),
	}}
	err := r.ec2.DescribeInstancesPagesWithContext(ctx, input, func(page *ec2.DescribeInstancesOutput, _ bool) bool {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				if instance.Placement != nil {
					zone = aws.StringValue(instance.Placement.AvailabilityZone)
				}
			}
		}
		return true
	})
	if err == nil && !slices.ContainsFunc(subnets, func(s Subnet) bool { return s.Zone == zone }) {
		return "", configError("SubnetsNotFound", "placementGroupSelector: the group %q is in %s, where the class has no subnet", group, zone)
	}
	return zone, client.Wrap("ec2:DescribeInstances", err)
}
