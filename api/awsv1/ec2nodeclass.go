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
// +kubebuilder:validation:XValidation:rule="has(self.amiFamily) || self.amiSelectorTerms.exists(t, has(t.alias))",message="amiFamily is required unless amiSelectorTerms has an alias"
// +kubebuilder:validation:XValidation:rule="!has(self.amiFamily) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(t, !has(t.alias) || t.alias.startsWith(self.amiFamily.lowerAscii() + '@'))",message="amiFamily must be the alias's family or Custom"
type EC2NodeClassSpec struct {
	// AMIFamily decides the form of the user data. An alias implies it.
	// +kubebuilder:validation:Enum=AL2;AL2023;Bottlerocket;Custom;Windows2019;Windows2022;Windows2025
	// +kubebuilder:validation:MaxLength=16
	AMIFamily string `json:"amiFamily,omitempty"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="size(self) == 1 || self.all(t, !has(t.alias))",message="an alias must be the only term"
	AMISelectorTerms []AMISelectorTerm `json:"amiSelectorTerms"`
	// AssociatePublicIPAddress overrides the subnet's own setting.
	AssociatePublicIPAddress *bool `json:"associatePublicIPAddress,omitempty"`
	// BlockDeviceMappings replace the family's default disks.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:rule="size(self.filter(m, has(m.rootVolume) && m.rootVolume)) < 2",message="only one disk can be the rootVolume"
	BlockDeviceMappings []BlockDeviceMapping `json:"blockDeviceMappings,omitempty"`
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.exists(t, !has(t.id) || !(has(t.tags) || has(t.ownerID) || has(t.instanceMatchCriteria)))",message="an id stands alone in its term"
	CapacityReservationSelectorTerms []CapacityReservationSelectorTerm `json:"capacityReservationSelectorTerms,omitempty"`
	ConnectionTracking               *ConnectionTracking               `json:"connectionTracking,omitempty"`
	// Context is passed to CreateFleet as it is.
	Context    string      `json:"context,omitempty"`
	CPUOptions *CPUOptions `json:"cpuOptions,omitempty"`
	// DetailedMonitoring turns on CloudWatch's one-minute figures.
	DetailedMonitoring *bool `json:"detailedMonitoring,omitempty"`
	// InstanceProfile names a profile that exists already.
	// +kubebuilder:validation:MinLength=1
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
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.exists(n, n.networkCardIndex == 0 && n.deviceIndex == 0 && n.interfaceType == 'interface')",message="device 0 of card 0 must be listed, with the type interface"
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.networkCardIndex == b.networkCardIndex && a.deviceIndex == b.deviceIndex))",message="a device of a card is listed twice"
	// +kubebuilder:validation:XValidation:rule="self.all(a, a.interfaceType != 'efa-only' || self.exists_one(b, a.networkCardIndex == b.networkCardIndex && b.interfaceType == 'efa-only'))",message="a card takes one efa-only interface at most"
	NetworkInterfaces      []NetworkInterface      `json:"networkInterfaces,omitempty"`
	PlacementGroupSelector *PlacementGroupSelector `json:"placementGroupSelector,omitempty"`
	// Role names an IAM role, for which an instance profile is created.
	// +kubebuilder:validation:MinLength=1
	Role string `json:"role,omitempty"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.exists(t, !has(t.id) || !(has(t.tags) || has(t.name)))",message="an id stands alone in its term"
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.exists(t, !has(t.name) || !(has(t.tags) || has(t.id)))",message="a name stands alone in its term"
	SecurityGroupSelectorTerms []SecurityGroupSelectorTerm `json:"securityGroupSelectorTerms"`
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.exists(t, !has(t.id) || !has(t.tags))",message="an id stands alone in its term"
	SubnetSelectorTerms []SubnetSelectorTerm `json:"subnetSelectorTerms"`
	// Tags go on everything that a launch creates.
	// +kubebuilder:validation:XValidation:rule="!('' in self)",message="a tag needs a key"
	// +kubebuilder:validation:XValidation:rule="self.all(key, !key.startsWith('kubernetes.io/cluster') && !(key in ['eks:eks-cluster-name', 'karpenter.sh/nodepool', 'karpenter.sh/nodeclaim', 'karpenter.k8s.aws/ec2nodeclass']))",message="the tags that name the cluster, pool, claim and node class are set by Joiner"
	Tags map[string]string `json:"tags,omitempty"`
	// UserData is merged with what a node needs in order to join.
	UserData string `json:"userData,omitempty"`
}

// AMISelectorTerm finds images.
// +kubebuilder:validation:XValidation:rule="has(self.alias) || has(self.id) || has(self.name) || has(self.ssmParameter) || has(self.tags)",message="a term needs an alias, id, name, ssmParameter or tags"
// +kubebuilder:validation:XValidation:rule="!(has(self.alias) || has(self.id)) || [has(self.alias), has(self.id), has(self.name), has(self.owner), has(self.tags)].exists_one(given, given)",message="an alias or an id stands alone in its term"
type AMISelectorTerm struct {
	// Alias is family@version, such as al2023@latest.
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:XValidation:rule="self.matches('^((al2|al2023|bottlerocket)@.+|windows20(19|22|25)@latest)$')",message="an alias is al2, al2023 or bottlerocket with @ and a version, or windows2019, windows2022 or windows2025 with @latest"
	Alias string `json:"alias,omitempty"`
	// +kubebuilder:validation:Pattern=`^ami-[0-9a-z]`
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	Owner string `json:"owner,omitempty"`
	// SSMParameter names a parameter whose value is an image ID.
	SSMParameter string `json:"ssmParameter,omitempty"`
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(key) > 0 && size(self[key]) > 0)",message="a tag needs a key and a value; * matches any value"
	Tags map[string]string `json:"tags,omitempty"`
}

// SubnetSelectorTerm finds subnets. A tag value of * matches any.
// +kubebuilder:validation:XValidation:rule="has(self.id) || has(self.tags)",message="a term needs an id or tags"
type SubnetSelectorTerm struct {
	// +kubebuilder:validation:Pattern=`^subnet-[0-9a-z]`
	ID string `json:"id,omitempty"`
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(key) > 0 && size(self[key]) > 0)",message="a tag needs a key and a value; * matches any value"
	Tags map[string]string `json:"tags,omitempty"`
}

// SecurityGroupSelectorTerm finds security groups. A tag value of * matches any.
// +kubebuilder:validation:XValidation:rule="has(self.id) || has(self.name) || has(self.tags)",message="a term needs an id, a name or tags"
type SecurityGroupSelectorTerm struct {
	// +kubebuilder:validation:Pattern=`^sg-[0-9a-z]`
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(key) > 0 && size(self[key]) > 0)",message="a tag needs a key and a value; * matches any value"
	Tags map[string]string `json:"tags,omitempty"`
}

// CapacityReservationSelectorTerm finds on-demand capacity reservations.
// +kubebuilder:validation:XValidation:rule="has(self.id) || has(self.instanceMatchCriteria) || has(self.tags)",message="a term needs an id, instanceMatchCriteria or tags"
type CapacityReservationSelectorTerm struct {
	// +kubebuilder:validation:Pattern=`^cr-[0-9a-z]+$`
	ID string `json:"id,omitempty"`
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string `json:"instanceMatchCriteria,omitempty"`
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	OwnerID string `json:"ownerID,omitempty"`
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(key) > 0 && size(self[key]) > 0)",message="a tag needs a key and a value; * matches any value"
	Tags map[string]string `json:"tags,omitempty"`
}

// PlacementGroupSelector names one placement group.
// +kubebuilder:validation:XValidation:rule="has(self.id) != has(self.name)",message="set either id or name"
type PlacementGroupSelector struct {
	// +kubebuilder:validation:Pattern=`^pg-[0-9a-z]+$`
	ID string `json:"id,omitempty"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name,omitempty"`
}
