// Package v1alpha5 holds the wire types of karpenter.sh/v1alpha5: Provisioner.
//
// +groupName=karpenter.sh
// +kubebuilder:object:generate=true
package v1alpha5

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "karpenter.sh", Version: "v1alpha5"}

// Provisioner is the older form of a NodePool.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=`.spec.providerRef.name`
// +kubebuilder:printcolumn:name="Nodes",type=string,JSONPath=`.status.resources.nodes`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.resources.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.resources.memory`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Weight",type=integer,priority=1,JSONPath=`.spec.weight`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.conditions[?(@.type=="NodesCurrent")].message`
type Provisioner struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec ProvisionerSpec `json:"spec,omitzero"`
	// +optional
	Status ProvisionerStatus `json:"status,omitzero"`
}

// ProvisionerSpec is a provisioner's settings.
// +kubebuilder:validation:XValidation:rule="!(has(self.ttlSecondsAfterEmpty) && has(self.consolidation) && has(self.consolidation.enabled) && self.consolidation.enabled)",message="set ttlSecondsAfterEmpty or consolidation.enabled, not both"
type ProvisionerSpec struct {
	// Annotations go on every node.
	Annotations          map[string]string     `json:"annotations,omitempty"`
	Consolidation        *Consolidation        `json:"consolidation,omitempty"`
	KubeletConfiguration *KubeletConfiguration `json:"kubeletConfiguration,omitempty"`
	// Labels go on every node.
	Labels map[string]string `json:"labels,omitempty"`
	Limits *Limits           `json:"limits,omitempty"`
	// Provider holds the fields of an AWSNodeTemplate's spec in place of a providerRef.
	// +kubebuilder:pruning:PreserveUnknownFields
	Provider    *runtime.RawExtension `json:"provider,omitempty"`
	ProviderRef *ProviderRef          `json:"providerRef,omitempty"`
	// Requirements limit the machines to choose from. All must hold.
	Requirements []corev1.NodeSelectorRequirement `json:"requirements,omitempty"`
	// StartupTaints are on a new node until an agent removes them. Pods need not tolerate them.
	StartupTaints []corev1.Taint `json:"startupTaints,omitempty"`
	// Taints stay on the node.
	Taints []corev1.Taint `json:"taints,omitempty"`
	// TTLSecondsAfterEmpty is how long a node may stand empty. Without it, empty nodes stay.
	// +kubebuilder:validation:Minimum=0
	TTLSecondsAfterEmpty *int64 `json:"ttlSecondsAfterEmpty,omitempty"`
	// TTLSecondsUntilExpired is the age at which a node is replaced. Without it, nodes do not expire.
	// +kubebuilder:validation:Minimum=0
	TTLSecondsUntilExpired *int64 `json:"ttlSecondsUntilExpired,omitempty"`
	// Weight ranks provisioners. A pod goes to the heaviest one that can hold it.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight *int32 `json:"weight,omitempty"`
}

// Consolidation says whether empty and wasteful nodes go to save money.
type Consolidation struct {
	Enabled bool `json:"enabled,omitempty"`
}

// Limits caps the summed capacity of a provisioner's nodes.
type Limits struct {
	// Resources may have the key "nodes", which caps their number.
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// ProviderRef names an AWSNodeTemplate.
type ProviderRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Name       string `json:"name"`
}

// KubeletConfiguration holds the settings of the same names in the kubelet's own configuration.
type KubeletConfiguration struct {
	ClusterDNS []string `json:"clusterDNS,omitempty"`
	// ContainerRuntime can only be containerd.
	ContainerRuntime          string            `json:"containerRuntime,omitempty"`
	CPUCFSQuota               *bool             `json:"cpuCFSQuota,omitempty"`
	EvictionHard              map[string]string `json:"evictionHard,omitempty"`
	EvictionMaxPodGracePeriod *int32            `json:"evictionMaxPodGracePeriod,omitempty"`
	EvictionSoft              map[string]string `json:"evictionSoft,omitempty"`
	EvictionSoftGracePeriod   map[string]string `json:"evictionSoftGracePeriod,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCHighThresholdPercent *int32 `json:"imageGCHighThresholdPercent,omitempty"`
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ImageGCLowThresholdPercent *int32              `json:"imageGCLowThresholdPercent,omitempty"`
	KubeReserved               corev1.ResourceList `json:"kubeReserved,omitempty"`
	// +kubebuilder:validation:Minimum=0
	MaxPods *int32 `json:"maxPods,omitempty"`
	// +kubebuilder:validation:Minimum=0
	PodsPerCore    *int32              `json:"podsPerCore,omitempty"`
	SystemReserved corev1.ResourceList `json:"systemReserved,omitempty"`
}

// ProvisionerStatus says whether the provisioner works and how much it holds.
type ProvisionerStatus struct {
	Conditions []Condition `json:"conditions,omitempty"`
	// LastScaleTime is when the number of nodes last changed.
	LastScaleTime *metav1.Time `json:"lastScaleTime,omitempty"`
	// Resources is the summed capacity of the nodes, and their number under "nodes".
	Resources corev1.ResourceList `json:"resources,omitempty"`
}

// Condition is one fact about a provisioner.
type Condition struct {
	Type     string                 `json:"type"`
	Status   metav1.ConditionStatus `json:"status"`
	Reason   string                 `json:"reason,omitempty"`
	Message  string                 `json:"message,omitempty"`
	Severity string                 `json:"severity,omitempty"`
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}
