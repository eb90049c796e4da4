package cli

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// setSchedulerConfig reads Karpenter's --scheduler-config: a document that repeats kube-scheduler's settings.
func (p *Planner) setSchedulerConfig(text string) error {
	var document struct {
		PodTopologySpread struct {
			DefaultConstraints []corev1.TopologySpreadConstraint `json:"defaultConstraints"`
		} `json:"podTopologySpread"`
	}
	if err := yaml.UnmarshalStrict([]byte(text), &document); err != nil {
		return fmt.Errorf("must be YAML or JSON text with podTopologySpread.defaultConstraints: %w", err)
	}
	constraints := document.PodTopologySpread.DefaultConstraints
	for i, c := range constraints {
		if problem := defaultConstraintProblem(c, constraints[:i]); problem != "" {
			return fmt.Errorf("podTopologySpread.defaultConstraints[%d].%s", i, problem)
		}
	}
	p.DefaultSpread = constraints
	return nil
}

// defaultConstraintProblem names a field that kube-scheduler would reject or ignore, or returns "".
func defaultConstraintProblem(c corev1.TopologySpreadConstraint, earlier []corev1.TopologySpreadConstraint) string {
	same := func(other corev1.TopologySpreadConstraint) bool {
		return other.TopologyKey == c.TopologyKey && other.WhenUnsatisfiable == c.WhenUnsatisfiable
	}
	switch {
	case c.MaxSkew < 1:
		return "maxSkew: must be at least 1"
	case len(validation.IsQualifiedName(c.TopologyKey)) > 0:
		return "topologyKey: must be the key of a label"
	case c.WhenUnsatisfiable != corev1.DoNotSchedule && c.WhenUnsatisfiable != corev1.ScheduleAnyway:
		return "whenUnsatisfiable: must be DoNotSchedule or ScheduleAnyway"
	case c.LabelSelector != nil:
		return "labelSelector: must be left out, since each pod's controller gives the selector"
	case len(c.MatchLabelKeys) > 0:
		return "matchLabelKeys: must be left out, since kube-scheduler ignores it in a default constraint"
	case slices.ContainsFunc(earlier, same):
		return "topologyKey: an earlier constraint has the same key and whenUnsatisfiable"
	}
	return ""
}
