package sim

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/cloud/sizing"
)

// publishDevices stands in for the DRA drivers, which start only on a node that is Ready.
func (k *kubelet) publishDevices(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	if k.hasSlices || !nodeReady(node) || !k.hasDevices(pods) {
		return nil
	}
	for _, devices := range sizing.DevicesOf(k.Type) {
		slice := &resourcev1.ResourceSlice{ObjectMeta: ownedBy(node), Spec: resourcev1.ResourceSliceSpec{
			Driver: devices.Driver, NodeName: &node.Name, Pool: resourcev1.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1}, Devices: devices.Devices,
		}}
		slice.Name += "-" + devices.Driver
		// Before Kubernetes 1.34 there is no such API.
		if _, err := k.Client.ResourceV1().ResourceSlices().Create(ctx, slice, metav1.CreateOptions{}); ignoreGone(err) != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	k.hasSlices = true
	return nil
}
