package manifest

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/defaults"
	"joiner.dev/joiner/scheduler"
)

// createdPod is a pod that comes from a cluster, and so has been admitted. It is parsed as soon as it is read, because
// the pods of a dump are many and their parsed forms share most of their memory.
type createdPod struct {
	*scheduler.Pod
	// A pod that was written to look created may lack its priority and the claims of its ephemeral volumes.
	priorityClass *string
	volumes       []corev1.Volume
}

func wasCreated(pod *corev1.Pod) bool { return pod.UID != "" || pod.Status.Phase != "" }

func parseCreated(parser *scheduler.Parser, pod *corev1.Pod) *createdPod {
	created := &createdPod{}
	if pod.Spec.Priority == nil {
		created.priorityClass = new(pod.Spec.PriorityClassName)
	}
	if assumeServing(pod); pod.UID == "" {
		defaults.Pod(pod)
		created.volumes = pod.Spec.Volumes
	}
	created.Pod = parse(parser, pod)
	return created
}

// parse marks a pod without a node as its scheduler would on finding none. Where there is one, the plan finds it too.
func parse(parser *scheduler.Parser, pod *corev1.Pod) *scheduler.Pod {
	parsed := parser.Pod(pod)
	parsed.Unschedulable = parsed.NodeName == ""
	return parsed
}

// assumeServing makes a pod Ready that is put on a node, as nobody writes conditions by hand.
func assumeServing(pod *corev1.Pod) {
	if pod.Spec.NodeName != "" && len(pod.Status.Conditions) == 0 && cmp.Or(pod.Status.Phase, corev1.PodRunning) == corev1.PodRunning {
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
}

func (a *applier) applyCreatedPod(obj fileObject, pod *createdPod) {
	if pod.priorityClass != nil {
		pod.Priority = a.priorityOf(obj, *pod.priorityClass)
	}
	a.applyEphemeralClaims(obj, pod.Name, pod.volumes)
	a.cluster.Apply(pod.Pod)
}

// isActivePod reports whether the input's object is a pod that neither has ended nor is being deleted.
func (obj fileObject) isActivePod() bool {
	created, isCreated := obj.object.(*createdPod)
	return obj.kind == "Pod" && obj.object.GetDeletionTimestamp() == nil && (!isCreated || !created.Finished())
}
