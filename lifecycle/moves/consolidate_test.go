package moves_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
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
		name := p.Provisioner.Name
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
		c.nodeOf(scenario.MachineOf(p, "four", "a"), p.Provisioner.Name, pods("web", 1, "3"))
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

func TestOfTwoEqualNodesTheOneNearerItsEndGoes(t *testing.T) {
	c := clusterOf(pool("default", eight))
	c.claim(c.node("a", "eight", pods("web", 3, "1"))).Spec.ExpireAfter = "720h"
	c.claim(c.node("b", "eight", pods("web", 3, "1"))).Spec.ExpireAfter = "25h"
	assert.Equal(t, []string{"b"}, removed(c.decide()))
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
			c.provisioner().Policy = policy
			c.node("node", "eight", pods("web", 8, "1"))
			assert.Equal(t, moved[i], len(c.decide().Moves) > 0, "%s, for a machine at %v", policy, price)
		}
	}
}

func TestASlightSavingMovesNoNodeThatRunsWhatItWasBoughtFor(t *testing.T) {
	c := clusterOf(pool("default", eight, scenario.Type("other", 8, 64, 0.64, "a")))
	claim := c.claim(c.node("node", "eight", pods("web", 7, "1")))
	claim.Spec.Resources.Requests = scenario.Resources("cpu", "7")
	assert.Contains(t, c.explain("node"), "does not repay moving 7 pods")
	claim.Spec.Resources.Requests = scenario.Resources("cpu", "8")
	assert.Equal(t, []string{"node"}, removed(c.decide()))
}

func TestASavingThatIsTinyForThePoolStartsNothing(t *testing.T) {
	c := clusterOf(pool("default", one, eight))
	for i := range 10 {
		c.node(fmt.Sprint("full", i), "eight", pods("web", 1, "7500m"))
	}
	c.node("tail", "one", pods("tiny", 1, "200m"))
	assert.Empty(t, c.decide().Moves)
	assert.Contains(t, c.explain("tail"), "--consolidation-min-saving")
	situation := c.at(now)
	situation.MinSaving = 0
	assert.Equal(t, []string{"tail"}, removed(moves.Decide(situation)))
}

func TestTimersSpareANodeUntilTheyEnd(t *testing.T) {
	for want, test := range map[string]struct {
		change func(*cluster)
		left   time.Duration
	}{
		"minimum node age": {func(c *cluster) { c.Nodes[0].CreationTimestamp.Time = now.Add(-30 * time.Second) }, 90 * time.Second},
		"cooling down": {func(c *cluster) {
			c.Nodes[0].Annotations[api.AnnotationReceived] = api.Encode(api.Receipt{At: now.Add(-10 * time.Minute)})
		}, 20 * time.Minute},
		"consolidateAfter":         {func(c *cluster) { c.provisioner().ConsolidateAfter = new(25 * time.Hour) }, time.Hour},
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
		"paused":                  func(c *cluster) { c.provisioner().Settings.Paused = true },
		"outside":                 func(c *cluster) { c.provisioner().Settings.Windows = "0 22 * * * for 6h in Europe/Berlin" },
		"the budget of 0":         func(c *cluster) { c.provisioner().Budgets = []v1.Budget{{Nodes: "0"}} },
		"does not consolidate":    func(c *cluster) { c.provisioner().ConsolidateAfter = nil },
		"pending pod":             func(c *cluster) { c.Add(pods("coming", 1, "1")) },
		"could not be sure":       func(c *cluster) { c.provisioner().Limits = scenario.Resources("cpu", "8") },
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

func TestACampaignFencesTheNodesThatTheBudgetLeavesForLater(t *testing.T) {
	c := clusterOf(pool("default", eight))
	c.provisioner().Budgets = []v1.Budget{{Nodes: "10%"}}
	for i := range 16 {
		c.node(fmt.Sprint("node", i), "eight", pods("web", 4, "1"))
	}
	decision := c.decide()
	assert.Len(t, removed(decision), 2)
	assert.Len(t, decision.Queued, 6)
	assert.Empty(t, bought(decision))
	assert.Contains(t, c.explain(decision.Queued[0].Name), "waits for its turn")
}

func TestAMoveThatOnlyAPerfectPackingAllowsIsNotMade(t *testing.T) {
	c := clusterOf(pool("default", eight))
	fixed := annotated(api.AnnotationDoNotDisrupt, "true")
	c.node("room-for-4", "eight", pods("fixed", 1, "4", fixed))
	c.node("room-for-3", "eight", pods("fixed", 1, "5", fixed))
	// The 3 would fit beside the 5, but kube-scheduler puts it on the emptier node, which strands a 2.
	c.node("node", "eight", pods("three", 1, "3"), pods("two", 2, "2"))
	assert.Empty(t, c.decide().Moves)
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
			require.NotEmpty(t, move.Replacements)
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
	c.provisioner().Settings.Headroom = scenario.Resources("cpu", "1")
	assert.Len(t, removed(c.decide()), 1)
	c.provisioner().Settings.Headroom = scenario.Resources("cpu", "2")
	assert.Empty(t, c.decide().Moves)
	c.provisioner().Settings = api.Settings{MinNodes: 2}
	assert.Empty(t, c.decide().Moves)
	assert.Equal(t, "the pool keeps 2 nodes", c.explain("b"))
}

func TestRepackedPricesThePodsFromNothing(t *testing.T) {
	c := clusterOf(pool("default", one, four, eight))
	c.node("a", "eight", pods("web", 1, "3"))
	c.node("b", "eight", pods("job", 1, "1"))
	repacked := moves.Repacked(c.at(now))
	assert.InDelta(t, 1.6, repacked.Price, 1e-9)
	assert.InDelta(t, 0.4, repacked.FreshPrice, 1e-9)
	assert.Equal(t, []int{2, 1, 0}, []int{repacked.Nodes, repacked.FreshNodes, repacked.Unplaced})
}

func TestTheFenceWaitsForTheBudgetButNotForADeletionThatHangs(t *testing.T) {
	c := clusterOf(pool("default", eight))
	c.provisioner().Budgets = []v1.Budget{{Nodes: "1"}}
	c.node("going", "eight").DeletionTimestamp = &metav1.Time{Time: now}
	c.node("fenced", "eight", pods("web", 1, "1")).Spec.Taints = []corev1.Taint{lifecycle.NoSchedule(api.TaintQueued)}
	assert.Equal(t, []string{"fenced"}, names(c.decide().Queued))
	assert.Empty(t, moves.Decide(c.at(now.Add(5*time.Minute))).Queued)
}
