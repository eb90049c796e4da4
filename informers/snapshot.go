package informers

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// Snapshot returns the cluster at this moment, without pools and outages. Pending holds every pod that
// has no node. Only what changed since the last call is built anew.
func (c *Cluster) Snapshot() *scheduler.Snapshot {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	snapshot := c.snapshotWithoutNodes()
	snapshot.Nodes = c.allNodes()
	for _, set := range c.waitingBySlot {
		snapshot.Pending = append(snapshot.Pending, set.pods...)
	}
	return &snapshot
}

// SnapshotWithoutNodes returns the objects that pods refer to, such as volumes, without any nodes or pods.
func (c *Cluster) SnapshotWithoutNodes() *scheduler.Snapshot {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	snapshot := c.snapshotWithoutNodes()
	return &snapshot
}

func (c *Cluster) snapshotWithoutNodes() scheduler.Snapshot {
	s := &c.withoutNodes
	if s.DaemonSets == nil {
		s.DaemonSets = append([]*scheduler.DaemonSet{}, c.daemonSets.values()...)
	}
	if s.Budgets == nil {
		s.Budgets = append([]*policyv1.PodDisruptionBudget{}, c.budgets.values()...)
	}
	if s.Workloads == nil {
		s.Workloads = map[scheduler.WorkloadKey]*scheduler.Workload{}
		for _, workload := range slices.Concat(c.deployments.values(), c.statefulSets.values()) {
			s.Workloads[workload.Key] = workload
		}
	}
	if s.Namespaces == nil {
		s.Namespaces = make(map[string]labels.Set, len(c.namespaces.items))
		for key, namespace := range c.namespaces.items {
			s.Namespaces[key.Name] = namespace.Labels
		}
	}
	if s.VolumeClaims == nil {
		s.VolumeClaims = make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(c.volumeClaims.items))
		maps.Copy(s.VolumeClaims, c.volumeClaims.items)
	}
	if s.Volumes == nil {
		s.Volumes = byName(c.volumes)
	}
	if s.StorageClasses == nil {
		s.StorageClasses = byName(c.storageClasses)
	}
	if s.CSIDrivers == nil {
		s.CSIDrivers = byName(c.csiDrivers)
	}
	if s.StorageCapacities == nil {
		s.StorageCapacities = append([]*storagev1.CSIStorageCapacity{}, c.capacities.values()...)
	}
	if s.Devices == nil {
		s.Devices = c.devices()
	}
	if s.PodGroups == nil {
		s.PodGroups = c.gangs()
	}
	return *s
}

func byName[T object](t *overlay[T]) map[string]T {
	named := make(map[string]T, len(t.items))
	for key, item := range t.items {
		named[key.Name] = item
	}
	return named
}

// WaitingFor returns one pod without a node for each of the slots' keys that has any.
func (c *Cluster) WaitingFor(slots api.Slots) []*scheduler.Pod {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var waiting []*scheduler.Pod
	for key := range slots {
		if set := c.waitingBySlot[key]; set != nil {
			waiting = append(waiting, set.pods[0])
		}
	}
	return waiting
}

// Released returns the pods that are released from their ReplicaSets.
func (c *Cluster) Released() []*scheduler.Pod {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Collect(maps.Keys(c.released))
}
