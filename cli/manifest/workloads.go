package manifest

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// workload is an object that wants pods.
type workload struct {
	replicas int
	// groups are the pods of one replica. A built-in kind has one group of one pod.
	groups []podGroup
	// countOmitted is whether applying the workload keeps its number of replicas, as is usual for one with an autoscaler.
	countOmitted bool
	// These name fields in errors. A custom workload has no templateField.
	countField, templateField string
}

// podGroup is equal pods.
type podGroup struct {
	name       string
	perReplica int
	// template is nil if it is that of templateRef, and that is not in the input.
	template    *corev1.PodTemplateSpec
	templateRef objectKey
	// scalesRefDown is whether these pods take the place of those of templateRef.
	scalesRefDown bool
}

func workloadOf(object metav1.Object) (workload, bool) {
	replicated := func(template *corev1.PodTemplateSpec, replicas *int32) workload {
		return workload{int(ptr.Deref(replicas, 1)), []podGroup{{template: template, perReplica: 1}}, replicas == nil, "spec.replicas", "spec.template"}
	}
	oneRun := func(job *batchv1.Job, template *corev1.PodTemplateSpec, spec string) workload {
		return workload{parallelism(job), []podGroup{{template: template, perReplica: 1}}, false, spec + ".parallelism", spec + ".template"}
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return replicated(&o.Spec.Template, o.Spec.Replicas), true
	case *appsv1.ReplicaSet:
		return replicated(&o.Spec.Template, o.Spec.Replicas), true
	case *appsv1.StatefulSet:
		return replicated(&o.Spec.Template, o.Spec.Replicas), true
	case *corev1.ReplicationController:
		return replicated(o.Spec.Template, o.Spec.Replicas), true
	case *batchv1.Job:
		return oneRun(o, &o.Spec.Template, "spec"), true
	case *batchv1.CronJob:
		job := &batchv1.Job{Spec: o.Spec.JobTemplate.Spec}
		job.Spec.Suspend = new(ptr.Deref(o.Spec.Suspend, false) || ptr.Deref(job.Spec.Suspend, false))
		return oneRun(job, &o.Spec.JobTemplate.Spec.Template, "spec.jobTemplate.spec"), true
	case *customWorkload:
		return o.workload, true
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

// resolveReferences joins workloads with their autoscalers and the templates that they name, and then checks the number of pods.
func (m *Manifests) resolveReferences() error {
	m.autoscalers, m.indirectOwners = map[objectKey]*autoscaler{}, map[objectKey]objectKey{}
	for _, obj := range m.objects {
		// The input's autoscalers come before the cluster's, and win.
		if a := autoscalerOf(obj.object); a != nil && m.autoscalers[a.target] == nil {
			m.autoscalers[a.target] = a
		}
		custom, isCustom := obj.object.(*customWorkload)
		if (isCustom || obj.kind == "CronJob") && metav1.GetControllerOfNoCopy(obj.object) == nil {
			m.indirectOwners[objectKey{namespace: obj.namespace, name: obj.name}] = obj.objectKey
		}
		for i := 0; isCustom && i < len(custom.groups); i++ {
			m.resolveTemplate(&custom.groups[i], obj.namespace)
		}
	}
	return m.checkPodCount()
}

func (m *Manifests) resolveTemplate(group *podGroup, namespace string) {
	group.templateRef.namespace = namespace
	referred, _ := find[metav1.Object](m, group.templateRef)
	if o, ok := referred.(*corev1.PodTemplate); ok {
		group.template = &o.Template
	} else if w, ok := workloadOf(referred); ok && w.templateField != "" {
		if group.template = w.groups[0].template; group.scalesRefDown {
			m.autoscalers[group.templateRef] = &autoscaler{}
		}
	}
}

func (m *Manifests) checkPodCount() error {
	total := 0
	for _, obj := range m.objects {
		field := "metadata.name"
		if w, ok := workloadOf(obj.object); ok && m.controllerOf(obj.object) == (objectKey{}) {
			for _, group := range w.groups {
				total, field = min(total, maxPods+1)+m.autoscalers[obj.objectKey].bound(w.replicas)*group.perReplica, w.countField
			}
		} else if obj.kind == "Pod" && m.controllerOf(obj.object) == (objectKey{}) {
			total++
		}
		if total > maxPods {
			return obj.errorf("%s: this makes %d pods, more than the limit of %d", field, total, maxPods)
		}
	}
	return nil
}

// controllerOf returns the topmost workload in the input that controls an object, or the zero value.
func (m *Manifests) controllerOf(object metav1.Object) (top objectKey) {
	const longestChain = 8 // Owners may be written in a circle.
	for range longestChain {
		owner := m.ownerOf(object)
		if owner == (objectKey{}) {
			break
		}
		top, object = owner, m.objects[m.index[owner]].object
	}
	return top
}

// ownerOf returns the nearest workload in the input that controls an object. Names lead to it even where an owner in between is not given.
func (m *Manifests) ownerOf(object metav1.Object) objectKey {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return objectKey{}
	}
	workloadAt := func(key objectKey) (workload, bool) {
		found, _ := find[metav1.Object](m, key)
		return workloadOf(found)
	}
	key := keyOf(owner.APIVersion, owner.Kind, object.GetNamespace(), owner.Name)
	if _, ok := workloadAt(key); ok {
		return key
	}
	if hash, ok := object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]; ok && owner.Kind == "ReplicaSet" {
		if key = (objectKey{"Deployment", key.namespace, strings.TrimSuffix(owner.Name, "-"+hash)}); m.lists(key.kind, key.namespace, key.name) {
			return key
		}
		return objectKey{}
	}
	for name := owner.Name; name != ""; name = name[:max(0, strings.LastIndexByte(name, '-'))] {
		key := m.indirectOwners[objectKey{namespace: key.namespace, name: name}]
		if w, ok := workloadAt(key); ok && (key.kind != "CronJob" || owner.Kind == "Job") && slices.ContainsFunc(w.groups, func(group podGroup) bool {
			return group.template != nil && labels.SelectorFromValidatedSet(group.template.Labels).Matches(labels.Set(object.GetLabels()))
		}) {
			return key
		}
	}
	return objectKey{}
}
