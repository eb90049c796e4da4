package scheduler

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	featuretypes "k8s.io/component-helpers/nodedeclaredfeatures/types"

	v1 "joiner.dev/joiner/api/v1"
)

// featurePrefix starts a key that stands for one of a Node's declaredFeatures among label keys. Its value is
// true or false. A node that has yet to register has no value, and is expected to have every feature.
const featurePrefix = "(declaredFeatures)"

// neededFeatures lists what kube-scheduler requires a node to declare before it puts the pod there.
func neededFeatures(spec *corev1.PodSpec) []string {
	var names []string
	pod := &featuretypes.PodInfo{Spec: spec}
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(pod) {
			names = append(names, feature.Name())
		}
	}
	return names
}

func requireFeatures(names []string) nodeFilter {
	var filter nodeFilter
	for _, name := range names {
		filter = append(filter, requireLabel("spec", featurePrefix+name, v1.NotIn, "false"))
	}
	return filter
}

// feature looks up a key that starts with featurePrefix as if it were a label.
func (v *nodeView) feature(key string) (string, bool) {
	name, isFeature := strings.CutPrefix(key, featurePrefix)
	if !isFeature || v.status == nil {
		return "", false
	}
	return strconv.FormatBool(slices.Contains(v.status.DeclaredFeatures, name)), true
}
