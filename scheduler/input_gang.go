package scheduler

import (
	"cmp"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/defaults"
	"joiner.dev/joiner/scheduler/internal/intern"
)

// Gang is pods that are of use only together: those of a PodGroup, or of a ProvisioningRequest.
type Gang struct {
	metav1.ObjectMeta
	Kind string
	// MinCount is how many must have a node, or nothing is bought for any.
	MinCount int
	// TopologyKey, if set, is a label whose value all of their nodes share.
	TopologyKey string
	// NoPurchase keeps them to the nodes that are there or on their way.
	NoPurchase bool
	// Booked is set if room was promised to them, which puts them before all other pods.
	Booked bool
}

// String names the gang as "Kind/namespace/name".
func (g *Gang) String() string { return g.Kind + "/" + g.Namespace + "/" + g.Name }

// GangOf returns the gang that a pod belongs to, or nil.
func (s *Snapshot) GangOf(pod *Pod) *Gang { return s.gangOf(pod.meta) }

func (s *Snapshot) gangOf(pod *podMeta) *Gang {
	switch {
	case pod.podGroup != "":
		return s.PodGroups[types.NamespacedName{Namespace: pod.namespace, Name: pod.podGroup}]
	case pod.gang == nil && len(s.Bookings) > 0:
		return s.Bookings[types.NamespacedName{Namespace: pod.namespace, Name: pod.consumes()}]
	default:
		return pod.gang
	}
}

// Consumes returns the name of the ProvisioningRequest that was made for the pod, or "".
func (p *Pod) Consumes() string { return p.meta.consumes() }

func (m *podMeta) consumes() string {
	return cmp.Or(m.annotations[autoscalingv1.AnnotationConsume], m.annotations[autoscalingv1.AnnotationConsumeLegacy])
}

// Template parses the pod that a template would give. It has the template's name.
func (p *Parser) Template(meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec) *Pod {
	pod := &corev1.Pod{Spec: *template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion, Labels: template.Labels,
	}}
	pod.Spec.NodeName, pod.Spec.SchedulingGates, pod.Spec.SchedulingGroup = "", nil, nil
	defaults.Pod(pod)
	parsed := p.Pod(pod)
	parsed.Generation = meta.Generation
	return parsed
}

// IsVirtual reports whether the pod does not exist, and only stands for room that is wanted: a pool's headroom, a
// CapacityBuffer or a ProvisioningRequest. Planned beside the real ones, such pods buy that room and keep it.
func (p *Pod) IsVirtual() bool { return p.virtual }

// IsSpare reports whether the pod is virtual, and stands for room that was promised to nobody.
func (p *Pod) IsSpare() bool { return p.virtual && p.meta.gang == nil }

// Virtual returns n virtual pods like this one, whose controller is the object of a kind that asks for them. Only they
// can take their slots. Without a gang they are spare: they have the lowest priority that buys a node, so that real
// pods go first at a limit, and they mount none of the volumes that real pods name.
func (p *Pod) Virtual(kind string, owner *metav1.ObjectMeta, prefix string, n int, gang *Gang, options Options) []*Pod {
	meta := *p.meta
	meta.owners = []metav1.OwnerReference{{Kind: kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}}
	meta.workload, meta.annotations, meta.podGroup, meta.gang = NewWorkloadKey(p.Namespace, kind, owner.Name), nil, "", gang
	meta.bits = meta.labelBits()
	sum := intern.Key(nil).Int(int64(p.slot)).Strings(kind, owner.Name, string(owner.UID)).Digest()
	pod := &Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Labels: meta.labels, OwnerReferences: meta.owners, CreationTimestamp: owner.CreationTimestamp},
		Shape:      p.Shape, Claims: p.Claims, Priority: p.Priority, meta: &meta, virtual: true, slot: slotKey(binary.BigEndian.Uint64(sum[:])>>4 | 1),
	}
	if gang == nil {
		pod.Priority, pod.Claims = options.PriorityCutoff, slices.Clip(p.Claims[len(p.namedClaims()):])
	}
	return pod.Replicas(prefix, n)
}
