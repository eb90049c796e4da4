package standin

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/sandbox/store"
)

func (s *Set) enqueueOrphans(change store.Change) {
	affected := []store.Object{change.New}
	if change.New == nil {
		affected = store.Sorted(store.Dependents[store.Object](s.Store, change.Old.GetUID()))
	}
	for _, object := range affected {
		if s.ownerless(object) {
			s.enqueue(GarbageCollector, store.Key{Name: string(object.GetUID())}, 0)
		}
	}
}

// ownerless is false for owners that never existed, so that a test can make up a pod's controller.
func (s *Set) ownerless(object store.Object) bool {
	owners := object.GetOwnerReferences()
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return !s.Gone(owner.UID) })
}

func (s *Set) collectDependent(uid store.Key) {
	if object := s.WithUID(types.UID(uid.Name)); object != nil && s.ownerless(object) {
		s.Remove(GarbageCollector, object, nil)
	}
}

func (s *Set) expireEvent(uid store.Key) {
	if event := s.WithUID(types.UID(uid.Name)); event != nil {
		s.Remove(EventExpiry, event, nil)
	}
}

// collectPods deletes the pods of a Node that has been missing for a while.
func (s *Set) collectPods(node store.Key) {
	if store.Get[*corev1.Node](s.Store, "", node.Name) != nil {
		delete(s.orphaned, node.Name)
		return
	}
	if _, known := s.orphaned[node.Name]; !known {
		s.orphaned[node.Name] = time.Now()
	}
	if wait := time.Until(s.orphaned[node.Name].Add(s.timing.PodGCDelay)); wait > 0 {
		s.enqueue(PodCollector, node, wait)
		return
	}
	delete(s.orphaned, node.Name)
	for _, pod := range store.Sorted(s.PodsOn(node.Name)) {
		s.Remove(PodCollector, pod, new(int64))
	}
}
