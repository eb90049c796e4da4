package write

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// podPatch is a strategic merge patch of a pod's metadata, in which nil removes a key.
type podPatch struct {
	ResourceVersion string                  `json:"resourceVersion"`
	Labels          map[string]*string      `json:"labels,omitempty"`
	Annotations     map[string]*string      `json:"annotations"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// Release takes a pod from its ReplicaSet, which then makes a successor. The pod keeps the labels that Services
// select. The ReplicaSet stays its owner, though not its controller, so the pod still goes with the Deployment.
func (w *Writer) Release(ctx context.Context, pod *scheduler.Pod, now time.Time) error {
	return w.patchOwnership(ctx, "releasing", pod, false, podPatch{
		Labels:      map[string]*string{hashLabel: nil, api.LabelReleased: new(pod.Labels[hashLabel])},
		Annotations: map[string]*string{api.AnnotationReleased: new(api.EncodeTime(now))},
	})
}

// Restore undoes Release. The ReplicaSet then deletes a pod that is too many, one that is not Ready first.
func (w *Writer) Restore(ctx context.Context, pod *scheduler.Pod) error {
	return w.patchOwnership(ctx, "restoring", pod, true, podPatch{
		Labels:      map[string]*string{hashLabel: new(pod.Labels[api.LabelReleased]), api.LabelReleased: nil},
		Annotations: map[string]*string{api.AnnotationReleased: nil},
	})
}

func (w *Writer) patchOwnership(ctx context.Context, action string, pod *scheduler.Pod, controlled bool, change podPatch) error {
	for _, owner := range pod.OwnerReferences {
		owner.Controller = &controlled
		change.OwnerReferences = append(change.OwnerReferences, owner)
	}
	return w.patchPod(ctx, action, pod, change)
}

// Steer gives a pod Joiner's low deletion cost, or takes it off. A cost that someone has set since stays.
func (w *Writer) Steer(ctx context.Context, pod *scheduler.Pod, steered bool) error {
	annotations := map[string]*string{api.AnnotationSteered: nil}
	if steered {
		annotations[corev1.PodDeletionCost], annotations[api.AnnotationSteered] = new(api.SteeredDeletionCost), new("true")
	} else if pod.Annotations[corev1.PodDeletionCost] == api.SteeredDeletionCost {
		annotations[corev1.PodDeletionCost] = nil
	}
	return w.patchPod(ctx, "annotating", pod, podPatch{Annotations: annotations})
}

func (w *Writer) patchPod(ctx context.Context, action string, pod *scheduler.Pod, change podPatch) error {
	change.ResourceVersion = pod.ResourceVersion
	patch, err := json.Marshal(map[string]podPatch{"metadata": change})
	if err != nil {
		return err
	}
	patched, err := w.clients.Kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		action = fmt.Sprintf("%s the pod %s/%s", action, pod.Namespace, pod.Name)
		return refreshAfterFailure(ctx, action, err, func(ctx context.Context) error { return w.RefreshPod(ctx, pod) })
	}
	w.cluster.ObservePod(patched)
	return nil
}
