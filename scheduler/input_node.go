package scheduler

import (
	"cmp"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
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
	Slices      []*resourcev1.ResourceSlice
}

// NodeState is the phase of a node's life, which decides what pods can be placed on it.
type NodeState uint8

// The states of a node.
const (
	// Ordered has no machine yet, and takes only the pods of its slots.
	Ordered NodeState = iota
	// Starting is launched or registered, but not initialised.
	Starting
	// Running is initialised, Ready and not cordoned.
	Running
	// Unavailable is cordoned or not Ready, and takes nothing.
	Unavailable
	// Leaving is being removed, and takes nothing.
	Leaving
)

func (s NodeState) String() string {
	return [...]string{"ordered", "starting", "running", "unavailable", "leaving"}[s]
}

// Node is a node, or a claim that will become one, with its pods summed up. It never changes, so
// snapshots can share it.
type Node struct {
	NodeInput
	// Name is the Node's name, or else the claim's.
	Name  string
	State NodeState
	// KeepsVirtual is set for a node that is leaving in a move which has yet to provide for its virtual pods.
	KeepsVirtual bool
	// Devices are what another machine like this one would publish.
	Devices []api.Devices
	// namePrefix is the first 16 bytes of Name. Sorting by it is about twice as fast as by Name alone.
	namePrefix [2]uint64

	// expected is the node as it will be once it has started, and actual is the Node object as it is now.
	expected, actual nodeView
	capacity         resourceVector
	owner            api.Ref
	owned            bool
	poolZone         unique.Handle[poolZone]
	choices          []api.Choice
	// tainted is set while Joiner's taint keeps kube-scheduler off the node.
	tainted, avoided bool

	used             resourceVector
	ports            []hostPort
	bound            []boundPods
	boundBits        []labelBits // parallel to bound, and separate so that a scan reads little memory
	withAntiAffinity []boundPods // those with required anti-affinity
	antiAffinityBits labelBits   // the pods that those may keep away
	daemons          []daemonPod // those that have a controller
	claims           []types.NamespacedName
	// slots counts, by key, the claim's slots that no bound pod has taken yet.
	slots map[slotKey]int32
}

// nodeView is a node as the scheduling rules see it.
type nodeView struct {
	name        string
	labels      map[string]string
	taints      []corev1.Taint
	allocatable resourceVector
	// aliased makes a lookup of a deprecated label name fall back on the current one.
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
func (v *nodeView) domain(key string) unique.Handle[string] {
	switch key {
	case corev1.LabelTopologyZone:
		return v.zone
	case corev1.LabelHostname:
		return v.hostname
	default:
		return internLabel(v.label(key))
	}
}

func (v *nodeView) label(key string) (string, bool) {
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

// boundPods counts the pods of a node that have the same labels and shape.
type boundPods struct {
	meta        *podMeta
	shape       *Shape
	count       int32
	terminating bool
}

// NewNode sums up a node. It keeps its input, which must not change afterwards.
func NewNode(input NodeInput) *Node {
	n := &Node{NodeInput: input}
	if n.Node != nil {
		n.Name = n.Node.Name
		n.actual = nodeView{
			name: n.Name, labels: n.Node.Labels, status: &n.Node.Status, allocatable: toVector(n.Node.Status.Allocatable, maxRoom),
			taints: slices.DeleteFunc(slices.Clone(n.Node.Spec.Taints), func(t corev1.Taint) bool {
				return t.Key == api.TaintNotReady || api.Steers(t.Key)
			}),
		}
		n.tainted = hasTaint(n.Node, api.TaintNotReady)
		n.avoided = slices.ContainsFunc(n.Node.Spec.Taints, func(t corev1.Taint) bool { return api.Steers(t.Key) })
	} else {
		n.Name = n.Claim.Name
	}
	var prefix [16]byte
	copy(prefix[:], n.Name)
	n.namePrefix = [2]uint64{binary.BigEndian.Uint64(prefix[:8]), binary.BigEndian.Uint64(prefix[8:])}
	n.computeExpected()
	n.owner, n.owned = api.Owner(n.expected.labels)
	if !n.owned && n.Claim != nil {
		n.owner, n.owned = api.Owner(n.Claim.Labels)
	}
	for _, v := range []*nodeView{&n.actual, &n.expected} {
		v.zone, v.hostname = internLabel(v.label(corev1.LabelTopologyZone)), internLabel(v.label(corev1.LabelHostname))
	}
	n.poolZone = unique.Make(poolZone{n.owner, n.expected.labels[corev1.LabelTopologyZone]})
	if n.State = n.state(); n.State == Leaving && n.Node != nil && n.Node.DeletionTimestamp == nil {
		move, moving := api.Stored[api.Move](n.Node.Annotations, api.AnnotationMove)
		n.KeepsVirtual = moving && move.Phase != api.Draining && move.Cause != api.Empty
	}
	if len(n.Slices) > 0 {
		n.Devices = devicesOf(n.Slices)
	}
	n.readSlots()
	n.sumPods()
	return n
}

// compareNodes orders nodes by falling state, which puts running ones before starting ones, but leaving ones last,
// and then by name.
func compareNodes(a, b *Node) int {
	if a.State != b.State {
		return cmp.Compare((b.State+1)%(Leaving+1), (a.State+1)%(Leaving+1))
	}
	for i, word := range &a.namePrefix {
		if word != b.namePrefix[i] {
			return cmp.Compare(word, b.namePrefix[i])
		}
	}
	return strings.Compare(a.Name, b.Name)
}

// Labels returns the labels that the node has, or will have once it has started.
func (n *Node) Labels() map[string]string { return n.expected.labels }

// CapacityType returns how the node is bought, going by EKS's label where it lacks Joiner's.
func (n *Node) CapacityType() string {
	if n.Labels()["eks.amazonaws.com/capacityType"] == "SPOT" {
		return api.Spot
	}
	return cmp.Or(n.Labels()[api.LabelCapacityType], api.OnDemand)
}

// Allocatable returns the room that the node has, or is expected to have.
func (n *Node) Allocatable() corev1.ResourceList { return n.expected.allocatable.list() }

// Requests returns what the pods that are bound to the node take.
func (n *Node) Requests() corev1.ResourceList { return n.used.list() }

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

// computeExpected merges what the claim's order, the claim and the Node say. A later source overrides an earlier one.
func (n *Node) computeExpected() {
	if !n.starting() {
		n.expected = n.actual
		n.expected.aliased = n.Claim != nil
		n.capacity = toVector(n.Node.Status.Capacity, maxRoom)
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
	n.expected = nodeView{
		name: n.Name, labels: labels, taints: n.Claim.Spec.Taints, allocatable: toVector(allocatable, maxRoom), aliased: true, status: n.actual.status,
	}
	n.capacity = toVector(capacity, maxRoom)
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
		n.bound = addBoundPod(n.bound, pod)
		if len(pod.Shape.antiAffinity) > 0 {
			n.withAntiAffinity, n.antiAffinityBits = addBoundPod(n.withAntiAffinity, pod), n.antiAffinityBits|pod.Shape.antiAffinityBits()
		}
		if pod.IsDaemon() && len(pod.OwnerReferences) > 0 {
			n.daemons = append(n.daemons, n.daemonPod(pod))
		}
		n.claims = append(n.claims, pod.claimKeys()...)
	}
	n.boundBits = make([]labelBits, len(n.bound))
	for i, pods := range n.bound {
		n.boundBits[i] = pods.meta.bits
	}
}

// boundMatching yields the bound pods that may have one of the wanted labels or controllers.
func (n *Node) boundMatching(wanted labelBits) iter.Seq[*boundPods] {
	return func(yield func(*boundPods) bool) {
		for i, bits := range n.boundBits {
			if bits.mayShare(wanted) && !yield(&n.bound[i]) {
				return
			}
		}
	}
}

// antiAffinityAgainst returns the bound pods with required anti-affinity, or nil if their terms select none of the given pods.
func (n *Node) antiAffinityAgainst(pods labelBits) []boundPods {
	if !n.antiAffinityBits.mayShare(pods) {
		return nil
	}
	return n.withAntiAffinity
}

func addBoundPod(all []boundPods, pod *Pod) []boundPods {
	terminating := pod.DeletionTimestamp != nil
	for i := range all {
		if pods := &all[i]; pods.meta == pod.meta && pods.shape == pod.Shape && pods.terminating == terminating {
			pods.count++
			return all
		}
	}
	return append(all, boundPods{pod.meta, pod.Shape, 1, terminating})
}

// isUnfilledReplacement reports whether the node is a replacement with slots that are still to be filled.
func (n *Node) isUnfilledReplacement() bool {
	if len(n.slots) == 0 {
		return false
	}
	_, moving := n.Claim.Annotations[api.AnnotationMove]
	return moving
}

// Avoided reports whether the node has one of Joiner's PreferNoSchedule taints.
func (n *Node) Avoided() bool { return n.avoided }
