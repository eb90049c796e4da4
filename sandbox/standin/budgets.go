package standin

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.dev/joiner/sandbox/store"
)

// disruptionTimeout is how long an eviction that did not delete its pod counts against the budget.
const disruptionTimeout = 2 * time.Minute

func (s *Set) onBudgetChange(change store.Change, budget *policyv1.PodDisruptionBudget) {
	key := store.KeyOf(budget)
	if change.New == nil {
		delete(s.selectors, key)
	} else if change.Author != Budgets {
		s.selectors[key] = store.Selector(budget.Spec.Selector)
		s.enqueue(Budgets, key, 0)
	}
}

// wakeBudgets queues the budgets that select a pod, or did. Old is nil for a new pod.
func (s *Set) wakeBudgets(old, pod *corev1.Pod) {
	for key, selector := range s.selectors {
		if key.Namespace == pod.Namespace && (selector.Matches(labels.Set(pod.Labels)) || old != nil && selector.Matches(labels.Set(old.Labels))) {
			s.enqueue(Budgets, key, 0)
		}
	}
}

// syncBudget counts the healthy pods against the replicas of their workloads. A pod without a controller
// adds to the former and not to the latter.
func (s *Set) syncBudget(key store.Key) {
	budget := store.Get[*policyv1.PodDisruptionBudget](s.Store, key.Namespace, key.Name)
	if budget == nil {
		return
	}
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DisruptedPods: map[string]metav1.Time{}}
	selector, scales := s.selectors[key], map[types.UID]int32{}
	var matched int32
	for pod := range store.All[*corev1.Pod](s.Store) {
		if pod.Namespace == key.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			matched++
			since, listed := budget.Status.DisruptedPods[pod.Name]
			switch wait := time.Until(since.Add(disruptionTimeout)); {
			case pod.DeletionTimestamp != nil:
			case listed && wait > 0:
				status.DisruptedPods[pod.Name] = since
				s.enqueue(Budgets, key, wait)
			case store.Ready(pod):
				status.CurrentHealthy++
			}
			owner, replicas := s.scaleOf(pod)
			scales[owner] = replicas
		}
	}
	for _, replicas := range scales {
		status.ExpectedPods += replicas
	}
	switch spec := budget.Spec; {
	case spec.MaxUnavailable != nil:
		status.DesiredHealthy = max(0, status.ExpectedPods-scaled(spec.MaxUnavailable, status.ExpectedPods, true))
	case spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.Int:
		status.ExpectedPods, status.DesiredHealthy = matched, spec.MinAvailable.IntVal
	case spec.MinAvailable != nil:
		status.DesiredHealthy = scaled(spec.MinAvailable, status.ExpectedPods, true)
	}
	if status.ExpectedPods > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	}
	if !equality.Semantic.DeepEqual(status, budget.Status) {
		budget = store.Copy(budget)
		budget.Status = status
		s.Put(Budgets, budget)
	}
}

// scaleOf returns the topmost workload that controls an object, and how many replicas it wants.
func (s *Set) scaleOf(object store.Object) (types.UID, int32) {
	reference := metav1.GetControllerOfNoCopy(object)
	if reference == nil {
		return "", 0
	}
	switch owner := s.WithUID(reference.UID).(type) {
	case *appsv1.Deployment:
		return owner.UID, *owner.Spec.Replicas
	case *appsv1.StatefulSet:
		return owner.UID, *owner.Spec.Replicas
	case *appsv1.ReplicaSet:
		if uid, replicas := s.scaleOf(owner); uid != "" {
			return uid, replicas
		}
		return owner.UID, *owner.Spec.Replicas
	}
	return "", 0
}
