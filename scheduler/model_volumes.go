package scheduler

import (
	"cmp"
	"fmt"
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

	v1 "joiner.dev/joiner/api/v1"
)

const defaultClassKey = "storageclass.kubernetes.io/is-default-class"

// volumeNeeds is what a pod's claims ask of a node.
type volumeNeeds struct {
	filter   nodeFilter
	attached []attachment
	// toProvision are the claims whose volumes will be made where their first pod goes.
	toProvision []string
	// singleNode are the claims whose volumes attach to one node at a time.
	singleNode []types.NamespacedName
	// unbound is set if kube-scheduler has to bind a claim first.
	unbound bool
}

// storageIndex resolves claims. It hands each free volume and exclusive claim to the first pod that asks.
type storageIndex struct {
	*Snapshot
	// users lists the pods that hold each ReadWriteOncePod claim. It is filled on first use.
	users map[types.NamespacedName][]string
	// free holds the unclaimed volumes, smallest first. It is filled on first use.
	free     []*corev1.PersistentVolume
	assigned map[types.NamespacedName]*corev1.PersistentVolume
	// capacities has the storage classes whose capacity was asked for.
	capacities map[string]*classCapacity
}

// resolve returns what the pod's claims need, or says why they keep it from every node.
func (s *storageIndex) resolve(pod *Pod) (*volumeNeeds, string) {
	v := &volumeNeeds{}
	named := len(pod.namedClaims())
	for i, key := range pod.claimKeys() {
		claim := s.VolumeClaims[key]
		if i >= named {
			fresh := pod.Shape.ephemeral[i-named].claim()
			// A pod that is taken off its node stands for its successor, which gets a volume of its own.
			if claim == nil || pod.NodeName != "" && provisionsPerPod(s.class(fresh)) {
				claim = fresh
			} else if pod.UID != "" && !metav1.IsControlledBy(claim, pod) {
				return nil, fmt.Sprintf("its ephemeral volume claim %s belongs to something else", key.Name)
			}
		}
		if problem := s.addClaim(v, pod, key, claim); problem != "" {
			return nil, fmt.Sprintf("its volume claim %s %s", key.Name, problem)
		}
	}
	return v, ""
}

// provisionsPerPod reports whether there is a class that makes each volume where its pod goes.
func provisionsPerPod(class *storagev1.StorageClass) bool {
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer && provisions(class)
}

func provisions(class *storagev1.StorageClass) bool {
	return class.Provisioner != "" && class.Provisioner != volume.NotSupportedProvisioner
}

func (s *storageIndex) addClaim(v *volumeNeeds, pod *Pod, key types.NamespacedName, claim *corev1.PersistentVolumeClaim) string {
	switch {
	case claim == nil:
		return "does not exist"
	case claim.DeletionTimestamp != nil:
		return "is being deleted"
	}
	if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
		if other := s.takeExclusive(key, pod); other != "" {
			return "is ReadWriteOncePod and in use by " + other
		}
	}
	if a, ok := s.attachment(key, claim); ok && !slices.Contains(v.attached, a) {
		v.attached = append(v.attached, a)
	}
	if s.attachesOnce(claim) && !slices.Contains(v.singleNode, key) {
		v.singleNode = append(v.singleNode, key)
	}
	if claim.Spec.VolumeName == "" {
		v.unbound = true
		return s.addUnbound(v, pod, key, claim)
	}
	pv := s.Volumes[claim.Spec.VolumeName]
	switch {
	case !metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) && claim.Status.Phase != corev1.ClaimBound:
		return "is not bound yet"
	case pv == nil:
		return "is bound to the volume " + claim.Spec.VolumeName + ", which does not exist"
	}
	v.filter = append(v.filter, volumeFilter(pv)...)
	return ""
}

func (s *storageIndex) addUnbound(v *volumeNeeds, pod *Pod, key types.NamespacedName, claim *corev1.PersistentVolumeClaim) string {
	class := s.class(claim)
	switch {
	case class == nil:
		return "is not bound, and has no storage class that exists"
	case ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer:
		return "is not bound yet, and the storage class " + class.Name + " binds without waiting for a pod"
	}
	if node, ok := claim.Annotations[volume.AnnSelectedNode]; ok {
		v.filter = append(v.filter, requireLabel("volume claim's selected node", nameField, v1.In, node))
	}
	if pv := s.takeFree(key, claim, class.Name, slices.Concat(pod.Shape.nodes, v.filter)); pv != nil {
		v.filter = append(v.filter, volumeFilter(pv)...)
		return ""
	}
	if !provisions(class) {
		return "matches no free volume, and the storage class " + class.Name + " makes none"
	}
	v.toProvision = append(v.toProvision, key.String())
	if len(class.AllowedTopologies) > 0 {
		v.filter = append(v.filter, allowedTopologies(class))
	}
	room, exists := s.withCapacity(claim, class)
	if !exists {
		return "asks for more than the storage class " + class.Name + " has capacity for"
	}
	v.filter = append(v.filter, room...)
	return ""
}

func allowedTopologies(class *storagev1.StorageClass) clause {
	allowed := clause{source: "storage class"}
	for _, topology := range class.AllowedTopologies {
		var term nodeTerm
		for _, e := range topology.MatchLabelExpressions {
			term = append(term, v1.Requirement{Key: e.Key, Operator: v1.In, Values: e.Values})
		}
		if len(term) > 0 {
			allowed.terms = append(allowed.terms, term)
		}
	}
	return allowed
}

func volumeFilter(pv *corev1.PersistentVolume) nodeFilter {
	var filter nodeFilter
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		reachable := clause{source: "volume"}
		for _, term := range affinity.Required.NodeSelectorTerms {
			if len(term.MatchExpressions) == 0 && len(term.MatchFields) > 0 {
				reachable.terms = append(reachable.terms, nodeTerm{}) // kube-scheduler looks at labels alone.
			}
			term.MatchFields = nil
			reachable.terms = append(reachable.terms, compileTerms("", term).terms...)
		}
		filter = append(filter, reachable)
	}
	for _, keys := range [][2]string{
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}, {corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion},
	} {
		if value := cmp.Or(pv.Labels[keys[0]], pv.Labels[keys[1]]); value != "" {
			filter = append(filter, requireLabel("volume", keys[0], v1.In, strings.Split(value, "__")...))
		}
	}
	return filter
}

// class returns the claim's storage class, or the newest default one if it names none.
func (s *storageIndex) class(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	if name := volume.GetPersistentVolumeClaimClass(claim); name != "" || claim.Spec.StorageClassName != nil {
		return s.StorageClasses[name]
	}
	var newest *storagev1.StorageClass
	for _, class := range s.StorageClasses {
		if class.Annotations[defaultClassKey] == "true" && (newest == nil ||
			cmp.Or(newest.CreationTimestamp.Compare(class.CreationTimestamp.Time), cmp.Compare(class.Name, newest.Name)) < 0) {
			newest = class
		}
	}
	return newest
}

// takeExclusive gives the pod a ReadWriteOncePod claim, or returns another pod that has it.
func (s *storageIndex) takeExclusive(key types.NamespacedName, pod *Pod) string {
	if s.users == nil {
		s.findUsers()
	}
	for _, user := range s.users[key] {
		if user != pod.Name {
			return user
		}
	}
	s.users[key] = []string{pod.Name}
	return ""
}

func (s *storageIndex) findUsers() {
	s.users = map[types.NamespacedName][]string{}
	for _, node := range s.Nodes {
		if len(node.claims) == 0 {
			continue
		}
		for _, pod := range node.Pods {
			for _, key := range pod.claimKeys() {
				if !pod.Finished() {
					s.users[key] = append(s.users[key], pod.Name)
				}
			}
		}
	}
}

// takeFree gives a claim the volume that is reserved for it, or else the smallest unclaimed one that
// suits it and does not contradict where its pod has to run.
func (s *storageIndex) takeFree(key types.NamespacedName, claim *corev1.PersistentVolumeClaim, class string, where nodeFilter) *corev1.PersistentVolume {
	if s.assigned == nil {
		s.findFree()
	}
	if pv, ok := s.assigned[key]; ok {
		return pv
	}
	i := slices.IndexFunc(s.free, func(pv *corev1.PersistentVolume) bool {
		return satisfiesClaim(pv, claim, class) && (len(where) == 0 || !where.contradicts(volumeFilter(pv)))
	})
	if i >= 0 {
		s.assigned[key] = s.free[i]
		s.free = slices.Delete(s.free, i, i+1)
	}
	return s.assigned[key]
}

func (s *storageIndex) findFree() {
	s.assigned = map[types.NamespacedName]*corev1.PersistentVolume{}
	unbound := slices.DeleteFunc(slices.Collect(maps.Values(s.Volumes)), func(pv *corev1.PersistentVolume) bool {
		return pv.Status.Phase != corev1.VolumeAvailable
	})
	slices.SortFunc(unbound, func(a, b *corev1.PersistentVolume) int {
		return cmp.Or(a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
	})
	for _, pv := range unbound {
		if ref := pv.Spec.ClaimRef; ref != nil {
			key := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
			if claim := s.VolumeClaims[key]; claim != nil && s.assigned[key] == nil && volume.IsVolumeBoundToClaim(pv, claim) {
				s.assigned[key] = pv
			}
		} else {
			s.free = append(s.free, pv)
		}
	}
}

func satisfiesClaim(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim, class string) bool {
	if volume.GetPersistentVolumeClass(pv) != class || pv.DeletionTimestamp != nil || !volume.CheckAccessModes(claim, pv) ||
		volume.CheckVolumeModeMismatches(&claim.Spec, &pv.Spec) || pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0 {
		return false
	}
	if claim.Spec.Selector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(claim.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pv.Labels))
}
