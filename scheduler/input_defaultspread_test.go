package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func withDefaultSpread(key string, action corev1.UnsatisfiableConstraintAction, pool scheduler.Pool) *scenario.Case {
	c := scenario.New(pool)
	c.Options.DefaultSpread = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: action}}
	return c
}

func TestDefaultConstraintsCountEachControllersPods(t *testing.T) {
	c := withDefaultSpread(zone, corev1.DoNotSchedule, sizes("main"))
	fill(c, "a", "a", scenario.Pods("web", 1, "0", func(p *corev1.Pod) { p.Name = "running" })...)
	fill(c, "b", "b", scenario.Pods("other", 3, "0")...)
	assert.Equal(t, []string{"b", "c"}, zonesOf(placed(t, c.Add(scenario.Pods("web", 2, "100m")))))
}

func TestDefaultConstraintsSkipJobsAndPodsWithTheirOwn(t *testing.T) {
	for option, nodes := range map[*scenario.Option]int{
		new(ownedBy("StatefulSet")): 3, new(ownedBy("Job")): 1, new(scenario.Spreads(zone)): 1,
	} {
		c := withDefaultSpread(host, corev1.DoNotSchedule, sizes("main", "a"))
		assert.Len(t, placed(t, c.Add(scenario.Pods("web", 3, "100m", *option))).Nodes, nodes)
	}
}

func TestASoftDefaultConstraintIsAPreference(t *testing.T) {
	c := withDefaultSpread(host, corev1.ScheduleAnyway, sizes("main")).Add(scenario.Pods("web", 3, "100m"))
	assert.Len(t, placed(t, c).Nodes, 3)
	c.Options.MaxNodes = 1
	assert.Len(t, placed(t, c).Nodes, 1)
}

func TestAHardDefaultConstraintHoldsForBinds(t *testing.T) {
	c, names := started(withDefaultSpread(zone, corev1.DoNotSchedule, sizes("main", "a", "b")).Add(scenario.Pods("web", 4, "100m")))
	require.Len(t, names, 2)
	assert.Len(t, scheduler.Bindings(c.Snapshot(), names[:1]).Binds, 1, "the second must wait for the other zone")
	assert.Len(t, scheduler.Bindings(c.Snapshot(), names).Binds, 4)

	c.Options.DefaultSpread = nil
	assert.Len(t, scheduler.Bindings(c.Snapshot(), names[:1]).Binds, 2, "slots keep their keys without the defaults")
}

func TestAPodThatAServiceMaySelectIsLeftToKubeSchedulerUnderAHardDefault(t *testing.T) {
	for action, bindable := range map[corev1.UnsatisfiableConstraintAction]bool{corev1.DoNotSchedule: false, corev1.ScheduleAnyway: true} {
		c := withDefaultSpread(zone, action, sizes("main")).Add(scenario.Pods("db", 1, "1", ownedBy("Cluster")))
		assert.Equal(t, bindable, c.Snapshot().Pending[0].Bindable())
	}
}
