// Package store holds the sandbox's objects, and applies an API server's rules to changes of them.
//
// A stored object never changes: readers share it, and a writer hands over an object of its own.
// Callers hold the store's lock.
package store

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Key names an object within its resource.
type Key = types.NamespacedName

// KeyOf returns an object's key.
func KeyOf(object Object) Key { return Key{Namespace: object.GetNamespace(), Name: object.GetName()} }

// Change is one stored write.
type Change struct {
	Resource *Resource
	Author   string
	Time     time.Time
	Version  int64
	// Old is nil for a creation, and New for a removal.
	Old, New Object
}

// Object returns the object as it is, or as it last was.
func (c Change) Object() Object { return cmp.Or(c.New, c.Old) }

// historySize is how many changes of each resource a watch can catch up on, at least.
const historySize = 512

type table struct {
	objects map[Key]Object
	history []Change
	// forgotten is the version of the last change that has left the history.
	forgotten int64
}

// Store is all objects of a cluster.
type Store struct {
	sync.Mutex
	version    int64
	serial     int64
	tables     map[*Resource]*table
	uids       map[types.UID]Object
	byNode     index[string]
	dependents index[types.UID]
	observers  []func(Change)
}

// New returns an empty store.
func New() *Store {
	s := &Store{
		version: 1, tables: map[*Resource]*table{}, uids: map[types.UID]Object{}, byNode: index[string]{}, dependents: index[types.UID]{},
	}
	for _, r := range Resources {
		s.tables[r] = &table{objects: map[Key]Object{}}
	}
	return s
}

// Observe has a function called after each change, with the lock held. It may read but not write.
func (s *Store) Observe(observer func(Change)) { s.observers = append(s.observers, observer) }

// Version returns the resourceVersion of the last change.
func (s *Store) Version() int64 { return s.version }

// Since returns a resource's changes after a version, and false if some have been forgotten.
func (s *Store) Since(r *Resource, version int64) ([]Change, bool) {
	t := s.tables[r]
	first, _ := slices.BinarySearchFunc(t.history, version+1, func(c Change, v int64) int { return cmp.Compare(c.Version, v) })
	return t.history[first:], version >= t.forgotten
}

// Compact forgets all history, so that a watch which is behind must list again.
func (s *Store) Compact() {
	for _, t := range s.tables {
		t.history, t.forgotten = nil, s.version
	}
}

// Find returns an object, or nil.
func (s *Store) Find(r *Resource, key Key) Object { return s.tables[r].objects[key] }

// Objects yields a resource's objects in any order.
func (s *Store) Objects(r *Resource) iter.Seq[Object] { return maps.Values(s.tables[r].objects) }

// Get returns an object of a type, or nil.
func Get[T Object](s *Store, namespace, name string) (object T) {
	object, _ = s.Find(ResourceOf(object), Key{Namespace: namespace, Name: name}).(T)
	return object
}

// All yields the objects of a type in any order.
func All[T Object](s *Store) iter.Seq[T] {
	var none T
	return only[T](s.Objects(ResourceOf(none)))
}

// Dependents yields the objects of a type that name an owner, in any order.
func Dependents[T Object](s *Store, owner types.UID) iter.Seq[T] {
	return only[T](maps.Values(s.dependents[owner]))
}

// PodsOn yields the pods that are bound to a node, or to none for an empty name, in any order.
func (s *Store) PodsOn(node string) iter.Seq[*corev1.Pod] {
	return only[*corev1.Pod](maps.Values(s.byNode[node]))
}

// WithUID returns the object that has a UID, or nil.
func (s *Store) WithUID(uid types.UID) Object { return s.uids[uid] }

func only[T Object](objects iter.Seq[Object]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for object := range objects {
			if typed, ok := object.(T); ok && !yield(typed) {
				return
			}
		}
	}
}

// Sorted collects objects by namespace and name.
func Sorted[T Object](objects iter.Seq[T]) []T {
	return slices.SortedFunc(objects, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

// Put replaces an object without any check. It is for changes that the control plane makes itself.
func (s *Store) Put(author string, object Object) {
	s.commit(author, s.Find(ResourceOf(object), KeyOf(object)), object)
}

func (s *Store) commit(author string, old, next Object) {
	s.version++
	change := Change{Author: author, Time: time.Now(), Version: s.version, Old: old, New: next}
	change.Resource = ResourceOf(change.Object())
	t := s.tables[change.Resource]
	if old != nil {
		delete(t.objects, KeyOf(old))
		delete(s.uids, old.GetUID())
		s.reindex(old, nil)
	}
	if next != nil {
		next.SetResourceVersion(strconv.FormatInt(s.version, 10))
		next.GetObjectKind().SetGroupVersionKind(change.Resource.GroupVersionKind())
		if message, ok := next.(interface{ Size() int }); ok {
			message.Size() // A quantity caches its text when first encoded, which readers must not race to do.
		}
		t.objects[KeyOf(next)], s.uids[next.GetUID()] = next, next
		s.reindex(next, next)
	}
	if len(t.history) == 2*historySize {
		t.forgotten, t.history = t.history[historySize-1].Version, slices.Clone(t.history[historySize:])
	}
	t.history = append(t.history, change)
	for _, observer := range s.observers {
		observer(change)
	}
}

// reindex sets an object's entries to a value, or drops them for nil.
func (s *Store) reindex(object, value Object) {
	if pod, ok := object.(*corev1.Pod); ok {
		s.byNode.set(pod.Spec.NodeName, pod.UID, value)
	}
	for _, owner := range object.GetOwnerReferences() {
		s.dependents.set(owner.UID, object.GetUID(), value)
	}
}

type index[K comparable] map[K]map[types.UID]Object

func (x index[K]) set(key K, uid types.UID, object Object) {
	switch {
	case object == nil:
		if delete(x[key], uid); len(x[key]) == 0 {
			delete(x, key)
		}
	case x[key] == nil:
		x[key] = map[types.UID]Object{uid: object}
	default:
		x[key][uid] = object
	}
}
