package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/test/scenario"
)

func TestAPreferenceYieldsToMinValues(t *testing.T) {
	ratherSpreads := func(p *corev1.Pod) {
		scenario.Spreads(zone)(p)
		p.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	for name, option := range map[string]scenario.Option{
		"spread": ratherSpreads, "anti-affinity": scenario.RatherAvoids(1, scenario.Term(zone, "web")),
		"node affinity": scenario.Prefers(1, scenario.NodeTerm(zone, corev1.NodeSelectorOpIn, "a")),
	} {
		t.Run(name, func(t *testing.T) {
			c := scenario.New(sizes("main")).Add(scenario.Pods("web", 4, "1", option),
				scenario.Pods("apart", 2, "100m", scenario.RatherAvoids(1, scenario.Term(host, "apart"))))
			scenario.Require(c.Pools[0], zone, v1.Exists).MinValues = new(int32(2))
			for _, node := range placed(t, c).Nodes {
				assert.NotSubset(t, namesOf(node.Pods), []string{"apart-0", "apart-1"}, "other pods keep their preferences")
			}
		})
	}
}
