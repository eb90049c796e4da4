package standin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/sandbox/store"
)

// claimsOf returns a pod's volume claims, with nil for one that is missing.
func (c *cycle) claimsOf(pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		name := pod.Name + "-" + v.Name
		if v.PersistentVolumeClaim != nil {
			name = v.PersistentVolumeClaim.ClaimName
		} else if v.Ephemeral == nil {
			continue
		}
		if claim := store.Get[*corev1.PersistentVolumeClaim](c.Store, pod.Namespace, name); !slices.Contains(claims, claim) {
			claims = append(claims, claim)
		}
	}
	return claims
}

func (c *cycle) classOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return store.Get[*storagev1.StorageClass](c.Store, "", volume.GetPersistentVolumeClaimClass(claim))
}

func (c *cycle) volumeOf(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	return store.Get[*corev1.PersistentVolume](c.Store, "", claim.Spec.VolumeName)
}

func (t *trial) volumeMisfit(h *host) string {
	claims := t.claimsOf(t.pod)
	for _, claim := range claims {
		switch {
		case claim == nil || claim.DeletionTimestamp != nil:
			return "a volume claim is missing"
		case !t.reachable(claim, h):
			return "a volume cannot be had on the node"
		case slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && t.inUse(claim):
			return "a ReadWriteOncePod claim is in use"
		}
	}
	if len(claims) > 0 && t.overAttached(claims, h) {
		return "the node cannot attach more volumes"
	}
	return ""
}

func (c *cycle) reachable(claim *corev1.PersistentVolumeClaim, h *host) bool {
	if claim.Spec.VolumeName != "" {
		bound := c.volumeOf(claim)
		return bound != nil && metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) && volume.CheckNodeAffinity(bound, h.Labels) == nil
	}
	class := c.classOf(claim)
	if class == nil || class.Provisioner == volume.NotSupportedProvisioner || ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
		return false
	}
	if selected, ok := claim.Annotations[volume.AnnSelectedNode]; ok && selected != h.Name {
		return false
	}
	return len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(t corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(t.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(r.Values, h.Labels[r.Key])
		})
	})
}

func (c *cycle) inUse(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(c.hosts, func(h *host) bool {
		return slices.ContainsFunc(h.pods, func(pod *corev1.Pod) bool { return slices.Contains(c.claimsOf(pod), claim) })
	})
}

// attachment names a claim's driver and its volume, which may be yet to come.
func (c *cycle) attachment(claim *corev1.PersistentVolumeClaim) (driver, name string) {
	if bound := c.volumeOf(claim); bound != nil && bound.Spec.CSI != nil {
		return bound.Spec.CSI.Driver, bound.Name
	} else if class := c.classOf(claim); bound == nil && class != nil {
		return class.Provisioner, string(claim.UID)
	}
	return "", ""
}

func (c *cycle) overAttached(claims []*corev1.PersistentVolumeClaim, h *host) bool {
	csiNode := store.Get[*storagev1.CSINode](c.Store, "", h.Name)
	return csiNode != nil && slices.ContainsFunc(csiNode.Spec.Drivers, func(driver storagev1.CSINodeDriver) bool {
		if driver.Allocatable == nil || driver.Allocatable.Count == nil {
			return false
		}
		attached := map[string]bool{}
		attach := func(claims []*corev1.PersistentVolumeClaim) {
			for _, claim := range claims {
				if claim == nil {
					continue
				}
				if its, name := c.attachment(claim); its == driver.Name {
					attached[name] = true
				}
			}
		}
		for _, pod := range h.pods {
			attach(c.claimsOf(pod))
		}
		for a := range store.All[*storagev1.VolumeAttachment](c.Store) {
			if a.Spec.NodeName == h.Name && a.Spec.Attacher == driver.Name {
				attached[ptr.Deref(a.Spec.Source.PersistentVolumeName, a.Name)] = true
			}
		}
		before := len(attached)
		attach(claims)
		return len(attached) > max(before, int(*driver.Allocatable.Count))
	})
}

// provision gives each unbound claim of a pod a new volume in the node's zone, at once.
func (c *cycle) provision(pod *corev1.Pod, h *host) {
	for _, claim := range c.claimsOf(pod) {
		if claim.Spec.VolumeName != "" {
			continue
		}
		class, name := c.classOf(claim), "pvc-"+string(claim.UID)
		spec := corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: class.Name,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: name}},
		}
		if zone, ok := h.Labels[corev1.LabelTopologyZone]; ok {
			spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
			}}}}
		}
		c.create(Scheduler, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
		})
		claim = store.Copy(claim)
		claim.Annotations = store.WithEntry(claim.Annotations, volume.AnnBindCompleted, "yes")
		claim.Spec.VolumeName, claim.Status.Phase = name, corev1.ClaimBound
		c.Put(Scheduler, claim)
	}
}
