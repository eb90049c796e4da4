package nodeclass

import (
	"slices"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/sizing"
)

// Sizing is what, beside the class, decides how much of a machine pods get.
type Sizing struct {
	// Kubelet may be nil.
	Kubelet  *awsv1.Kubelet
	Overhead sizing.Overhead
	IPv6     bool
}

// Fit is an instance type as a class runs it.
type Fit struct {
	sizing.Node
	Image string
}

// Fit reports false for a type that the class cannot run. To the rules of package sizing it adds
// what only the account knows: the images, the placement group and the cluster's address family.
func (r *Resolved) Fit(info *instancetype.Info, s Sizing) (Fit, bool) {
	settings := sizing.Settings{Class: sizing.ClassOf(&r.Class.Spec), Kubelet: s.Kubelet}
	settings.Class.NeedsNitro = settings.Class.NeedsNitro || s.IPv6
	if r.Placement != nil {
		settings.Class.PlacementGroupID = r.Placement.ID
	}
	image := r.image(info)
	if image == "" || s.IPv6 && !info.IPv6 || r.Placement != nil && !slices.Contains(info.PlacementStrategies, r.Placement.Strategy) {
		return Fit{}, false
	}
	node, runs := settings.Size(&info.Hardware, s.Overhead)
	return Fit{node, image}, runs
}
