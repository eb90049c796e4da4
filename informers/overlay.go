package informers

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// object is a pointer to a trimmed API object. Once in an overlay it never changes.
type object interface {
	comparable
	metav1.Object
}

// assumption lays a write over an object. It reports false once the object shows the write itself.
type assumption[T object] func(T) (T, bool)

// overlay is one kind's objects with Joiner's own writes laid over them. It hears of them from the informer's
// handlers and from the replies to those writes, in any order, and keeps the newest. The cluster's lock guards it.
type overlay[T object] struct {
	items map[types.NamespacedName]T
	// gone are objects that a reply showed to be deleted, so that a late watch cannot bring them back.
	gone    map[types.UID]bool
	assumed map[types.UID]assumption[T]
	// unconfirmed are objects from replies that the informer may never have seen.
	unconfirmed map[types.UID]T
	// changed is told of every change. Either side may be nil.
	changed func(before, after T)
}

func newOverlay[T object](changed func(before, after T)) *overlay[T] {
	return &overlay[T]{
		items: map[types.NamespacedName]T{}, gone: map[types.UID]bool{}, assumed: map[types.UID]assumption[T]{},
		unconfirmed: map[types.UID]T{}, changed: changed,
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

func (t *overlay[T]) named(name string) T { return t.items[types.NamespacedName{Name: name}] }

func (t *overlay[T]) values() []T { return slices.Collect(maps.Values(t.items)) }

// watched takes an object from a list or a watch.
func (t *overlay[T]) watched(next T) {
	current, known := t.items[keyOf(next)]
	if t.gone[next.GetUID()] || known && !isDraft(current) && !older(current.GetResourceVersion(), next.GetResourceVersion()) {
		return
	}
	t.put(next)
}

// replied takes an object from a reply. It adds none, as the watch may already have removed it.
func (t *overlay[T]) replied(next T) {
	if _, known := t.items[keyOf(next)]; known {
		t.unconfirmed[next.GetUID()] = next
		t.watched(next)
	}
}

func (t *overlay[T]) put(next T) {
	if write, ok := t.assumed[next.GetUID()]; ok {
		if overlaid, pending := write(next); pending {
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

// current returns the overlay's own version of an object.
func (t *overlay[T]) current(o metav1.Object) (T, bool) {
	current, known := t.items[keyOf(o)]
	return current, known && current.GetUID() == o.GetUID()
}

func (t *overlay[T]) assume(o T, write assumption[T]) {
	if current, ok := t.current(o); ok {
		t.assumed[o.GetUID()] = write
		t.put(current)
	}
}

// deleted takes a deletion from the watch.
func (t *overlay[T]) deleted(o T) {
	delete(t.gone, o.GetUID())
	t.remove(o)
}

// forget takes a deletion from a reply.
func (t *overlay[T]) forget(o T) {
	if t.remove(o) && !isDraft(o) {
		t.gone[o.GetUID()], t.unconfirmed[o.GetUID()] = true, o
	}
}

func (t *overlay[T]) remove(o metav1.Object) bool {
	current, ok := t.current(o)
	if ok {
		var none T
		delete(t.items, keyOf(o))
		delete(t.assumed, o.GetUID())
		t.changed(current, none)
	}
	return ok
}

// confirm deletes the objects from replies that the informer lacks although it has read past them.
func (t *overlay[T]) confirm(informerVersion string, informerHas func(T) bool) {
	for uid, o := range t.unconfirmed {
		switch {
		case older(informerVersion, o.GetResourceVersion()):
		case !informerHas(o):
			delete(t.unconfirmed, uid)
			t.deleted(o)
		case !t.gone[uid]:
			delete(t.unconfirmed, uid)
		}
	}
}
