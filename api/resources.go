package api

import (
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/api/v1alpha5"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resources maps each of Joiner's kinds to where the API server serves it.
var Resources = map[string]schema.GroupVersionResource{
	KindNodeClaim:           v1.GroupVersion.WithResource("nodeclaims"),
	KindNodePool:            v1.GroupVersion.WithResource("nodepools"),
	KindNodeOverlay:         v1alpha1.GroupVersion.WithResource("nodeoverlays"),
	KindProvisioner:         v1alpha5.GroupVersion.WithResource("provisioners"),
	KindEC2NodeClass:        awsv1.GroupVersion.WithResource("ec2nodeclasses"),
	KindProvisioningRequest: autoscalingv1.GroupVersion.WithResource("provisioningrequests"),
	KindCapacityBuffer:      autoscalingv1beta1.GroupVersion.WithResource("capacitybuffers"),
	KindAWSNodeTemplate:     awsv1alpha1.GroupVersion.WithResource("awsnodetemplates"),
}

// The kinds that ask for room for several pods at once.
const KindProvisioningRequest, KindCapacityBuffer, KindPodGroup = "ProvisioningRequest", "CapacityBuffer", "PodGroup"

// HasForeignClass reports whether the pool is another product's. One that names no class is not.
func (p *Pool) HasForeignClass() bool { return p.ClassRef.Kind != "" && IsForeign(p.ClassRef) }

// IsForeign reports whether a node class is another product's. EKS Auto Mode, for one, shares the
// NodePool and NodeClaim kinds.
func IsForeign(class v1.NodeClassRef) bool {
	resource, known := Resources[class.Kind]
	return !known || resource.Group != class.Group
}
