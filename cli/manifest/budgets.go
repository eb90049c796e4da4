package manifest

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.dev/joiner/scheduler"
)

// countBudgets gives each PodDisruptionBudget that came without a status the one that a cluster would,
// or it would allow no eviction at all.
func (b *builder) countBudgets() {
	var byNamespace map[string][]*scheduler.Pod
	for _, e := range b.entries {
		budget, ok := e.object.(*policyv1.PodDisruptionBudget)
		if !ok || e.hasStatus || budget.Status.ObservedGeneration > 0 || len(b.bound) == 0 {
			continue
		}
		if byNamespace == nil {
			byNamespace = b.podsByNamespace()
		}
		countBudget(budget, byNamespace[budget.Namespace])
	}
}

func (b *builder) podsByNamespace() map[string][]*scheduler.Pod {
	pods := map[string][]*scheduler.Pod{}
	add := func(some []*scheduler.Pod) {
		for _, pod := range some {
			if pod.DeletionTimestamp == nil && !pod.Finished() {
				pods[pod.Namespace] = append(pods[pod.Namespace], pod)
			}
		}
	}
	add(b.snapshot.Pending)
	for _, bound := range b.bound {
		add(bound)
	}
	return pods
}

// countBudget leaves a budget with a malformed field allowing nothing.
func countBudget(budget *policyv1.PodDisruptionBudget, pods []*scheduler.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return
	}
	expected, healthy, desired := 0, 0, 0
	for _, pod := range pods {
		if selector.Matches(labels.Set(pod.Labels)) {
			if expected++; pod.Ready {
				healthy++
			}
		}
	}
	if most := budget.Spec.MaxUnavailable; most != nil {
		var unavailable int
		unavailable, err = intstr.GetScaledValueFromIntOrPercent(most, expected, true)
		desired = max(0, expected-unavailable)
	} else if least := budget.Spec.MinAvailable; least != nil {
		desired, err = intstr.GetScaledValueFromIntOrPercent(least, expected, true)
	}
	if err == nil {
		budget.Status.ExpectedPods, budget.Status.DisruptionsAllowed = int32(expected), int32(max(0, healthy-desired))
		budget.Status.CurrentHealthy, budget.Status.DesiredHealthy = int32(healthy), int32(desired)
	}
}
