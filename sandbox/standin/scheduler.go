package standin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/sandbox/store"
)

// host is a node with the pods that hold a share of it.
type host struct {
	*corev1.Node
	pods []*corev1.Pod
	// withAntiAffinity are the pods with anti-affinity.
	withAntiAffinity []*corev1.Pod
	used             map[corev1.ResourceName]int64
	nonZeroUsed      cpuAndMemory
	ports            []corev1.ContainerPort
}

// cycle is the cluster during one round of scheduling.
type cycle struct {
	*Set
	hosts []*host
}

// newCycle sums up the nodes, leaving out one pod.
func (s *Set) newCycle(without types.UID) *cycle {
	c := &cycle{Set: s}
	for _, node := range store.Sorted(store.All[*corev1.Node](s.Store)) {
		h := &host{Node: node, used: map[corev1.ResourceName]int64{}}
		for pod := range s.PodsOn(node.Name) {
			if !store.Finished(pod) && pod.UID != without {
				h.add(pod, s.podInfoOf(pod))
			}
		}
		c.hosts = append(c.hosts, h)
	}
	return c
}

func (h *host) add(pod *corev1.Pod, n *podInfo) {
	h.pods, h.ports = append(h.pods, pod), append(h.ports, n.ports...)
	if len(n.antiAffinity) > 0 {
		h.withAntiAffinity = append(h.withAntiAffinity, pod)
	}
	for name, amount := range n.requests {
		h.used[name] += amount
	}
	for i, amount := range n.nonZeroRequests {
		h.nonZeroUsed[i] += amount
	}
}

// schedule tries each pending pod. It neither preempts nor nominates.
func (s *Set) schedule(store.Key) {
	var pending []*corev1.Pod
	for pod := range s.PodsOn("") {
		if active(pod) && pod.Spec.SchedulerName == corev1.DefaultSchedulerName && len(pod.Spec.SchedulingGates) == 0 {
			pending = append(pending, pod)
		}
	}
	if len(pending) == 0 {
		return
	}
	slices.SortFunc(pending, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(ptr.Deref(b.Spec.Priority, 0), ptr.Deref(a.Spec.Priority, 0)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	c := s.newCycle("")
	// The replicas of a ReplicaSet are equal, so one refusal stands for all in this round.
	refused := map[types.UID]string{}
	for _, pod := range pending {
		equivalence := pod.UID
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "ReplicaSet" && s.WithUID(owner.UID) != nil {
			equivalence = owner.UID
		}
		if refused[equivalence] == "" {
			refused[equivalence] = c.place(pod)
		}
		if refused[equivalence] == "" {
			s.enqueue(Scheduler, store.Key{}, retryDelay)
		} else if store.Condition(pod, corev1.PodScheduled).Reason != corev1.PodReasonUnschedulable {
			s.Put(Scheduler, store.WithCondition(pod, corev1.PodCondition{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: refused[equivalence],
			}))
		}
	}
}

// place binds a pod to the best node that takes it, or says why there is none.
func (c *cycle) place(pod *corev1.Pod) (refusal string) {
	t := c.newTrial(pod)
	var feasible []*host
	reasons := map[string]int{}
	for _, h := range c.hosts {
		if reason := t.misfit(h); reason != "" {
			reasons[reason]++
		} else {
			feasible = append(feasible, h)
		}
	}
	if len(feasible) == 0 {
		parts := []string{fmt.Sprintf("0/%d nodes are available", len(c.hosts))}
		for _, reason := range slices.Sorted(maps.Keys(reasons)) {
			parts = append(parts, fmt.Sprintf("%d: %s", reasons[reason], reason))
		}
		return strings.Join(parts, "; ")
	}
	best := t.best(feasible)
	c.provision(pod, best)
	best.add(c.Assign(Scheduler, pod, best.Name), t.podInfo)
	return ""
}

// Misfit names a hard rule that a bound pod breaks, judging it as if it had come last, or returns "".
// Taints with the given keys do not count. The caller holds the lock.
func (s *Set) Misfit(pod *corev1.Pod, ignoredTaints []string) string {
	c := s.newCycle(pod.UID)
	var target *host
	for _, h := range c.hosts {
		h.Node = store.Copy(h.Node)
		h.Spec.Taints = slices.DeleteFunc(slices.Clone(h.Spec.Taints), func(t corev1.Taint) bool { return slices.Contains(ignoredTaints, t.Key) })
		if h.Name == pod.Spec.NodeName {
			target = h
		}
	}
	if target == nil {
		return "the node does not exist"
	}
	return c.newTrial(pod).misfit(target)
}
