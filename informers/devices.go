package informers

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/scheduler"
)

func (c *Cluster) sliceChanged(before, after *resourcev1.ResourceSlice) {
	if before != nil {
		c.slicesByNode.remove(ptr.Deref(before.Spec.NodeName, ""), before.Name)
	}
	if after != nil {
		c.slicesByNode.add(ptr.Deref(after.Spec.NodeName, ""), after.Name)
	}
	for _, slice := range []*resourcev1.ResourceSlice{before, after} {
		if slice != nil && slice.Spec.NodeName != nil {
			c.markNodeChanged(*slice.Spec.NodeName)
		} else if slice != nil {
			c.withoutNodes.Devices = nil
		}
	}
	c.revision++
}

// slicesOf returns a node's slices or, for "", those that are tied to none.
func (c *Cluster) slicesOf(node string) (found []*resourcev1.ResourceSlice) {
	for _, name := range slices.Sorted(maps.Keys(c.slicesByNode[node])) {
		found = append(found, c.resourceSlices.named(name))
	}
	return found
}

func (c *Cluster) devices() *scheduler.Devices {
	return &scheduler.Devices{
		Classes: byName(c.deviceClasses), Claims: maps.Clone(c.resourceClaims.items), Templates: maps.Clone(c.claimTemplates.items), Slices: c.slicesOf(""),
	}
}
