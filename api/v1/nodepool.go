package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePool says which nodes may be launched for pending pods, and when they are removed.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.nodes
// +kubebuilder:printcolumn:name="NodeClass",type=string,JSONPath=`.spec.template.spec.nodeClassRef.name`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.resources.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.resources.memory`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Weight",type=integer,priority=1,JSONPath=`.spec.weight`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.conditions[?(@.type=="NodesCurrent")].message`
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:XValidation:rule="has(self.replicas) == has(oldSelf.replicas)",message="a pool cannot gain or lose replicas; create another pool"
	Spec NodePoolSpec `json:"spec"`
	// +optional
	Status NodePoolStatus `json:"status,omitzero"`
}

// NodePoolSpec is a pool's settings.
// +kubebuilder:validation:XValidation:rule="!has(self.replicas) || !has(self.weight)",message="a pool with replicas takes no weight"
// +kubebuilder:validation:XValidation:rule="!has(self.replicas) || !has(self.limits) || size(self.limits) == ('nodes' in self.limits ? 1 : 0)",message="a pool with replicas takes no limit but nodes"
type NodePoolSpec struct {
	// +kubebuilder:default={consolidateAfter: "0s"}
	Disruption *Disruption `json:"disruption,omitempty"`
	// Limits cap the summed capacity of the pool's nodes. The key "nodes" caps their number.
	Limits corev1.ResourceList `json:"limits,omitempty"`
	// Replicas makes the pool static: it keeps this many nodes, whatever pods are pending.
	// +kubebuilder:validation:Minimum=0
	Replicas *int64       `json:"replicas,omitempty"`
	Template NodeTemplate `json:"template"`
	// Weight ranks pools. A pod goes to the heaviest one that can hold it.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight *int32 `json:"weight,omitempty"`
}

// NodeTemplate describes the pool's nodes.
type NodeTemplate struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	// +kubebuilder:validation:XValidation:rule="self.nodeClassRef.group == oldSelf.nodeClassRef.group && self.nodeClassRef.kind == oldSelf.nodeClassRef.kind",message="the group and kind of nodeClassRef cannot be edited"
	// +kubebuilder:validation:XValidation:rule="self.requirements.all(r, r.key != 'karpenter.sh/nodepool')",message="a requirement cannot name karpenter.sh/nodepool, which is the pool's own name"
	Spec NodeSpec `json:"spec"`
}

// TemplateMetadata is copied to each claim and Node.
type TemplateMetadata struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="!('kubernetes.io/hostname' in self)",message="kubernetes.io/hostname is set by the kubelet"
	// +kubebuilder:validation:XValidation:rule="self.all(key, !key.matches('^[^/]*karpenter[.]sh(/|$)') || key in ['karpenter.sh/capacity-type'])",message="the domain karpenter.sh is reserved, but for karpenter.sh/capacity-type"
	// +kubebuilder:validation:XValidation:rule="self.all(key, !key.matches('^[^/]*karpenter[.]k8s[.]aws(/|$)') || key in ['karpenter.k8s.aws/capacity-reservation-id', 'karpenter.k8s.aws/capacity-reservation-interruptible', 'karpenter.k8s.aws/capacity-reservation-type', 'karpenter.k8s.aws/ec2nodeclass', 'karpenter.k8s.aws/instance-accelerator-count', 'karpenter.k8s.aws/instance-accelerator-manufacturer', 'karpenter.k8s.aws/instance-accelerator-name', 'karpenter.k8s.aws/instance-capability-flex', 'karpenter.k8s.aws/instance-category', 'karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-cpu-manufacturer', 'karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz', 'karpenter.k8s.aws/instance-ebs-bandwidth', 'karpenter.k8s.aws/instance-encryption-in-transit-supported', 'karpenter.k8s.aws/instance-family', 'karpenter.k8s.aws/instance-generation', 'karpenter.k8s.aws/instance-gpu-count', 'karpenter.k8s.aws/instance-gpu-manufacturer', 'karpenter.k8s.aws/instance-gpu-memory', 'karpenter.k8s.aws/instance-gpu-name', 'karpenter.k8s.aws/instance-hypervisor', 'karpenter.k8s.aws/instance-local-nvme', 'karpenter.k8s.aws/instance-memory', 'karpenter.k8s.aws/instance-network-bandwidth', 'karpenter.k8s.aws/instance-size', 'karpenter.k8s.aws/instance-tenancy', 'karpenter.k8s.aws/nitro-sandbox', 'karpenter.k8s.aws/placement-group-id', 'karpenter.k8s.aws/placement-group-partition'])",message="no such label exists in the domain karpenter.k8s.aws; check its spelling"
	Labels map[string]LabelValue `json:"labels,omitempty"`
}

// ConsolidationPolicy says which nodes may go to save money.
// +kubebuilder:validation:Enum=WhenEmpty;WhenEmptyOrUnderutilized;Balanced
type ConsolidationPolicy string

// The consolidation policies.
const (
	WhenEmpty                ConsolidationPolicy = "WhenEmpty"
	WhenEmptyOrUnderutilized ConsolidationPolicy = "WhenEmptyOrUnderutilized"
	Balanced                 ConsolidationPolicy = "Balanced"
)

// Disruption governs the removal of healthy nodes.
type Disruption struct {
	// Budgets cap how many nodes may be leaving at once. The tightest active one holds.
	// +kubebuilder:default={{nodes: "10%"}}
	// +kubebuilder:validation:MaxItems=50
	Budgets []Budget `json:"budgets,omitempty"`
	// ConsolidateAfter is how long a node's pods must stay unchanged before it may go, or Never.
	// +kubebuilder:validation:Pattern=`^(([0-9]+(s|m|h))+|Never)$`
	ConsolidateAfter string `json:"consolidateAfter"`
	// +kubebuilder:default=WhenEmptyOrUnderutilized
	ConsolidationPolicy ConsolidationPolicy `json:"consolidationPolicy,omitempty"`
}

// DisruptionReason is why a healthy node is removed.
// +kubebuilder:validation:Enum=Underutilized;Empty;Drifted
type DisruptionReason string

// The reasons that a budget can name.
const (
	Underutilized DisruptionReason = "Underutilized"
	Empty         DisruptionReason = "Empty"
	Drifted       DisruptionReason = "Drifted"
)

// Budget caps how many of a pool's nodes may be leaving at once.
// +kubebuilder:validation:XValidation:rule="has(self.schedule) == has(self.duration)",message="schedule and duration go together"
type Budget struct {
	// Duration is how long the budget is active each time its schedule fires.
	// +kubebuilder:validation:Pattern=`^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$`
	Duration string `json:"duration,omitempty"`
	// Nodes is a count, or a percentage of the pool that is rounded up.
	// +kubebuilder:default="10%"
	// +kubebuilder:validation:Pattern=`^((100|[0-9]{1,2})%|[0-9]+)$`
	// +required
	Nodes string `json:"nodes,omitempty"`
	// Reasons narrows the budget. Without any it covers all.
	// +kubebuilder:validation:MaxItems=50
	// +listType=set
	Reasons []DisruptionReason `json:"reasons,omitempty"`
	// Schedule is a cron line in UTC. Without one the budget is always active.
	// +kubebuilder:validation:Pattern=`^\s*(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|\S+(\s+\S+){4})\s*$`
	Schedule string `json:"schedule,omitempty"`
}

// NodePoolStatus says whether the pool works and how much it holds.
type NodePoolStatus struct {
	Conditions                  []Condition `json:"conditions,omitempty"`
	NodeClassObservedGeneration int64       `json:"nodeClassObservedGeneration,omitempty"`
	// Nodes counts the pool's nodes, launches in flight included.
	// +kubebuilder:default=0
	// +optional
	Nodes int64 `json:"nodes"`
	// Resources is the summed capacity of those nodes.
	Resources corev1.ResourceList `json:"resources,omitempty"`
}
