package informers

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// object is a pointer to a trimmed API object. Once in a table it never changes.
type object interface {
	comparable
	metav1.Object
}

// assumption lays a write over an object. It reports false once the object shows the write itself.
type assumption[T object] func(T) (T, bool)

// table holds the objects of one kind. It hears of them from the watch and from the replies to our
// own writes, in any order, and keeps the newest. The cluster's lock guards it.
type table[T object] struct {
	items map[types.NamespacedName]T
	// gone are objects that a reply showed to be deleted, so that a late watch cannot bring them back.
	gone    map[types.UID]bool
	assumed map[types.UID]assumption[T]
	// changed is told of every change. Either side may be nil.
	changed func(before, after T)
}

func newTable[T object](changed func(before, after T)) *table[T] {
	return &table[T]{
		items: map[types.NamespacedName]T{}, gone: map[types.UID]bool{}, assumed: map[types.UID]assumption[T]{},
		changed: changed,
	}
}

func keyOf(o metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// isDraft reports whether the object is one that we have yet to create.
func isDraft(o metav1.Object) bool { return o.GetResourceVersion() == "" }

func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

func (t *table[T]) named(name string) T { return t.items[types.NamespacedName{Name: name}] }

func (t *table[T]) values() []T { return slices.Collect(maps.Values(t.items)) }

// watched takes an object from a list or a watch.
func (t *table[T]) watched(next T) {
	current, known := t.items[keyOf(next)]
	if t.gone[next.GetUID()] || known && !isDraft(current) && !older(current.GetResourceVersion(), next.GetResourceVersion()) {
		return
	}
	t.put(next)
}

// replied takes an object from a reply. It adds none, as the watch may already have removed it.
func (t *table[T]) replied(next T) {
	if _, known := t.items[keyOf(next)]; known {
		t.watched(next)
	}
}

func (t *table[T]) put(next T) {
	if overlay, ok := t.assumed[next.GetUID()]; ok {
		if overlaid, pending := overlay(next); pending {
			next = overlaid
		} else {
			delete(t.assumed, next.GetUID())
		}
	}
	key := keyOf(next)
	before, known := t.items[key]
	if known && before.GetUID() != next.GetUID() {
		delete(t.assumed, before.GetUID())
	}
	t.items[key] = next
	t.changed(before, next)
}

// current returns the table's own version of an object.
func (t *table[T]) current(o metav1.Object) (T, bool) {
	current, known := t.items[keyOf(o)]
	return current, known && current.GetUID() == o.GetUID()
}

func (t *table[T]) assume(o T, overlay assumption[T]) {
	if current, ok := t.current(o); ok {
		t.assumed[o.GetUID()] = overlay
		t.put(current)
	}
}

// deleted takes a deletion from the watch.
func (t *table[T]) deleted(o metav1.Object) {
	delete(t.gone, o.GetUID())
	t.remove(o)
}

// forget takes a deletion from a reply.
func (t *table[T]) forget(o metav1.Object) {
	if t.remove(o) && !isDraft(o) {
		t.gone[o.GetUID()] = true
	}
}

func (t *table[T]) remove(o metav1.Object) bool {
	current, ok := t.current(o)
	if ok {
		var none T
		delete(t.items, keyOf(o))
		delete(t.assumed, o.GetUID())
		t.changed(current, none)
	}
	return ok
}

// replace takes a complete list. Objects that we wrote after it was made stay.
func (t *table[T]) replace(listed []T, version string) {
	uids := make(map[types.UID]bool, len(listed))
	for _, next := range listed {
		uids[next.GetUID()] = true
		t.watched(next)
	}
	for _, current := range t.items {
		if !uids[current.GetUID()] && !isDraft(current) && !older(version, current.GetResourceVersion()) {
			t.remove(current)
		}
	}
	maps.DeleteFunc(t.gone, func(uid types.UID, _ bool) bool { return !uids[uid] })
}

// index groups the names of objects under a value.
type index[V, N comparable] map[V]map[N]struct{}

func (x index[V, N]) add(value V, name N) {
	if x[value] == nil {
		x[value] = map[N]struct{}{}
	}
	x[value][name] = struct{}{}
}

func (x index[V, N]) remove(value V, name N) {
	delete(x[value], name)
	if len(x[value]) == 0 {
		delete(x, value)
	}
}
