// Package informers keeps a trimmed copy of the cluster, with Joiner's own writes laid over it, and
// builds the planner's snapshots from it.
package informers

import (
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// Listener hears of changes. It is called under the cluster's lock, so it may only enqueue.
type Listener interface {
	// NodeChanged is about a Node, a claim, or what runs there. Either may be gone.
	NodeChanged(Key)
	// PodWaits is about a pod that has come to have no node, or that its scheduler has just given up on.
	PodWaits(types.NamespacedName)
	// PoolChanged is about a pool whose settings changed, or that came or went.
	PoolChanged(api.Ref)
	ClassChanged(api.Ref)
}

type deaf struct{}

func (deaf) NodeChanged(Key)               {}
func (deaf) PodWaits(types.NamespacedName) {}
func (deaf) PoolChanged(api.Ref)           {}
func (deaf) ClassChanged(api.Ref)          {}

// Cluster is what Joiner knows of a cluster. What it returns is shared and must not be changed.
type Cluster struct {
	clock    clock.Clock
	log      *slog.Logger
	parser   *scheduler.Parser
	planner  scheduler.Options
	listener Listener

	mutex          sync.Mutex
	pods           *table[*scheduler.Pod]
	nodes          *table[*corev1.Node]
	claims         *table[*v1.NodeClaim]
	pools          map[string]*table[*Pool]
	classes        map[string]*table[*Class]
	daemonSets     *table[*scheduler.DaemonSet]
	deployments    *table[*scheduler.Workload]
	statefulSets   *table[*scheduler.Workload]
	budgets        *table[*policyv1.PodDisruptionBudget]
	namespaces     *table[*corev1.Namespace]
	volumes        *table[*corev1.PersistentVolume]
	volumeClaims   *table[*corev1.PersistentVolumeClaim]
	storageClasses *table[*storagev1.StorageClass]
	csiDrivers     *table[*storagev1.CSIDriver]
	capacities     *table[*storagev1.CSIStorageCapacity]
	csiNodes       *table[*storagev1.CSINode]
	attachments    *table[*storagev1.VolumeAttachment]

	podsByNode        map[string][]*scheduler.Pod
	waitingBySlot     index[string, *scheduler.Pod]
	podsChanged       map[string]time.Time
	nodesByMachine    index[string, string]
	claimsByMachine   index[string, string]
	attachmentsByNode index[string, string]
	// nodesByMove and claimsByMove have the nodes that each move removes, and its replacements.
	nodesByMove, claimsByMove index[string, string]
	// released are the pods that carry api.LabelReleased.
	released map[*scheduler.Pod]struct{}

	// built holds a summary of every node, bar those in stale, which are summed up when asked for.
	built map[Key]*scheduler.Node
	stale map[Key]struct{}
	// surroundings is the part of a snapshot that seldom changes. Its fields are nil when outdated.
	surroundings scheduler.Snapshot

	revision    uint64
	steadySince time.Time
	watches     map[string]*watchHealth
}

// New returns an empty cluster.
func New(clock clock.Clock, log *slog.Logger) *Cluster {
	c := &Cluster{
		clock: clock, log: log, parser: scheduler.NewParser(), listener: deaf{}, steadySince: clock.Now(), watches: map[string]*watchHealth{},
		podsByNode: map[string][]*scheduler.Pod{}, waitingBySlot: index[string, *scheduler.Pod]{}, podsChanged: map[string]time.Time{},
		nodesByMachine: index[string, string]{}, claimsByMachine: index[string, string]{}, attachmentsByNode: index[string, string]{},
		nodesByMove: index[string, string]{}, claimsByMove: index[string, string]{}, released: map[*scheduler.Pod]struct{}{},
		built: map[Key]*scheduler.Node{}, stale: map[Key]struct{}{},
	}
	c.pods, c.nodes, c.claims = newTable(c.podChanged), newTable(c.nodeChanged), newTable(c.claimChanged)
	c.csiNodes, c.attachments = newTable(c.csiNodeChanged), newTable(c.attachmentChanged)
	c.pools = map[string]*table[*Pool]{api.KindNodePool: newTable(c.poolChanged), api.KindProvisioner: newTable(c.poolChanged)}
	c.classes = map[string]*table[*Class]{api.KindEC2NodeClass: newTable(c.classChanged), api.KindAWSNodeTemplate: newTable(c.classChanged)}
	c.daemonSets = newTable(c.daemonSetChanged)
	c.deployments, c.statefulSets = newTable(c.workloadChanged), newTable(c.workloadChanged)
	c.budgets = outdates[*policyv1.PodDisruptionBudget](c, &c.surroundings.Budgets)
	c.namespaces = outdates[*corev1.Namespace](c, &c.surroundings.Namespaces)
	c.volumes = outdates[*corev1.PersistentVolume](c, &c.surroundings.Volumes)
	c.volumeClaims = outdates[*corev1.PersistentVolumeClaim](c, &c.surroundings.VolumeClaims)
	c.storageClasses = outdates[*storagev1.StorageClass](c, &c.surroundings.StorageClasses)
	c.csiDrivers = outdates[*storagev1.CSIDriver](c, &c.surroundings.CSIDrivers)
	c.capacities = outdates[*storagev1.CSIStorageCapacity](c, &c.surroundings.StorageCapacities)
	return c
}

// outdates returns a table whose every change clears one field of the surroundings.
func outdates[T object, F any](c *Cluster, field *F) *table[T] {
	return newTable(func(_, _ T) {
		var none F
		*field = none
		c.revision++
	})
}

// Listen names the one listener. It must be called before Run.
func (c *Cluster) Listen(listener Listener) { c.listener = listener }

// Parser returns the parser of the cluster's pods.
func (c *Cluster) Parser() *scheduler.Parser { return c.parser }

// Configure takes the planner's settings that have a say in how pods and pools are read. It must be called
// before any is.
func (c *Cluster) Configure(planner scheduler.Options) {
	c.planner = planner
	c.parser.SetDefaultSpread(planner.DefaultSpread)
}

func (c *Cluster) locked(do func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	do()
}

func (c *Cluster) noteTrouble() { c.locked(func() { c.steadySince = c.clock.Now() }) }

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

// Pools returns the pools of both kinds.
func (c *Cluster) Pools() []*Pool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return append(c.pools[api.KindNodePool].values(), c.pools[api.KindProvisioner].values()...)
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
