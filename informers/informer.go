package informers

import (
	"context"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const pageSize = 500

// client is the reading half of a typed or dynamic client whose lists have the type L.
type client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// anyInformer is an informer of any kind.
type anyInformer interface {
	// load lists once, and starts nothing.
	load(ctx context.Context) error
	// start lists and watches until ctx ends. The channel closes once the overlay has the first list.
	start(ctx context.Context) <-chan struct{}
	dropMissedDeletions()
}

// informer is one kind's shared informer. It trims the objects W of the API server to T, and its handlers
// feed an overlay.
type informer[L, W runtime.Object, T object] struct {
	cluster  *Cluster
	resource string
	client   client[L]
	overlay  *overlay[T]
	trim     func(W) T
	// optional is set for a kind whose CRD need not be installed, and addOn if the role need not allow it either.
	optional, addOn bool

	shared cache.SharedIndexInformer
	// heldObjects is set once the kind has had any.
	heldObjects atomic.Bool
}

func newInformer[L, W runtime.Object, T object](c *Cluster, resource string, from client[L], to *overlay[T], trim func(W) T) *informer[L, W, T] {
	return &informer[L, W, T]{cluster: c, resource: resource, client: from, overlay: to, trim: trim}
}

// asAddOn marks a kind that only some clusters use. A role that leaves it out then keeps no pod from its node.
func (i *informer[L, W, T]) asAddOn() *informer[L, W, T] {
	i.optional, i.addOn = true, true
	return i
}

func (i *informer[L, W, T]) start(ctx context.Context) <-chan struct{} {
	source := &cache.ListWatch{ListWithContextFunc: i.list, WatchFuncWithContext: i.watch}
	i.shared = cache.NewSharedIndexInformerWithOptions(source, nil, cache.SharedIndexInformerOptions{ObjectDescription: i.resource})
	// These calls fail only on an informer that has been started.
	_ = i.shared.SetTransform(func(item any) (any, error) { return i.transform(item) })
	_ = i.shared.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if !i.unserved(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	})
	handlers, _ := i.shared.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { i.handle(item, i.overlay.watched) },
		UpdateFunc: func(_, item any) { i.handle(item, i.overlay.watched) },
		DeleteFunc: func(item any) { i.handle(item, i.overlay.deleted) },
	})
	// Nobody waits for it to end: while the API server is down, its reflector sleeps through a cancellation.
	go i.shared.RunWithContext(ctx)
	return handlers.HasSyncedChecker().Done()
}

func (i *informer[L, W, T]) handle(item any, apply func(T)) {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	if value, ok := item.(T); ok {
		i.heldObjects.Store(true)
		i.cluster.locked(func() { apply(value) })
	}
}

// transform is idempotent, as a streamed list passes through it twice.
func (i *informer[L, W, T]) transform(item any) (value T, err error) {
	switch item := item.(type) {
	case *listItem[T]:
		return item.value, nil
	case W:
		return i.trim(item), nil
	case T:
		return item, nil
	}
	return value, fmt.Errorf("%s: unexpected %T", i.resource, item)
}

// listItem carries a trimmed object through a list, whose items must be runtime.Objects.
type listItem[T object] struct {
	metav1.TypeMeta
	value T
}

func (l *listItem[T]) DeepCopyObject() runtime.Object { return &listItem[T]{value: l.value} }
func (l *listItem[T]) GetObjectMeta() metav1.Object   { return l.value }

// list serves where the API server cannot stream a list. It ignores the reflector's options, which allow a stale
// list in one piece: a new leader must see all that the old one wrote, and 150,000 whole pods do not fit in memory.
func (i *informer[L, W, T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	whole := &metainternal.List{}
	version, err := i.listPages(ctx, func(value T) { whole.Items = append(whole.Items, &listItem[T]{value: value}) })
	i.noteRequest(err)
	// A passing 404 must not empty a cache that has held objects.
	if err != nil && (!i.unserved(err) || i.heldObjects.Load()) {
		return nil, err
	}
	whole.ResourceVersion = version
	i.cluster.noteHeard(i.resource, false)
	return whole, nil
}

func (i *informer[L, W, T]) load(ctx context.Context) error {
	_, err := i.listPages(ctx, func(value T) { i.handle(value, i.overlay.watched) })
	if i.cluster.noteForbidden(i.resource, err); err != nil && !i.unserved(err) {
		return fmt.Errorf("listing %s: %w", i.resource, err)
	}
	return nil
}

// listPages makes a consistent list, trims it page by page, and returns its resource version.
func (i *informer[L, W, T]) listPages(ctx context.Context, visit func(T)) (string, error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := i.client.List(ctx, options)
		if err != nil {
			return "", err
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			value, err := i.transform(item)
			if err == nil {
				visit(value)
			}
			return err
		})
		if err != nil {
			return "", err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		if options.Continue = position.GetContinue(); options.Continue == "" {
			return position.GetResourceVersion(), nil
		}
	}
}

func (i *informer[L, W, T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := i.client.Watch(ctx, options)
	if options.SendInitialEvents != nil && (apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)) {
		return nil, err // The API server cannot stream a list, which is no failure.
	}
	if i.noteRequest(err); err != nil {
		return nil, err
	}
	return i.cluster.monitored(i.resource, watcher), nil
}

func (i *informer[L, W, T]) noteRequest(err error) {
	i.cluster.noteForbidden(i.resource, err)
	if i.unserved(err) {
		i.cluster.noteMissing(i.resource)
	} else {
		i.cluster.noteRequest(i.resource, err)
	}
}

func (i *informer[L, W, T]) unserved(err error) bool {
	return i.optional && apierrors.IsNotFound(err) || i.addOn && apierrors.IsForbidden(err)
}

// dropMissedDeletions compares the overlay with the informer's store. An object that was created and deleted
// during a gap in the watch yields no event, so only that can show that it is gone.
func (i *informer[L, W, T]) dropMissedDeletions() {
	store := i.shared.GetStore()
	version := store.LastStoreSyncResourceVersion()
	if version == "" {
		return
	}
	i.cluster.locked(func() {
		i.overlay.confirm(version, func(o T) bool {
			item, _, _ := store.Get(o) // It fails only for what has no name.
			stored, ok := item.(T)
			return ok && stored.GetUID() == o.GetUID()
		})
	})
}
