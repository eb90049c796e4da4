// Package informers keeps a trimmed copy of the cluster and builds the planner's snapshots from it. One shared
// informer for each kind feeds it, and Joiner's own writes, or objects from files, are laid over that.
package informers

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// Listener hears of changes. It is called under the cluster's lock, so it may only enqueue.
type Listener struct {
	// NodeChanged is about a Node, a claim, or what runs there. Either may be gone.
	NodeChanged func(Key)
	// PodWaits is about a pod that has come to have no node, or that its scheduler has just given up on.
	PodWaits func(types.NamespacedName)
	// PoolChanged and ClassChanged are about an object whose settings changed, or that came or went.
	PoolChanged, ClassChanged func(api.Ref)
	// NodeOverlayChanged is the same for any NodeOverlay.
	NodeOverlayChanged func()
	// CapacityWanted is about any change to a ProvisioningRequest, a CapacityBuffer, a PodTemplate or a PodGroup.
	CapacityWanted func()
}

func ignore[T any](T) {}

// Cluster is what Joiner knows of a cluster. What it returns is shared and must not be changed.
type Cluster struct {
	clock    clock.Clock
	parser   *scheduler.Parser
	planner  scheduler.Options
	listener Listener

	mutex          sync.Mutex
	pods           *overlay[*scheduler.Pod]
	nodes          *overlay[*corev1.Node]
	claims         *overlay[*v1.NodeClaim]
	pools          map[string]*overlay[*Pool]
	classes        map[string]*overlay[*Class]
	nodeOverlays   *overlay[*NodeOverlay]
	daemonSets     *overlay[*scheduler.DaemonSet]
	deployments    *overlay[*scheduler.Workload]
	statefulSets   *overlay[*scheduler.Workload]
	budgets        *overlay[*policyv1.PodDisruptionBudget]
	namespaces     *overlay[*corev1.Namespace]
	volumes        *overlay[*corev1.PersistentVolume]
	volumeClaims   *overlay[*corev1.PersistentVolumeClaim]
	storageClasses *overlay[*storagev1.StorageClass]
	csiDrivers     *overlay[*storagev1.CSIDriver]
	capacities     *overlay[*storagev1.CSIStorageCapacity]
	csiNodes       *overlay[*storagev1.CSINode]
	attachments    *overlay[*storagev1.VolumeAttachment]
	deviceClasses  *overlay[*resourcev1.DeviceClass]
	resourceClaims *overlay[*resourcev1.ResourceClaim]
	claimTemplates *overlay[*resourcev1.ResourceClaimTemplate]
	resourceSlices *overlay[*resourcev1.ResourceSlice]
	podTemplates   *overlay[*PodTemplate]
	podGroups      *overlay[*scheduler.Gang]
	requests       *overlay[*Request]
	buffers        *overlay[*Buffer]

	podsByNode        map[string][]*scheduler.Pod
	waitingBySlot     pendingIndex
	podsChanged       map[string]time.Time
	nodesByMachine    index
	claimsByMachine   index
	attachmentsByNode index
	slicesByNode      index
	// nodesByMove and claimsByMove have the nodes that each move removes, and its replacements.
	nodesByMove, claimsByMove index
	// released are the pods that carry api.LabelReleased.
	released map[*scheduler.Pod]struct{}

	// built holds a summary of every node, bar those in stale, which are summed up when asked for.
	built map[Key]*scheduler.Node
	stale map[Key]struct{}
	// withoutNodes is the part of a snapshot that seldom changes. Its fields are nil when outdated.
	withoutNodes scheduler.Snapshot

	revision    uint64
	steadySince time.Time
	watches     map[string]watchHealth
	// forbidden has the resources that Joiner can do without, and may not list.
	forbidden sets.Set[string]
	// watching is false for a cluster that was only loaded or applied.
	watching bool
}

// New returns an empty cluster. The planner's settings have a say in how pods and pools are read.
func New(clock clock.Clock, planner scheduler.Options) *Cluster {
	c := &Cluster{
		clock: clock, planner: planner, parser: scheduler.NewParser(), watches: map[string]watchHealth{}, forbidden: sets.New[string](),
		podsByNode: map[string][]*scheduler.Pod{}, waitingBySlot: pendingIndex{}, podsChanged: map[string]time.Time{},
		nodesByMachine: index{}, claimsByMachine: index{}, attachmentsByNode: index{}, slicesByNode: index{},
		nodesByMove: index{}, claimsByMove: index{}, released: map[*scheduler.Pod]struct{}{},
		built: map[Key]*scheduler.Node{}, stale: map[Key]struct{}{},
	}
	c.listener = Listener{ignore[Key], ignore[types.NamespacedName], ignore[api.Ref], ignore[api.Ref], func() {}, func() {}}
	c.parser.SetDefaultSpread(planner.DefaultSpread)
	c.pods, c.nodes, c.claims = newOverlay(c.podChanged), newOverlay(c.nodeChanged), newOverlay(c.claimChanged)
	c.csiNodes, c.attachments = newOverlay(c.csiNodeChanged), newOverlay(c.attachmentChanged)
	c.pools = map[string]*overlay[*Pool]{api.KindNodePool: newOverlay(c.poolChanged), api.KindProvisioner: newOverlay(c.poolChanged)}
	c.classes = map[string]*overlay[*Class]{api.KindEC2NodeClass: newOverlay(c.classChanged), api.KindAWSNodeTemplate: newOverlay(c.classChanged)}
	c.nodeOverlays, c.daemonSets = newOverlay(c.nodeOverlayChanged), newOverlay(c.daemonSetChanged)
	c.deployments, c.statefulSets = newOverlay(c.workloadChanged), newOverlay(c.workloadChanged)
	c.budgets = cachedIn[*policyv1.PodDisruptionBudget](c, &c.withoutNodes.Budgets)
	c.namespaces = cachedIn[*corev1.Namespace](c, &c.withoutNodes.Namespaces)
	c.volumes = cachedIn[*corev1.PersistentVolume](c, &c.withoutNodes.Volumes)
	c.volumeClaims = cachedIn[*corev1.PersistentVolumeClaim](c, &c.withoutNodes.VolumeClaims)
	c.storageClasses = cachedIn[*storagev1.StorageClass](c, &c.withoutNodes.StorageClasses)
	c.csiDrivers = cachedIn[*storagev1.CSIDriver](c, &c.withoutNodes.CSIDrivers)
	c.capacities = cachedIn[*storagev1.CSIStorageCapacity](c, &c.withoutNodes.StorageCapacities)
	c.deviceClasses = cachedIn[*resourcev1.DeviceClass](c, &c.withoutNodes.Devices)
	c.resourceClaims = cachedIn[*resourcev1.ResourceClaim](c, &c.withoutNodes.Devices)
	c.claimTemplates = cachedIn[*resourcev1.ResourceClaimTemplate](c, &c.withoutNodes.Devices)
	c.resourceSlices, c.podGroups = newOverlay(c.sliceChanged), newOverlay(c.podGroupChanged)
	c.podTemplates, c.requests, c.buffers = wantsCapacity[*PodTemplate](c), wantsCapacity[*Request](c), wantsCapacity[*Buffer](c)
	return c
}

// cachedIn returns an overlay whose every change clears the field of withoutNodes that is built from it.
func cachedIn[T object, F any](c *Cluster, field *F) *overlay[T] {
	return newOverlay(func(_, _ T) {
		var none F
		*field = none
		c.revision++
	})
}

// Listen names the one listener. It must be called before Run.
func (c *Cluster) Listen(listener Listener) { c.listener = listener }

// Parser returns the parser of the cluster's pods.
func (c *Cluster) Parser() *scheduler.Parser { return c.parser }

func (c *Cluster) locked(do func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	do()
}

// SteadySince is when the cluster was first read whole, or nodes, claims or pods last could not be. What
// did not happen before then may only have been kept from happening.
func (c *Cluster) SteadySince() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.steadySince
}

// Revision grows with every change that can alter where pods fit.
func (c *Cluster) Revision() uint64 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.revision
}

// Pod returns a pod, or nil.
func (c *Cluster) Pod(name types.NamespacedName) *scheduler.Pod {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.pods.items[name]
}

// Pool returns a pool, or nil.
func (c *Cluster) Pool(ref api.Ref) *Pool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.pools[ref.Kind].named(ref.Name)
}

// Pools returns the pools of both kinds in a fixed order, without those that are another product's.
func (c *Cluster) Pools() []*Pool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	pools := slices.Concat(c.pools[api.KindNodePool].values(), c.pools[api.KindProvisioner].values())
	slices.SortFunc(pools, func(a, b *Pool) int { return cmp.Compare(a.Spec.String(), b.Spec.String()) })
	return slices.DeleteFunc(pools, func(pool *Pool) bool { return pool.Spec.HasForeignClass() })
}

// NodeOverlays returns them by name, or none if they are switched off.
func (c *Cluster) NodeOverlays() []*NodeOverlay {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.planner.NoOverlays {
		return nil
	}
	return slices.SortedFunc(slices.Values(c.nodeOverlays.values()), func(a, b *NodeOverlay) int { return cmp.Compare(a.Name, b.Name) })
}

// ClassOf returns a pool's node class as it is written, or nil.
func (c *Cluster) ClassOf(pool *api.Pool) *api.NodeClass {
	if class := c.Class(pool.NodeClass()); class != nil {
		return class.Class
	}
	return pool.Class
}

// Class returns a node class, or nil.
func (c *Cluster) Class(ref api.Ref) *Class {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if classes, ok := c.classes[ref.Kind]; ok {
		return classes.named(ref.Name)
	}
	return nil
}
