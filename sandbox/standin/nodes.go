package standin

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"joiner.dev/joiner/sandbox/store"
)

// AnnotationAlive marks a Node without a kubelet that is never found silent.
const AnnotationAlive = "sandbox.joiner.dev/alive"

func readiness(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// syncNode marks a silent node Unknown, and keeps the taints that follow from its state.
func (s *Set) syncNode(key store.Key) {
	stored := store.Get[*corev1.Node](s.Store, "", key.Name)
	if stored == nil {
		return
	}
	node, before := store.Copy(stored), readiness(stored).Status
	grace := s.timing.NodeGrace
	if before == "" {
		grace = time.Minute // --node-startup-grace-period
	}
	if _, alive := node.Annotations[AnnotationAlive]; !alive && before != corev1.ConditionUnknown {
		if wait := time.Until(s.lastHeartbeat[key.Name].Add(grace)); wait > 0 {
			s.enqueue(NodeLifecycle, key, wait)
		} else {
			markUnknown(node)
		}
	}
	status := readiness(node).Status
	if syncTaints(node, status) || status != before {
		s.Put(NodeLifecycle, node)
	}
	if before == corev1.ConditionTrue && status != before {
		for _, pod := range store.Sorted(s.PodsOn(key.Name)) {
			if store.Ready(pod) {
				s.Put(NodeLifecycle, store.WithCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}))
			}
		}
	}
}

func markUnknown(node *corev1.Node) {
	conditions := slices.Clone(node.Status.Conditions)
	for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		unknown := corev1.NodeCondition{Type: kind, Status: corev1.ConditionUnknown, LastTransitionTime: store.Now()}
		if i := slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == kind }); i < 0 {
			unknown.Reason, unknown.LastHeartbeatTime = "NodeStatusNeverUpdated", node.CreationTimestamp
			conditions = append(conditions, unknown)
		} else if conditions[i].Status != corev1.ConditionUnknown {
			unknown.Reason, unknown.LastHeartbeatTime = "NodeStatusUnknown", conditions[i].LastHeartbeatTime
			conditions[i] = unknown
		}
	}
	node.Status.Conditions = conditions
}

// syncTaints reports whether it changed the node's taints.
func syncTaints(node *corev1.Node, ready corev1.ConditionStatus) (changed bool) {
	keep := func(wanted bool, key string, effects ...corev1.TaintEffect) {
		for _, effect := range effects {
			taint := corev1.Taint{Key: key, Effect: effect, TimeAdded: new(store.Now())}
			switch i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); {
			case wanted && i < 0:
				node.Spec.Taints, changed = append(slices.Clip(node.Spec.Taints), taint), true
			case !wanted && i >= 0:
				node.Spec.Taints, changed = slices.Concat(node.Spec.Taints[:i], node.Spec.Taints[i+1:]), true
			}
		}
	}
	keep(ready == corev1.ConditionFalse, corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	keep(ready == corev1.ConditionUnknown, corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	keep(node.Spec.Unschedulable, corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
	return changed
}

// evictIntolerant deletes the pods that have stopped tolerating a NoExecute taint.
func (s *Set) evictIntolerant(key store.Key) {
	node := store.Get[*corev1.Node](s.Store, "", key.Name)
	if node == nil {
		return
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		since := node.CreationTimestamp
		if taint.TimeAdded != nil {
			since = *taint.TimeAdded
		}
		for _, pod := range store.Sorted(s.PodsOn(key.Name)) {
			var tolerated time.Duration
			if toleration := tolerationOf(pod.Spec.Tolerations, taint); toleration != nil {
				if toleration.TolerationSeconds == nil {
					continue
				}
				tolerated = time.Duration(*toleration.TolerationSeconds) * time.Second
			}
			if wait := max(time.Until(since.Add(tolerated)), time.Until(pod.CreationTimestamp.Add(tolerated))); wait > 0 {
				s.enqueue(TaintEviction, key, wait)
			} else {
				s.Remove(TaintEviction, pod, nil)
			}
		}
	}
}

func tolerationOf(tolerations []corev1.Toleration, taint corev1.Taint) *corev1.Toleration {
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(klog.Logger{}, &taint, false) {
			return &tolerations[i]
		}
	}
	return nil
}

// hasUntoleratedTaint reports whether one of the taints keeps a new pod away.
func hasUntoleratedTaint(taints []corev1.Taint, tolerations []corev1.Toleration) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && tolerationOf(tolerations, taint) == nil
	})
}
