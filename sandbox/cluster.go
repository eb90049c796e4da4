// Package sandbox is a Kubernetes cluster in memory. Real client-go clients reach it through an
// http.RoundTripper, without sockets. It reads the time package's clock, so it runs in real time or
// in a testing/synctest bubble.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"joiner.dev/joiner/api/document"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/sandbox/store"
)

// Object is a pointer to an API type. Those that the cluster hands out are shared and must not be changed.
type Object = store.Object

// Options change the cluster. Each has a default.
type Options struct {
	// WithoutKinds lists kinds that are not served, as if their CRDs were missing.
	WithoutKinds []string
	// NodeGrace (50 s) is how long a node may miss its heartbeats.
	NodeGrace time.Duration
	// PodGCDelay (40 s) is how long pods outlive their Node.
	PodGCDelay time.Duration
}

// Author is the name under which the cluster's own methods write.
const Author = "admin"

// Cluster is an API server with its objects and the stand-ins for its controllers. It is safe for concurrent use.
type Cluster struct {
	store    *store.Store
	standIns *standin.Set
	served   []*store.Resource
	watches  map[*watchStream]bool
}

// dropErrorPause takes away client-go's pause after a logged error. It compares the times of errors
// across synctest bubbles, where it would last for decades.
var dropErrorPause = sync.OnceFunc(func() {
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1] //nolint:reassign // The variable is there to be set.
})

// New returns a cluster with the usual namespaces and priority classes. It serves requests at once.
func New(options Options) *Cluster {
	dropErrorPause()
	c := &Cluster{store: store.New(), watches: map[*watchStream]bool{}}
	c.served = slices.DeleteFunc(slices.Clone(store.Resources), func(r *store.Resource) bool { return slices.Contains(options.WithoutKinds, r.Kind) })
	c.standIns = standin.New(c.store, standin.Timing{
		NodeGrace:  cmp.Or(options.NodeGrace, 50*time.Second),
		PodGCDelay: cmp.Or(options.PodGCDelay, 40*time.Second),
	})
	c.store.Observe(func(change store.Change) {
		for w := range c.watches {
			w.offer(change)
		}
	})
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }
	err := c.Create(
		&corev1.Namespace{ObjectMeta: named(metav1.NamespaceDefault)},
		&corev1.Namespace{ObjectMeta: named(metav1.NamespaceSystem)},
		&corev1.Namespace{ObjectMeta: named(corev1.NamespaceNodeLease)},
		&schedulingv1.PriorityClass{ObjectMeta: named("system-cluster-critical"), Value: 2_000_000_000},
		&schedulingv1.PriorityClass{ObjectMeta: named("system-node-critical"), Value: 2_000_001_000},
	)
	if err != nil {
		panic(err)
	}
	return c
}

// Run runs the stand-ins until ctx ends. Kubelets are the simulated cloud's.
func (c *Cluster) Run(ctx context.Context) { c.standIns.Run(ctx) }

func (c *Cluster) locked(work func()) {
	c.store.Lock()
	defer c.store.Unlock()
	work()
}

// Pause stops a stand-in, named by a constant of package standin, until Resume.
func (c *Cluster) Pause(name string) { c.locked(func() { c.standIns.Pause(name, true) }) }

// Resume lets a stand-in catch up.
func (c *Cluster) Resume(name string) { c.locked(func() { c.standIns.Pause(name, false) }) }

// Compact forgets past changes, so that a watch which is dropped while behind must list again.
func (c *Cluster) Compact() { c.locked(c.store.Compact) }

// Create stores copies of objects, status included. The namespace defaults to "default".
func (c *Cluster) Create(objects ...Object) error { return c.write(objects, false) }

// Apply creates the objects of YAML or JSON manifests, or replaces their specs, labels and annotations.
func (c *Cluster) Apply(manifests string) error {
	var objects []Object
	err := document.Each([]byte(manifests), func(d document.Value) error {
		version, kind := d.Field("apiVersion").Text(), d.Field("kind").Text()
		i := slices.IndexFunc(c.served, func(r *store.Resource) bool { return r.Kind == kind && r.GroupVersion().String() == version })
		if i < 0 {
			return d.Errorf("the sandbox does not serve %s %s", version, kind)
		}
		objects = append(objects, c.served[i].New())
		_, err := d.Decode(objects[len(objects)-1])
		return err
	})
	if err != nil {
		return err
	}
	return c.write(objects, true)
}

func (c *Cluster) write(objects []Object, replace bool) (err error) {
	c.store.Lock()
	defer c.store.Unlock()
	for i := 0; i < len(objects) && err == nil; i++ {
		object := objects[i].DeepCopyObject().(Object)
		key := keyOf(object)
		object.SetNamespace(key.Namespace)
		if old := c.store.Find(store.ResourceOf(object), key); old != nil && replace {
			object.SetFinalizers(old.GetFinalizers())
			_, err = c.store.Update(Author, object, store.AllButStatus)
		} else {
			err = c.store.Create(Author, object)
		}
	}
	return err
}

func keyOf(object Object) store.Key {
	key := store.KeyOf(object)
	if store.ResourceOf(object).Namespaced {
		key.Namespace = cmp.Or(key.Namespace, metav1.NamespaceDefault)
	}
	return key
}

// Delete deletes objects by name as a client would: finalizers and grace periods hold.
func (c *Cluster) Delete(objects ...Object) (err error) {
	c.store.Lock()
	defer c.store.Unlock()
	for _, object := range objects {
		err = errors.Join(err, c.store.Delete(Author, store.ResourceOf(object), keyOf(object), metav1.DeleteOptions{}))
	}
	return err
}

// Edit changes an object, status included, without a chance of conflict. The function must not call the cluster.
func Edit[T Object](c *Cluster, namespace, name string, change func(T)) error {
	c.store.Lock()
	defer c.store.Unlock()
	var none T
	old, err := c.store.Current(store.ResourceOf(none), store.Key{Namespace: namespace, Name: name}, "", "")
	if err != nil {
		return err
	}
	next := old.DeepCopyObject().(T)
	change(next)
	_, err = c.store.Update(Author, next, store.Whole)
	return err
}

// Reader is a *Cluster or, within an observer, its Change.
type Reader interface {
	read(func(*store.Store))
}

func (c *Cluster) read(look func(*store.Store)) { c.locked(func() { look(c.store) }) }

// Get returns an object, or nil. The namespace is empty for a kind that has none.
func Get[T Object](r Reader, namespace, name string) (object T) {
	r.read(func(s *store.Store) { object = store.Get[T](s, namespace, name) })
	return object
}

// List returns all objects of a type, by namespace and name.
func List[T Object](r Reader) (objects []T) {
	r.read(func(s *store.Store) { objects = store.Sorted(store.All[T](s)) })
	return objects
}

// PodsOn returns the pods that are bound to a node, or to none for an empty name.
func PodsOn(r Reader, node string) (pods []*corev1.Pod) {
	r.read(func(s *store.Store) { pods = store.Sorted(s.PodsOn(node)) })
	return pods
}

// Change is one stored write, with its Author, Time, and the Old and New object. During the
// observer's call it is also a Reader of the cluster just after that write.
type Change struct {
	store.Change
	cluster *Cluster
}

func (c Change) read(look func(*store.Store)) { look(c.cluster.store) }

// Misfit names the hard scheduling rule that the change breaks, if it binds a pod. Taints with the
// given keys do not count. It may be called only during the observer's call.
func (c Change) Misfit(ignoredTaints ...string) string {
	old, _ := c.Old.(*corev1.Pod)
	pod, _ := c.New.(*corev1.Pod)
	if old == nil || pod == nil || old.Spec.NodeName == pod.Spec.NodeName {
		return ""
	}
	return c.cluster.standIns.Misfit(pod, ignoredTaints)
}

// Observe has a function called with every change from now on, in order. The cluster stands still
// meanwhile, so the function must read through the Change and call neither the cluster nor a client.
func (c *Cluster) Observe(observer func(Change)) {
	c.locked(func() { c.store.Observe(func(change store.Change) { observer(Change{change, c}) }) })
}
