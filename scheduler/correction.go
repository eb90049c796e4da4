package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"joiner.dev/joiner/api"
)

// tooLargeAsReported names the nodes' report that rules out a type whose listed size would hold the
// pod. It returns "" if there is no such type.
func tooLargeAsReported(left []opening, k *kind) string {
	for _, o := range left {
		m := o.offer.machine
		if m.Correction == nil || m.allocatable.holds(&o.overhead, &k.shape.requests) {
			continue
		}
		if listed := toAmounts(m.Correction.Listed, maxRoom); !listed.holds(&o.overhead, &k.shape.requests) {
			continue
		}
		report, nodes := m.Correction.Cause, "one node"
		if report.Confirmed {
			nodes = "two nodes"
		}
		var figures []string
		for _, name := range slices.Sorted(maps.Keys(report.Allocatable)) {
			figures = append(figures, showAmount(name, toValue(name, report.Allocatable[name], maxRoom))+" "+resourceName(name))
		}
		return fmt.Sprintf("%s would hold the pod as listed, but %s of %s reported %s; allow larger types, or wait for the next try at %s",
			m.Name, nodes, report.InstanceType, strings.Join(figures, " and "), api.EncodeTime(report.Until))
	}
	return ""
}
