package savings

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Exposure is a workload whose pods are all in one zone, and maybe on one node.
type Exposure struct {
	Workload scheduler.WorkloadKey
	Pods     int
	// Node is empty if they are on several.
	Node, Zone string
}

// Exposures lists the workloads that the loss of one node or one zone would take down, those on one node first. Jobs are left out.
func (f *Fleet) Exposures() (exposed []Exposure) {
	byWorkload := map[scheduler.WorkloadKey]*Exposure{}
	for _, n := range f.Nodes {
		zone := n.Labels()[corev1.LabelTopologyZone]
		for _, pod := range lifecycle.Workloads(n.Pods) {
			e := byWorkload[pod.WorkloadOrSelf()]
			if len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].Kind == "Job" {
				continue
			} else if e == nil {
				e = &Exposure{Workload: pod.WorkloadOrSelf(), Node: n.Name, Zone: zone}
				byWorkload[e.Workload] = e
			}
			if e.Pods++; e.Node != n.Name {
				e.Node = ""
			}
			if e.Zone != zone {
				e.Zone = ""
			}
		}
	}
	for _, e := range byWorkload {
		if e.Node != "" || e.Zone != "" {
			exposed = append(exposed, *e)
		}
	}
	slices.SortFunc(exposed, func(a, b Exposure) int {
		return cmp.Or(min(1, len(b.Node))-min(1, len(a.Node)), b.Pods-a.Pods, cmp.Compare(a.Workload, b.Workload))
	})
	return exposed
}
