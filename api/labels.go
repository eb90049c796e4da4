package api

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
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
// provisioner's requirements name is a custom label, whose value Joiner chooses.
func IsCloudLabel(key string) bool {
	switch CanonicalLabel(key) {
	case corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable, corev1.LabelWindowsBuild,
		corev1.LabelTopologyZone, corev1.LabelTopologyRegion, LabelCapacityType, "topology.k8s.aws/zone-id":
		return true
	}
	return strings.HasPrefix(key, "karpenter.k8s.aws/") && key != LabelEC2NodeClass
}
