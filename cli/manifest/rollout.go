package manifest

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api/defaults"
	"joiner.dev/joiner/scheduler"
)

// compareWithRunning returns what tells the running pods that a workload's template still describes. It also gives pod,
// which is admitted from that template, what webhooks have added to them.
func (a *applier) compareWithRunning(obj fileObject, template *corev1.PodTemplateSpec, pod *corev1.Pod, existing []metav1.Object) (isCurrent func(*scheduler.Pod) bool) {
	submitted := func(template *corev1.PodTemplateSpec) *corev1.Pod {
		pod := podOf(obj, template, existing)
		defaults.Pod(pod)
		return pod
	}
	shape := a.parse(submitted(template)).Shape
	before := a.templatesBefore[obj.objectKey]
	if before == nil {
		// A pod that is older than its namespace's LimitRange is not replaced for that.
		admitted := a.parse(pod).Shape
		return func(running *scheduler.Pod) bool { return running.Shape == shape || running.Shape == admitted }
	}
	old := submitted(before)
	unchanged := a.parse(old).Shape == shape
	a.defaultResources(old)
	a.applyRuntimeClass(obj, old)
	if extra := injected(a.parse(old).Requests(), existing); len(extra) > 0 {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "injected", Resources: corev1.ResourceRequirements{Requests: extra}})
	}
	return func(*scheduler.Pod) bool { return unchanged }
}

// injected returns what every running pod requests beyond its template, as a sidecar does.
func injected(template corev1.ResourceList, existing []metav1.Object) (extra corev1.ResourceList) {
	for _, pod := range existing {
		running, live := pod.(*scheduler.Pod)
		if !live {
			continue
		}
		requests := running.Requests()
		if extra == nil {
			extra = maps.Clone(requests)
		}
		for name, least := range extra {
			more := requests[name].DeepCopy()
			if more.Sub(template[name]); more.Sign() <= 0 {
				delete(extra, name)
			} else if more.Cmp(least) < 0 {
				extra[name] = more
			}
		}
	}
	return extra
}

// rollOut deletes those of a workload's pods in the cluster that its template no longer describes, or that are too
// many, and returns its other pods.
func (a *applier) rollOut(obj fileObject, isCurrent func(*scheduler.Pod) bool, replicas int, existing []metav1.Object) (kept []metav1.Object) {
	// A StatefulSet keeps its lowest numbers.
	slices.SortFunc(existing, func(x, y metav1.Object) int {
		return cmp.Or(len(x.GetName())-len(y.GetName()), cmp.Compare(x.GetName(), y.GetName()))
	})
	changed := 0
	for _, pod := range existing {
		switch parsed, live := pod.(*scheduler.Pod); {
		case live && !isCurrent(parsed):
			a.cluster.ForgetPod(parsed)
			changed++
		case live && len(kept) >= replicas:
			a.cluster.ForgetPod(parsed)
		default:
			kept = append(kept, pod)
		}
	}
	if changed > 0 {
		a.warn(obj.errorf("its template differs from %d of its pods in the cluster, so they are planned anew", changed))
	}
	return kept
}
