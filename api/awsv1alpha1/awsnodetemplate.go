// Package awsv1alpha1 holds the wire types of karpenter.k8s.aws/v1alpha1: AWSNodeTemplate.
//
// +groupName=karpenter.k8s.aws
// +versionName=v1alpha1
// +kubebuilder:object:generate=true
package awsv1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.dev/joiner/api/awsv1"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "karpenter.k8s.aws", Version: "v1alpha1"}

// AWSNodeTemplate is the older form of an EC2NodeClass.
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=awsnodetemplates,scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Family",type=string,JSONPath=`.spec.amiFamily`
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.instanceProfile`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AWSNodeTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec AWSNodeTemplateSpec `json:"spec,omitzero"`
	// +optional
	Status AWSNodeTemplateStatus `json:"status,omitzero"`
}

// AWSNodeTemplateSpec is a template's settings. A selector holds tags, all of which must match, or
// comma-separated IDs under "aws-ids".
type AWSNodeTemplateSpec struct {
	// AMIFamily decides the default image and the form of the user data. It defaults to AL2.
	AMIFamily string `json:"amiFamily,omitempty"`
	// AMISelector also knows the keys "aws::name" and "aws::owners".
	AMISelector map[string]string `json:"amiSelector,omitempty"`
	// APIVersion and Kind have no effect. Inline providers often carry them.
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	// BlockDeviceMappings replace the family's default disks.
	BlockDeviceMappings []BlockDeviceMapping `json:"blockDeviceMappings,omitempty"`
	// Context is passed to CreateFleet as it is.
	Context            string `json:"context,omitempty"`
	DetailedMonitoring *bool  `json:"detailedMonitoring,omitempty"`
	InstanceProfile    string `json:"instanceProfile,omitempty"`
	// LaunchTemplate is refused: Joiner must write the user data that a node joins with.
	LaunchTemplate        string            `json:"launchTemplate,omitempty"`
	MetadataOptions       *MetadataOptions  `json:"metadataOptions,omitempty"`
	SecurityGroupSelector map[string]string `json:"securityGroupSelector,omitempty"`
	SubnetSelector        map[string]string `json:"subnetSelector,omitempty"`
	// Tags go on everything that a launch creates.
	Tags map[string]string `json:"tags,omitempty"`
	// UserData is merged with what a node needs in order to join.
	UserData string `json:"userData,omitempty"`
}

// BlockDeviceMapping attaches one disk at launch.
type BlockDeviceMapping struct {
	DeviceName string `json:"deviceName,omitempty"`
	EBS        *EBS   `json:"ebs,omitempty"`
}

// EBS describes a volume.
type EBS struct {
	DeleteOnTermination *bool              `json:"deleteOnTermination,omitempty"`
	Encrypted           *bool              `json:"encrypted,omitempty"`
	IOPS                *int64             `json:"iops,omitempty"`
	KMSKeyID            string             `json:"kmsKeyID,omitempty"`
	SnapshotID          string             `json:"snapshotID,omitempty"`
	Throughput          *int64             `json:"throughput,omitempty"`
	VolumeSize          *resource.Quantity `json:"volumeSize,omitempty"`
	VolumeType          string             `json:"volumeType,omitempty"`
}

// MetadataOptions governs access to the instance metadata service.
type MetadataOptions struct {
	HTTPEndpoint            string `json:"httpEndpoint,omitempty"`
	HTTPProtocolIPv6        string `json:"httpProtocolIPv6,omitempty"`
	HTTPPutResponseHopLimit *int64 `json:"httpPutResponseHopLimit,omitempty"`
	HTTPTokens              string `json:"httpTokens,omitempty"`
}

// AWSNodeTemplateStatus lists what the selectors found.
type AWSNodeTemplateStatus struct {
	AMIs           []awsv1.AMI           `json:"amis,omitempty"`
	SecurityGroups []awsv1.SecurityGroup `json:"securityGroups,omitempty"`
	Subnets        []awsv1.Subnet        `json:"subnets,omitempty"`
}
