// Package api holds Joiner's well-known keys and stored records, and turns the wire types of its
// sub-packages into one validated Provisioner.
package api

// Node labels.
const (
	LabelProvisioner  = "karpenter.sh/provisioner-name"
	LabelNodePool     = "karpenter.sh/nodepool"
	LabelCapacityType = "karpenter.sh/capacity-type"
	LabelRegistered   = "karpenter.sh/registered"
	LabelInitialized  = "karpenter.sh/initialized"
	LabelEC2NodeClass = "karpenter.k8s.aws/ec2nodeclass"
	LabelInstanceSize = "karpenter.k8s.aws/instance-size"
)

// Values of LabelCapacityType.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
	Reserved = "reserved"
)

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
)

// Annotations shared with Karpenter and the Cluster Autoscaler.
const (
	AnnotationEmptySince        = "karpenter.sh/emptiness-timestamp"
	AnnotationDoNotDisrupt      = "karpenter.sh/do-not-disrupt"
	AnnotationDoNotEvict        = "karpenter.sh/do-not-evict"
	AnnotationDoNotConsolidate  = "karpenter.sh/do-not-consolidate"
	AnnotationSafeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// Annotations in which Joiner keeps its state on a NodeClaim.
const (
	// AnnotationSlots holds Slots until they lapse.
	AnnotationSlots = "joiner.dev/slots"
	// AnnotationOrder holds an Order until the machine is launched.
	AnnotationOrder = "joiner.dev/order"
	// AnnotationLaunch holds a Launch until its outcome is known.
	AnnotationLaunch = "joiner.dev/launch"
	// AnnotationPrice is the machine's hourly price at launch, in USD.
	AnnotationPrice = "joiner.dev/price"
	// AnnotationOpened is when TaintNotReady was first seen gone (RFC 3339).
	AnnotationOpened = "joiner.dev/opened"
)

// ResourceNodes is the key of a limit on the number of nodes.
const ResourceNodes = "nodes"
