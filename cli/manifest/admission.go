package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/defaults"
)

// admit does to a new pod what the API server would, in the same order. It warns and returns false if the pod would be rejected.
func (a *applier) admit(obj fileObject, pod *corev1.Pod) bool {
	defaults.Pod(pod)
	if pod.Spec.Priority == nil {
		pod.Spec.Priority = new(a.priorityOf(obj, pod.Spec.PriorityClassName))
	}
	return a.accepts(obj, pod)
}

// admitTemplate gives a DaemonSet's template what its pods would get.
func (a *applier) admitTemplate(obj fileObject, set *appsv1.DaemonSet) bool {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace}, Spec: set.Spec.Template.Spec}
	defaults.Pod(pod)
	accepted := a.accepts(obj, pod)
	set.Spec.Template.Spec = pod.Spec
	return accepted
}

// accepts applies LimitRanges, RuntimeClasses and quotas to a pod that has its own defaults.
func (a *applier) accepts(obj fileObject, pod *corev1.Pod) bool {
	a.defaultResources(pod)
	problem := cmp.Or(a.applyRuntimeClass(obj, pod), a.checkLimitRanges(pod), a.checkQuotaNeeds(pod))
	if problem != "" {
		a.warn(obj.errorf("is left out, since the API server would reject the pod: %s", problem))
	}
	return problem == ""
}

var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

func (a *applier) priorityOf(obj fileObject, name string) int32 {
	priority, known := systemPriorities[name]
	class, found := find[*schedulingv1.PriorityClass](a.Manifests, objectKey{kind: "PriorityClass", name: name})
	if name == "" {
		class = a.defaultPriority
	} else if !known && !found {
		a.warnOnce(obj, "the PriorityClass %q is not in the input, and counts as 0", name)
	}
	if class != nil {
		return class.Value
	}
	return priority
}

// applyRuntimeClass adds a class's overhead, node selector and tolerations, or returns why they contradict the pod's own.
func (a *applier) applyRuntimeClass(obj fileObject, pod *corev1.Pod) (problem string) {
	name := ptr.Deref(pod.Spec.RuntimeClassName, "")
	class, found := find[*nodev1.RuntimeClass](a.Manifests, objectKey{kind: "RuntimeClass", name: name})
	if !found {
		if name != "" {
			a.warnOnce(obj, "the RuntimeClass %q is not in the input, so its overhead, node selector and tolerations could not be checked", name)
		}
		return ""
	}
	overhead, rules := ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed, ptr.Deref(class.Scheduling, nodev1.Scheduling{})
	if len(pod.Spec.Overhead) > 0 && !equality.Semantic.DeepEqual(pod.Spec.Overhead, overhead) {
		return "its overhead differs from that of the RuntimeClass " + name
	}
	pod.Spec.Overhead = overhead
	for _, key := range slices.Sorted(maps.Keys(rules.NodeSelector)) {
		if own, given := pod.Spec.NodeSelector[key]; given && own != rules.NodeSelector[key] {
			return fmt.Sprintf("it selects %s=%s, and the RuntimeClass %s selects %s", key, own, name, rules.NodeSelector[key])
		}
	}
	pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, rules.NodeSelector)
	for _, toleration := range rules.Tolerations {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(own corev1.Toleration) bool { return own.MatchToleration(&toleration) }) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
	return ""
}
