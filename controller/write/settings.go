package write

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/informers"
)

// PoolStatus replaces a pool's status.
func (w *Writer) PoolStatus(ctx context.Context, pool *informers.Pool, status v1.NodePoolStatus) error {
	type part = document[none, v1.NodePoolStatus]
	patch, err := diff(part{Status: &pool.Status}, part{Status: &status}, pool.ResourceVersion)
	if err != nil {
		return err
	}
	return w.patchCustom(ctx, "", pool.Spec.Ref, patch, "status")
}

// ClassStatus replaces a node class's status.
func (w *Writer) ClassStatus(ctx context.Context, class *informers.Class, status awsv1.EC2NodeClassStatus) error {
	type part = document[none, awsv1.EC2NodeClassStatus]
	patch, err := diff(part{Status: &class.Status}, part{Status: &status}, class.ResourceVersion)
	if err != nil {
		return err
	}
	return w.patchCustom(ctx, "", class.Class.Ref, patch, "status")
}

// OverlayStatus replaces a NodeOverlay's status.
func (w *Writer) OverlayStatus(ctx context.Context, overlay *informers.NodeOverlay, status v1alpha1.NodeOverlayStatus) error {
	type part = document[none, v1alpha1.NodeOverlayStatus]
	patch, err := diff(part{Status: &overlay.Status}, part{Status: &status}, overlay.ResourceVersion)
	if err != nil {
		return err
	}
	return w.patchCustom(ctx, "", api.Ref{Kind: api.KindNodeOverlay, Name: overlay.Name}, patch, "status")
}

// RequestConditions replaces a ProvisioningRequest's conditions.
func (w *Writer) RequestConditions(ctx context.Context, request *informers.Request, conditions []v1.Condition) error {
	type part = document[none, autoscalingv1.ProvisioningRequestStatus]
	status := request.Status
	status.Conditions = conditions
	patch, err := diff(part{Status: &request.Status}, part{Status: &status}, request.ResourceVersion)
	if err != nil {
		return err
	}
	return w.patchCustom(ctx, request.Namespace, api.Ref{Kind: api.KindProvisioningRequest, Name: request.Name}, patch, "status")
}

// BufferStatus replaces a CapacityBuffer's status.
func (w *Writer) BufferStatus(ctx context.Context, buffer *informers.Buffer, status autoscalingv1beta1.CapacityBufferStatus) error {
	type part = document[none, autoscalingv1beta1.CapacityBufferStatus]
	patch, err := diff(part{Status: &buffer.Status}, part{Status: &status}, buffer.ResourceVersion)
	if err != nil {
		return err
	}
	return w.patchCustom(ctx, buffer.Namespace, api.Ref{Kind: api.KindCapacityBuffer, Name: buffer.Name}, patch, "status")
}

// ClassFinalizers replaces a node class's finalizers.
func (w *Writer) ClassFinalizers(ctx context.Context, class *informers.Class, finalizers []string) error {
	type part = document[none, none]
	patch, err := diff(part{Metadata: metadata{Finalizers: class.Finalizers}}, part{Metadata: metadata{Finalizers: finalizers}}, class.ResourceVersion)
	if err != nil {
		return err
	}
	return w.patchCustom(ctx, "", class.Class.Ref, patch)
}

func (w *Writer) patchCustom(ctx context.Context, namespace string, ref api.Ref, patch []byte, subresources ...string) error {
	if patch == nil {
		return nil
	}
	patched, err := w.clients.Dynamic.Resource(api.Resources[ref.Kind]).Namespace(namespace).Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{}, subresources...)
	if apierrors.IsNotFound(err) {
		return ErrGone
	}
	if err != nil {
		return fmt.Errorf("patching %s: %w", ref, err)
	}
	w.cluster.ObserveSettings(patched)
	return nil
}

// ConfigMapKey sets one key of a ConfigMap, which it creates if need be.
func (w *Writer) ConfigMapKey(ctx context.Context, namespace, name, key, value string) error {
	wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{key: value}}
	patch, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	configMaps := w.clients.Kube.CoreV1().ConfigMaps(namespace)
	if _, err = configMaps.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, wanted, metav1.CreateOptions{})
	}
	// The writer of another key may have created it meanwhile.
	if apierrors.IsAlreadyExists(err) {
		_, err = configMaps.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing the ConfigMap %s/%s: %w", namespace, name, err)
	}
	return nil
}

// ConfigMapData reads a ConfigMap. One that does not exist has no data.
func (w *Writer) ConfigMapData(ctx context.Context, namespace, name string) (map[string]string, error) {
	stored, err := w.clients.Kube.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s/%s: %w", namespace, name, err)
	}
	return stored.Data, nil
}
