package awsv1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EC2NodeClass holds the EC2 settings of the nodes of the pools that refer to it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=ec2nodeclasses,scope=Cluster,categories=karpenter,shortName=ec2nc;ec2ncs
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Role",type=string,priority=1,JSONPath=`.spec.role`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type EC2NodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec EC2NodeClassSpec `json:"spec,omitzero"`
	// +optional
	Status EC2NodeClassStatus `json:"status,omitzero"`
}

// EC2NodeClassSpec is a node class's settings. In each list of selector terms, any term may match.
// +kubebuilder:validation:XValidation:rule="has(self.role) != has(self.instanceProfile)",message="set either role or instanceProfile"
type EC2NodeClassSpec struct {
	// AMIFamily decides the form of the user data. An alias implies it.
	// +kubebuilder:validation:Enum=AL2;AL2023;Bottlerocket;Custom;Windows2019;Windows2022;Windows2025
	AMIFamily string `json:"amiFamily,omitempty"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	AMISelectorTerms []AMISelectorTerm `json:"amiSelectorTerms"`
	// AssociatePublicIPAddress overrides the subnet's own setting.
	AssociatePublicIPAddress *bool `json:"associatePublicIPAddress,omitempty"`
	// BlockDeviceMappings replace the family's default disks.
	// +kubebuilder:validation:MaxItems=50
	BlockDeviceMappings []BlockDeviceMapping `json:"blockDeviceMappings,omitempty"`
	// +kubebuilder:validation:MaxItems=30
	CapacityReservationSelectorTerms []CapacityReservationSelectorTerm `json:"capacityReservationSelectorTerms,omitempty"`
	ConnectionTracking               *ConnectionTracking               `json:"connectionTracking,omitempty"`
	// Context is passed to CreateFleet as it is.
	Context    string      `json:"context,omitempty"`
	CPUOptions *CPUOptions `json:"cpuOptions,omitempty"`
	// DetailedMonitoring turns on CloudWatch's one-minute figures.
	DetailedMonitoring *bool `json:"detailedMonitoring,omitempty"`
	// InstanceProfile names a profile that exists already.
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// InstanceStorePolicy RAID0 makes local NVMe disks the node's ephemeral storage.
	// +kubebuilder:validation:Enum=RAID0
	InstanceStorePolicy string `json:"instanceStorePolicy,omitempty"`
	// IPPrefixCount is how many address prefixes the primary interface starts with.
	// +kubebuilder:validation:Minimum=0
	IPPrefixCount *int32   `json:"ipPrefixCount,omitempty"`
	Kubelet       *Kubelet `json:"kubelet,omitempty"`
	// +kubebuilder:default={httpEndpoint: enabled, httpProtocolIPv6: disabled, httpPutResponseHopLimit: 1, httpTokens: required}
	MetadataOptions *MetadataOptions `json:"metadataOptions,omitempty"`
	// +kubebuilder:validation:MaxItems=150
	NetworkInterfaces      []NetworkInterface      `json:"networkInterfaces,omitempty"`
	PlacementGroupSelector *PlacementGroupSelector `json:"placementGroupSelector,omitempty"`
	// Role names an IAM role, for which an instance profile is created.
	Role string `json:"role,omitempty"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	SecurityGroupSelectorTerms []SecurityGroupSelectorTerm `json:"securityGroupSelectorTerms"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	SubnetSelectorTerms []SubnetSelectorTerm `json:"subnetSelectorTerms"`
	// Tags go on everything that a launch creates.
	Tags map[string]string `json:"tags,omitempty"`
	// UserData is merged with what a node needs in order to join.
	UserData string `json:"userData,omitempty"`
}

// AMISelectorTerm finds images.
type AMISelectorTerm struct {
	// Alias is family@version, such as al2023@latest.
	Alias string `json:"alias,omitempty"`
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	Owner string `json:"owner,omitempty"`
	// SSMParameter names a parameter whose value is an image ID.
	SSMParameter string            `json:"ssmParameter,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
}

// SubnetSelectorTerm finds subnets. A tag value of * matches any.
type SubnetSelectorTerm struct {
	ID   string            `json:"id,omitempty"`
	Tags map[string]string `json:"tags,omitempty"`
}

// SecurityGroupSelectorTerm finds security groups. A tag value of * matches any.
type SecurityGroupSelectorTerm struct {
	ID   string            `json:"id,omitempty"`
	Name string            `json:"name,omitempty"`
	Tags map[string]string `json:"tags,omitempty"`
}

// CapacityReservationSelectorTerm finds on-demand capacity reservations.
type CapacityReservationSelectorTerm struct {
	ID string `json:"id,omitempty"`
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string            `json:"instanceMatchCriteria,omitempty"`
	OwnerID               string            `json:"ownerID,omitempty"`
	Tags                  map[string]string `json:"tags,omitempty"`
}

// PlacementGroupSelector names one placement group.
type PlacementGroupSelector struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}
