package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BindableDaemon reports whether the pod is a DaemonSet's that kube-scheduler has yet to try, and that Joiner may
// bind in its place.
func (p *Pod) BindableDaemon() bool {
	return p.daemonNode != "" && !p.Unschedulable && len(p.Claims) == 0 && p.withoutOwner().Bindable()
}

// pinnedNode returns the node of a pending pod whose affinity is just what the DaemonSet controller writes, or "".
func pinnedNode(pod *corev1.Pod) string {
	if pod.Spec.NodeName != "" || pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return ""
	}
	required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) != 1 {
		return ""
	}
	term := required.NodeSelectorTerms[0]
	if len(term.MatchExpressions) > 0 || len(term.MatchFields) != 1 {
		return ""
	}
	if field := term.MatchFields[0]; field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
		return field.Values[0]
	}
	return ""
}

// withoutOwner returns a copy that the engine treats like any other pod.
func (p *Pod) withoutOwner() *Pod {
	plain := *p
	plain.OwnerReferences, plain.Annotations = nil, nil
	return &plain
}

// DaemonBindings returns the DaemonSet pods that can be bound to the nodes now, by kube-scheduler's rules. Each
// Binding.Group is negative, so that it differs from those of Bindings.
func DaemonBindings(snapshot *Snapshot, nodes []*Node) (binds []Binding) {
	var pods []*Pod
	original := map[*Pod]*Pod{}
	for _, p := range snapshot.Pending {
		if p.NodeName == "" && p.NominatedNodeName != "" {
			pods = append(pods, p.withoutOwner())
		} else if p.NodeName == "" && p.BindableDaemon() && slices.ContainsFunc(nodes, func(n *Node) bool { return n.Name == p.daemonNode }) {
			plain := p.withoutOwner()
			pods, original[plain] = append(pods, plain), p
		}
	}
	if len(original) == 0 {
		return nil
	}
	// The engine would keep room for these very pods, and so count them twice.
	unreserved := *snapshot
	unreserved.DaemonSets = nil
	e := newEngine(&unreserved, pods, Options{}, false)
	pending, _ := e.reserveNominated()
	for _, p := range pending {
		if h := e.byName[p.daemonNode]; h != nil && original[p.Pod] != nil {
			e.placeWithoutBuying(e.queues([]*pendingPod{p}, true), []*host{h})
		}
	}
	placements := e.placements(0)
	for i, group := range bindGroups(placements) {
		if pod := original[placements[i].Pod]; pod != nil {
			binds = append(binds, Binding{pod, placements[i].host.node, -1 - group})
		}
	}
	return binds
}
