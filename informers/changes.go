package informers

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// isPending reports whether a pod is still to be given a node.
func isPending(pod *scheduler.Pod) bool {
	return pod != nil && pod.NodeName == "" && pod.DeletionTimestamp == nil && !pod.Finished()
}

func (c *Cluster) podChanged(before, after *scheduler.Pod) {
	if delete(c.released, before); after != nil && after.Released() {
		c.released[after] = struct{}{}
	}
	if isPending(before) {
		c.waitingBySlot.remove(before)
	}
	if before != nil && before.NodeName != "" {
		c.podsByNode[before.NodeName] = slices.DeleteFunc(c.podsByNode[before.NodeName], func(p *scheduler.Pod) bool { return p == before })
		if len(c.podsByNode[before.NodeName]) == 0 {
			delete(c.podsByNode, before.NodeName)
		}
	}
	if after != nil && after.NodeName != "" {
		c.podsByNode[after.NodeName] = append(c.podsByNode[after.NodeName], after)
	}
	if isPending(after) {
		c.waitingBySlot.add(after)
		if !isPending(before) || before.UID != after.UID || before.Unschedulable != after.Unschedulable ||
			before.NominatedNodeName != after.NominatedNodeName {
			c.listener.PodWaits(keyOf(after))
		}
	}
	moved := before == nil || after == nil || before.UID != after.UID || before.NodeName != after.NodeName ||
		before.Finished() != after.Finished()
	if moved || before.Shape != after.Shape || before.NominatedNodeName != after.NominatedNodeName || !maps.Equal(before.Annotations, after.Annotations) {
		c.revision++
	}
	for _, pod := range []*scheduler.Pod{before, after} {
		if pod == nil || c.nodes.named(pod.NodeName) == nil {
			continue
		}
		if moved && !pod.IsDaemon() && c.watching {
			c.podsChanged[pod.NodeName] = c.clock.Now()
		}
		c.markNodeChanged(pod.NodeName)
	}
}

func (c *Cluster) nodeChanged(before, after *corev1.Node) {
	if before != nil {
		c.nodesByMachine.remove(before.Spec.ProviderID, before.Name)
		c.nodesByMove.remove(moveID(before), before.Name)
		c.markMachineChanged(before.Spec.ProviderID)
	}
	if after != nil {
		c.nodesByMachine.add(after.Spec.ProviderID, after.Name)
		c.nodesByMove.add(moveID(after), after.Name)
		c.markMachineChanged(after.Spec.ProviderID)
	}
	name := cmp.Or(before, after).Name
	switch {
	case before == nil && c.watching:
		c.podsChanged[name] = c.clock.Now()
	case after == nil:
		delete(c.podsChanged, name)
	}
	if before == nil || after == nil || !reflect.DeepEqual(before.Spec, after.Spec) || !maps.Equal(before.Labels, after.Labels) ||
		!slices.Equal(before.Status.DeclaredFeatures, after.Status.DeclaredFeatures) {
		c.revision++
	}
	c.markChanged(Key{Node: name})
}

func moveID(node *corev1.Node) string {
	move, _ := api.Stored[api.Move](node.Annotations, api.AnnotationMove)
	return move.ID
}

func (c *Cluster) claimChanged(before, after *v1.NodeClaim) {
	if before != nil {
		c.claimsByMachine.remove(before.Status.ProviderID, before.Name)
		c.claimsByMove.remove(before.Annotations[api.AnnotationMove], before.Name)
		c.markMachineChanged(before.Status.ProviderID)
	}
	if after != nil {
		c.claimsByMachine.add(after.Status.ProviderID, after.Name)
		c.claimsByMove.add(after.Annotations[api.AnnotationMove], after.Name)
		c.markMachineChanged(after.Status.ProviderID)
	}
	c.revision++
	c.markChanged(Key{Claim: cmp.Or(before, after).Name})
}

func (c *Cluster) csiNodeChanged(before, after *storagev1.CSINode) {
	c.markNodeChanged(cmp.Or(before, after).Name)
}

func (c *Cluster) attachmentChanged(before, after *storagev1.VolumeAttachment) {
	if before != nil {
		c.attachmentsByNode.remove(before.Spec.NodeName, before.Name)
		c.markNodeChanged(before.Spec.NodeName)
	}
	if after != nil {
		c.attachmentsByNode.add(after.Spec.NodeName, after.Name)
		c.markNodeChanged(after.Spec.NodeName)
	}
}

func (c *Cluster) daemonSetChanged(before, after *scheduler.DaemonSet) {
	if before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation {
		c.withoutNodes.DaemonSets = nil
		c.revision++
		for key := range c.built {
			c.listener.NodeChanged(key)
		}
	}
}

func (c *Cluster) workloadChanged(before, after *scheduler.Workload) {
	if before == nil || after == nil || before.WorkloadSpec != after.WorkloadSpec {
		c.withoutNodes.Workloads = nil
	}
}

func (c *Cluster) poolChanged(before, after *Pool) {
	if before == nil || after == nil || !reflect.DeepEqual(before.Spec, after.Spec) {
		c.revision++
		c.listener.PoolChanged(cmp.Or(before, after).Spec.Ref)
	} else {
		after.Spec = before.Spec
	}
}

func (c *Cluster) classChanged(before, after *Class) {
	if before == nil || after == nil || !reflect.DeepEqual(before.Class, after.Class) {
		c.listener.ClassChanged(cmp.Or(before, after).Class.Ref)
	}
}

func (c *Cluster) nodeOverlayChanged(before, after *NodeOverlay) {
	if before == nil || after == nil || before.Generation != after.Generation || !reflect.DeepEqual(before.Spec, after.Spec) {
		c.revision++
		c.listener.NodeOverlayChanged()
	} else {
		after.Spec = before.Spec
	}
}

func (c *Cluster) markChanged(key Key) {
	c.stale[key] = struct{}{}
	c.listener.NodeChanged(key)
}

func (c *Cluster) markNodeChanged(name string) {
	if node := c.nodes.named(name); node != nil {
		c.markChanged(c.keyOfNode(node))
	}
}

// markMachineChanged marks all Nodes and claims that name a machine, as a change to one may pair the others anew.
func (c *Cluster) markMachineChanged(providerID string) {
	if providerID == "" {
		return
	}
	for name := range c.nodesByMachine[providerID] {
		c.markChanged(Key{Node: name})
	}
	for name := range c.claimsByMachine[providerID] {
		c.markChanged(Key{Claim: name})
	}
}
