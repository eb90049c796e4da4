package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
)

// Inventory is one cluster's view of EC2's instances.
type Inventory struct {
	api        *ec2.EC2
	cluster    string
	ended      *rate.Limiter
	describes  *batcher[*ec2.Instance]
	terminates *batcher[struct{}]
}

// NewInventory takes the share of EC2's bucket of terminated instances that it may use.
func NewInventory(api *ec2.EC2, cluster string, rateShare float64) *Inventory {
	inventory := &Inventory{api: api, cluster: cluster, ended: client.Bucket(1000, 20, rateShare)}
	inventory.describes, inventory.terminates = newBatcher(inventory.describeBatch), newBatcher(inventory.terminateBatch)
	return inventory
}

// List returns the cluster's machines. One that is shutting down still counts: it may yet write to its disks.
func (v *Inventory) List(ctx context.Context) ([]cloud.Machine, error) {
	return v.search(ctx, client.Filter("tag-key", api.LabelNodePool, api.LabelProvisioner),
		client.Filter("instance-state-name", "pending", "running", "stopping", "stopped", "shutting-down"))
}

// OfLaunch returns the machines that a launch started, ended ones included.
func (v *Inventory) OfLaunch(ctx context.Context, launchID string) ([]cloud.Machine, error) {
	return v.search(ctx, client.Filter("tag:"+TagLaunchID, launchID))
}

// Get returns one machine, with the errors of cloud.Provider's Machine.
func (v *Inventory) Get(ctx context.Context, providerID string) (cloud.Machine, error) {
	instance, err := v.own(ctx, providerID)
	if err != nil {
		return cloud.Machine{}, err
	}
	return convert(instance), nil
}

// Terminate ends a machine, after checking that it is this cluster's.
func (v *Inventory) Terminate(ctx context.Context, providerID string) error {
	instance, err := v.own(ctx, providerID)
	switch {
	case errors.Is(err, cloud.ErrTerminated):
		return nil
	case err != nil:
		return err
	case state(instance) == ec2.InstanceStateNameShuttingDown:
		return nil
	}
	if err := v.ended.Wait(ctx); err != nil {
		return err
	}
	_, err = v.terminates.do(ctx, zone(instance), aws.StringValue(instance.InstanceId))
	return err
}

var providerIDForm = regexp.MustCompile(`^aws://[^/]*/([^/]*)/(i-[0-9a-f]+)$`)

// ProviderID is what a kubelet on the instance registers with.
func ProviderID(zone, instanceID string) string { return "aws:///" + zone + "/" + instanceID }

func (v *Inventory) own(ctx context.Context, providerID string) (*ec2.Instance, error) {
	match := providerIDForm.FindStringSubmatch(providerID)
	if match == nil {
		return nil, fmt.Errorf("%q is not an EC2 instance: %w", providerID, cloud.ErrForeign)
	}
	instance, err := v.describes.do(ctx, match[1], match[2])
	switch {
	case err != nil:
		return nil, err
	case instance == nil:
		return nil, cloud.ErrNotFound
	case state(instance) == ec2.InstanceStateNameTerminated:
		return nil, cloud.ErrTerminated
	}
	if !managed(v.cluster, client.TagMap(instance.Tags)) {
		return nil, cloud.ErrForeign
	}
	return instance, nil
}

func (v *Inventory) search(ctx context.Context, filters ...*ec2.Filter) ([]cloud.Machine, error) {
	instances, err := v.describe(ctx, &ec2.DescribeInstancesInput{
		Filters: append(filters, client.Filter("tag:"+clusterTag(v.cluster), owned)), MaxResults: new(int64(1000)),
	})
	if err != nil {
		return nil, err
	}
	var machines []cloud.Machine
	for _, instance := range instances {
		if managed(v.cluster, client.TagMap(instance.Tags)) {
			machines = append(machines, convert(instance))
		}
	}
	Sort(machines)
	return machines, nil
}

// Sort orders machines by provider ID.
func Sort(machines []cloud.Machine) {
	slices.SortFunc(machines, func(a, b cloud.Machine) int { return cmp.Compare(a.ProviderID, b.ProviderID) })
}

func (v *Inventory) describe(ctx context.Context, input *ec2.DescribeInstancesInput) (map[string]*ec2.Instance, error) {
	instances := map[string]*ec2.Instance{}
	err := v.api.DescribeInstancesPagesWithContext(ctx, input,
		func(page *ec2.DescribeInstancesOutput, _ bool) bool {
			for _, reservation := range page.Reservations {
				for _, instance := range reservation.Instances {
					instances[aws.StringValue(instance.InstanceId)] = instance
				}
			}
			return true
		})
	return instances, client.Wrap("ec2:DescribeInstances", err)
}

var instanceID = regexp.MustCompile(`i-[0-9a-f]+`)

// describeKnown names the instances, because a search by filter fails during the outage of any zone.
// An unknown ID fails the whole call, so it asks again without those that the error names.
func (v *Inventory) describeKnown(ctx context.Context, ids []string) (map[string]*ec2.Instance, error) {
	instances, err := v.describe(ctx, &ec2.DescribeInstancesInput{InstanceIds: aws.StringSlice(ids)})
	if !strings.HasPrefix(client.Code(err), "InvalidInstanceID.") {
		return instances, err
	}
	unknown := instanceID.FindAllString(client.Message(err), -1)
	switch rest := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(unknown, id) }); len(rest) {
	case 0:
		return map[string]*ec2.Instance{}, nil
	case len(ids):
		return nil, err
	default:
		return v.describeKnown(ctx, rest)
	}
}

func (v *Inventory) describeBatch(ctx context.Context, ids []string) map[string]result[*ec2.Instance] {
	instances, err := v.describeKnown(ctx, ids)
	results := map[string]result[*ec2.Instance]{}
	for _, id := range ids {
		results[id] = result[*ec2.Instance]{instances[id], err}
	}
	return results
}

// terminateBatch halves a rejected batch, because EC2 terminates none of it if one instance is unknown or protected.
func (v *Inventory) terminateBatch(ctx context.Context, ids []string) map[string]result[struct{}] {
	_, err := v.api.TerminateInstancesWithContext(ctx, &ec2.TerminateInstancesInput{InstanceIds: aws.StringSlice(ids)})
	if client.Rejected(err) && len(ids) > 1 {
		results := v.terminateBatch(ctx, ids[:len(ids)/2])
		maps.Copy(results, v.terminateBatch(ctx, ids[len(ids)/2:]))
		return results
	}
	if client.Code(err) == "InvalidInstanceID.NotFound" {
		err = cloud.ErrNotFound
	}
	results := map[string]result[struct{}]{}
	for _, id := range ids {
		results[id] = result[struct{}]{err: client.Wrap("ec2:TerminateInstances", err)}
	}
	return results
}

func state(instance *ec2.Instance) string {
	return aws.StringValue(ptr.Deref(instance.State, ec2.InstanceState{}).Name)
}

func zone(instance *ec2.Instance) string {
	return aws.StringValue(ptr.Deref(instance.Placement, ec2.Placement{}).AvailabilityZone)
}

// ReservationsOnly is the preference of an instance that must not start outside a reservation. The SDK predates it.
const ReservationsOnly = "capacity-reservations-only"

// ReservationLabels are the labels of a node that runs in a capacity reservation.
func ReservationLabels(id string, block bool) map[string]string {
	if block {
		return map[string]string{api.LabelReservationID: id, api.LabelReservationType: api.CapacityBlock}
	}
	return map[string]string{api.LabelReservationID: id, api.LabelReservationType: ec2.CapacityReservationTypeDefault}
}

func convert(instance *ec2.Instance) cloud.Machine {
	tags := client.TagMap(instance.Tags)
	pool, _ := api.Owner(tags)
	machine := cloud.Machine{
		ProviderID: ProviderID(zone(instance), aws.StringValue(instance.InstanceId)), Pool: pool,
		LaunchID: tags[TagLaunchID], LaunchedAt: aws.TimeValue(instance.LaunchTime),
		InstanceType: aws.StringValue(instance.InstanceType), Zone: zone(instance), CapacityType: api.OnDemand,
		ImageID: aws.StringValue(instance.ImageId), SubnetID: aws.StringValue(instance.SubnetId),
	}
	for _, group := range instance.SecurityGroups {
		machine.SecurityGroupIDs = append(machine.SecurityGroupIDs, aws.StringValue(group.GroupId))
	}
	slices.Sort(machine.SecurityGroupIDs)
	// An on-demand instance may land in an open reservation. Only one that asked for it is reserved.
	wish := ptr.Deref(instance.CapacityReservationSpecification, ec2.CapacityReservationSpecificationResponse{})
	asked := wish.CapacityReservationTarget != nil || aws.StringValue(wish.CapacityReservationPreference) == ReservationsOnly
	switch reservation, market := aws.StringValue(instance.CapacityReservationId), aws.StringValue(instance.InstanceLifecycle); {
	case market == ec2.InstanceLifecycleTypeSpot:
		machine.CapacityType = api.Spot
	case reservation != "" && asked:
		machine.CapacityType, machine.Labels = api.Reserved, ReservationLabels(reservation, market == ec2.InstanceLifecycleTypeCapacityBlock)
	}
	placement := ptr.Deref(instance.Placement, ec2.Placement{})
	if partition := aws.Int64Value(placement.PartitionNumber); partition > 0 {
		machine.Labels = labels.Merge(machine.Labels, labels.Set{api.LabelPartition: strconv.FormatInt(partition, 10)})
	}
	if aws.StringValue(placement.Tenancy) == ec2.TenancyDedicated {
		machine.Labels = labels.Merge(machine.Labels, labels.Set{api.LabelTenancy: api.Dedicated})
	}
	return machine
}
