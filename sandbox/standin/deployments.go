package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/sandbox/store"
)

// syncDeployment takes one step towards the current template. Each change of a ReplicaSet brings the next.
func (s *Set) syncDeployment(key store.Key) {
	deployment := store.Get[*appsv1.Deployment](s.Store, key.Namespace, key.Name)
	if deployment == nil || deployment.DeletionTimestamp != nil {
		return
	}
	current := s.currentReplicaSet(deployment)
	if current == nil {
		return
	}
	status := appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, UpdatedReplicas: current.Status.Replicas}
	var old []*appsv1.ReplicaSet
	for set := range store.Dependents[*appsv1.ReplicaSet](s.Store, deployment.UID) {
		status.Replicas += set.Status.Replicas
		status.ReadyReplicas += set.Status.ReadyReplicas
		status.AvailableReplicas += set.Status.AvailableReplicas
		if set != current {
			old = append(old, set)
		}
	}
	slices.SortFunc(old, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	if deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		s.recreate(deployment, current, old)
	} else {
		s.roll(deployment, current, old)
	}
	for _, set := range old[:max(0, len(old)-int(ptr.Deref(deployment.Spec.RevisionHistoryLimit, 10)))] {
		if *set.Spec.Replicas == 0 && set.Status.Replicas == 0 {
			s.Remove(Deployments, set, nil)
		}
	}
	if before := deployment.Status; before.ObservedGeneration != status.ObservedGeneration || before.Replicas != status.Replicas ||
		before.UpdatedReplicas != status.UpdatedReplicas || before.ReadyReplicas != status.ReadyReplicas {
		deployment = store.Copy(deployment)
		deployment.Status = status
		s.Put(Deployments, deployment)
	}
}

// recreate starts the new pods once the old ones have gone.
func (s *Set) recreate(deployment *appsv1.Deployment, current *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) {
	running := false
	for _, set := range old {
		s.scale(set, 0)
		running = running || slices.ContainsFunc(s.podsOf(set), func(pod *corev1.Pod) bool { return !store.Finished(pod) })
	}
	if running {
		s.enqueue(Deployments, store.KeyOf(deployment), time.Second)
		return
	}
	s.scale(current, *deployment.Spec.Replicas)
}

// roll grows the current ReplicaSet within the surge, or else shrinks the old ones, oldest first, within the unavailability.
func (s *Set) roll(deployment *appsv1.Deployment, current *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) {
	wanted := *deployment.Spec.Replicas
	limits := ptr.Deref(deployment.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	quarter := new(intstr.FromString("25%"))
	surge, unavailable := scaled(cmp.Or(limits.MaxSurge, quarter), wanted, true), scaled(cmp.Or(limits.MaxUnavailable, quarter), wanted, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	var oldReplicas, oldAvailable int32
	for _, set := range old {
		oldReplicas += *set.Spec.Replicas
		oldAvailable += available(set)
	}
	if replicas := min(wanted, max(*current.Spec.Replicas, wanted+surge-oldReplicas)); replicas != *current.Spec.Replicas {
		s.scale(current, replicas)
		return
	}
	needed := max(0, wanted-unavailable) - available(current)
	spareUnavailable, spareAvailable := max(0, oldReplicas-needed), max(0, oldAvailable-needed)
	for _, set := range old {
		lostUnavailable, lostAvailable := min(spareUnavailable, *set.Spec.Replicas-available(set)), min(spareAvailable, available(set))
		spareUnavailable -= lostUnavailable
		spareAvailable -= lostAvailable
		s.scale(set, *set.Spec.Replicas-lostUnavailable-lostAvailable)
	}
}

// available leaves out the pods that a ReplicaSet is about to delete.
func available(set *appsv1.ReplicaSet) int32 {
	return min(set.Status.AvailableReplicas, *set.Spec.Replicas)
}

func (s *Set) currentReplicaSet(deployment *appsv1.Deployment) *appsv1.ReplicaSet {
	text, _ := json.Marshal(deployment.Spec.Template) // An API type always encodes.
	hash := fmt.Sprintf("%08x", crc32.ChecksumIEEE(append(text, deployment.UID...)))
	name := deployment.Name + "-" + hash
	if store.Get[*appsv1.ReplicaSet](s.Store, deployment.Namespace, name) == nil {
		template := deployment.Spec.Template
		template.Labels = store.WithEntry(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
		s.create(Deployments, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: deployment.Namespace, Labels: template.Labels, OwnerReferences: controlledBy(deployment)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
		})
	}
	return store.Get[*appsv1.ReplicaSet](s.Store, deployment.Namespace, name)
}

func (s *Set) scale(set *appsv1.ReplicaSet, replicas int32) {
	if *set.Spec.Replicas != replicas {
		set = store.Copy(set)
		set.Spec.Replicas, set.Generation = &replicas, set.Generation+1
		s.Put(Deployments, set)
	}
}
