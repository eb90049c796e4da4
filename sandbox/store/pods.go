package store

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

var podResource = ResourceOf(&corev1.Pod{})

// Finished reports whether a pod has succeeded or failed.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Condition returns a pod's condition, or the zero value.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Ready reports whether a pod is Ready.
func Ready(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// WithCondition returns a copy of a pod that has the condition as of now.
func WithCondition(pod *corev1.Pod, condition corev1.PodCondition) *corev1.Pod {
	pod = Copy(pod)
	condition.LastTransitionTime = Now()
	others := slices.DeleteFunc(slices.Clone(pod.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	pod.Status.Conditions = slices.Concat(others, []corev1.PodCondition{condition})
	return pod
}

// Selector compiles a label selector. A nil or malformed one matches nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}

// Bind assigns a pod to a node. Like the real one, it checks neither that the node exists nor that the pod fits.
func (s *Store) Bind(author string, binding *corev1.Binding) error {
	key := Key{Namespace: binding.Namespace, Name: binding.Name}
	object, err := s.Current(podResource, key, binding.UID, binding.ResourceVersion)
	if err != nil {
		return err
	}
	switch pod := object.(*corev1.Pod); {
	case binding.Target.Name == "":
		return apierrors.NewBadRequest("a binding needs a target")
	case pod.DeletionTimestamp != nil:
		err = errors.New("the pod is being deleted")
	case pod.Spec.NodeName != "":
		err = fmt.Errorf("the pod is already assigned to node %q", pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		err = errors.New("the pod has scheduling gates")
	default:
		s.Assign(author, pod, binding.Target.Name)
		return nil
	}
	return apierrors.NewConflict(corev1.Resource("pods/binding"), key.Name, err)
}

// Assign binds a pod that is current and pending, and returns the result.
func (s *Store) Assign(author string, pod *corev1.Pod, node string) *corev1.Pod {
	pod = WithCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	pod.Spec.NodeName, pod.Status.NominatedNodeName = node, ""
	s.Put(author, pod)
	return pod
}

// Evict deletes a pod if its disruption budget allows. Like the real one, it spends the budget before it checks preconditions.
func (s *Store) Evict(author string, eviction *policyv1.Eviction) error {
	key, options := Key{Namespace: eviction.Namespace, Name: eviction.Name}, ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})
	unconditional := options
	unconditional.Preconditions = nil
	object, err := s.deletable(podResource, key, unconditional)
	if err != nil {
		return err
	}
	pod := object.(*corev1.Pod)
	if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodPending && !Finished(pod) {
		if err := s.spendBudget(author, pod); err != nil {
			return err
		}
	}
	if _, err := s.deletable(podResource, key, options); err != nil {
		return err
	}
	if pod.DeletionTimestamp == nil {
		pod = WithCondition(pod, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI"})
		s.Put(author, pod)
	}
	s.Remove(author, pod, options.GracePeriodSeconds)
	return nil
}

func (s *Store) spendBudget(author string, pod *corev1.Pod) error {
	budgets := slices.DeleteFunc(slices.Collect(All[*policyv1.PodDisruptionBudget](s)), func(b *policyv1.PodDisruptionBudget) bool {
		return b.Namespace != pod.Namespace || !Selector(b.Spec.Selector).Matches(labels.Set(pod.Labels))
	})
	if len(budgets) == 0 {
		return nil
	}
	if len(budgets) > 1 {
		return apierrors.NewInternalError(errors.New("the pod has more than one PodDisruptionBudget"))
	}
	budget := Copy(budgets[0])
	status := &budget.Status
	healthy := status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	switch {
	case !Ready(pod) && (healthy || ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow):
		return nil
	case status.ObservedGeneration < budget.Generation:
		return overBudget(budget, "is still being processed", 10)
	case status.DisruptionsAllowed < 0:
		return apierrors.NewForbidden(policyv1.Resource("poddisruptionbudget"), budget.Name, errors.New("its allowance is negative"))
	case status.DisruptionsAllowed == 0:
		return overBudget(budget, "allows no disruption", 0)
	}
	status.DisruptionsAllowed--
	status.DisruptedPods = WithEntry(status.DisruptedPods, pod.Name, Now())
	s.Put(author, budget)
	return nil
}

func overBudget(budget *policyv1.PodDisruptionBudget, why string, retryAfter int) error {
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + budget.Name + " " + why,
	}}
	return err
}
