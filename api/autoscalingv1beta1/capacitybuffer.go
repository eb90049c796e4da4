// Package autoscalingv1beta1 holds the wire type of autoscaling.x-k8s.io/v1beta1: CapacityBuffer.
//
// +groupName=autoscaling.x-k8s.io
// +versionName=v1beta1
// +kubebuilder:object:generate=true
package autoscalingv1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.dev/joiner/api/autoscalingv1"
	v1 "joiner.dev/joiner/api/v1"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "autoscaling.x-k8s.io", Version: "v1beta1"}

// ActiveCapacity is the one strategy that Joiner serves: the nodes run.
const ActiveCapacity = "buffer.x-k8s.io/active-capacity"

// The conditions of a buffer.
const ReadyForProvisioning, Provisioning = "ReadyForProvisioning", "Provisioning"

// CapacityBuffer keeps room free for some more pods of one kind, so that they start without waiting for a node.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=capacitybuffers,shortName=cb
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[?(@.type=="Provisioning")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CapacityBufferSpec   `json:"spec"`
	Status CapacityBufferStatus `json:"status,omitempty"`
}

// CapacityBufferSpec says what the pods look like, and how many they are.
// +kubebuilder:validation:XValidation:rule="has(self.podTemplateRef) != has(self.scalableRef)",message="give either podTemplateRef or scalableRef"
type CapacityBufferSpec struct {
	// ProvisioningStrategy is buffer.x-k8s.io/active-capacity, the default. Any other is left to another controller.
	ProvisioningStrategy string                   `json:"provisioningStrategy,omitempty"`
	PodTemplateRef       *autoscalingv1.Reference `json:"podTemplateRef,omitempty"`
	ScalableRef          *ScalableRef             `json:"scalableRef,omitempty"`
	// Replicas is a number of pods. With percentage too, the larger holds.
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`
	// Percentage is a share of the replicas of scalableRef, rounded up.
	// +kubebuilder:validation:Minimum=0
	Percentage *int32 `json:"percentage,omitempty"`
	// Limits cap what the pods request together. Alone, they ask for as many pods as fit within them.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// ScalableRef names a workload in the same namespace, whose pods the buffer's are like.
type ScalableRef struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// CapacityBufferStatus says what the spec came to, and whether the room is there.
type CapacityBufferStatus struct {
	PodTemplateRef        *autoscalingv1.Reference `json:"podTemplateRef,omitempty"`
	PodTemplateGeneration *int64                   `json:"podTemplateGeneration,omitempty"`
	Replicas              *int32                   `json:"replicas,omitempty"`
	ProvisioningStrategy  string                   `json:"provisioningStrategy,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []v1.Condition `json:"conditions,omitempty"`
}
