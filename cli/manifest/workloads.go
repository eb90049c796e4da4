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

// workload is an object that wants a number of equal pods.
type workload struct {
	template   *corev1.PodTemplateSpec
	replicas   int
	countField string
}

func workloadOf(object metav1.Object) (workload, bool) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return workload{&o.Spec.Template, int(ptr.Deref(o.Spec.Replicas, 1)), "spec.replicas"}, true
	case *appsv1.ReplicaSet:
		return workload{&o.Spec.Template, int(ptr.Deref(o.Spec.Replicas, 1)), "spec.replicas"}, true
	case *appsv1.StatefulSet:
		return workload{&o.Spec.Template, int(ptr.Deref(o.Spec.Replicas, 1)), "spec.replicas"}, true
	case *batchv1.Job:
		return workload{&o.Spec.Template, parallelism(o), "spec.parallelism"}, true
	}
	return workload{}, false
}

// parallelism is how many pods a Job runs at once from here on.
func parallelism(job *batchv1.Job) int {
	over := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
	if over || ptr.Deref(job.Spec.Suspend, false) {
		return 0
	}
	pods := int(ptr.Deref(job.Spec.Parallelism, 1))
	if job.Spec.Completions != nil {
		pods = min(pods, max(0, int(*job.Spec.Completions)-int(job.Status.Succeeded)))
	}
	return pods
}

func (in *Input) checkPodCount() error {
	total := 0
	for _, e := range in.entries {
		field := "metadata.name"
		if w, ok := workloadOf(e.object); ok && in.controllerOf(e.object) == (identity{}) {
			total, field = total+w.replicas, w.countField
		} else if e.kind == "Pod" && in.controllerOf(e.object) == (identity{}) {
			total++
		}
		if total > maxPods {
			return e.errorf("%s: this makes %d pods, more than the limit of %d", field, total, maxPods)
		}
	}
	return nil
}

// controllerOf returns the topmost workload in the input that controls an object, or the zero value.
func (in *Input) controllerOf(object metav1.Object) identity {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return identity{}
	}
	candidates := []identity{{owner.Kind, object.GetNamespace(), owner.Name}}
	if hash, ok := object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]; ok && owner.Kind == "ReplicaSet" {
		// The name leads to the Deployment even where the ReplicaSet was not given.
		candidates = slices.Insert(candidates, 0, identity{"Deployment", object.GetNamespace(), strings.TrimSuffix(owner.Name, "-"+hash)})
	}
	for _, id := range candidates {
		if i, ok := in.index[id]; ok {
			if _, ok := workloadOf(in.entries[i].object); ok {
				return id
			}
		}
	}
	return identity{}
}

// addReplicas adds the pods that a workload wants beyond those that the input lists.
func (a *applier) addReplicas(e entry, w workload) {
	if e.object.GetDeletionTimestamp() != nil || a.controllerOf(e.object) != (identity{}) {
		return
	}
	members := a.members[e.identity]
	pod := &corev1.Pod{Spec: w.template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: e.name, Namespace: e.namespace, Labels: labels.Merge(controllerLabels(e, members), w.template.Labels), Annotations: w.template.Annotations,
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: kinds[e.kind].version.String(), Kind: e.kind, Name: e.name, UID: e.object.GetUID(), Controller: new(true),
		}},
	}}
	a.admit(e, pod)
	if len(members) > 0 && leavesCountOpen(e.object) {
		w.replicas = len(members)
	}
	members = a.rollOut(e, pod, w.replicas)
	if set, ok := e.object.(*appsv1.StatefulSet); ok {
		a.addMembers(set, pod, w.replicas, members)
	} else if w.replicas > len(members) {
		for _, replica := range a.parse(pod).Replicas(a.freePrefix(e.identity), w.replicas)[len(members):] {
			a.cluster.Apply(replica)
		}
	}
}

// noteLive counts one of the cluster's pods towards its workload, unless the input replaces it.
func (a *applier) noteLive(pod *scheduler.Pod) {
	a.reserveName(identity{"Pod", pod.Namespace, pod.Name})
	if owner := a.controllerOf(pod); owner != (identity{}) && pod.DeletionTimestamp == nil && !pod.Finished() && !a.lists("Pod", pod.Namespace, pod.Name) {
		a.members[owner] = append(a.members[owner], pod)
	}
}

// rollOut deletes those of a workload's pods in the cluster that its template no longer describes, or that are too
// many, and returns its other members.
func (a *applier) rollOut(e entry, template *corev1.Pod, replicas int) (kept []metav1.Object) {
	members := a.members[e.identity]
	if len(members) == 0 {
		return nil
	}
	// A StatefulSet keeps its lowest numbers.
	slices.SortFunc(members, func(x, y metav1.Object) int {
		return cmp.Or(len(x.GetName())-len(y.GetName()), cmp.Compare(x.GetName(), y.GetName()))
	})
	shape, changed := a.parse(template).Shape, 0
	for _, member := range members {
		switch pod, live := member.(*scheduler.Pod); {
		case live && pod.Shape != shape:
			a.cluster.ForgetPod(pod)
			changed++
		case live && len(kept) >= replicas:
			a.cluster.ForgetPod(pod)
		default:
			kept = append(kept, member)
		}
	}
	if changed > 0 {
		a.warn(e.errorf("its template differs from %d of its pods in the cluster, so they are planned anew", changed))
	}
	return kept
}

// leavesCountOpen reports whether applying a workload keeps its number of replicas, as for one with an autoscaler.
func leavesCountOpen(object metav1.Object) bool {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return o.Spec.Replicas == nil
	case *appsv1.StatefulSet:
		return o.Spec.Replicas == nil
	}
	return false
}

// controllerLabels are those that a workload's controller adds, and that scheduling rules often name.
func controllerLabels(e entry, members []metav1.Object) labels.Set {
	revision := func(key string) labels.Set {
		if len(members) > 0 {
			return labels.Set{key: cmp.Or(members[0].GetLabels()[key], e.name)}
		}
		return labels.Set{key: e.name}
	}
	switch e.kind {
	case "Deployment":
		return revision(appsv1.DefaultDeploymentUniqueLabelKey)
	case "StatefulSet":
		return revision(appsv1.ControllerRevisionHashLabelKey)
	case "Job":
		return labels.Set{batchv1.JobNameLabel: e.name, "job-name": e.name}
	}
	return nil
}

// freePrefix is the workload's name, with its kind added if other pods are numbered after that name.
func (a *applier) freePrefix(id identity) string {
	prefix := identity{namespace: id.namespace, name: id.name}
	for a.numbered[prefix] {
		prefix.name += "-" + strings.ToLower(id.kind)
	}
	a.numbered[prefix] = true
	return prefix.name
}

// reserveName keeps other workloads from the names of a StatefulSet's pods, or of a pod such as web-0.
func (a *applier) reserveName(id identity) {
	dash := strings.LastIndexByte(id.name, '-')
	if id.kind == "StatefulSet" {
		a.numbered[identity{namespace: id.namespace, name: id.name}] = true
	} else if id.kind == "Pod" && dash > 0 && strings.Trim(id.name[dash+1:], "0123456789") == "" {
		a.numbered[identity{namespace: id.namespace, name: id.name[:dash]}] = true
	}
}

// addMembers adds a StatefulSet's missing pods, each with its own claims.
func (a *applier) addMembers(set *appsv1.StatefulSet, template *corev1.Pod, replicas int, members []metav1.Object) {
	there := map[string]bool{}
	for _, member := range members {
		there[member.GetName()] = true
	}
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	for i := range replicas {
		pod := *template
		pod.Name = set.Name + "-" + strconv.Itoa(first+i)
		if listed, ok := find[*corev1.Pod](a.Input, identity{"Pod", set.Namespace, pod.Name}); there[pod.Name] || ok && active(listed) {
			continue
		}
		pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(first + i)})
		for _, claim := range set.Spec.VolumeClaimTemplates {
			pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.Name == claim.Name })
			source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
			if _, listed := a.index[identity{"PersistentVolumeClaim", set.Namespace, source.ClaimName}]; !listed {
				claim.Name, claim.Namespace = source.ClaimName, set.Namespace
				a.applyVolumeClaim(claim)
			}
		}
		a.cluster.Apply(a.parse(&pod))
	}
}

func active(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}
