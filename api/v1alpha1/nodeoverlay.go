// Package v1alpha1 holds the wire type of karpenter.sh/v1alpha1: NodeOverlay.
//
// +groupName=karpenter.sh
// +kubebuilder:object:generate=true
package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "joiner.dev/joiner/api/v1"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "karpenter.sh", Version: "v1alpha1"}

// NodeOverlay tells the planner what the cloud cannot: that some machines cost more or less than listed, or will have
// further resources. It changes no machine.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=nodeoverlays,scope=Cluster,categories=karpenter,shortName=overlays
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Weight",type=integer,JSONPath=`.spec.weight`,priority=1
type NodeOverlay struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   NodeOverlaySpec   `json:"spec"`
	Status NodeOverlayStatus `json:"status,omitempty"`
}

// NodeOverlaySpec says which machines it is about, and what differs for them.
// +kubebuilder:validation:XValidation:rule="!has(self.price) || !has(self.priceAdjustment)",message="give price or priceAdjustment, not both"
type NodeOverlaySpec struct {
	// Requirements must all hold for the labels of an instance type, an offering and a pool. An empty list matches everything.
	// +kubebuilder:validation:MaxItems=100
	Requirements []Requirement `json:"requirements"`
	// Price takes the place of the machine's, in USD per hour.
	// +kubebuilder:validation:Pattern=`^[0-9]+(\.[0-9]+)?$`
	Price string `json:"price,omitempty"`
	// PriceAdjustment is added to the machine's price: an amount such as +0.05, or a share such as -15%.
	// +kubebuilder:validation:Pattern=`^[+-][0-9]*\.?[0-9]+%?$`
	PriceAdjustment string `json:"priceAdjustment,omitempty"`
	// Capacity holds resources that the nodes will report once their own software runs.
	// +kubebuilder:validation:XValidation:rule="self.all(name, !(name in ['cpu', 'memory', 'ephemeral-storage', 'pods']))",message="cpu, memory, ephemeral-storage and pods come from the machine and its kubelet settings"
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// Weight decides between overlays that set the same thing: the highest wins.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	Weight *int32 `json:"weight,omitempty"`
}

// Requirement compares one label with some values, as in a NodePool.
type Requirement struct {
	Key      string      `json:"key"`
	Operator v1.Operator `json:"operator"`
	Values   []string    `json:"values,omitempty"`
}

// NodeOverlayStatus says whether the overlay is in force.
type NodeOverlayStatus struct {
	// +listType=map
	// +listMapKey=type
	Conditions []v1.Condition `json:"conditions,omitempty"`
}
