package write

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/scheduler"
)

func podMeta(pod *scheduler.Pod) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// Bind asks for a pod to be put on a node. The caller tells the cache.
func (w *Writer) Bind(ctx context.Context, pod *scheduler.Pod, node string) error {
	binding := &corev1.Binding{ObjectMeta: podMeta(pod), Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	return w.clients.Kube.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
}

// Evict asks the eviction API to remove a pod. The client must not retry, or a PDB would hold the worker for minutes.
func (w *Writer) Evict(ctx context.Context, pod *scheduler.Pod) error {
	options := onlyIf(pod.UID)
	eviction := &policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options,
	}
	err := w.clients.Kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
	return w.removed(ctx, "evicting", pod, err)
}

// DeletePod deletes a pod past its PDB. The grace period is never zero, which would drop the pod's
// record while it may still run.
func (w *Writer) DeletePod(ctx context.Context, pod *scheduler.Pod, grace time.Duration) error {
	options := onlyIf(pod.UID)
	options.GracePeriodSeconds = new(max(1, int64(grace.Round(time.Second)/time.Second)))
	return w.removed(ctx, "deleting", pod, w.clients.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options))
}

func (w *Writer) removed(ctx context.Context, action string, pod *scheduler.Pod, err error) error {
	action = fmt.Sprintf("%s the pod %s/%s", action, pod.Namespace, pod.Name)
	switch {
	case err == nil:
		w.cluster.AssumePodDeleted(pod)
		return nil
	case apierrors.IsTooManyRequests(err):
		return fmt.Errorf("%s: %w", action, err)
	default:
		return refreshAfterFailure(ctx, action, err, func(ctx context.Context) error { return w.RefreshPod(ctx, pod) })
	}
}

// RefreshPod reads a pod into the cache.
func (w *Writer) RefreshPod(ctx context.Context, pod *scheduler.Pod) error {
	live, err := w.clients.Kube.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.UID != pod.UID {
		w.cluster.ForgetPod(pod)
		return ErrGone
	}
	if err == nil {
		w.cluster.ObservePod(live)
	}
	return err
}

// LivePods lists the pods of a node past the cache.
func (w *Writer) LivePods(ctx context.Context, node string) ([]*scheduler.Pod, error) {
	list, err := w.clients.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	pods := make([]*scheduler.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = w.cluster.ObservePod(&list.Items[i])
	}
	return pods, nil
}
