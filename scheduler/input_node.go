package scheduler

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// NodeInput is what the cluster knows of one node. Node or Claim may be nil, but not both.
type NodeInput struct {
	Node        *corev1.Node
	Claim       *v1.NodeClaim
	Pods        []*Pod
	CSINode     *storagev1.CSINode
	Attachments []*storagev1.VolumeAttachment
}

// NodeState says how far a node has come, and so which pods it takes.
type NodeState uint8

// The states of a node.
const (
	// Ordered has no machine yet, and takes only the pods of its slots.
	Ordered NodeState = iota
	// Starting is launched or registered, but not initialised.
	Starting
	// Running is what kube-scheduler sees.
	Running
	// Unavailable is cordoned or not Ready, and takes nothing.
	Unavailable
	// Leaving is being removed, and takes nothing.
	Leaving
)

// Node is a node, or a claim that will become one, with its pods summed up. It never changes, so
// snapshots can share it.
type Node struct {
	NodeInput
	// Name is the Node's name, or else the claim's.
	Name  string
	State NodeState

	// expected is the node once it has started, and actual the Node as it is.
	expected, actual view
	capacity         amounts
	owner            api.Ref
	owned            bool
	poolZone         unique.Handle[poolZone]
	choices          []api.Choice
	// tainted is set while Joiner's taint keeps kube-scheduler off the node.
	tainted, avoided bool

	used         amounts
	ports        []hostPort
	residents    []resident
	residentBits []labelBits // by resident, and kept apart so that a scan reads little memory
	repellers    []resident  // those with required anti-affinity
	repelled     labelBits   // the pods that those may keep away
	daemons      []*Pod      // those that have a controller
	claims       []types.NamespacedName
	// slots are those that bound pods have not used up.
	slots map[slotKey]int32
}

// view is a node as the scheduling rules see it.
type view struct {
	name        string
	labels      map[string]string
	taints      []corev1.Taint
	allocatable amounts
	// aliased lets a well-known label answer to its other names.
	aliased bool
	// status is nil until there is a Node.
	status *corev1.NodeStatus
	// zone and hostname spare each plan two map lookups for every node.
	zone, hostname unique.Handle[string]
}

// internLabel returns the zero handle for a missing label.
func internLabel(value string, present bool) (handle unique.Handle[string]) {
	if present {
		handle = unique.Make(value)
	}
	return handle
}

// domain returns the value of a topology key.
func (v *view) domain(key string) unique.Handle[string] {
	switch key {
	case corev1.LabelTopologyZone:
		return v.zone
	case corev1.LabelHostname:
		return v.hostname
	default:
		return internLabel(v.label(key))
	}
}

func (v *view) label(key string) (string, bool) {
	if key == nameField {
		return v.name, true
	}
	value, ok := v.labels[key]
	if !ok && v.aliased {
		value, ok = v.labels[api.CanonicalLabel(key)]
	}
	if !ok {
		return v.feature(key)
	}
	return value, true
}

// resident stands for the pods of a node that topology rules cannot tell apart.
type resident struct {
	identity    *identity
	shape       *Shape
	count       int32
	terminating bool
}

// NewNode sums up a node. It keeps its input, which must not change afterwards.
func NewNode(input NodeInput) *Node {
	n := &Node{NodeInput: input}
	if n.Node != nil {
		n.Name = n.Node.Name
		n.actual = view{
			name: n.Name, labels: n.Node.Labels, status: &n.Node.Status, allocatable: toAmounts(n.Node.Status.Allocatable, maxRoom),
			taints: slices.DeleteFunc(slices.Clone(n.Node.Spec.Taints), func(t corev1.Taint) bool {
				return t.Key == api.TaintNotReady || api.Steers(t.Key)
			}),
		}
		n.tainted = hasTaint(n.Node, api.TaintNotReady)
		n.avoided = slices.ContainsFunc(n.Node.Spec.Taints, func(t corev1.Taint) bool { return api.Steers(t.Key) })
	} else {
		n.Name = n.Claim.Name
	}
	n.expect()
	n.owner, n.owned = api.Owner(n.expected.labels)
	if !n.owned && n.Claim != nil {
		n.owner, n.owned = api.Owner(n.Claim.Labels)
	}
	for _, v := range []*view{&n.actual, &n.expected} {
		v.zone, v.hostname = internLabel(v.label(corev1.LabelTopologyZone)), internLabel(v.label(corev1.LabelHostname))
	}
	n.poolZone = unique.Make(poolZone{n.owner, n.expected.labels[corev1.LabelTopologyZone]})
	n.State = n.state()
	n.readSlots()
	n.sumPods()
	return n
}

// Labels returns the labels that the node has, or will have once it has started.
func (n *Node) Labels() map[string]string { return n.expected.labels }

// Allocatable returns the room that the node has, or is expected to have.
func (n *Node) Allocatable() corev1.ResourceList { return n.expected.allocatable.list() }

// Requests returns what the pods that are bound to the node take.
func (n *Node) Requests() corev1.ResourceList { return n.used.list() }

// RequestsOf sums what some pods request.
func RequestsOf(pods []*Pod) corev1.ResourceList {
	var sum amounts
	for _, pod := range pods {
		sum.add(&pod.Shape.requests, 1)
	}
	return sum.list()
}

func (n *Node) starting() bool {
	return n.Claim != nil && (n.Node == nil || !n.Claim.Is(v1.Initialized))
}

func (n *Node) state() NodeState {
	switch {
	case n.Claim != nil && n.Claim.DeletionTimestamp != nil,
		n.Node != nil && (n.Node.DeletionTimestamp != nil || hasTaint(n.Node, api.TaintDisrupted)):
		return Leaving
	case n.Node != nil && n.Node.Spec.Unschedulable, n.Node == nil && n.Claim.Is(v1.Initialized):
		return Unavailable
	case n.Node == nil && n.Claim.Status.ProviderID == "":
		return Ordered
	case n.starting():
		return Starting
	case notReady(n.Node):
		return Unavailable
	default:
		return Running
	}
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// notReady is false for a Node without a Ready condition, such as one written by hand for a plan.
func notReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// expect lays the order, the claim and the Node over each other, the later being the better informed.
func (n *Node) expect() {
	if !n.starting() {
		n.expected = n.actual
		n.expected.aliased = n.Claim != nil
		n.capacity = toAmounts(n.Node.Status.Capacity, maxRoom)
		return
	}
	labels := map[string]string{corev1.LabelHostname: n.Name, api.LabelRegistered: "true", api.LabelInitialized: "true"}
	allocatable, capacity := corev1.ResourceList{}, corev1.ResourceList{}
	learn := func(moreLabels map[string]string, moreAllocatable, moreCapacity corev1.ResourceList) {
		maps.Copy(labels, moreLabels)
		copyPositive(allocatable, moreAllocatable)
		copyPositive(capacity, moreCapacity)
	}
	if order, ok := api.Stored[api.Order](n.Claim.Annotations, api.AnnotationOrder); ok && n.Claim.Status.ProviderID == "" {
		n.choices = order.Choices
		learn(order.Labels, order.Allocatable, order.Capacity)
	}
	learn(n.Claim.Labels, n.Claim.Status.Allocatable, n.Claim.Status.Capacity)
	if n.Node != nil {
		learn(n.Node.Labels, n.Node.Status.Allocatable, n.Node.Status.Capacity)
	}
	n.expected = view{
		name: n.Name, labels: labels, taints: n.Claim.Spec.Taints, allocatable: toAmounts(allocatable, maxRoom), aliased: true, status: n.actual.status,
	}
	n.capacity = toAmounts(capacity, maxRoom)
}

func copyPositive(to, from corev1.ResourceList) {
	for name, quantity := range from {
		if quantity.Sign() > 0 {
			to[name] = quantity
		}
	}
}

func (n *Node) readSlots() {
	if n.Claim == nil {
		return
	}
	stored, _ := api.Stored[api.Slots](n.Claim.Annotations, api.AnnotationSlots)
	for text, count := range stored {
		digits, current := strings.CutPrefix(text, slotVersion)
		if key, err := strconv.ParseUint(digits, 36, 64); current && err == nil && count > 0 {
			if n.slots == nil {
				n.slots = map[slotKey]int32{}
			}
			n.slots[slotKey(key)] = count
		}
	}
}

func (n *Node) sumPods() {
	for _, pod := range n.Pods {
		if left := n.slots[pod.slot]; left > 1 {
			n.slots[pod.slot]--
		} else {
			delete(n.slots, pod.slot)
		}
		if pod.Finished() {
			continue
		}
		n.used.add(&pod.Shape.requests, 1)
		n.ports = append(n.ports, pod.Shape.ports...)
		n.residents = addResident(n.residents, pod)
		if len(pod.Shape.antiAffinity) > 0 {
			n.repellers, n.repelled = addResident(n.repellers, pod), n.repelled|pod.Shape.repelled()
		}
		if pod.IsDaemon() && len(pod.OwnerReferences) > 0 {
			n.daemons = append(n.daemons, pod)
		}
		for _, claim := range pod.Claims {
			n.claims = append(n.claims, types.NamespacedName{Namespace: pod.Namespace, Name: claim})
		}
	}
	n.residentBits = make([]labelBits, len(n.residents))
	for i, r := range n.residents {
		n.residentBits[i] = r.identity.bits
	}
}

// residentsLike yields the residents that may have one of some labels or controllers.
func (n *Node) residentsLike(wanted labelBits) iter.Seq[*resident] {
	return func(yield func(*resident) bool) {
		for i, bits := range n.residentBits {
			if bits.mayShare(wanted) && !yield(&n.residents[i]) {
				return
			}
		}
	}
}

// repellersOf returns the residents with required anti-affinity, unless that is sure to select none of some pods.
func (n *Node) repellersOf(pods labelBits) []resident {
	if !n.repelled.mayShare(pods) {
		return nil
	}
	return n.repellers
}

func addResident(residents []resident, pod *Pod) []resident {
	terminating := pod.DeletionTimestamp != nil
	for i := range residents {
		if r := &residents[i]; r.identity == pod.identity && r.shape == pod.Shape && r.terminating == terminating {
			r.count++
			return residents
		}
	}
	return append(residents, resident{pod.identity, pod.Shape, 1, terminating})
}

// awaitsMove reports whether the node is a replacement with slots that are still to be filled.
func (n *Node) awaitsMove() bool {
	if len(n.slots) == 0 {
		return false
	}
	_, moving := n.Claim.Annotations[api.AnnotationMove]
	return moving
}

// Avoided reports whether the node has one of Joiner's PreferNoSchedule taints.
func (n *Node) Avoided() bool { return n.avoided }
