package scheduler

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const (
	ebsDriver       = "ebs.csi.aws.com"
	ebsInTreePlugin = "kubernetes.io/aws-ebs"
)

// attachment is a volume that counts against a CSI driver's limit.
type attachment struct{ driver, id string }

func (s *storageIndex) attachment(key types.NamespacedName, claim *corev1.PersistentVolumeClaim) (attachment, bool) {
	if pv := s.Volumes[claim.Spec.VolumeName]; pv != nil {
		return volumeAttachment(pv)
	}
	class := s.class(claim)
	switch {
	case class == nil:
		return attachment{}, false
	case class.Provisioner == ebsInTreePlugin:
		return attachment{ebsDriver, key.String()}, true
	default:
		return attachment{class.Provisioner, key.String()}, true
	}
}

func volumeAttachment(pv *corev1.PersistentVolume) (attachment, bool) {
	switch {
	case pv.Spec.CSI != nil:
		return attachment{pv.Spec.CSI.Driver, cmp.Or(pv.Spec.CSI.VolumeHandle, pv.Name)}, true
	case pv.Spec.AWSElasticBlockStore != nil:
		return attachment{ebsDriver, pv.Name}, true
	default:
		return attachment{}, false
	}
}

// attachedTo lists the volumes of a node's pods, and those that are still attached without a pod.
func (s *storageIndex) attachedTo(node *Node) []attachment {
	all := s.attachmentsOf(node.claims)
	for _, lingering := range node.Attachments {
		if pv := s.Volumes[ptr.Deref(lingering.Spec.Source.PersistentVolumeName, "")]; pv != nil {
			if a, ok := volumeAttachment(pv); ok {
				all = append(all, a)
			}
		}
	}
	return all
}

// attachmentsOf lists the volumes of those claims that exist and count against a limit.
func (s *storageIndex) attachmentsOf(claims []types.NamespacedName) (all []attachment) {
	for _, key := range claims {
		if claim := s.VolumeClaims[key]; claim != nil {
			if a, ok := s.attachment(key, claim); ok {
				all = append(all, a)
			}
		}
	}
	return all
}

// attachments counts the users of each volume on a node, by driver.
type attachments map[string]map[string]int32

func (counts attachments) add(list []attachment, delta int32) {
	for _, a := range list {
		if counts[a.driver] == nil {
			counts[a.driver] = map[string]int32{}
		}
		addCount(counts[a.driver], a.id, delta)
	}
}

// haveRoomFor reports whether the limits leave room for the volumes that are not attached yet.
func (counts attachments) haveRoomFor(list []attachment, limits map[string]int32) bool {
	for driver, limit := range limits {
		added := 0
		for _, a := range list {
			if a.driver == driver && counts[driver][a.id] == 0 {
				added++
			}
		}
		if added > 0 && len(counts[driver])+added > int(limit) {
			return false
		}
	}
	return true
}

func (counts attachments) within(limits map[string]int32) bool {
	for driver, ids := range counts {
		if limit, ok := limits[driver]; ok && len(ids) > int(limit) {
			return false
		}
	}
	return true
}
