// Package standin has plain versions of kube-scheduler and the controllers of kube-controller-manager.
// They work on the store directly, one task at a time, and share no code with Joiner's planner.
package standin

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"joiner.dev/joiner/sandbox/store"
)

// The stand-ins, by the names under which they write.
const (
	Scheduler        = "kube-scheduler"
	Deployments      = "deployment-controller"
	ReplicaSets      = "replicaset-controller"
	StatefulSets     = "statefulset-controller"
	DaemonSets       = "daemonset-controller"
	Budgets          = "disruption-controller"
	NodeLifecycle    = "node-lifecycle-controller"
	TaintEviction    = "taint-eviction-controller"
	PodCollector     = "pod-garbage-collector"
	GarbageCollector = "garbage-collector"
	EventExpiry      = "event-expiry"
)

var syncs = map[string]func(*Set, store.Key){
	Scheduler: (*Set).schedule, Deployments: (*Set).syncDeployment, ReplicaSets: (*Set).syncReplicaSet,
	StatefulSets: (*Set).syncStatefulSet, DaemonSets: (*Set).syncDaemons, Budgets: (*Set).syncBudget,
	NodeLifecycle: (*Set).syncNode, TaintEviction: (*Set).evictIntolerant, PodCollector: (*Set).collectPods,
	GarbageCollector: (*Set).collectDependent, EventExpiry: (*Set).expireEvent,
}

// Timing is how long the stand-ins wait.
type Timing struct {
	// NodeGrace is how long a node may miss its heartbeats.
	NodeGrace time.Duration
	// PodGCDelay is how long pods outlive their Node.
	PodGCDelay time.Duration
}

type task struct {
	standIn string
	key     store.Key
}

// Set is all stand-ins of a cluster. The store's lock guards it.
type Set struct {
	*store.Store
	timing Timing
	queue  workqueue.TypedDelayingInterface[task]
	// parked holds the tasks of each paused stand-in.
	parked map[string]map[task]bool
	// lastHeartbeat is when each node last sent a heartbeat.
	lastHeartbeat map[string]time.Time
	// orphaned is when pods were first seen on each missing node.
	orphaned map[string]time.Time
	podInfo  map[types.UID]*podInfo
	// selectors holds the compiled selector of each disruption budget.
	selectors map[store.Key]labels.Selector
}

// New returns stand-ins that do nothing until they are run.
func New(s *store.Store, timing Timing) *Set {
	set := &Set{
		Store: s, timing: timing, parked: map[string]map[task]bool{},
		lastHeartbeat: map[string]time.Time{}, orphaned: map[string]time.Time{}, podInfo: map[types.UID]*podInfo{},
		selectors: map[store.Key]labels.Selector{},
	}
	s.Observe(set.onChange)
	return set
}

// Run works until ctx ends.
func (s *Set) Run(ctx context.Context) {
	queue := workqueue.NewTypedDelayingQueue[task]()
	context.AfterFunc(ctx, queue.ShutDown)
	s.Lock()
	s.queue = queue
	for _, r := range store.Resources {
		for _, object := range store.Sorted(s.Objects(r)) {
			s.onChange(store.Change{Resource: r, New: object})
		}
	}
	s.Unlock()
	for t, closed := queue.Get(); !closed; t, closed = queue.Get() {
		s.do(t)
		queue.Done(t)
	}
}

func (s *Set) do(t task) {
	s.Lock()
	defer s.Unlock()
	if parked, paused := s.parked[t.standIn]; paused {
		parked[t] = true
		return
	}
	syncs[t.standIn](s, t.key)
}

// Pause stops a stand-in, or lets it catch up. The caller holds the lock.
func (s *Set) Pause(name string, paused bool) {
	if syncs[name] == nil {
		panic(fmt.Sprintf("there is no stand-in named %q", name))
	}
	for t := range s.parked[name] {
		s.enqueue(name, t.key, 0)
	}
	if delete(s.parked, name); paused {
		s.parked[name] = map[task]bool{}
	}
}

func (s *Set) enqueue(standIn string, key store.Key, delay time.Duration) {
	s.queue.AddAfter(task{standIn, key}, delay)
}

// retryDelay gathers the changes after which the scheduler tries its pending pods again.
const retryDelay = 100 * time.Millisecond

var ownerStandIns = map[string]string{"Deployment": Deployments, "ReplicaSet": ReplicaSets, "StatefulSet": StatefulSets}

// onChange queues the tasks that a change calls for.
func (s *Set) onChange(change store.Change) {
	if s.queue == nil {
		return
	}
	object := change.Object()
	key := store.KeyOf(object)
	s.enqueueOrphans(change)
	if standIn, ok := ownerStandIns[change.Resource.Kind]; ok && change.Author != standIn {
		s.enqueue(standIn, key, 0)
	}
	s.wakeController(change.Old)
	s.wakeController(change.New)
	switch object := object.(type) {
	case *corev1.Pod:
		s.onPodChange(change, object)
	case *corev1.Node:
		s.onNodeChange(change, object)
	case *coordinationv1.Lease:
		if _, known := s.lastHeartbeat[key.Name]; known && key.Namespace == corev1.NamespaceNodeLease && change.New != nil {
			s.lastHeartbeat[key.Name] = time.Now()
		}
	case *appsv1.DaemonSet:
		for _, node := range store.Sorted(store.All[*corev1.Node](s.Store)) {
			s.enqueue(DaemonSets, store.KeyOf(node), 0)
		}
	case *policyv1.PodDisruptionBudget:
		s.onBudgetChange(change, object)
	case *corev1.Event:
		if change.Old == nil {
			s.enqueue(EventExpiry, store.Key{Name: string(object.GetUID())}, time.Hour)
		}
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume, *corev1.Namespace,
		*storagev1.StorageClass, *storagev1.CSINode, *storagev1.VolumeAttachment:
		s.enqueue(Scheduler, store.Key{}, retryDelay)
	}
}

// wakeController queues the workload that controls an object, which may be nil.
func (s *Set) wakeController(object store.Object) {
	if object == nil {
		return
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && ownerStandIns[owner.Kind] != "" {
		s.enqueue(ownerStandIns[owner.Kind], store.Key{Namespace: object.GetNamespace(), Name: owner.Name}, 0)
	}
}

func (s *Set) onPodChange(change store.Change, pod *corev1.Pod) {
	old, _ := change.Old.(*corev1.Pod)
	if change.New == nil {
		delete(s.podInfo, pod.UID)
	}
	switch {
	case change.Author == Scheduler:
	case old == nil:
		s.enqueue(Scheduler, store.Key{}, 0)
	default:
		s.enqueue(Scheduler, store.Key{}, retryDelay)
	}
	if node := (store.Key{Name: pod.Spec.NodeName}); node.Name != "" && (old == nil || old.Spec.NodeName == "") {
		s.enqueue(TaintEviction, node, 0)
		s.enqueue(PodCollector, node, 0)
	}
	if node, ok := pod.Annotations[annotationDaemonNode]; ok && (change.New == nil || store.Finished(pod)) {
		s.enqueue(DaemonSets, store.Key{Name: node}, time.Second)
	}
	s.wakeBudgets(old, pod)
}

func (s *Set) onNodeChange(change store.Change, node *corev1.Node) {
	old, _ := change.Old.(*corev1.Node)
	switch {
	case change.New == nil:
		delete(s.lastHeartbeat, node.Name)
	case old == nil || !readiness(old).LastHeartbeatTime.Time.Equal(readiness(node).LastHeartbeatTime.Time) && change.Author != NodeLifecycle:
		s.lastHeartbeat[node.Name] = time.Now()
	}
	for _, standIn := range []string{NodeLifecycle, TaintEviction, DaemonSets, PodCollector} {
		s.enqueue(standIn, store.KeyOf(node), 0)
	}
	s.enqueue(Scheduler, store.Key{}, retryDelay)
}
