package scheduler

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
)

// Pod is a pod reduced to what Joiner uses. Only a Parser makes one. Its maps and slices are shared
// with other pods and must not be changed; a shallow copy may be given other scalar fields.
type Pod struct {
	metav1.ObjectMeta
	Shape             *Shape
	NodeName          string
	NominatedNodeName string
	Phase             corev1.PodPhase
	GracePeriod       time.Duration
	// Claims are the names of its PersistentVolumeClaims, with the ephemeral ones last.
	Claims   []string
	Priority int32
	// Unschedulable is whether its scheduler has found no node for it.
	Unschedulable bool
	Ready         bool
	// ForFargate is set for a pod whose scheduler gives it a machine of its own.
	ForFargate bool
	// ReadyChanged is when Ready last changed, or else when the pod was created.
	ReadyChanged time.Time

	gated, virtual bool
	// started is when its kubelet took it on, in Unix seconds. It is zero until then.
	started int64
	// hasDisk is set if the pod names a disk without a claim. Such a disk attaches to one node.
	hasDisk bool
	meta    *podMeta
	slot    slotKey
	// refusal is what its scheduler said, if it is Unschedulable. The pods of a burst share the text.
	refusal unique.Handle[string]
	// daemonNode is the node that a pending DaemonSet pod was made for.
	daemonNode string
	// resources is set for a DaemonSet's pod. It holds only what the requests are summed from.
	resources *corev1.PodSpec
}

// podMeta is the metadata that the replicas of a workload share.
type podMeta struct {
	namespace   string
	labels      map[string]string
	annotations map[string]string
	owners      []metav1.OwnerReference
	workload    WorkloadKey
	bits        labelBits
	// podGroup names the PodGroup of a real pod, and gang is that of a virtual one.
	podGroup string
	gang     *Gang
}

// slotKey is a SlotKey as a number. It is never zero.
type slotKey uint64

const slotVersion = "1-"

func (k slotKey) String() string { return slotVersion + strconv.FormatUint(uint64(k), 36) }

// SlotKey names the slots that the pod may take. It is a hash of the namespace, owner, named claims
// and scheduling fields, so a pod's successor has the same one.
func (p *Pod) SlotKey() string { return p.slot.String() }

// Requests returns what the pod takes of a node, one of its "pods" included.
func (p *Pod) Requests() corev1.ResourceList { return p.Shape.requests.list() }

// Size weighs the pod's requests by what they tend to cost, in CPUs: 8 GiB is one, and a GPU is thirty. It is never 0.
func (p *Pod) Size() float64 {
	requests := &p.Shape.requests
	size := float64(max(1, requests.common[cpu]))/1000 + float64(requests.common[memory])/(8<<30) + 30*float64(len(p.Shape.resourceClaims))
	for _, other := range requests.other {
		if strings.HasSuffix(string(other.name), "/gpu") {
			size += 30 * float64(other.value)
		}
	}
	return size
}

// Tolerates reports whether one of the pod's tolerations matches the taint.
func (p *Pod) Tolerates(taint corev1.Taint) bool { return p.Shape.tolerations.tolerate(taint) }

// IsDaemon reports whether the pod comes and goes with its node: a DaemonSet controls it, or another
// controller has marked it so.
func (p *Pod) IsDaemon() bool {
	return p.ownerKind() == "DaemonSet" || p.Annotations[api.AnnotationDaemonSetPod] == "true"
}

// IsStatic reports whether the pod mirrors one that a kubelet runs by itself.
func (p *Pod) IsStatic() bool {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror || p.ownerKind() == "Node"
}

// Finished reports whether the pod has succeeded or failed, and so holds nothing.
func (p *Pod) Finished() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Protection returns what protects the pod from disruption at the moment. A timed protection runs from
// the pod's start, so waiting for a node uses none of it up.
func (p *Pod) Protection(now time.Time) api.Protection {
	started := p.CreationTimestamp.Time // A manifest may leave the start out.
	if p.started != 0 {
		started = time.Unix(p.started, 0).UTC()
	} else if p.Phase == corev1.PodPending {
		started = now
	}
	return api.ProtectionOf(p.Annotations, started, now)
}

// SchedulerMessage returns why the pod's scheduler found no node for it, or "".
func (p *Pod) SchedulerMessage() string {
	if p.refusal == (unique.Handle[string]{}) {
		return ""
	}
	return p.refusal.Value()
}

// DependsOnOthers reports whether a hard rule ties the pod's place to those of other pods.
func (p *Pod) DependsOnOthers() bool {
	return len(p.Shape.spreads)+len(p.Shape.affinity)+len(p.Shape.antiAffinity) > 0
}

// MayBeTiedToOthers is false for a pod that nothing can tie to other pods.
func (p *Pod) MayBeTiedToOthers() bool { return len(p.Claims) > 0 || len(p.Shape.affinity) > 0 }

// Gated reports whether the pod has a scheduling gate.
func (p *Pod) Gated() bool { return p.gated }

// Bindable reports whether Joiner may bind the pod, as far as the pod alone tells.
func (p *Pod) Bindable() bool {
	return !p.Shape.delegated && !p.gated && p.NominatedNodeName == "" && p.DeletionTimestamp == nil &&
		!p.IsDaemon() && !p.IsStatic()
}

// Replicas returns n copies of the pod, named prefix-0 and onwards, that share all they can.
func (p *Pod) Replicas(prefix string, n int) []*Pod {
	copies, pods := make([]Pod, n), make([]*Pod, n)
	for i := range copies {
		replica := &copies[i]
		*replica = *p
		replica.Name = prefix + "-" + strconv.Itoa(i)
		if len(p.Shape.ephemeral) > 0 {
			replica.Claims = withEphemeral(p.namedClaims(), replica)
		}
		pods[i] = replica
	}
	return pods
}

func (p *Pod) namedClaims() []string { return p.Claims[:len(p.Claims)-len(p.Shape.ephemeral)] }

// claimKeys returns the keys of the pod's claims in Snapshot.VolumeClaims.
func (p *Pod) claimKeys() []types.NamespacedName {
	keys := make([]types.NamespacedName, len(p.Claims))
	for i, name := range p.Claims {
		keys[i] = types.NamespacedName{Namespace: p.Namespace, Name: name}
	}
	return keys
}

func withEphemeral(named []string, pod *Pod) []string {
	claims := slices.Clip(named)
	for _, volume := range pod.Shape.ephemeral {
		claims = append(claims, pod.Name+"-"+volume.Name)
	}
	return claims
}

func (p *Pod) ownerKind() string {
	if len(p.OwnerReferences) == 0 {
		return ""
	}
	return p.OwnerReferences[0].Kind
}

func (p *Pod) key() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

// compareAge puts older pods first, and web-9 before web-10.
func compareAge(a, b *Pod) int {
	if c := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); c != 0 {
		return c
	}
	if a.Namespace != b.Namespace {
		return cmp.Compare(a.Namespace, b.Namespace)
	}
	if len(a.Name) != len(b.Name) {
		return len(a.Name) - len(b.Name)
	}
	return cmp.Compare(a.Name, b.Name)
}

// DaemonSet is a DaemonSet reduced to the pod that it puts on each node.
type DaemonSet struct {
	metav1.ObjectMeta
	pod *Pod
	// templateGeneration is also a label on the pods that were made from the template. A manifest may lack it.
	templateGeneration string
}

// Owns reports whether the pod is one of the DaemonSet's.
func (d *DaemonSet) Owns(pod *Pod) bool {
	return pod.IsDaemon() && len(pod.OwnerReferences) > 0 && pod.Namespace == d.Namespace && pod.OwnerReferences[0].Name == d.Name
}

// Matches reports whether the node meets the DaemonSet's node selector and affinity.
func (d *DaemonSet) Matches(node *corev1.Node) bool {
	return d.pod.Shape.nodes.matches(&nodeView{name: node.Name, labels: node.Labels})
}

// Tolerates reports whether the DaemonSet's pods tolerate the taint.
func (d *DaemonSet) Tolerates(taint corev1.Taint) bool { return d.pod.Tolerates(taint) }

// Requests returns what the DaemonSet's template asks of a node.
func (d *DaemonSet) Requests() corev1.ResourceList { return d.pod.Requests() }

func (d *DaemonSet) key() types.NamespacedName {
	return types.NamespacedName{Namespace: d.Namespace, Name: d.Name}
}
