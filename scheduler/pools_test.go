package scheduler_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func TestAtALimitTheHighestPriorityWins(t *testing.T) {
	c := scenario.New(sizes("main"))
	c.Pools[0].Spec.Limits = scenario.Resources("nodes", "3")
	fill(c, "one", "a")
	fill(c, "two", "b")
	pods := scenario.Pods("web", 3, "1", scenario.Avoids(scenario.Term(host, "web")))
	scenario.Priority(100)(pods[1])
	plan := solved(t, c.Add(pods))
	require.Len(t, plan.Nodes, 1)
	assert.Equal(t, []string{"web-1"}, namesOf(plan.Nodes[0].Pods))
	require.Len(t, plan.Unschedulable, 2)
	for _, refusal := range plan.Unschedulable {
		assert.Equal(t, scheduler.LimitReached, refusal.Code)
		assert.Contains(t, refusal.Reason(), "limit of 3 nodes (3 in use)")
	}
}

func TestACPULimitGoesToHigherPrioritiesHoweverTheyPack(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("urgent", 6, "2", scenario.Priority(10), scenario.Avoids(scenario.Term(host, "urgent"))),
		scenario.Pods("batch", 18, "2"))
	c.Pools[0].Spec.Limits = scenario.Resources("cpu", "16")
	plan := solved(t, c)
	assert.Len(t, plan.Order, 8)
	for _, refusal := range plan.Unschedulable {
		assert.Zero(t, refusal.Pod.Priority)
	}
}

func TestANodeLimitIsFilledWithLargeNodes(t *testing.T) {
	c := scenario.New(scenario.Pool("main", scenario.Type("cheap", 2, 8, 0.1, "a"), scenario.Type("dear", 8, 32, 1, "a")))
	c.Options.MaxNodes = 2
	assert.Equal(t, []string{"dear", "dear"}, typesOf(placed(t, c.Add(scenario.Pods("web", 16, "1")))))
}

func TestLaunchesInFlightCountWithTheirLargestFallback(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("first", 1, "2"))
	c.Pools[0].Spec.Limits = scenario.Resources("cpu", "5")
	plan := placed(t, c)
	require.Equal(t, []string{"small", "medium"}, choicesOf(plan.Nodes[0]))
	next := c.Order(plan).Add(scenario.Pods("second", 1, "2")).Solve()
	assert.Empty(t, next.Nodes)
	assert.Equal(t, scheduler.LimitReached, next.Unschedulable[0].Code)
}

func TestPodsSpillFromTheHeavierPoolAndFromAReservation(t *testing.T) {
	c := scenario.New(sizes("light"), scenario.Pool("heavy", scenario.Type("dear", 8, 32, 5, "a")))
	c.Pools[1].Spec.Weight, c.Pools[1].Spec.Limits = 10, scenario.Resources("cpu", "16")
	large := &c.Pools[0].InstanceTypes[2]
	large.Offerings = append(large.Offerings, cloud.Offering{Zone: "b", CapacityType: api.Reserved, Remaining: 2})
	counts := map[string]int{}
	for _, node := range placed(t, c.Add(scenario.Pods("web", 20, "2"))).Nodes {
		counts[node.Pool.Name+" "+node.Offering.CapacityType]++
	}
	assert.Equal(t, map[string]int{"heavy on-demand": 2, "light reserved": 2, "light on-demand": 1}, counts)
}

func TestAnOutageIsPlannedAround(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1"))
	c.Outages = []cloud.Failure{{InstanceType: "small"}, {Zone: "a"}}
	order := placed(t, c).Nodes[0].Order()
	assert.Equal(t, []api.Choice{
		{InstanceType: "medium", CapacityType: api.OnDemand, Zones: []string{"b", "c"}},
		{InstanceType: "large", CapacityType: api.OnDemand, Zones: []string{"b", "c"}},
	}, order.Choices)
	assert.Equal(t, "medium", order.Labels[corev1.LabelInstanceTypeStable])
	assert.EqualValues(t, 8, order.Capacity.Cpu().Value())
}

func TestMinValuesKeepsNodesSmallEnoughForSeveralTypes(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 8, "1"))
	scenario.Require(c.Pools[0], corev1.LabelInstanceTypeStable, v1.Exists).MinValues = new(int32(2))
	c.Options.MaxInstanceTypes = 1
	plan := placed(t, c)
	assert.Equal(t, []string{"medium", "medium"}, typesOf(plan))
	assert.Equal(t, []string{"medium", "large"}, choicesOf(plan.Nodes[0]))
}

func TestSelectorsChooseCustomLabels(t *testing.T) {
	for _, tenants := range []int{2, 40} {
		c := scenario.New(sizes("main"))
		scenario.Require(c.Pools[0], "tenant", v1.Exists)
		scenario.Require(c.Pools[0], "shard", v1.Gte, "0")
		for i := range tenants {
			c.Add(scenario.Pods(fmt.Sprint("app", i), 2, "1", ownedBy("Job"), scenario.Selects("tenant", fmt.Sprint("t", i)), scenario.Selects("shard", fmt.Sprint(i))))
		}
		assert.Len(t, placed(t, c).Nodes, tenants)
	}
}

func TestOlderLabelNamesSelectNewNodes(t *testing.T) {
	c := scenario.New(sizes("main"))
	c.Add(scenario.Pods("web", 1, "1", scenario.Selects(corev1.LabelFailureDomainBetaZone, "c"), scenario.Selects(corev1.LabelInstanceType, "medium")))
	plan := c.Solve()
	assert.Equal(t, []string{"c"}, zonesOf(plan))
	assert.Equal(t, []string{"medium"}, choicesOf(plan.Nodes[0]))
}

func TestDaemonSetsCountOnlyOnTheTypesThatRunThem(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1500m"))
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "1", scenario.Selects(corev1.LabelInstanceTypeStable, "medium")))
	assert.Equal(t, []string{"small", "medium", "large"}, choicesOf(placed(t, c).Nodes[0]))
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("everywhere", "2"))
	assert.Equal(t, []string{"large"}, choicesOf(placed(t, c).Nodes[0]))
}

func TestAMachineThatCannotRunItsDaemonSetsIsNotBought(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1"))
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "100m", scenario.Asks("memory", "10Gi")))
	assert.Equal(t, []string{"medium", "large"}, choicesOf(placed(t, c).Nodes[0]))
}

func TestStaticNodesAreCheapSpreadAndWithinLimits(t *testing.T) {
	c := scenario.New(sizes("main"))
	pool := c.Pools[0].Spec
	pool.Replicas, pool.Limits = new(int64(9)), scenario.Resources("nodes", "4")
	fill(c, "old", "a")
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "3"))
	var got []string
	for _, node := range scheduler.PlanStatic(c.Snapshot(), pool.Ref, 8, c.Options) {
		got = append(got, fmt.Sprint(choicesOf(node), node.Order().Choices[0].Zones))
	}
	slices.Sort(got)
	assert.Equal(t, []string{"[medium large] [a]", "[medium large] [b]", "[medium large] [c]"}, got)
	c.Pools[0].Paused = "backing off"
	assert.Empty(t, scheduler.PlanStatic(c.Snapshot(), pool.Ref, 8, c.Options))
}

func TestASpreadWorkloadUsesAllOfALimit(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 48, "1", scenario.Spreads(zone)))
	c.Pools[0].Spec.Limits = scenario.Resources("cpu", "12")
	assert.Len(t, solved(t, c).Order, 12, "the first zone's node must not keep what the others need")
}

func TestPreferencesDoNotUseUpALimitThatAnotherPodNeeds(t *testing.T) {
	c := scenario.New(sizes("main")).Add(
		scenario.Pods("web", 4, "100m", scenario.RatherAvoids(1, scenario.Term(host, "web"))), scenario.Pods("db", 1, "3"))
	c.Pools[0].Spec.Limits = scenario.Resources("cpu", "8")
	placed(t, c)
}

func TestPodsThatShareANodeLeaveItToAHigherPriority(t *testing.T) {
	c := scenario.New(sizes("main"))
	c.AddNode("only", scenario.MachineOf(c.Pools[0], "small", "a"))
	placed(t, c.Add(scenario.Pods("pair", 2, "1", scenario.Joins(scenario.Term(host, "pair"))),
		scenario.Pods("urgent", 1, "2", scenario.Priority(9), scenario.Selects(host, "only"))))
}
