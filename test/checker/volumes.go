package checker

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
)

func claimNames(pod *corev1.Pod) []string {
	var names []string
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		} else if v.Ephemeral != nil {
			names = append(names, pod.Name+"-"+v.Name)
		}
	}
	return names
}

// boundVolume returns nil unless the claim and its volume both exist.
func (c *Cluster) boundVolume(namespace, name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	for _, claim := range c.Claims {
		for _, pv := range c.Volumes {
			if claim.Namespace == namespace && claim.Name == name && pv.Name == claim.Spec.VolumeName {
				return claim, pv
			}
		}
	}
	return nil, nil
}

// checkVolumes accepts bound claims only, since a Binding binds no volume.
func (c *Cluster) checkVolumes(pod *corev1.Pod, node *corev1.Node) error {
	for _, name := range claimNames(pod) {
		claim, pv := c.boundVolume(pod.Namespace, name)
		switch {
		case pv == nil:
			return fmt.Errorf("the claim %s is not bound", name)
		case volume.CheckNodeAffinity(pv, node.Labels) != nil:
			return fmt.Errorf("the volume %s cannot be reached", pv.Name)
		case slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && c.inUse(claim):
			return fmt.Errorf("the claim %s is in exclusive use", name)
		}
	}
	return c.checkAttachLimits(pod, node)
}

func (c *Cluster) inUse(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(c.Nodes, func(node *corev1.Node) bool {
		return slices.ContainsFunc(c.podsOn(node), func(pod *corev1.Pod) bool {
			return pod.Namespace == claim.Namespace && slices.Contains(claimNames(pod), claim.Name)
		})
	})
}

func (c *Cluster) checkAttachLimits(pod *corev1.Pod, node *corev1.Node) error {
	for _, csiNode := range c.CSINodes {
		for _, driver := range csiNode.Spec.Drivers {
			if csiNode.Name != node.Name || driver.Allocatable == nil || driver.Allocatable.Count == nil {
				continue
			}
			before, after := c.attached(driver.Name, c.podsOn(node)), c.attached(driver.Name, append(c.podsOn(node), pod))
			if after > before && after > int(*driver.Allocatable.Count) {
				return fmt.Errorf("%d volumes of %s would pass the limit", after, driver.Name)
			}
		}
	}
	return nil
}

func (c *Cluster) attached(driver string, pods []*corev1.Pod) int {
	handles := map[string]bool{}
	for _, pod := range pods {
		for _, name := range claimNames(pod) {
			if _, pv := c.boundVolume(pod.Namespace, name); pv != nil && pv.Spec.CSI != nil && pv.Spec.CSI.Driver == driver {
				handles[pv.Spec.CSI.VolumeHandle] = true
			}
		}
	}
	return len(handles)
}
