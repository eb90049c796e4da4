package scheduler_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// replicasByNode lists, sorted, how many of an app's pods each new node has, if any.
func replicasByNode(nodes []*scheduler.PlannedNode, app string) (counts []int) {
	for _, node := range nodes {
		if n := len(slices.DeleteFunc(slices.Clone(node.Pods), func(p *scheduler.Pod) bool { return p.Labels["app"] != app })); n > 0 {
			counts = append(counts, n)
		}
	}
	slices.Sort(counts)
	return counts
}

// twoSizes is a pool in which a node of 4 CPUs costs 2, and one of 2 CPUs as given.
func twoSizes(smallPrice float64, zones ...string) scheduler.Pool {
	return scenario.Pool("main", scenario.Type("small", 2, 8, smallPrice, zones...), scenario.Type("large", 4, 16, 2, zones...))
}

// withoutOwners returns the case with pods that are not replicas, and so are packed by price alone.
func withoutOwners(c *scenario.Case) *scenario.Case {
	c = c.Clone()
	for i, pod := range c.Pending {
		c.Pending[i] = pod.DeepCopy()
		c.Pending[i].OwnerReferences = nil
	}
	return c
}

func TestReplicasAreSpreadOverNodesAndZonesForFree(t *testing.T) {
	c := scenario.New(scenario.Pool("main", scenario.Type("only", 4, 16, 1, "a", "b", "c")))
	c.Add(scenario.Pods("big", 3, "2"), scenario.Pods("mid", 3, "1"), scenario.Pods("tiny", 6, "500m"))
	plan := placed(t, c)
	assert.InDelta(t, 3, plan.Price(), 1e-9)
	assert.Equal(t, []int{1, 1, 1}, replicasByNode(plan.Nodes, "big"))
	assert.Equal(t, []int{1, 1, 1}, replicasByNode(plan.Nodes, "mid"))
	assert.Equal(t, []int{2, 2, 2}, replicasByNode(plan.Nodes, "tiny"))
	assert.Equal(t, []string{"a", "b", "c"}, slices.Compact(zonesOf(plan)))
}

func TestAWorkloadLeavesASingleNodeForThreePercent(t *testing.T) {
	web := scenario.Pods("web", 4, "1")
	assert.Equal(t, []int{2, 2}, replicasByNode(placed(t, scenario.New(twoSizes(1.029, "a")).Add(web)).Nodes, "web"))
	assert.Equal(t, []int{4}, replicasByNode(placed(t, scenario.New(twoSizes(1.031, "a")).Add(web)).Nodes, "web"))
}

func TestTheThreePercentAreSharedByAllWorkloads(t *testing.T) {
	c := scenario.New(twoSizes(1.05, "a"))
	scenario.Require(c.Pools[0], "tenant", v1.Exists)
	for i := range 4 {
		c.Add(scenario.Pods(fmt.Sprint("app", i), 2, "2", scenario.Selects("tenant", fmt.Sprint(i))))
	}
	assert.InDelta(t, 8.2, placed(t, c).Price(), 1e-9)
}

func TestANodeWithNearlyAllReplicasIsSplit(t *testing.T) {
	c := scenario.New(scenario.Pool("main", scenario.Type("one", 1, 8, 1.01, "a"), scenario.Type("six", 6, 24, 6.1, "a"), scenario.Type("eleven", 11, 44, 11, "a")))
	c.Add(scenario.Pods("web", 12, "1"))
	require.Equal(t, []int{1, 11}, replicasByNode(withoutOwners(c).Solve().Nodes, "web"))
	assert.LessOrEqual(t, slices.Max(replicasByNode(placed(t, c).Nodes, "web")), 6)
}

func TestJobsAreNotSpreadAtAPrice(t *testing.T) {
	c := scenario.New(twoSizes(1.02, "a")).Add(scenario.Pods("batch", 4, "1", ownedBy("Job")))
	assert.Equal(t, []string{"large"}, typesOf(placed(t, c)))
}

func TestRunningReplicasCount(t *testing.T) {
	c := scenario.New(twoSizes(1.02, "a", "b"))
	web := scenario.Pods("web", 4, "2")
	for i, pod := range web[:2] {
		pod.Spec.NodeName = fmt.Sprint("theirs-", i)
		delete(c.AddNode(pod.Spec.NodeName, scenario.MachineOf(c.Pools[0], "small", "a")).Labels, api.LabelNodePool)
	}
	plan := placed(t, c.Add(web))
	assert.Equal(t, []string{"large"}, typesOf(plan), "the workload is on several nodes already")
	assert.Equal(t, []string{"b", "b"}, zonesOf(plan))
}

func TestSpreadingKeepsToLimitsAndAffinity(t *testing.T) {
	limited := scenario.New(twoSizes(1.01, "a")).Add(scenario.Pods("web", 4, "1"))
	limited.Options.MaxNodes, limited.Options.NearTie = 1, 0
	assert.Len(t, placed(t, limited).Nodes, 1)

	tied := scenario.New(twoSizes(1.01, "a"))
	tied.Add(scenario.Pods("pair", 2, "500m", scenario.Joins(scenario.Term(host, "pair"))), scenario.Pods("web", 3, "1"))
	plan := placed(t, tied)
	assert.Equal(t, []int{2}, replicasByNode(plan.Nodes, "pair"))
	assert.Equal(t, []int{1, 2}, replicasByNode(plan.Nodes, "web"))
}

func TestSpreadingAddsAtMostThreePercent(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c := scenario.Random(seed)
		require.LessOrEqual(t, c.Solve().Price(), withoutOwners(c).Solve().Price()*1.03+1e-6)
	})
}

func TestNoServiceOfALargePlanIsOnOneNode(t *testing.T) {
	c := scenario.Cloud(api.OnDemand).AddWorkloads(scenario.Services(600))
	plan := c.Solve()
	apps := map[string]bool{}
	for _, pod := range c.Pending {
		apps[pod.Labels["app"]] = true
	}
	for app := range apps {
		counts := replicasByNode(plan.Nodes, app)
		assert.True(t, len(counts) > 1 || counts[0] == 1, "%s is on one node", app)
	}
}

// replacing returns a trial of a cluster whose one node, of a type that is dear, runs four replicas.
func replacing(capacityType string, options scheduler.Options) (*scheduler.Trial, scheduler.Question) {
	c := scenario.New(twoSizes(1.02, "a"))
	c.Pools[0].InstanceTypes = append(c.Pools[0].InstanceTypes, scenario.Type("dear", 4, 16, 5, "a"))
	c.AddNode("old", scenario.MachineOf(c.Pools[0], "dear", "a")).Labels[api.LabelCapacityType] = capacityType
	s := c.Add(scenario.Pods("web", 4, "1", scenario.On("old"))).Snapshot()
	return scheduler.NewTrial(s, movable(s.Nodes), options), scheduler.Question{Leaving: s.Nodes}
}

func TestReplacementsAreSpreadWithinTheirCeiling(t *testing.T) {
	trial, q := replacing(api.OnDemand, scheduler.DefaultOptions())
	for ceiling, want := range map[float64][]int{math.Inf(1): {2, 2}, 2.05: {2, 2}, 2.03: {4}} {
		answer, nodes, ok := trial.Plan(q, ceiling)
		require.True(t, ok)
		assert.Equal(t, want, replicasByNode(nodes, "web"))
		assert.InDelta(t, (&scheduler.Plan{Nodes: nodes}).Price(), answer.Price, 1e-9)
	}
}

func TestNoSpotToSpotBarsOnlyTheConsolidationOfSpotNodes(t *testing.T) {
	options := scheduler.DefaultOptions()
	trial, q := replacing(api.Spot, options)
	q.Optional = true
	assert.Nil(t, trial.Ask(q).Stranded)

	options.NoSpotToSpot = true
	trial, q = replacing(api.Spot, options)
	_, _, drifts := trial.Plan(q, math.Inf(1))
	assert.True(t, drifts)
	q.Optional = true
	assert.NotNil(t, trial.Ask(q).Stranded)
	_, _, consolidates := trial.Plan(q, 4)
	assert.False(t, consolidates)

	trial, q = replacing(api.OnDemand, options)
	q.Optional = true
	assert.Nil(t, trial.Ask(q).Stranded)
}
