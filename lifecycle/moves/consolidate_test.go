package moves_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func TestANodeIsSplitIntoTwoThatCostLess(t *testing.T) {
	c := clusterOf(pool("default", one, four, eight))
	c.node("big", "eight", pods("large", 1, "4"), pods("small", 1, "1"))
	decision := c.decide()
	assert.Equal(t, []string{"big"}, removed(decision))
	assert.ElementsMatch(t, []string{"four", "one"}, bought(decision))
	assert.InDelta(t, 0.3, decision.Moves[0].Saving, 1e-9)
}

func TestThreeNodesAreReplacedByTwo(t *testing.T) {
	c := clusterOf(pool("default", four, scenario.Type("five", 5, 40, 0.45, "a")))
	for i := range 3 {
		c.node(fmt.Sprint("node", i), "four", pods("web", 2, "1600m"))
	}
	decision := c.decide()
	assert.Len(t, removed(decision), 3)
	assert.Equal(t, []string{"five", "five"}, bought(decision))
}

func TestIsolatedPoolsMergeInOnePass(t *testing.T) {
	c := clusterOf(pool("x", eight), pool("y", eight))
	for _, p := range c.Pools {
		name := p.Spec.Name
		for _, suffix := range []string{"1", "2"} {
			c.nodeOf(scenario.MachineOf(p, "eight", "a"), name+suffix, pods(name, 3, "1", scenario.Selects(api.LabelNodePool, name)))
		}
	}
	decision := c.decide()
	assert.Equal(t, []string{"x1", "y1"}, removed(decision))
	assert.Empty(t, bought(decision))
}

func TestTwoPoolsDoNotCountOnTheSameRoom(t *testing.T) {
	c := clusterOf(pool("x", four), pool("y", four))
	c.node("host", "four", pods("fixed", 1, "1", annotated(api.AnnotationDoNotDisrupt, "true")))
	for _, p := range c.Pools {
		c.nodeOf(scenario.MachineOf(p, "four", "a"), p.Spec.Name, pods("web", 1, "3"))
	}
	assert.Equal(t, []string{"x"}, removed(c.decide()))
}

func TestTheNodeThatIsCheaperToDisruptGoes(t *testing.T) {
	for name, dear := range map[string][]*corev1.Pod{
		"more pods":     pods("dear", 50, "40m"),
		"priority":      pods("dear", 2, "1", scenario.Priority(1_000_000)),
		"deletion cost": pods("dear", 2, "1", annotated(corev1.PodDeletionCost, "5000")),
	} {
		t.Run(name, func(t *testing.T) {
			c := clusterOf(pool("default", eight))
			c.node("a-dear", "eight", dear)
			c.node("b-cheap", "eight", pods("cheap", 2, "2"))
			assert.Equal(t, []string{"b-cheap"}, removed(c.decide()))
		})
	}
}

func TestAPodThatFitsNoPoolStopsNoOtherNodeFromShrinking(t *testing.T) {
	c := clusterOf(pool("default", one, four, eight))
	c.Add(pods("huge", 1, "100"))
	c.node("odd", "eight", pods("picky", 1, "100m", scenario.Selects("rack", "7"))).Labels["rack"] = "7"
	c.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "odd", Effect: corev1.TaintEffectNoSchedule}}
	c.node("oversized", "eight", pods("web", 1, "1"))
	decision := c.decide()
	assert.Equal(t, []string{"oversized"}, removed(decision))
	assert.Equal(t, []string{"one"}, bought(decision))
	assert.Contains(t, c.explain("odd"), "default/picky-0-odd")
}

func withSpot(t cloud.InstanceType, price float64) cloud.InstanceType {
	t.Offerings = append(slices.Clone(t.Offerings), cloud.Offering{Zone: "a", CapacityType: api.Spot, Price: price})
	return t
}

func TestOnDemandIsReplacedBySpotAndSpotByCheaperSpot(t *testing.T) {
	c := clusterOf(pool("default", withSpot(four, 0.15), withSpot(eight, 0.3)))
	c.node("full", "four", pods("web", 4, "1"))
	decision := c.decide()
	require.Equal(t, []string{"four"}, bought(decision))
	assert.Equal(t, api.Spot, decision.Moves[0].Replacements[0].Offering.CapacityType)

	c = clusterOf(c.Pools...)
	c.node("spot", "eight", pods("web", 4, "1")).Labels[api.LabelCapacityType] = api.Spot
	decision = c.decide()
	require.Equal(t, []string{"four"}, bought(decision))
	assert.InDelta(t, 0.15, decision.Moves[0].Saving, 1e-9)
}

func TestNoFallbackOfAReplacementCostsAsMuchAsTheNode(t *testing.T) {
	c := clusterOf(pool("default", four, scenario.Type("six", 6, 48, 0.6, "a"), eight, scenario.Type("sixteen", 16, 128, 1.6, "a")))
	c.node("node", "eight", pods("web", 1, "3"))
	var types []string
	for _, choice := range c.decide().Moves[0].Replacements[0].Order().Choices {
		types = append(types, choice.InstanceType)
	}
	assert.Equal(t, []string{"four", "six"}, types)

	scenario.Require(c.Pools[0], corev1.LabelInstanceTypeStable, v1.Exists).MinValues = new(int32(3))
	assert.Empty(t, c.decide().Moves)
	assert.Contains(t, c.explain("node"), "minValues")
}

func TestEachPolicyAsksForItsOwnSaving(t *testing.T) {
	for policy, moved := range map[v1.ConsolidationPolicy][2]bool{
		v1.WhenEmpty: {false, false}, v1.Balanced: {false, true}, v1.WhenEmptyOrUnderutilized: {true, true},
	} {
		for i, price := range []float64{0.64, 0.2} {
			c := clusterOf(pool("default", eight, scenario.Type("other", 8, 64, price, "a")))
			c.spec().Policy = policy
			c.node("node", "eight", pods("web", 8, "1"))
			assert.Equal(t, moved[i], len(c.decide().Moves) > 0, "%s, for a machine at %v", policy, price)
		}
	}
}

func TestASavingIsExpectedToLastAsLongAsThePoolHasNotGrown(t *testing.T) {
	c := clusterOf(pool("default", eight, scenario.Type("other", 8, 64, 0.6, "a")))
	claim := c.claim(c.node("node", "eight", pods("web", 8, "1")))
	claim.CreationTimestamp.Time, c.Nodes[0].CreationTimestamp.Time = now.Add(-15*time.Minute), now.Add(-15*time.Minute)
	assert.Equal(t, "a move does not pay back: the move saves 0.2000 USD/h, or 0.0500 USD in the 15m that this is expected to last; "+
		"its evictions (8) cost 0.0667 USD, and the overlap 0.0100. It will in about 8 min, unless the pool grows", c.explain("node"))
	assert.Equal(t, now.Add(time.Minute), c.decide().Recheck)
	assert.Len(t, moves.Decide(c.at(now.Add(9*time.Minute))).Moves, 1)

	claim.Annotations = map[string]string{api.AnnotationReplacement: "true"}
	assert.Regexp(t, "about to be removed.*0.2000 USD in the 60m", c.explain("node"), "a move's replacement is no growth")
}

func TestAnEvictionThatLeavesAServiceWithoutAPodCostsFarMore(t *testing.T) {
	c := clusterOf(pool("default", four, eight))
	c.node("node", "eight", pods("db", 1, "3"))
	require.Len(t, c.decide().Moves, 1)
	key := c.Snapshot().Nodes[0].Pods[0].Workload()
	c.workloads = map[scheduler.WorkloadKey]*scheduler.Workload{key: {WorkloadSpec: scheduler.WorkloadSpec{Key: key, Replicas: 1}}}
	assert.Contains(t, c.explain("node"), "its evictions (1) cost 0.6667 USD")
}

func TestAFullPoolIsNotEmptiedIntoOneOfLowerWeight(t *testing.T) {
	c := clusterOf(pool("prepaid", four), pool("spot", scenario.Type("cheap", 4, 32, 0.1, "a")))
	c.spec().Weight, c.spec().Limits = 50, scenario.Resources("cpu", "8")
	c.node("a", "four", pods("a", 1, "4"))
	c.node("b", "four", pods("b", 1, "4"))
	assert.Empty(t, c.decide().Moves)
	assert.Contains(t, c.explain("a"), "a pool of lower weight")
	c.spec().Weight = 0
	assert.NotEmpty(t, c.decide().Moves)
}

func TestAPodBelowThePriorityCutoffKeepsNoNode(t *testing.T) {
	for _, conditions := range [][]string{nil, {v1.ConditionDrifted}} {
		c := clusterOf(pool("default", one, eight))
		c.Options.PriorityCutoff = -10
		c.claim(c.node("node", "eight", pods("web", 1, "1"), pods("filler", 1, "2", scenario.Priority(-1000))), conditions...)
		assert.Equal(t, []string{"one"}, bought(c.decide()))
	}
}

func TestAWorkloadIsGatheredOnOneNodeOnlyForMoreThanThreePercent(t *testing.T) {
	c := clusterOf(pool("default", one, eight))
	c.node("a", "one", pods("web", 1, "400m"))
	c.node("b", "one", pods("web", 1, "400m"))
	for i := range 5 {
		assert.Equal(t, i < 4, len(c.decide().Moves) > 0, "beside %d large nodes", i)
		c.node(fmt.Sprint("full", i), "eight", pods("fixed", 1, "8"))
	}
	assert.Contains(t, c.explain("a"), "all replicas of a workload on one node")
}

func TestAMoveInOnePoolHoldsNoOther(t *testing.T) {
	c := clusterOf(pool("slow", four), pool("other", one, eight))
	inMove(c.node("moving", "four", pods("slow", 1, "4")), api.Drifted, api.Draining)
	c.nodeOf(scenario.MachineOf(c.Pools[1], "eight", "a"), "oversized", pods("web", 1, "1", scenario.Selects(api.LabelNodePool, "other")))
	c.Nodes[1].Spec.Taints = []corev1.Taint{{Key: "other", Effect: corev1.TaintEffectNoSchedule}}
	situation := c.at(now)
	key := situation.Snapshot.Nodes[0].Pods[0].Workload()
	situation.Evictions = api.Evictions{string(key): {Ready: 2, Count: 1, SuccessorsFrom: now, At: now, Pool: "NodePool/slow", Cause: api.Drifted}}
	assert.Equal(t, []string{"oversized"}, removed(moves.Decide(situation)))
}

func TestTimersSpareANodeUntilTheyEnd(t *testing.T) {
	for want, test := range map[string]struct {
		change func(*cluster)
		left   time.Duration
	}{
		"consolidateAfter":         {func(c *cluster) { c.spec().ConsolidateAfter = new(25 * time.Hour) }, time.Hour},
		api.AnnotationDoNotDisrupt: {func(c *cluster) { annotated(api.AnnotationDoNotDisrupt, "26h")(c.Pods[0]) }, 2 * time.Hour},
	} {
		t.Run(want, func(t *testing.T) {
			c := clusterOf(pool("default", one, eight))
			c.node("node", "eight", pods("web", 1, "1"))
			test.change(c)
			end := now.Add(test.left)
			assert.Contains(t, c.explain("node"), want)
			assert.Contains(t, c.explain("node"), "until "+api.EncodeTime(end))
			assert.Equal(t, end, c.decide().Recheck.UTC())
			assert.Empty(t, moves.Decide(c.at(end.Add(-time.Second))).Moves)
			assert.Len(t, moves.Decide(c.at(end)).Moves, 1)
		})
	}
}

func TestWhatKeepsAWastefulNode(t *testing.T) {
	for want, change := range map[string]func(*cluster){
		"first and second":        func(c *cluster) { c.pdb("first", "web", 1); c.pdb("second", "web", 1) },
		"default/tight allows no": func(c *cluster) { c.pdb("tight", "web", 0) },
		"no controller":           func(c *cluster) { c.Pods[0].OwnerReferences = nil },
		"tolerates the taint":     func(c *cluster) { scenario.Tolerates("")(c.Pods[0]) },
		"safe-to-evict":           func(c *cluster) { annotated(api.AnnotationSafeToEvict, "false")(c.Pods[0]) },
		"scale-down-disabled":     func(c *cluster) { c.Nodes[0].Annotations[api.AnnotationScaleDownDisabled] = "true" },
		"cordoned":                func(c *cluster) { c.Nodes[0].Spec.Unschedulable = true },
		"paused":                  func(c *cluster) { c.spec().Settings.Paused = true },
		"outside":                 func(c *cluster) { c.spec().Settings.Windows = "0 22 * * * for 6h in Europe/Berlin" },
		"the budget of 0":         func(c *cluster) { c.spec().Budgets = []v1.Budget{{Nodes: "0"}} },
		"does not consolidate":    func(c *cluster) { c.spec().ConsolidateAfter = nil },
		"pending pod":             func(c *cluster) { c.Add(pods("coming", 1, "1")) },
		"could not be sure":       func(c *cluster) { c.spec().Limits = scenario.Resources("cpu", "8") },
	} {
		t.Run(want, func(t *testing.T) {
			c := clusterOf(pool("default", one, eight))
			c.node("node", "eight", pods("web", 1, "1"))
			require.Contains(t, c.explain("node"), "about to be removed")
			change(c)
			assert.Empty(t, c.decide().Moves)
			assert.Contains(t, c.explain("node"), want)
		})
	}
}

func TestAMoveTakesWhatTheBudgetAllowsAndNamesTheRest(t *testing.T) {
	c := clusterOf(pool("default", eight))
	c.spec().Budgets = []v1.Budget{{Nodes: "10%"}}
	for i := range 16 {
		c.node(fmt.Sprint("node", i), "eight", pods("web", 4, "1"))
	}
	decision := c.decide()
	assert.Len(t, removed(decision), 2)
	assert.Empty(t, bought(decision))
	require.NotEmpty(t, decision.Moves[0].Later)
	assert.Contains(t, c.explain(decision.Moves[0].Later[0].Name), "but the budget of 10% allows 2 at once")
}

func TestAMoveThatOnlyAPerfectPackingAllowsIsNotMade(t *testing.T) {
	c := clusterOf(pool("default", eight))
	fixed := annotated(api.AnnotationDoNotDisrupt, "true")
	c.node("room-for-4", "eight", pods("fixed", 1, "4", fixed))
	c.node("room-for-3", "eight", pods("fixed", 1, "5", fixed))
	// The 3 would fit beside the 5, but kube-scheduler puts it on the emptier node, which strands a 2.
	c.node("node", "eight", pods("three", 1, "3"), pods("two", 2, "2"))
	situation := c.at(now)
	situation.Steer = false
	assert.Empty(t, moves.Decide(situation).Moves)
}

func TestPreferencesCountAsTheyDoAtLaunch(t *testing.T) {
	for _, ignore := range []bool{false, true} {
		c := clusterOf(pool("default", one, eight))
		c.Options.IgnorePreferences = ignore
		apart := scenario.RatherAvoids(100, scenario.Term(scenario.Host, "web"))
		for _, planned := range c.Clone().Add(pods("web", 100, "100m", apart)).Solve().Nodes {
			c.node(planned.Name, planned.InstanceType.Name, pods("web", len(planned.Pods), "100m", apart))
		}
		assert.Equal(t, ignore, len(c.Nodes) < 100)
		assert.Empty(t, c.decide().Moves)
		if !ignore {
			c.Options.IgnorePreferences = true
			assert.NotEmpty(t, c.decide().Moves)
		}
	}
}

func TestNoMovePartsPodsThatNeedTheSameZone(t *testing.T) {
	for _, stays := range []int{0, 1} {
		c := clusterOf(pool("default", one, eight))
		c.AddVolume("default", "data", "c")
		both := [][]*corev1.Pod{pods("a", 1, "1", scenario.Mounts("data")), pods("b", 1, "1", scenario.Joins(scenario.Term(scenario.Zone, "a")))}
		c.node("roomy", "eight", pods("fixed", 1, "1", annotated(api.AnnotationDoNotDisrupt, "true")))
		c.nodeOf(scenario.MachineOf(c.Pools[0], "one", "c"), "stays", both[stays])
		c.nodeOf(scenario.MachineOf(c.Pools[0], "eight", "c"), "oversized", both[1-stays])
		decision := c.decide()
		if stays == 0 {
			require.Equal(t, []string{"one"}, bought(decision))
		}
		for _, move := range decision.Moves {
			// Without a replacement, only the small node's pod has a place in that zone.
			require.True(t, len(move.Replacements) > 0 || move.Nodes[0].Name == "stays")
			for _, planned := range move.Replacements {
				assert.Equal(t, []string{"c"}, planned.Order().Choices[0].Zones)
			}
		}
	}
}

func TestAPodThatAnotherNeedsBesideItStays(t *testing.T) {
	c := clusterOf(pool("default", one, eight))
	c.node("cache", "eight", pods("cache", 1, "1"))
	c.node("web", "one", pods("web", 1, "1", scenario.Joins(scenario.Term(scenario.Zone, "cache")), annotated(api.AnnotationDoNotDisrupt, "true")))
	c.nodeOf(scenario.MachineOf(c.Pools[0], "eight", "b"), "elsewhere", pods("fixed", 1, "7", annotated(api.AnnotationDoNotDisrupt, "true")))
	assert.Empty(t, c.decide().Moves)
}

func TestHeadroomAndTheMinimumAreLeftAlone(t *testing.T) {
	c := clusterOf(pool("default", four))
	c.node("a", "four", pods("web", 2, "1"))
	c.node("b", "four", pods("web", 1, "1"))
	c.spec().Settings.Headroom = scenario.Resources("cpu", "1")
	assert.Len(t, removed(c.decide()), 1)
	c.spec().Settings.Headroom = scenario.Resources("cpu", "2")
	assert.Empty(t, c.decide().Moves)
	c.spec().Settings = api.Settings{MinNodes: 2}
	assert.Empty(t, c.decide().Moves)
	assert.Equal(t, "the pool keeps 2 nodes", c.explain("b"))
}
