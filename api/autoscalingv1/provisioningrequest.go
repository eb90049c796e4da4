// Package autoscalingv1 holds the wire type of autoscaling.x-k8s.io/v1: ProvisioningRequest.
//
// +groupName=autoscaling.x-k8s.io
// +versionName=v1
// +kubebuilder:object:generate=true
package autoscalingv1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "joiner.dev/joiner/api/v1"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "autoscaling.x-k8s.io", Version: "v1"}

// The provisioning classes that Joiner serves.
const (
	ClassAtomic = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
	ClassCheck  = "check-capacity.autoscaling.x-k8s.io"
)

// The conditions of a request.
const (
	Accepted        = "Accepted"
	Provisioned     = "Provisioned"
	Failed          = "Failed"
	BookingExpired  = "BookingExpired"
	CapacityRevoked = "CapacityRevoked"
)

// The annotations by which a pod names the request that was made for it. Kueue sets both.
const (
	AnnotationConsume       = "autoscaling.x-k8s.io/consume-provisioning-request"
	AnnotationConsumeLegacy = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"
)

// ProvisioningRequest asks for room for a group of pods before they are created: for all of them, or for none.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=provisioningrequests,shortName=provreq;provreqs
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Provisioned",type=string,JSONPath=`.status.conditions[?(@.type=="Provisioned")].status`
// +kubebuilder:printcolumn:name="Failed",type=string,JSONPath=`.status.conditions[?(@.type=="Failed")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ProvisioningRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a request cannot be changed; make another"
	Spec   ProvisioningRequestSpec   `json:"spec"`
	Status ProvisioningRequestStatus `json:"status,omitempty"`
}

// ProvisioningRequestSpec lists the pods, and says whether machines may be bought for them.
type ProvisioningRequestSpec struct {
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	PodSets []PodSet `json:"podSets"`
	// ProvisioningClassName is best-effort-atomic-scale-up.autoscaling.x-k8s.io to buy what is lacking, or
	// check-capacity.autoscaling.x-k8s.io to buy nothing. Any other is left to another controller.
	// +kubebuilder:validation:MaxLength=253
	ProvisioningClassName string `json:"provisioningClassName"`
	// Parameters may hold ValidUntilSeconds, after which an unmet request fails, and noRetry, which fails it at once.
	// +kubebuilder:validation:MaxProperties=100
	Parameters map[string]string `json:"parameters,omitempty"`
}

// PodSet is a number of equal pods.
type PodSet struct {
	PodTemplateRef Reference `json:"podTemplateRef"`
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`
}

// Reference names a PodTemplate in the same namespace.
type Reference struct {
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// ProvisioningRequestStatus says how far the request has come.
type ProvisioningRequestStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []v1.Condition `json:"conditions,omitempty"`
	// ProvisioningClassDetails is for the controllers of other classes.
	ProvisioningClassDetails map[string]string `json:"provisioningClassDetails,omitempty"`
}
