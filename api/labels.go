package api

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// LabelAliases maps the older or vendor names of well-known labels to today's.
var LabelAliases = map[string]string{
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	"topology.ebs.csi.aws.com/zone":     corev1.LabelTopologyZone,
}

// CanonicalLabel returns today's name for a label key.
func CanonicalLabel(key string) string {
	if canonical, ok := LabelAliases[key]; ok {
		return canonical
	}
	return key
}

// IsCloudLabel reports whether the machine decides a label's value. Any other key that a
// pool's requirements name is a custom label, whose value Joiner chooses.
func IsCloudLabel(key string) bool {
	switch CanonicalLabel(key) {
	case corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable, corev1.LabelWindowsBuild,
		corev1.LabelTopologyZone, corev1.LabelTopologyRegion, LabelCapacityType, "topology.k8s.aws/zone-id":
		return true
	}
	return strings.HasPrefix(key, awsLabelPrefix) && key != LabelEC2NodeClass
}

// LaunchLabels returns those of a claim's labels that its launch asks the cloud for.
func LaunchLabels(claim map[string]string) map[string]string {
	asked := map[string]string{}
	for _, key := range []string{LabelTenancy, LabelPartition} {
		if value, ok := claim[key]; ok {
			asked[key] = value
		}
	}
	return asked
}

const awsLabelPrefix = "karpenter.k8s.aws/"

// AWSLabels are the names that exist in the domain karpenter.k8s.aws. The CRDs list them too.
var AWSLabels = []string{
	"capacity-reservation-id", "capacity-reservation-interruptible", "capacity-reservation-type", "ec2nodeclass",
	"instance-accelerator-count", "instance-accelerator-manufacturer", "instance-accelerator-name", "instance-capability-flex",
	"instance-category", "instance-cpu", "instance-cpu-manufacturer", "instance-cpu-sustained-clock-speed-mhz",
	"instance-ebs-bandwidth", "instance-encryption-in-transit-supported", "instance-family", "instance-generation",
	"instance-gpu-count", "instance-gpu-manufacturer", "instance-gpu-memory", "instance-gpu-name", "instance-hypervisor",
	"instance-local-nvme", "instance-memory", "instance-network-bandwidth", "instance-size", "instance-tenancy",
	"nitro-sandbox", "placement-group-id", "placement-group-partition",
}

// IsWellKnownLabel reports whether a key names a label that a real cloud sets, and so is not misspelt.
func IsWellKnownLabel(key string) bool {
	if name, ofAWS := strings.CutPrefix(key, awsLabelPrefix); ofAWS {
		return slices.Contains(AWSLabels, name)
	}
	return IsCloudLabel(key)
}

// FixedLabel returns a label that all of the pool's nodes get: one of its own, or the name of its node class.
func (p *Pool) FixedLabel(key string) (string, bool) {
	if value, ok := p.Labels[key]; ok {
		return value, true
	}
	if key == LabelEC2NodeClass && p.ClassRef.Kind == KindEC2NodeClass && len(p.ClassRef.Name) <= validation.LabelValueMaxLength {
		return p.ClassRef.Name, true
	}
	return "", false
}
