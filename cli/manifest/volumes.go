package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/scheduler"
)

// storage is what new claims are bound with.
type storage struct {
	classes map[string]*storagev1.StorageClass
	volumes map[string]*corev1.PersistentVolume
	// defaultClass is nil if there is none. available holds, in order of name, the volumes that no claim names.
	defaultClass *string
	available    []*corev1.PersistentVolume
}

// storageOf reads the cluster once the input's classes and volumes are in it.
func (m *Manifests) storageOf(cluster *scheduler.Snapshot) storage {
	s := storage{classes: cluster.StorageClasses, volumes: cluster.Volumes}
	var newest metav1.Time
	for _, name := range slices.Sorted(maps.Keys(s.classes)) {
		class := s.classes[name]
		created := cmp.Or(class.CreationTimestamp, metav1.Unix(1<<40, 0)) // A class that is yet to be created is the newest.
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" && newest.Before(&created) {
			s.defaultClass, newest = &class.Name, created
		}
	}
	unnamed := maps.Clone(s.volumes)
	for _, obj := range m.objects {
		if claim, ok := obj.object.(*corev1.PersistentVolumeClaim); ok {
			delete(unnamed, claim.Spec.VolumeName)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unnamed)) {
		if unnamed[name].Status.Phase == corev1.VolumeAvailable {
			s.available = append(s.available, unnamed[name])
		}
	}
	return s
}

// applyVolumeClaim creates a claim that the cluster lacks, and binds it if that does not wait for a pod.
func (a *applier) applyVolumeClaim(obj fileObject, claim corev1.PersistentVolumeClaim) {
	if a.before.VolumeClaims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] != nil {
		return
	}
	claim.Spec.StorageClassName = cmp.Or(claim.Spec.StorageClassName, a.storage.defaultClass)
	pv := a.storage.volumes[claim.Spec.VolumeName]
	if claim.UID == "" && claim.Spec.VolumeName == "" && !a.waitsForPod(&claim) {
		if pv = a.takeAvailable(&claim); pv == nil {
			pv = a.provision(obj, &claim)
		}
	}
	if pv != nil {
		bound := *pv
		bound.Status.Phase, claim.Spec.VolumeName = corev1.VolumeBound, pv.Name
		claim.Annotations = labels.Merge(claim.Annotations, labels.Set{volume.AnnBindCompleted: "yes"})
		a.cluster.Apply(&bound)
	}
	a.cluster.Apply(&claim)
}

// applyEphemeralClaims creates those of a new pod's own claims that are bound at once. The planner sees to the others.
func (a *applier) applyEphemeralClaims(obj fileObject, pod string, volumes []corev1.Volume) {
	for _, v := range volumes {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: obj.namespace, Name: pod + "-" + v.Name}, Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
		if claim.Spec.StorageClassName = cmp.Or(claim.Spec.StorageClassName, a.storage.defaultClass); !a.waitsForPod(&claim) {
			a.applyVolumeClaim(obj, claim)
		}
	}
}

func (a *applier) waitsForPod(claim *corev1.PersistentVolumeClaim) bool {
	class := a.storage.classes[volume.GetPersistentVolumeClaimClass(claim)]
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// takeAvailable returns the volume that is reserved for a claim, or else the smallest that suits it, or nil.
func (a *applier) takeAvailable(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	usable := slices.DeleteFunc(slices.Clone(a.storage.available), func(pv *corev1.PersistentVolume) bool { return !volume.CheckAccessModes(claim, pv) })
	match, _ := volume.FindMatchingVolume(claim, usable, nil, nil, false, true) // A claim with a malformed selector matches none.
	a.storage.available = slices.DeleteFunc(a.storage.available, func(pv *corev1.PersistentVolume) bool { return pv == match })
	return match
}

// provision returns the volume that a claim's class would make, or nil. The driver picks among the class's allowed
// topologies by itself, so the volume stands for one in any of them.
func (a *applier) provision(obj fileObject, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	class := a.storage.classes[volume.GetPersistentVolumeClaimClass(claim)]
	if class == nil || class.Provisioner == "" || class.Provisioner == volume.NotSupportedProvisioner {
		return nil
	}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + claim.Namespace + "." + claim.Name}}
	driver := strings.Replace(class.Provisioner, "kubernetes.io/aws-ebs", ebsDriver, 1)
	pv.Spec.AccessModes, pv.Spec.CSI = claim.Spec.AccessModes, &corev1.CSIPersistentVolumeSource{Driver: driver}
	var allowed corev1.NodeSelector
	choices := 0
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		combinations := 1
		for _, label := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
			combinations *= len(label.Values)
		}
		allowed.NodeSelectorTerms, choices = append(allowed.NodeSelectorTerms, term), choices+combinations
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &allowed}
	}
	if choices > 1 || choices == 0 && driver == ebsDriver {
		a.warnOnce(obj, "the StorageClass %s picks a volume's zone before its pod has a node, so whether that zone suits the pod could not be checked", class.Name)
	}
	return pv
}

const ebsDriver = "ebs.csi.aws.com"
