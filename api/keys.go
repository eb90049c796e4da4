// Package api holds Joiner's well-known keys and stored records, and turns the wire types of its
// sub-packages into one validated Pool.
package api

// Node labels.
const (
	LabelProvisioner  = "karpenter.sh/provisioner-name"
	LabelNodePool     = "karpenter.sh/nodepool"
	LabelCapacityType = "karpenter.sh/capacity-type"
	LabelRegistered   = "karpenter.sh/registered"
	LabelInitialized  = "karpenter.sh/initialized"
	LabelEC2NodeClass = "karpenter.k8s.aws/ec2nodeclass"
	// LabelReservationID and LabelReservationType are on a node while it runs in a capacity reservation.
	LabelReservationID   = "karpenter.k8s.aws/capacity-reservation-id"
	LabelReservationType = "karpenter.k8s.aws/capacity-reservation-type"
	// LabelTenancy and LabelPartition have the values that the launch asks for, if a pool or a pod names them.
	LabelTenancy   = "karpenter.k8s.aws/instance-tenancy"
	LabelPartition = "karpenter.k8s.aws/placement-group-partition"
	// LabelDoNotSyncTaints is "true" on a Node whose user data sets all of its pool's taints.
	LabelDoNotSyncTaints = "karpenter.sh/do-not-sync-taints"
)

// Values of LabelCapacityType.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
	Reserved = "reserved"
)

// Dedicated is a value of LabelTenancy, and CapacityBlock one of LabelReservationType.
const Dedicated, CapacityBlock = "dedicated", "capacity-block"

// Finalizer stays on a Node or claim until its machine is terminated.
const Finalizer = "karpenter.sh/termination"

// Taint keys.
const (
	// TaintNotReady keeps kube-scheduler off a new node until the planned pods are bound.
	TaintNotReady = "karpenter.sh/not-ready"
	// TaintUnregistered is set by custom user data, and swapped for TaintNotReady at registration.
	TaintUnregistered = "karpenter.sh/unregistered"
	// TaintDisrupted marks a node that is being removed.
	TaintDisrupted = "karpenter.sh/disrupted"
	// TaintQueued, which is only ever PreferNoSchedule, steers pods away from a node whose turn to go is still to come.
	TaintQueued = "joiner.dev/queued"
	// TaintAvoided does the same for a node that Joiner would rather lose, so that it runs dry.
	TaintAvoided = "joiner.dev/avoided"
)

// Steers reports whether a taint is one of those with which Joiner steers kube-scheduler.
func Steers(key string) bool { return key == TaintQueued || key == TaintAvoided }

// AnnotationSteered is "true" on a pod whose deletion cost Joiner has set to SteeredDeletionCost.
const AnnotationSteered, SteeredDeletionCost = "joiner.dev/steered", "-1"

// Annotations shared with Karpenter and the Cluster Autoscaler.
const (
	AnnotationEmptySince        = "karpenter.sh/emptiness-timestamp"
	AnnotationDoNotDisrupt      = "karpenter.sh/do-not-disrupt"
	AnnotationDoNotEvict        = "karpenter.sh/do-not-evict"
	AnnotationDoNotConsolidate  = "karpenter.sh/do-not-consolidate"
	AnnotationSafeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	AnnotationDaemonSetPod      = "cluster-autoscaler.kubernetes.io/daemonset-pod"
)

// Annotations in which Joiner keeps its state on a NodeClaim.
const (
	// AnnotationSlots holds Slots until they lapse.
	AnnotationSlots = "joiner.dev/slots"
	// AnnotationOrder holds an Order until the node is open.
	AnnotationOrder = "joiner.dev/order"
	// AnnotationLaunch holds a Launch until the node is open.
	AnnotationLaunch = "joiner.dev/launch"
	// AnnotationPrice is the machine's hourly price at launch, in USD.
	AnnotationPrice = "joiner.dev/price"
	// AnnotationOpened is when TaintNotReady was first seen gone (RFC 3339).
	AnnotationOpened = "joiner.dev/opened"
	// AnnotationPurpose says in a sentence why the machine was bought.
	AnnotationPurpose = "joiner.dev/purpose"
	// AnnotationReplacement is "true" if the machine was bought for the pods of nodes that go, and not for pending ones.
	AnnotationReplacement = "joiner.dev/replacement"
	// AnnotationGang names the gang that the machine was bought for, as "Kind/namespace/name", until a pod runs there.
	AnnotationGang = "joiner.dev/gang"
	// AnnotationDrivers lists, with commas, the drivers whose devices the machine was bought for.
	AnnotationDrivers = "joiner.dev/drivers"
	// AnnotationCustomUserData is "true" if the machine's user data is not Joiner's, and so sets no startup taints.
	AnnotationCustomUserData = "joiner.dev/custom-user-data"
	// AnnotationAdopted is the provider ID of a machine that was there before its claim.
	AnnotationAdopted = "joiner.dev/adopted"
	// AnnotationDeadline is when the machine is gone, whatever still runs on it (RFC 3339).
	AnnotationDeadline = "joiner.dev/deadline"
	// AnnotationInterruption is what the cloud said or did that ends the machine, such as SpotInterruption.
	AnnotationInterruption = "joiner.dev/interruption"
)

// Annotations in which Joiner keeps its state on a Node.
const (
	// AnnotationMove holds the Move that removes the node. On a replacement's claim it is the move's ID.
	AnnotationMove = "joiner.dev/move"
	// AnnotationReceived is taken off: an earlier release timed a cool-down by it.
	AnnotationReceived = "joiner.dev/received"
	// AnnotationDrained is when the wait for the node's volumes began (RFC 3339).
	AnnotationDrained = "joiner.dev/drained"
)

// ClassFinalizer stays on an EC2NodeClass until what was created for it is removed.
const ClassFinalizer = "karpenter.k8s.aws/termination"

// ResourceNodes is the key of a limit on the number of nodes.
const ResourceNodes = "nodes"
