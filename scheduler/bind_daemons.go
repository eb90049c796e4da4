package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BindableDaemon reports whether the pod is a DaemonSet's that kube-scheduler has yet to try, and that Joiner may
// bind in its place.
func (p *Pod) BindableDaemon() bool {
	return p.daemonNode != "" && !p.Unschedulable && len(p.Claims) == 0 && p.disowned().Bindable()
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

// disowned returns a copy that the engine treats like any other pod.
func (p *Pod) disowned() *Pod {
	plain := *p
	plain.OwnerReferences, plain.Annotations = nil, nil
	return &plain
}

// DaemonBindings returns the DaemonSet pods that can be bound to the nodes now, by kube-scheduler's rules.
// Their groups are negative, and so apart from those of Bindings.
func DaemonBindings(snapshot *Snapshot, nodes []*Node) (binds []Binding) {
	var pods []*Pod
	original := map[*Pod]*Pod{}
	for _, p := range snapshot.Pending {
		if p.NodeName == "" && p.NominatedNodeName != "" {
			pods = append(pods, p.disowned())
		} else if p.NodeName == "" && p.BindableDaemon() && slices.ContainsFunc(nodes, func(n *Node) bool { return n.Name == p.daemonNode }) {
			plain := p.disowned()
			pods, original[plain] = append(pods, plain), p
		}
	}
	if len(original) == 0 {
		return nil
	}
	// The room that is kept for DaemonSets is these pods' own.
	unreserved := *snapshot
	unreserved.DaemonSets = nil
	e := newEngine(&unreserved, pods, Options{}, false)
	entries, _ := e.reserveNominated()
	for _, p := range entries {
		if h := e.byName[p.daemonNode]; h != nil && original[p.Pod] != nil {
			e.placeWithoutBuying(e.queues([]*entry{p}, true), []*host{h})
		}
	}
	placements := e.placements(0)
	for i, group := range groups(placements) {
		if pod := original[placements[i].Pod]; pod != nil {
			binds = append(binds, Binding{pod, placements[i].host.node, -1 - group})
		}
	}
	return binds
}
