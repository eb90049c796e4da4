package standin

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/sandbox/store"
)

// podsOf returns the pods that a ReplicaSet controls, in any order. It may own others.
func (s *Set) podsOf(set *appsv1.ReplicaSet) (pods []*corev1.Pod) {
	for pod := range store.Dependents[*corev1.Pod](s.Store, set.UID) {
		if metav1.IsControlledBy(pod, set) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (s *Set) activePodsOf(set *appsv1.ReplicaSet) []*corev1.Pod {
	return slices.DeleteFunc(s.podsOf(set), func(pod *corev1.Pod) bool { return !active(pod) })
}

func (s *Set) syncReplicaSet(key store.Key) {
	set := store.Get[*appsv1.ReplicaSet](s.Store, key.Namespace, key.Name)
	if set == nil || set.DeletionTimestamp != nil {
		return
	}
	pods, wanted := s.activePodsOf(set), max(0, int(*set.Spec.Replicas))
	for range wanted - len(pods) {
		s.create(ReplicaSets, podFrom(set, &set.Spec.Template))
	}
	if surplus := len(pods) - wanted; surplus > 0 {
		pods = s.inDeletionOrder(set, pods)
		for _, pod := range pods[:surplus] {
			s.Remove(ReplicaSets, pod, nil)
		}
		pods = pods[surplus:]
	}
	var ready int32
	for _, pod := range pods {
		ready += oneIf(store.Ready(pod))
	}
	if total := int32(len(pods)); set.Status.Replicas != total || set.Status.ReadyReplicas != ready {
		set = store.Copy(set)
		set.Status = appsv1.ReplicaSetStatus{Replicas: total, ReadyReplicas: ready, AvailableReplicas: ready}
		s.Put(ReplicaSets, set)
	}
}

var phaseOrder = map[corev1.PodPhase]int{corev1.PodPending: 0, corev1.PodUnknown: 1, corev1.PodRunning: 2}

// inDeletionOrder sorts pods as a ReplicaSet does to scale down. Siblings are counted once, so one node may lose all of its own.
func (s *Set) inDeletionOrder(set *appsv1.ReplicaSet, pods []*corev1.Pod) []*corev1.Pod {
	siblings := map[string]int{}
	if deployment := metav1.GetControllerOfNoCopy(set); deployment != nil {
		for related := range store.Dependents[*appsv1.ReplicaSet](s.Store, deployment.UID) {
			for _, pod := range s.activePodsOf(related) {
				siblings[pod.Spec.NodeName]++
			}
		}
	}
	pods = store.Sorted(slices.Values(pods))
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(oneIf(a.Spec.NodeName != ""), oneIf(b.Spec.NodeName != "")),
			cmp.Compare(phaseOrder[a.Status.Phase], phaseOrder[b.Status.Phase]),
			cmp.Compare(oneIf(store.Ready(a)), oneIf(store.Ready(b))),
			cmp.Compare(deletionCost(a), deletionCost(b)),
			cmp.Compare(siblings[b.Spec.NodeName], siblings[a.Spec.NodeName]),
			laterFirst(a, b, readySince),
			laterFirst(a, b, func(pod *corev1.Pod) time.Time { return pod.CreationTimestamp.Time }))
	})
	return pods
}

// deletionCost is 0 for a missing or malformed annotation.
func deletionCost(pod *corev1.Pod) int64 {
	cost, err := strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32)
	if err != nil {
		return 0
	}
	return cost
}

func readySince(pod *corev1.Pod) time.Time {
	if !store.Ready(pod) {
		return time.Time{}
	}
	return store.Condition(pod, corev1.PodReady).LastTransitionTime.Time
}

// laterFirst compares ages by their binary logarithm. Unequal ages with one logarithm go by UID, which is chance in a real cluster.
func laterFirst(a, b *corev1.Pod, since func(*corev1.Pod) time.Time) int {
	if since(a).Equal(since(b)) {
		return 0
	}
	logarithm := func(pod *corev1.Pod) int { return bits.Len64(uint64(max(0, time.Since(since(pod))))) }
	return cmp.Or(cmp.Compare(logarithm(a), logarithm(b)), cmp.Compare(tieBreaker(string(a.UID)), tieBreaker(string(b.UID))))
}
