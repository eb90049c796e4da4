package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeClaim records one machine, from the decision to buy it until it is terminated.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.metadata.labels.node\.kubernetes\.io/instance-type`
// +kubebuilder:printcolumn:name="Capacity",type=string,JSONPath=`.metadata.labels.karpenter\.sh/capacity-type`
// +kubebuilder:printcolumn:name="Zone",type=string,JSONPath=`.metadata.labels.topology\.kubernetes\.io/zone`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.metadata.annotations.joiner\.dev/price`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="ID",type=string,priority=1,JSONPath=`.status.providerID`
type NodeClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a claim's spec cannot be edited"
	Spec NodeClaimSpec `json:"spec"`
	// +optional
	Status NodeClaimStatus `json:"status,omitzero"`
}

// NodeClaimSpec says what kind of machine was asked for.
type NodeClaimSpec struct {
	NodeSpec `json:",inline"`
	// +optional
	Resources Resources `json:"resources,omitzero"`
}

// NodeSpec is what a pool's template and a claim have in common.
type NodeSpec struct {
	// ExpireAfter is the age at which a node is replaced, such as 720h, or Never.
	// +kubebuilder:default="720h"
	// +kubebuilder:validation:Pattern=`^(([0-9]+(s|m|h))+|Never)$`
	ExpireAfter  string       `json:"expireAfter,omitempty"`
	NodeClassRef NodeClassRef `json:"nodeClassRef"`
	// Requirements limit the machines to choose from. All must hold.
	// +kubebuilder:validation:MaxItems=100
	Requirements []Requirement `json:"requirements"`
	// StartupTaints are on a new node until an agent removes them. Pods need not tolerate them.
	StartupTaints []Taint `json:"startupTaints,omitempty"`
	// Taints stay on the node.
	Taints []Taint `json:"taints,omitempty"`
	// TerminationGracePeriod is the longest a drain may take, whatever protects the pods.
	// +kubebuilder:validation:Pattern=`^([0-9]+(s|m|h))+$`
	TerminationGracePeriod string `json:"terminationGracePeriod,omitempty"`
}

// NodeClassRef names the object that holds a node's cloud settings.
type NodeClassRef struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:Pattern=`^[^/]*$`
	Group string `json:"group"`
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// Resources is what the pods that a machine was bought for need.
type Resources struct {
	Requests corev1.ResourceList `json:"requests,omitempty"`
}

// NodeClaimStatus says which machine and Node the claim became.
type NodeClaimStatus struct {
	// Allocatable is the room that the machine is expected to offer to pods.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Capacity is the machine's size, which counts against its pool's limits.
	Capacity   corev1.ResourceList `json:"capacity,omitempty"`
	Conditions []Condition         `json:"conditions,omitempty"`
	// ImageID is the image that the machine booted from.
	ImageID string `json:"imageID,omitempty"`
	// LastPodEventTime is when a pod last came to the node or left it.
	LastPodEventTime *metav1.Time `json:"lastPodEventTime,omitempty"`
	NodeName         string       `json:"nodeName,omitempty"`
	// ProviderID ties the claim to its machine and its Node.
	ProviderID string `json:"providerID,omitempty"`
}

// The conditions of a claim, in the order in which they become true.
const (
	Launched    = "Launched"
	Registered  = "Registered"
	Initialized = "Initialized"
	Ready       = "Ready"
)

// ConditionDrifted is true on a claim whose node is no longer what its pool would launch.
const ConditionDrifted = "Drifted"
