package sim

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers = 8
	byNode  = "node"
)

type queue = workqueue.TypedRateLimitingInterface[string]

// kubelets runs all kubelets of a fleet on one pair of informers. Its queues hold machine IDs.
type kubelets struct {
	Options
	fleet       *Fleet
	nodes, pods cache.SharedIndexInformer
	// heartbeats has workers of its own, so that a flood of pods makes no node miss its Lease.
	syncs, heartbeats queue

	mutex   sync.Mutex
	running map[string]*kubelet
	// named gives the machines that answer to a node name.
	named map[string][]string
}

// RunKubelets runs a kubelet on each machine until ctx ends.
func (f *Fleet) RunKubelets(ctx context.Context) error {
	if f.options.Client == nil {
		return errors.New("simulated kubelets need a Kubernetes client")
	}
	k := &kubelets{Options: f.options, fleet: f, running: map[string]*kubelet{}, named: map[string][]string{}}
	core := k.Client.CoreV1().RESTClient()
	k.nodes = cache.NewSharedIndexInformer(cache.NewListWatchFromClient(core, "nodes", "", fields.Everything()), &corev1.Node{}, 0, nil)
	k.pods = cache.NewSharedIndexInformer(
		cache.NewListWatchFromClient(core, "pods", "", fields.OneTermNotEqualSelector("spec.nodeName", "")), &corev1.Pod{}, 0,
		cache.Indexers{byNode: func(object any) ([]string, error) { return []string{nodeNameOf(object)}, nil }})
	k.syncs, k.heartbeats = k.newQueue(), k.newQueue()

	var group sync.WaitGroup
	defer group.Wait()
	defer k.syncs.ShutDown()
	defer k.heartbeats.ShutDown()
	if err := errors.Join(k.watch(k.nodes), k.watch(k.pods)); err != nil {
		return err
	}
	group.Go(func() { k.nodes.RunWithContext(ctx) })
	group.Go(func() { k.pods.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), k.nodes.HasSynced, k.pods.HasSynced) {
		return nil
	}
	f.subscribe(k.syncs.Add)
	for range workers {
		group.Go(func() { k.work(ctx, k.syncs, k.sync) })
		group.Go(func() { k.work(ctx, k.heartbeats, k.renewLease) })
	}
	<-ctx.Done()
	return nil
}

func (k *kubelets) newQueue() queue {
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 5*time.Second),
		workqueue.TypedRateLimitingQueueConfig[string]{Clock: k.Clock})
}

func (k *kubelets) watch(informer cache.SharedIndexInformer) error {
	wake := func(object any) {
		k.mutex.Lock()
		defer k.mutex.Unlock()
		for _, id := range k.named[nodeNameOf(object)] {
			k.syncs.Add(id)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, object any) { wake(object) },
	})
	return errors.Join(err, informer.SetTransform(func(object any) (any, error) {
		if meta, ok := object.(metav1.Object); ok {
			meta.SetManagedFields(nil)
		}
		return object, nil
	}))
}

func nodeNameOf(object any) string {
	switch object := object.(type) {
	case cache.DeletedFinalStateUnknown:
		return nodeNameOf(object.Obj)
	case *corev1.Pod:
		return object.Spec.NodeName
	case *corev1.Node:
		return object.Name
	}
	return ""
}

func (k *kubelets) work(ctx context.Context, q queue, do func(context.Context, string) error) {
	for id, closed := q.Get(); !closed && ctx.Err() == nil; id, closed = q.Get() {
		if err := do(ctx, id); err == nil {
			q.Forget(id)
		} else {
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				k.Log.Warn("a simulated kubelet will try again", "machine", id, "error", err)
			}
			q.AddRateLimited(id)
		}
		q.Done(id)
	}
}

func (k *kubelets) sync(ctx context.Context, id string) error {
	instance, known := k.fleet.Instance(id)
	if !known || !instance.Live(k.Clock.Now()) {
		k.stop(id)
		return nil
	}
	one := k.kubeletOf(instance)
	one.Instance = instance
	if !instance.EndsAt.IsZero() {
		one.reached(instance.EndsAt)
	}
	if instance.Partitioned || instance.Quirks.NeverJoin {
		return nil
	}
	return one.sync(ctx)
}

func (k *kubelets) kubeletOf(instance Instance) *kubelet {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	one, ok := k.running[instance.ID]
	if !ok {
		one = &kubelet{kubelets: k, name: instance.NodeName(), removed: map[string]bool{}}
		k.running[instance.ID] = one
		k.named[one.name] = append(k.named[one.name], instance.ID)
	}
	return one
}

func (k *kubelets) stop(id string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	one, ok := k.running[id]
	if !ok {
		return
	}
	delete(k.running, id)
	k.named[one.name] = slices.DeleteFunc(k.named[one.name], func(other string) bool { return other == id })
	if len(k.named[one.name]) == 0 {
		delete(k.named, one.name)
	}
}

func (k *kubelets) cachedNode(name string) *corev1.Node {
	object, _, _ := k.nodes.GetStore().GetByKey(name)
	node, _ := object.(*corev1.Node)
	return node
}
