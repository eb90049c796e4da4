package manifest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/scheduler"
)

// addReplicas adds the pods that a workload wants beyond those that exist.
func (a *applier) addReplicas(obj fileObject, w workload) {
	if obj.object.GetDeletionTimestamp() != nil || a.controllerOf(obj.object) != (objectKey{}) {
		return
	}
	existing := a.existingPods[obj.objectKey]
	if len(existing) > 0 && w.countOmitted {
		w.replicas = len(existing)
	}
	asked := w.replicas
	if w.replicas = a.autoscalers[obj.objectKey].bound(asked); w.replicas < asked && !obj.isDumped() && a.autoscalers[obj.objectKey].most > 0 {
		a.warn(obj.errorf("counts as %d replicas and not %d, since its autoscaler allows no more", w.replicas, asked))
	}
	for i, pods := range splitByGroup(existing, w) {
		group, name := w.groups[i], obj.objectKey
		if len(w.groups) > 1 && group.name != "" {
			name.name += "-" + group.name
		}
		if group.template == nil {
			a.warn(obj.errorf("its pods are left out of the plan, since %s is not in the input", group.templateRef))
		} else {
			a.addGroupPods(obj, name, group.template, w.replicas*group.perReplica, pods)
		}
	}
}

// splitByGroup gives each pod to the group whose name is in its own, as operators name them, or else to the first with room.
func splitByGroup(pods []metav1.Object, w workload) [][]metav1.Object {
	split := make([][]metav1.Object, len(w.groups))
	var others []metav1.Object
	for _, pod := range pods {
		if i := slices.IndexFunc(w.groups, func(g podGroup) bool { return strings.Contains(pod.GetName(), "-"+g.name+"-") }); i >= 0 {
			split[i] = append(split[i], pod)
		} else {
			others = append(others, pod)
		}
	}
	for i, group := range w.groups {
		room := max(0, min(len(others), w.replicas*group.perReplica-len(split[i])))
		split[i], others = append(split[i], others[:room]...), others[room:]
	}
	split[0] = append(split[0], others...)
	return split
}

// addGroupPods brings the pods of one template to the wanted number, as far as the API server admits them.
func (a *applier) addGroupPods(obj fileObject, name objectKey, template *corev1.PodTemplateSpec, wanted int, existing []metav1.Object) {
	live := slices.ContainsFunc(existing, isLive)
	if len(existing) >= wanted && !live {
		return
	}
	pod := podOf(obj, template, existing)
	if !a.admit(obj, pod) && wanted > 0 {
		return
	}
	_, isCustom := obj.object.(*customWorkload)
	isCurrent := func(*scheduler.Pod) bool { return true }
	if live && isCustom {
		a.warnOnce(obj, "the pods that %s has in the cluster are kept, since whether its operator would replace them could not be checked", obj.name)
	} else if live && obj.kind != "CronJob" {
		isCurrent = a.compareWithRunning(obj, template, pod, existing)
	}
	// A pod that replaces another takes over its share of a quota.
	if more := wanted - len(existing); more > 0 {
		wanted = len(existing) + a.chargeQuotas(obj, pod, more)
	}
	if live && !isCustom && obj.kind != "CronJob" {
		existing = a.rollOut(obj, isCurrent, wanted, existing)
	}
	if set, ok := obj.object.(*appsv1.StatefulSet); ok {
		a.addStatefulPods(obj, set, pod, wanted, existing)
	} else if wanted > len(existing) {
		for _, replica := range a.parse(pod).Replicas(a.freePrefix(name), wanted)[len(existing):] {
			a.applyEphemeralClaims(obj, replica.Name, pod.Spec.Volumes)
			a.cluster.Apply(replica)
		}
	}
}

// podOf returns a pod as the workload's controller would submit it.
func podOf(obj fileObject, template *corev1.PodTemplateSpec, existing []metav1.Object) *corev1.Pod {
	owner := metav1.OwnerReference{APIVersion: obj.typeMeta.APIVersion, Kind: obj.typeMeta.Kind, Name: obj.name, UID: obj.object.GetUID(), Controller: new(true)}
	if obj.kind == "CronJob" {
		owner.Kind = "Job"
	}
	template = template.DeepCopy()
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: obj.name, Namespace: obj.namespace, Labels: labels.Merge(controllerLabels(obj, existing), template.Labels), Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{owner},
	}}
}

func isLive(pod metav1.Object) bool {
	_, live := pod.(*scheduler.Pod)
	return live
}

// noteLive counts one of the cluster's pods towards its workload, unless the input replaces it.
func (a *applier) noteLive(pod *scheduler.Pod) {
	key := objectKey{"Pod", pod.Namespace, pod.Name}
	a.reserveName(key)
	if a.lists(key.kind, key.namespace, key.name) {
		a.replacedPods[key] = true
	} else if owner := a.controllerOf(pod); owner != (objectKey{}) && pod.DeletionTimestamp == nil && !pod.Finished() {
		a.existingPods[owner] = append(a.existingPods[owner], pod)
	}
}

// controllerLabels are those that a workload's controller adds, and that scheduling rules often name.
func controllerLabels(obj fileObject, existing []metav1.Object) labels.Set {
	revision := func(key string) labels.Set {
		if len(existing) > 0 {
			return labels.Set{key: cmp.Or(existing[0].GetLabels()[key], obj.name)}
		}
		return labels.Set{key: obj.name}
	}
	switch obj.kind {
	case "Deployment":
		return revision(appsv1.DefaultDeploymentUniqueLabelKey)
	case "StatefulSet":
		return revision(appsv1.ControllerRevisionHashLabelKey)
	case "Job", "CronJob":
		return labels.Set{batchv1.JobNameLabel: obj.name, "job-name": obj.name}
	}
	return nil
}

// freePrefix is the workload's name, with its kind added if other pods are numbered after that name.
func (a *applier) freePrefix(id objectKey) string {
	prefix := objectKey{namespace: id.namespace, name: id.name}
	kind, _, _ := strings.Cut(strings.ToLower(id.kind), ".")
	for suffix := "-" + kind; a.takenPrefixes[prefix]; suffix = "-" + kind + strconv.Itoa(len(a.takenPrefixes)) {
		prefix.name += suffix
	}
	a.takenPrefixes[prefix] = true
	return prefix.name
}

// reserveName keeps other workloads from the names of a StatefulSet's pods, or of a pod such as web-0.
func (a *applier) reserveName(id objectKey) {
	dash := strings.LastIndexByte(id.name, '-')
	if id.kind == "StatefulSet" {
		a.takenPrefixes[objectKey{namespace: id.namespace, name: id.name}] = true
	} else if id.kind == "Pod" && dash > 0 && strings.Trim(id.name[dash+1:], "0123456789") == "" {
		a.takenPrefixes[objectKey{namespace: id.namespace, name: id.name[:dash]}] = true
	}
}

// addStatefulPods adds a StatefulSet's missing pods, each with its own claims.
func (a *applier) addStatefulPods(obj fileObject, set *appsv1.StatefulSet, template *corev1.Pod, replicas int, existing []metav1.Object) {
	there := map[string]bool{}
	for _, pod := range existing {
		there[pod.GetName()] = true
	}
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	for i := range replicas {
		pod := *template
		pod.Name = set.Name + "-" + strconv.Itoa(first+i)
		if at, listed := a.index[objectKey{"Pod", set.Namespace, pod.Name}]; there[pod.Name] || listed && a.objects[at].isActivePod() {
			continue
		}
		pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(first + i)})
		for _, claim := range set.Spec.VolumeClaimTemplates {
			pod.Spec.Volumes = withoutVolume(pod.Spec.Volumes, claim.Name)
			source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
			if _, listed := a.index[objectKey{"PersistentVolumeClaim", set.Namespace, source.ClaimName}]; !listed {
				claim.Name, claim.Namespace = source.ClaimName, set.Namespace
				a.applyVolumeClaim(obj, claim)
			}
		}
		a.applyEphemeralClaims(obj, pod.Name, pod.Spec.Volumes)
		a.cluster.Apply(a.parse(&pod))
	}
}

func withoutVolume(volumes []corev1.Volume, name string) []corev1.Volume {
	return slices.DeleteFunc(slices.Clone(volumes), func(v corev1.Volume) bool { return v.Name == name })
}
