package informers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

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

// source is a feed of any kind.
type source interface {
	// load lists once.
	load(ctx context.Context) error
	// follow lists and watches until ctx ends.
	follow(ctx context.Context)
	// followWhileServed also returns when the kind's CRD is removed.
	followWhileServed(ctx context.Context)
	synced() <-chan struct{}
}

// feed connects a reflector to a table. A reflector is used in place of a shared informer so that
// each object is held once, and a list is trimmed page by page.
type feed[L, W runtime.Object, T object] struct {
	cluster *Cluster
	name    string
	client  client[L]
	table   *table[T]
	trim    func(W) T
	health  *watchHealth
	// unserved ends followWhileServed. It is nil for a kind that must be there.
	unserved context.CancelFunc

	first     sync.Once
	firstList chan struct{}
}

func newFeed[L, W runtime.Object, T object](c *Cluster, name string, from client[L], to *table[T], trim func(W) T) source {
	return &feed[L, W, T]{cluster: c, name: name, client: from, table: to, trim: trim, health: c.newWatchHealth(name), firstList: make(chan struct{})}
}

// trimmed carries a trimmed object through the reflector.
type trimmed[T object] struct {
	metav1.TypeMeta
	value T
}

func (t *trimmed[T]) DeepCopyObject() runtime.Object { return &trimmed[T]{value: t.value} }

func (f *feed[L, W, T]) synced() <-chan struct{} { return f.firstList }

func (f *feed[L, W, T]) follow(ctx context.Context) {
	options := cache.ReflectorOptions{Name: f.name, TypeDescription: f.name}
	cache.NewReflectorWithOptions(f, nil, f, options).RunWithContext(ctx)
}

func (f *feed[L, W, T]) followWhileServed(ctx context.Context) {
	ctx, f.unserved = context.WithCancel(ctx)
	defer f.unserved()
	f.follow(ctx)
}

// failed takes the error of a list or a watch. A CRD that was removed is no failure: its kind has no objects.
func (f *feed[L, W, T]) failed(err error) {
	if f.unserved != nil && apierrors.IsNotFound(err) {
		f.cluster.locked(func() { *f.health = watchHealth{} })
		f.unserved()
		return
	}
	if slices.Contains(nodeStateResources, f.name) {
		f.cluster.noteTrouble()
	}
	f.cluster.locked(func() {
		if f.health.failingSince.IsZero() {
			f.health.failingSince = f.cluster.clock.Now()
		}
	})
}

// receive applies what the API server has sent, which also shows that the feed works.
func (f *feed[L, W, T]) receive(apply func()) {
	f.cluster.locked(func() {
		f.health.failingSince, f.health.lastHeard = time.Time{}, f.cluster.clock.Now()
		apply()
	})
}

// Bookmark implements cache.ReflectorBookmarkStore.
func (f *feed[L, W, T]) Bookmark(string) error {
	f.receive(func() { f.health.hasBookmarks = true })
	return nil
}

func (f *feed[L, W, T]) load(ctx context.Context) error {
	list, err := f.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing %s: %w", f.name, err)
	}
	whole := list.(*metainternal.List) //nolint:forcetypeassert // ListWithContext makes it.
	items := make([]any, len(whole.Items))
	for i, item := range whole.Items {
		items[i] = item
	}
	return f.Replace(items, whole.ResourceVersion)
}

// ListWithContext ignores the reflector's options, which allow a stale list in one piece. A new leader
// must see all that the old one wrote, and 150,000 whole pods do not fit in memory.
func (f *feed[L, W, T]) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	whole := &metainternal.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := f.client.List(ctx, options)
		if err != nil {
			f.failed(err)
			return nil, err
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			value, err := f.convert(item)
			whole.Items = append(whole.Items, &trimmed[T]{value: value})
			return err
		})
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		whole.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue()
		if options.Continue == "" {
			return whole, nil
		}
	}
}

func (f *feed[L, W, T]) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := f.client.Watch(ctx, options)
	if err != nil {
		f.failed(err)
		return nil, err
	}
	f.cluster.locked(func() { f.health.failingSince = time.Time{} })
	return watcher, nil
}

func (f *feed[L, W, T]) List(options metav1.ListOptions) (runtime.Object, error) {
	return f.ListWithContext(context.Background(), options)
}

func (f *feed[L, W, T]) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return f.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported makes the reflector list through ListWithContext.
func (f *feed[L, W, T]) IsWatchListSemanticsUnSupported() bool { return true }

func (f *feed[L, W, T]) convert(item any) (T, error) {
	switch item := item.(type) {
	case *trimmed[T]:
		return item.value, nil
	case W:
		return f.trim(item), nil
	default:
		var none T
		return none, fmt.Errorf("%s: unexpected %T", f.name, item)
	}
}

func (f *feed[L, W, T]) Add(item any) error { return f.Update(item) }

func (f *feed[L, W, T]) Update(item any) error {
	value, err := f.convert(item)
	if err == nil {
		f.receive(func() { f.table.watched(value) })
	}
	return err
}

func (f *feed[L, W, T]) Delete(item any) error {
	deleted, err := meta.Accessor(item)
	if err == nil {
		f.receive(func() { f.table.deleted(deleted) })
	}
	return err
}

func (f *feed[L, W, T]) Replace(items []any, version string) (err error) {
	values := make([]T, len(items))
	for i, item := range items {
		if values[i], err = f.convert(item); err != nil {
			return err
		}
	}
	f.receive(func() { f.table.replace(values, version) })
	f.first.Do(func() { close(f.firstList) })
	return nil
}

func (f *feed[L, W, T]) Resync() error { return nil }
