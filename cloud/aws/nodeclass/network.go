package nodeclass

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/client"
)

const pageSize int64 = 1000

// Subnet is a subnet with the number of its free IPv4 addresses.
type Subnet struct {
	awsv1.Subnet
	Free int64
}

// termFilters returns the filters of one term: its tags, and those of its fields that are set.
func termFilters(tags, fields map[string]string) []*ec2.Filter {
	var filters []*ec2.Filter
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != "" {
			filters = append(filters, client.Filter(name, fields[name]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if tags[key] == "*" {
			filters = append(filters, client.Filter("tag-key", key))
		} else {
			filters = append(filters, client.Filter("tag:"+key, tags[key]))
		}
	}
	return filters
}

func (r *Resolver) subnets(ctx context.Context, terms []awsv1.SubnetSelectorTerm) ([]Subnet, error) {
	var found []Subnet
	for _, term := range terms {
		input := &ec2.DescribeSubnetsInput{Filters: termFilters(term.Tags, map[string]string{"subnet-id": term.ID}), MaxResults: new(pageSize)}
		err := r.ec2.DescribeSubnetsPagesWithContext(ctx, input, func(page *ec2.DescribeSubnetsOutput, _ bool) bool {
			for _, s := range page.Subnets {
				found = append(found, Subnet{
					awsv1.Subnet{ID: aws.StringValue(s.SubnetId), Zone: aws.StringValue(s.AvailabilityZone), ZoneID: aws.StringValue(s.AvailabilityZoneId)},
					aws.Int64Value(s.AvailableIpAddressCount),
				})
			}
			return true
		})
		if err != nil {
			return nil, client.Wrap("ec2:DescribeSubnets", err)
		}
	}
	if len(found) == 0 {
		return nil, configError("SubnetsNotFound", "the subnet selector matches no subnet")
	}
	return distinct(found, func(a, b Subnet) int { return cmp.Compare(a.ID, b.ID) }), nil
}

func (r *Resolver) groups(ctx context.Context, terms []awsv1.SecurityGroupSelectorTerm) ([]awsv1.SecurityGroup, error) {
	var found []awsv1.SecurityGroup
	for _, term := range terms {
		input := &ec2.DescribeSecurityGroupsInput{
			Filters: termFilters(term.Tags, map[string]string{"group-id": term.ID, "group-name": term.Name}), MaxResults: new(pageSize),
		}
		err := r.ec2.DescribeSecurityGroupsPagesWithContext(ctx, input, func(page *ec2.DescribeSecurityGroupsOutput, _ bool) bool {
			for _, group := range page.SecurityGroups {
				found = append(found, awsv1.SecurityGroup{ID: aws.StringValue(group.GroupId), Name: aws.StringValue(group.GroupName)})
			}
			return true
		})
		if err != nil {
			return nil, client.Wrap("ec2:DescribeSecurityGroups", err)
		}
	}
	if len(found) == 0 {
		return nil, configError("SecurityGroupsNotFound", "the security group selector matches no group")
	}
	return distinct(found, func(a, b awsv1.SecurityGroup) int { return cmp.Compare(a.ID, b.ID) }), nil
}
