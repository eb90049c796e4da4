package informers

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// withoutHistory drops what only records how an object was written.
func withoutHistory[T metav1.Object](o T) T {
	o.SetManagedFields(nil)
	delete(o.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	return o
}

func trimNode(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: withoutHistory(node).ObjectMeta,
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID, Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable},
		Status: corev1.NodeStatus{
			Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable, Conditions: node.Status.Conditions,
			DeclaredFeatures: node.Status.DeclaredFeatures,
		},
	}
}

func trimNamespace(namespace *corev1.Namespace) *corev1.Namespace {
	namespace.Annotations = nil
	return withoutHistory(namespace)
}

func trimVolume(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	if csi := volume.Spec.CSI; csi != nil {
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: csi.Driver, VolumeHandle: csi.VolumeHandle}
	}
	return withoutHistory(volume)
}
