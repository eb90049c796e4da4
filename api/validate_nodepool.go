package api

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "joiner.dev/joiner/api/v1"
)

var (
	wholeSeconds    = regexp.MustCompile(`^([0-9]+[smh])+$`)
	hoursAndMinutes = regexp.MustCompile(`^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)(0s)?$`)
)

// nodePool applies the rules of the NodePool's CRD that a Provisioner does not share. plan has no API
// server to apply them, and a cluster may have older CRDs.
func (c *checker) nodePool(spec v1.NodePoolSpec) {
	if spec.Replicas != nil {
		c.require(spec.Weight == nil, "spec.weight", "a pool with replicas takes no weight")
		for _, name := range slices.Sorted(maps.Keys(spec.Limits)) {
			c.require(name == ResourceNodes, "spec.limits."+string(name), "a pool with replicas takes no limit but nodes")
		}
	}
	labels, node := spec.Template.Metadata.Labels, spec.Template.Spec
	c.atMost("spec.template.metadata.labels", len(labels), 100)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		c.labelDomain("spec.template.metadata.labels", key)
	}
	c.atMost("spec.template.spec.requirements", len(node.Requirements), 100)
	for i, requirement := range node.Requirements {
		c.labelDomain(fmt.Sprintf("spec.template.spec.requirements[%d].key", i), requirement.Key)
	}
	c.require(!strings.Contains(node.NodeClassRef.Group, "/"), "spec.template.spec.nodeClassRef.group", "takes no version")
	const duration = "a duration in whole hours, minutes and seconds"
	if node.ExpireAfter != Never {
		c.matches("spec.template.spec.expireAfter", node.ExpireAfter, wholeSeconds, duration)
	}
	c.matches("spec.template.spec.terminationGracePeriod", node.TerminationGracePeriod, wholeSeconds, duration)
	if spec.Disruption == nil {
		return
	}
	if spec.Disruption.ConsolidateAfter != Never {
		c.matches("spec.disruption.consolidateAfter", spec.Disruption.ConsolidateAfter, wholeSeconds, duration)
	}
	c.atMost("spec.disruption.budgets", len(spec.Disruption.Budgets), 50)
	for i, budget := range spec.Disruption.Budgets {
		at := fmt.Sprintf("spec.disruption.budgets[%d]", i)
		c.matches(at+".duration", budget.Duration, hoursAndMinutes, "a duration in whole hours and minutes")
		c.require(len(slices.Compact(slices.Sorted(slices.Values(budget.Reasons)))) == len(budget.Reasons), at+".reasons", "a reason is listed twice")
	}
}

// labelDomain refuses a key in Karpenter's domains that no node ever has.
func (c *checker) labelDomain(field, key string) {
	switch domain, _, _ := strings.Cut(key, "/"); {
	case strings.HasSuffix(domain, "karpenter.sh") && key != LabelCapacityType:
		c.fail(field, "%s is in the domain karpenter.sh, which is reserved but for %s", key, LabelCapacityType)
	case strings.HasSuffix(domain, "karpenter.k8s.aws") && !IsWellKnownLabel(key):
		c.fail(field, "there is no label %s; check its spelling", key)
	}
}
