package scheduler

import (
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// Plan says what becomes of each pending pod.
type Plan struct {
	// Nodes are to be launched.
	Nodes []*PlannedNode
	// Existing are pods newly placed on nodes that are there or on their way, and nominated pods.
	Existing []Placement
	// Slotted are pods that an earlier plan bought a place for.
	Slotted       []Placement
	Unschedulable []Refusal
	Warnings      []Warning
	Gangs         []GangOutcome
	// Order holds the placed pods, except nominated ones, in an order that kube-scheduler would accept.
	Order []*Pod
	// Disruptions are for reports. Solve leaves them to its caller.
	Disruptions []Disruption
}

// GangOutcome is what becomes of a gang's pending pods.
type GangOutcome struct {
	*Gang
	Pods int
	// NewNodes and StartingNodes count the nodes that they still wait for.
	NewNodes, StartingNodes int
	// Code and Reason say why the gang gets no place, if so.
	Code   Code
	Reason string
}

// Disruption is the removal of some nodes together.
type Disruption struct {
	Cause        api.Cause
	Nodes        []*Node
	Replacements []*PlannedNode
	// Pods are those that must find a new place.
	Pods []*Pod
	// Price is what the nodes cost, and Saving how much less the replacements do, in USD per hour.
	Price, Saving float64
	// AtLimit is set if the nodes go before their replacements, for which a limit leaves no room.
	AtLimit bool
	// Later are nodes that are to follow as the budget allows.
	Later []*Node
}

// Price is what the new nodes cost, in USD per hour.
func (p *Plan) Price() float64 {
	var price float64
	for _, node := range p.Nodes {
		price += node.Price.Total()
	}
	return price
}

// Parts sums the parts of the new nodes' prices.
func (p *Plan) Parts() (sum cloud.Price) {
	for _, node := range p.Nodes {
		sum = sum.Plus(node.Price)
	}
	return sum
}

// PlannedNode is a node to launch.
type PlannedNode struct {
	// Name is unique within the plan.
	Name string
	Pool *api.Pool
	Pods []*Pod
	// InstanceType and Offering are the first choice.
	InstanceType *cloud.InstanceType
	Offering     cloud.Offering
	// Price is what the first choice adds to the bill.
	Price cloud.Price
	// Labels are the pool's, and the custom labels that were chosen for the node.
	Labels map[string]string
	// Requests is what its pods and DaemonSets take.
	Requests corev1.ResourceList
	// Drivers are those whose devices its pods claim, and Gang is one that it is bought for, if any.
	Drivers []string
	Gang    *Gang

	order func() api.Order
}

// Order returns what the node's claim is to launch.
func (n *PlannedNode) Order() api.Order { return n.order() }

// Slots returns what the node is bought for.
func (n *PlannedNode) Slots() api.Slots {
	slots := api.Slots{}
	for _, pod := range n.Pods {
		slots[pod.SlotKey()]++
	}
	return slots
}

// Placement is the pending pods that go to one node of the snapshot.
type Placement struct {
	Node *Node
	Pods []*Pod
}

// Warning is something about a pool that its author probably did not mean.
type Warning struct {
	Pool    api.Ref
	Message string
}

// Code is the kind of reason for which a pod has no place. It is one CamelCase word.
type Code string

// The kinds of reason. Where pools differ, a refusal has the code of the nearest miss.
const (
	// Invalid is a pod with a malformed rule.
	Invalid Code = "Invalid"
	// Gated is a pod with a scheduling gate.
	Gated Code = "Gated"
	// LowPriority is a pod below Options.PriorityCutoff that fits no node that is there.
	LowPriority Code = "LowPriority"
	// VolumeUnavailable is a claim that is missing, cannot be bound, or is in exclusive use.
	VolumeUnavailable Code = "VolumeUnavailable"
	// DeviceUnavailable is a resource claim that is missing or malformed, or that no allowed machine can serve.
	DeviceUnavailable Code = "DeviceUnavailable"
	// IncompleteGang is a gang with too few pods, or one that may buy nothing and finds too little room.
	IncompleteGang Code = "IncompleteGang"
	// NoPool means that no pool launches for pending pods.
	NoPool Code = "NoProvisioner"
	// Untolerated is a pool's taint.
	Untolerated Code = "Untolerated"
	// NoMatch is a node selector, node affinity or volume that no allowed machine meets.
	NoMatch Code = "NoMatch"
	// DaemonConflict is a DaemonSet that holds the pod's port, or that anti-affinity keeps from it.
	DaemonConflict Code = "DaemonConflict"
	// TooLarge is a request that no allowed machine has room for.
	TooLarge Code = "TooLarge"
	// Topology is a spread constraint, pod affinity or pod anti-affinity.
	Topology Code = "Topology"
	// TooFewChoices is a pool's minValues.
	TooFewChoices Code = "TooFewChoices"
	// Paused is a pool that launches nothing for now.
	Paused Code = "Paused"
	// OutOfStock means that every machine that would do is in an outage.
	OutOfStock Code = "OutOfStock"
	// LimitReached is a pool's limit or a cap of Options.
	LimitReached Code = "LimitReached"
)

// Refusal is a pod that has no place.
type Refusal struct {
	Pod  *Pod
	Code Code
	// Obstacles has one entry for each pool, the nearest miss first. It is empty if the pod
	// itself is the cause. Equal pods share it.
	Obstacles []Obstacle

	reason string
}

// NewRefusal returns a refusal for a reason that the planner cannot see.
func NewRefusal(pod *Pod, code Code, reason string) Refusal {
	return Refusal{Pod: pod, Code: code, reason: reason}
}

// Reason says in one sentence why the pod has no place.
func (r Refusal) Reason() string { return r.reason }

// Obstacle is the one constraint that keeps a pool from launching a node for a pod.
type Obstacle struct {
	Pool    api.Ref
	Code    Code
	Message string
}

// BindRound is what can be bound now.
type BindRound struct {
	// Binds come in an order in which each is valid.
	Binds []Binding
	// Waiting counts, by node name, the pods that have a slot there and that a rule blocks for now.
	Waiting map[string]int
}

// Binding puts a pod on a node.
type Binding struct {
	Pod  *Pod
	Node *Node
	// Group is shared by binds that must be sent in order. Different groups may go in parallel.
	Group int
}
