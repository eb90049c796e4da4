package scheduler

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// Snapshot is a cluster at one moment. The planner changes nothing in it, and the order of its slices
// does not matter.
type Snapshot struct {
	Pools []Pool
	// Outages rule out offerings for now.
	Outages []cloud.Failure
	// Commitments are in the order in which the bill applies them.
	Commitments []cloud.Commitment
	// CommitmentsUnknown is set if there may be some, which could not be read.
	CommitmentsUnknown bool
	// Refused names, by slot key, the nodes on which kube-scheduler will not put such pods, whatever the rules say.
	Refused map[string]sets.Set[string]
	// Nodes are all nodes, other owners' too, and the claims that have none yet.
	Nodes []*Node
	// Pending are the pods to place. One that has a NodeName is first taken off that node.
	Pending           []*Pod
	DaemonSets        []*DaemonSet
	Namespaces        map[string]labels.Set
	VolumeClaims      map[types.NamespacedName]*corev1.PersistentVolumeClaim
	Volumes           map[string]*corev1.PersistentVolume
	StorageClasses    map[string]*storagev1.StorageClass
	CSIDrivers        map[string]*storagev1.CSIDriver
	StorageCapacities []*storagev1.CSIStorageCapacity
	Budgets           []*policyv1.PodDisruptionBudget
	// Workloads holds the Deployments and StatefulSets, as far as they are known.
	Workloads map[WorkloadKey]*Workload
	PodGroups map[types.NamespacedName]*Gang
	// Bookings has, by request, the gang of the real pods that come to use its room.
	Bookings map[types.NamespacedName]*Gang
	// Devices may be nil.
	Devices        *Devices
	LearnedDevices api.LearnedDevices
}

// TypeOf returns a node's own type, or nil.
func (s *Snapshot) TypeOf(node *Node) *cloud.InstanceType {
	return s.instanceType(node, node.Labels()[corev1.LabelInstanceTypeStable])
}

// instanceType looks a type up in the pool of the node's owner.
func (s *Snapshot) instanceType(node *Node, name string) *cloud.InstanceType {
	for _, pool := range s.Pools {
		if !node.owned || pool.Spec.Ref != node.owner {
			continue
		}
		for i := range pool.InstanceTypes {
			if t := &pool.InstanceTypes[i]; t.Name == name {
				return t
			}
		}
	}
	return nil
}

// Pool is a pool with the machines that its node class can launch.
type Pool struct {
	Spec          *api.Pool
	InstanceTypes []cloud.InstanceType
	// Paused says why the pool launches nothing for now, if so.
	Paused string
}

// Options are the planner's settings.
type Options struct {
	// IgnorePreferences plans by the hard rules alone.
	IgnorePreferences bool
	// PriorityCutoff is the lowest priority for which a machine is bought.
	PriorityCutoff int32
	// NearTie is the largest share of the price that is paid to get fewer nodes.
	NearTie float64
	// SpotFlexibility is how many instance types of a similar price should hold a spot node's pods.
	SpotFlexibility int
	// MaxInstanceTypes is the most types that one order names. Zero means no bound.
	MaxInstanceTypes int
	// NoSpotToSpot lets consolidation remove spot nodes, but not replace them.
	NoSpotToSpot bool
	// NoReservations launches nothing into a capacity reservation, and NoStaticCapacity refuses pools
	// with a fixed number of replicas.
	NoReservations, NoStaticCapacity bool
	// NoOverlays ignores NodeOverlays, and NoBuffers CapacityBuffers.
	NoOverlays, NoBuffers bool
	// BestEffortMinValues buys a node for a pod even if too few types hold it to meet minValues.
	BestEffortMinValues bool
	// DefaultSpread is kube-scheduler's default topology spread constraints, for Parser.SetDefaultSpread.
	DefaultSpread []corev1.TopologySpreadConstraint

	// These cap the nodes of all pools together: their number, their CPUs and their price in
	// USD per hour. Zero means no cap.
	MaxNodes int
	MaxCPU   int64
	MaxPrice float64

	// noPrepaidOffers chooses machines by their list prices.
	noPrepaidOffers bool
	// askLast are the pods that get portable devices only after all others, and retries counts the plans that found them.
	askLast map[*Pod]bool
	retries int
}

// DefaultOptions returns the settings that hold unless a flag changes them.
func DefaultOptions() Options {
	return Options{PriorityCutoff: math.MinInt32, NearTie: 0.01, SpotFlexibility: 5, MaxInstanceTypes: 60}
}
