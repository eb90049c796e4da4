package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// podState is what a kubelet remembers of a pod that it has admitted or rejected.
type podState struct {
	load
	rejection *rejection
	// superseded is the version of the pod that the last write replaced.
	superseded string
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (k *kubelet) podsByAge() []*corev1.Pod {
	objects, _ := k.pods.GetIndexer().ByIndex(byNode, k.name) // The index exists.
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// syncPods goes on after a pod's write fails, and returns the first error.
func (k *kubelet) syncPods(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) (first error) {
	if err := k.admit(ctx, node, pods); err != nil {
		return ignoreGone(err)
	}
	for _, pod := range pods {
		t := k.podStates[pod.UID]
		if t.superseded == pod.ResourceVersion {
			continue
		}
		wrote, err := k.syncPod(ctx, node, pod, t)
		if err = ignoreGone(err); wrote && err == nil {
			t.superseded = pod.ResourceVersion
		}
		first = cmp.Or(first, err)
	}
	return first
}

// admit admits or rejects the pods that are new, after counting what the others use.
func (k *kubelet) admit(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	podStates := make(map[types.UID]*podState, len(pods))
	var arrivals []*corev1.Pod
	for _, pod := range pods {
		if t, ok := k.podStates[pod.UID]; ok {
			podStates[pod.UID] = t
		} else if pod.Status.StartTime != nil || finished(pod) || pod.DeletionTimestamp != nil {
			podStates[pod.UID] = &podState{load: loadOf(pod)}
		} else {
			arrivals = append(arrivals, pod)
		}
	}
	k.podStates = podStates
	if len(arrivals) == 0 {
		return nil
	}
	held := load{requests: corev1.ResourceList{}}
	for _, pod := range pods {
		if t, ok := podStates[pod.UID]; ok && t.rejection == nil && !finished(pod) {
			held.add(t.load)
		}
	}
	for _, pod := range arrivals {
		t := &podState{load: loadOf(pod)}
		if checkAdmission(pod, t.load, node, held) != nil {
			// A rejection is for good, so it must not come from a cache that is behind.
			current, err := k.Client.CoreV1().Nodes().Get(ctx, k.name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			t.rejection = checkAdmission(pod, t.load, current, held)
		}
		if podStates[pod.UID] = t; t.rejection == nil {
			held.add(t.load)
		}
	}
	return nil
}

// syncPod takes a pod one step on. A pod without delays costs one write to run and one to go.
func (k *kubelet) syncPod(ctx context.Context, node *corev1.Node, pod *corev1.Pod, t *podState) (wrote bool, err error) {
	switch {
	case pod.DeletionTimestamp != nil:
		return k.shutDown(ctx, pod)
	case finished(pod):
		return false, nil
	case t.rejection != nil:
		k.Log.Warn("a simulated kubelet rejects a pod", "pod", pod.Namespace+"/"+pod.Name, "node", k.name, "reason", t.rejection.reason)
		rejected := k.withState(pod, corev1.PodFailed, false)
		rejected.Status.Reason, rejected.Status.Message = t.rejection.reason, "Pod was rejected: "+t.rejection.message
		return true, k.writeStatus(ctx, rejected)
	case pod.Status.StartTime == nil && !nodeReady(node) && !pod.Spec.HostNetwork:
		// A node that is not Ready has no pod network.
		return false, nil
	}
	started := ptr.Deref(pod.Status.StartTime, metav1.NewTime(k.Clock.Now()))
	if runFor, err := time.ParseDuration(pod.Annotations[AnnotationRunFor]); err == nil && k.reached(started.Add(runFor)) {
		return true, k.writeStatus(ctx, k.withState(pod, corev1.PodSucceeded, false))
	}
	ready := !k.Quirks.BreaksPods && k.reached(started.Add(readinessDelay(pod)))
	if pod.Status.Phase == corev1.PodRunning && podReady(pod) == ready {
		return false, nil
	}
	return true, k.writeStatus(ctx, k.withState(pod, corev1.PodRunning, ready))
}

func (k *kubelet) shutDown(ctx context.Context, pod *corev1.Pod) (wrote bool, err error) {
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	running := pod.Status.Phase == corev1.PodRunning
	switch {
	case running && !k.reached(pod.DeletionTimestamp.Add(min(preStopDelay(pod), grace)-grace)):
		return false, nil
	case len(pod.Finalizers) > 0 && !finished(pod):
		// The Job controller keeps its finalizer until the pod has ended.
		return true, k.writeStatus(ctx, k.withState(pod, corev1.PodFailed, false))
	case grace == 0:
		return false, nil
	}
	return true, k.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
}

func readinessDelay(pod *corev1.Pod) (longest time.Duration) {
	for i := range pod.Spec.Containers {
		if probe := pod.Spec.Containers[i].ReadinessProbe; probe != nil {
			longest = max(longest, time.Duration(probe.InitialDelaySeconds)*time.Second)
		}
	}
	return longest
}

func preStopDelay(pod *corev1.Pod) (longest time.Duration) {
	for i := range pod.Spec.Containers {
		if hooks := pod.Spec.Containers[i].Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Sleep != nil {
			longest = max(longest, time.Duration(hooks.PreStop.Sleep.Seconds)*time.Second)
		}
	}
	return longest
}

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// withState returns a copy of the pod with the status that goes with a phase.
func (k *kubelet) withState(cached *corev1.Pod, phase corev1.PodPhase, ready bool) *corev1.Pod {
	pod, now := *cached, metav1.NewTime(k.Clock.Now())
	status := &pod.Status
	status.Phase, status.StartTime = phase, cmp.Or(status.StartTime, &now)
	status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if ready {
		condition.Status = corev1.ConditionTrue
	}
	status.Conditions = append(status.Conditions, condition)

	state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: *status.StartTime, FinishedAt: now}}
	switch phase {
	case corev1.PodRunning:
		state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	case corev1.PodFailed:
		state.Terminated.ExitCode = 137
	}
	status.ContainerStatuses = nil
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		status.ContainerStatuses = append(status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: ready, State: state})
	}
	return &pod
}

func (k *kubelet) writeStatus(ctx context.Context, pod *corev1.Pod) error {
	_, err := k.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
