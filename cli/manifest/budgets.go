package manifest

import (
	"slices"
	"sync"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.dev/joiner/scheduler"
)

// applyBudgets gives each PodDisruptionBudget that came without a status the one that a cluster would,
// or it would allow no eviction at all.
func (a *applier) applyBudgets() {
	byNamespace := sync.OnceValue(a.podsByNamespace)
	for _, obj := range a.objects {
		budget, ok := obj.object.(*policyv1.PodDisruptionBudget)
		if !ok || slices.ContainsFunc(a.before.Budgets, func(live *policyv1.PodDisruptionBudget) bool {
			return live.Namespace == budget.Namespace && live.Name == budget.Name && equality.Semantic.DeepEqual(live.Spec, budget.Spec)
		}) {
			continue
		}
		if !obj.hasStatus {
			countBudget(budget, byNamespace()[budget.Namespace])
		}
		a.cluster.Apply(budget)
	}
}

// podsByNamespace returns nothing for a cluster without nodes, where there is nothing to evict.
func (a *applier) podsByNamespace() map[string][]*scheduler.Pod {
	if len(a.cluster.Nodes()) == 0 {
		return nil
	}
	pods := map[string][]*scheduler.Pod{}
	for _, pod := range podsOf(a.cluster.Snapshot()) {
		if pod.DeletionTimestamp == nil && !pod.Finished() {
			pods[pod.Namespace] = append(pods[pod.Namespace], pod)
		}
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
