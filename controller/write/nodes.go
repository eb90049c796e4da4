package write

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

type nodeSpec struct {
	Taints        []corev1.Taint `json:"taints,omitempty"`
	Unschedulable bool           `json:"unschedulable,omitempty"`
}

func nodeDocument(node *corev1.Node) document[nodeSpec, none] {
	return document[nodeSpec, none]{Metadata: metadataOf(&node.ObjectMeta), Spec: &nodeSpec{node.Spec.Taints, node.Spec.Unschedulable}}
}

// Node turns one version of a Node into another with one patch, or none if they are equal.
func (w *Writer) Node(ctx context.Context, before, after *corev1.Node) (*corev1.Node, error) {
	patch, err := diff(nodeDocument(before), nodeDocument(after), before.ResourceVersion)
	if patch == nil {
		return before, err
	}
	patched, err := w.clients.Kube.CoreV1().Nodes().Patch(ctx, before.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, refreshAfterFailure(ctx, "patching the node "+before.Name, err, func(ctx context.Context) error { return w.RefreshNode(ctx, before) })
	}
	patched = w.cluster.ObserveNode(patched)
	if patched.DeletionTimestamp != nil && len(after.Finalizers) == 0 {
		w.cluster.ForgetNode(patched)
	}
	return patched, nil
}

// DeleteNode deletes a Node.
func (w *Writer) DeleteNode(ctx context.Context, node *corev1.Node) error {
	refresh := func(ctx context.Context) error { return w.RefreshNode(ctx, node) }
	if err := w.clients.Kube.CoreV1().Nodes().Delete(ctx, node.Name, onlyIf(node.UID)); err != nil {
		return refreshAfterFailure(ctx, "deleting the node "+node.Name, err, refresh)
	}
	_ = refresh(ctx) // Failing that, the watch shows the deletion.
	return nil
}

// RefreshNode reads a Node into the cache.
func (w *Writer) RefreshNode(ctx context.Context, node *corev1.Node) error {
	live, err := w.clients.Kube.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.UID != node.UID {
		w.cluster.ForgetNode(node)
		return ErrGone
	}
	if err == nil {
		w.cluster.ObserveNode(live)
	}
	return err
}
