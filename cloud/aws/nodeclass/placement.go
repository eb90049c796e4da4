package nodeclass

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/client"
)

// Placement is a placement group.
type Placement struct {
	ID, Strategy string
	// Zone is set for a cluster group, which lies in one zone.
	Zone string
}

// Reservation is a capacity reservation with the number of machines that it still holds.
type Reservation struct {
	awsv1.CapacityReservation
	Available int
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
	placement := &Placement{ID: aws.StringValue(group.GroupId), Strategy: aws.StringValue(group.Strategy)}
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

func (r *Resolver) reservations(ctx context.Context, terms []awsv1.CapacityReservationSelectorTerm) ([]Reservation, error) {
	var raws []*ec2.CapacityReservation
	for _, term := range terms {
		input := &ec2.DescribeCapacityReservationsInput{Filters: termFilters(term.Tags, map[string]string{
			"state": ec2.CapacityReservationStateActive, "owner-id": term.OwnerID, "instance-match-criteria": term.InstanceMatchCriteria,
		})}
		if term.ID != "" {
			input.CapacityReservationIds = []*string{&term.ID}
		}
		err := r.ec2.DescribeCapacityReservationsPagesWithContext(ctx, input, func(page *ec2.DescribeCapacityReservationsOutput, _ bool) bool {
			raws = append(raws, page.CapacityReservations...)
			return true
		})
		// A reservation that has run out and gone must not stop the class's other launches.
		if err != nil && client.Code(err) != "InvalidCapacityReservationId.NotFound" {
			return nil, client.Wrap("ec2:DescribeCapacityReservations", err)
		}
	}
	var found []Reservation
	for _, raw := range raws {
		reservation := convertReservation(raw)
		if reservation.ReservationType != ec2.CapacityReservationTypeDefault {
			return nil, configError("Unsupported", "capacityReservationSelectorTerms: %s is a %s, and only on-demand capacity reservations are supported",
				reservation.ID, reservation.ReservationType)
		}
		found = append(found, reservation)
	}
	return distinct(found, func(a, b Reservation) int { return cmp.Compare(a.ID, b.ID) }), nil
}

func convertReservation(raw *ec2.CapacityReservation) Reservation {
	reservation := Reservation{awsv1.CapacityReservation{
		ID: aws.StringValue(raw.CapacityReservationId), AvailabilityZone: aws.StringValue(raw.AvailabilityZone),
		InstanceType: aws.StringValue(raw.InstanceType), InstanceMatchCriteria: aws.StringValue(raw.InstanceMatchCriteria),
		OwnerID: aws.StringValue(raw.OwnerId), State: ec2.CapacityReservationStateActive,
		ReservationType: cmp.Or(aws.StringValue(raw.ReservationType), ec2.CapacityReservationTypeDefault),
	}, int(aws.Int64Value(raw.AvailableInstanceCount))}
	if raw.EndDate != nil {
		reservation.EndTime = new(metav1.NewTime(*raw.EndDate))
	}
	return reservation
}

// Reservation returns the roomiest reservation for a type in a zone. A fleet can name only one.
func (r *Resolved) Reservation(instanceType, zone string) (best Reservation, found bool) {
	for _, reservation := range r.Reservations {
		if reservation.InstanceType == instanceType && reservation.AvailabilityZone == zone && (!found || reservation.Available > best.Available) {
			best, found = reservation, true
		}
	}
	return best, found
}
