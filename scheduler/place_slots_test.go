package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// started returns the case once its plan's nodes have registered, before any DaemonSet pod exists.
func started(c *scenario.Case) (*scenario.Case, []string) {
	plan, pods := c.Solve(), c.Pods
	c = c.Order(plan).Launch(plan, scenario.First)
	c.Pods = pods
	var names []string
	for _, claim := range c.NodeClaims {
		claim.Status.ProviderID = "sim:///" + claim.Name
		node := c.Node(claim.Name)
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: api.TaintNotReady, Effect: corev1.TaintEffectNoSchedule})
		names = append(names, claim.Name)
	}
	return c, names
}

func TestANominatedPodKeepsItsRoomUnlessTheNodeGoes(t *testing.T) {
	c := scenario.New(sizes("main"))
	node := c.AddNode("n", scenario.MachineOf(c.Pools[0], "small", "a"))
	c.Add(scenario.Pods("winner", 1, "2", func(p *corev1.Pod) { p.Status.NominatedNodeName = "n" }))
	assert.Empty(t, c.Solve().Nodes)

	plan := c.Add(scenario.Pods("other", 1, "1")).Solve()
	assert.Equal(t, []string{"winner-0"}, namesOf(plan.Existing[0].Pods))
	assert.Equal(t, []string{"other-0"}, namesOf(plan.Nodes[0].Pods))

	node.Spec.Taints = []corev1.Taint{{Key: api.TaintDisrupted, Effect: corev1.TaintEffectNoSchedule}}
	assert.Equal(t, []string{"other-0", "winner-0"}, namesOf(c.Solve().Nodes[0].Pods))
}

func TestAnOrderedNodeTakesOnlyThePodsOfItsSlots(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1"))
	plan := c.Order(c.Solve()).Add(scenario.Pods("late", 1, "100m")).Solve()
	assert.Equal(t, []string{"web-0"}, namesOf(plan.Slotted[0].Pods))
	assert.Equal(t, []string{"late-0"}, namesOf(plan.Nodes[0].Pods))
}

func TestAStartingNodeKeepsRoomForItsSlotsAndDaemonSets(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1"))
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "500m"))
	c, _ = started(c)
	plan := c.Add(scenario.Pods("late", 3, "500m", scenario.Priority(10))).Solve()
	assert.Len(t, plan.Slotted[0].Pods, 1)
	assert.Len(t, plan.Existing[0].Pods, 1)

	c.Pending = c.Pending[1:]
	assert.Len(t, c.Solve().Existing[0].Pods, 3, "a slot without a pending pod reserves nothing")
	c.NodeClaims[0].Annotations["joiner.dev/move"] = "some-move"
	assert.Empty(t, c.Solve().Existing, "unless its node is a replacement")
}

func TestASlotWithoutRealRoomIsPlannedAgain(t *testing.T) {
	c, names := started(scenario.New(sizes("main")).Add(scenario.Pods("web", 2, "1")))
	c.Nodes[0].Status.Allocatable = scenario.Resources("cpu", "1900m", "pods", "110")
	plan := c.Solve()
	assert.Len(t, plan.Slotted[0].Pods, 1)
	assert.Len(t, plan.Nodes, 1)
	round := scheduler.Bindings(c.Snapshot(), names)
	assert.Len(t, round.Binds, 1)
	assert.Empty(t, round.Waiting)
}

func TestLosingOneZonesLaunchBuysOnlyThatZoneAgain(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 12, "1", scenario.Spreads(zone)))
	first := c.Solve()
	c = c.Order(first)
	c.NodeClaims = c.NodeClaims[1:]
	lost := first.Nodes[0].Offering.Zone
	assert.Equal(t, []string{lost, lost, lost, lost}, zonesOf(c.Solve()))
}

func TestPodsOfALeavingNodeArePlannedButNotBound(t *testing.T) {
	c := scenario.New(sizes("main"))
	node := c.AddNode("old", scenario.MachineOf(c.Pools[0], "large", "a"))
	node.Spec.Taints = []corev1.Taint{{Key: api.TaintDisrupted, Effect: corev1.TaintEffectNoSchedule}}
	c.Add(scenario.Pods("web", 1, "1", scenario.On("old"), scenario.Selects(zone, "a"), scenario.Avoids(scenario.Term(zone, "web"))))
	c.Pending = c.Pods
	assert.Equal(t, []string{"a"}, zonesOf(c.Solve()))
	c, names := started(c)
	assert.Len(t, c.Solve().Slotted, 1)
	assert.Empty(t, scheduler.Bindings(c.Snapshot(), names).Binds)
}

func TestSpreadIsBoundInRounds(t *testing.T) {
	c, names := started(scenario.New(sizes("main")).Add(scenario.Pods("web", 6, "1", scenario.Spreads(zone))))
	early := scheduler.Bindings(c.Snapshot(), names[:1])
	assert.Len(t, early.Binds, 1)
	assert.Equal(t, map[string]int{names[0]: 1}, early.Waiting)

	all := scheduler.Bindings(c.Snapshot(), names)
	require.Len(t, all.Binds, 6)
	assert.Zero(t, all.Binds[5].Group, "a spread is bound in order")

	c.Nodes = c.Nodes[:1]
	assert.Len(t, scheduler.Bindings(c.Snapshot(), names[:1]).Binds, 2, "a zone without a Node is no domain")
}

func TestIndependentBindsHaveGroupsOfTheirOwn(t *testing.T) {
	c, names := started(scenario.New(sizes("main")).Add(scenario.Pods("web", 3, "1", scenario.Avoids(scenario.Term(host, "web")))))
	var groups []int
	for _, bind := range scheduler.Bindings(c.Snapshot(), names).Binds {
		groups = append(groups, bind.Group)
	}
	assert.Equal(t, []int{0, 1, 2}, groups)
}

func TestBindsKeepToTheRealNode(t *testing.T) {
	c, names := started(scenario.New(sizes("main")).Add(scenario.Pods("web", 2, "1")))
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "100m"))
	assert.Len(t, scheduler.Bindings(c.Snapshot(), names).Binds, 1, "room is kept for the DaemonSet")
	c.Nodes[0].Spec.Taints = append(c.Nodes[0].Spec.Taints, corev1.Taint{Key: "startup", Effect: corev1.TaintEffectNoSchedule})
	assert.Empty(t, scheduler.Bindings(c.Snapshot(), names).Binds)
}

func TestSomePodsAreLeftToKubeScheduler(t *testing.T) {
	c := scenario.New(sizes("main"))
	addClass(c, scenario.Driver)
	c.Add(scenario.Pods("plain", 1, "100m"), scenario.Pods("unbound", 1, "100m", scratch), scenario.Pods("nominated", 1, "100m"),
		scenario.Pods("foreign", 1, "100m", func(p *corev1.Pod) { p.Spec.SchedulerName = "other" }))
	c, names := started(c)
	c.Pending[2].Status.NominatedNodeName = "elsewhere"
	round := scheduler.Bindings(c.Snapshot(), names)
	require.Len(t, round.Binds, 1)
	assert.Equal(t, "plain-0", round.Binds[0].Pod.Name)
	assert.Empty(t, round.Waiting)
}
