package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func TestSpreadIgnoresTheZonesOfPoolsThatThePodCannotUse(t *testing.T) {
	c := scenario.New(sizes("x"), sizes("y", "a", "b", "c", "d", "e", "f"))
	pods := scenario.Pods("web", 7, "1", scenario.Selects(api.LabelNodePool, "x"), scenario.Spreads(zone))
	for i, name := range []string{"a", "b", "c"} {
		fill(c, name, name, pods[2*i], pods[2*i+1])
	}
	plan := placed(t, c.Add(pods[6:]))
	require.Len(t, plan.Nodes, 1)
	assert.Equal(t, "x", plan.Nodes[0].Pool.Name)
}

func TestAZoneWithoutOfferingsIsAWarningAndNoDomain(t *testing.T) {
	c := scenario.New(sizes("good"), sizes("bad"))
	scenario.Require(c.Pools[1], zone, v1.In, "a", "nowhere")
	plan := placed(t, c.Add(scenario.Pods("web", 6, "1", scenario.Spreads(zone))))
	assert.Equal(t, []string{"a", "a", "b", "b", "c", "c"}, zonesOf(plan))
	require.Len(t, plan.Warnings, 1)
	assert.Equal(t, "bad", plan.Warnings[0].Pool.Name)
	assert.Contains(t, plan.Warnings[0].Message, "nowhere")
	assert.Equal(t, plan.Warnings, scheduler.PoolWarnings(c.Pools[1]))
}

func TestASpreadPodFollowsItsVolume(t *testing.T) {
	c, pods := scenario.New(sizes("main")), scenario.Pods("db", 5, "1", scenario.Spreads(zone))
	for i, name := range []string{"a", "a", "b", "b", "c"} {
		scenario.Mounts(c.AddVolume("default", pods[i].Name, name).Name)(pods[i])
		if i > 0 {
			fill(c, fmt.Sprint("node", i), name, pods[i])
		}
	}
	assert.Equal(t, []string{"a"}, zonesOf(placed(t, c.Add(pods[:1]))))
}

func TestPodsThatNeedOneZoneAreBoughtForOnce(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("pair", 2, "8", scenario.Joins(scenario.Term(zone, "pair"))))
	first := placed(t, c)
	require.Len(t, first.Nodes, 2)
	for _, node := range first.Nodes {
		assert.Equal(t, []string{first.Nodes[0].Offering.Zone}, node.Order().Choices[0].Zones)
	}
	second := c.Order(first).Solve()
	assert.Empty(t, second.Nodes)
	assert.Len(t, second.Slotted, 2)
}

func TestAVolumeDecidesTheZoneOfAWholeGroup(t *testing.T) {
	for name, joins := range map[string][2]bool{"both ask": {true, true}, "the one with the volume asks": {true}, "the other asks": {false, true}} {
		t.Run(name, func(t *testing.T) {
			c := scenario.New(sizes("main"))
			c.AddNode("roomy", scenario.MachineOf(c.Pools[0], "large", "a"))
			pods := append(scenario.Pods("stateful", 1, "1", scenario.Mounts(c.AddVolume("default", "data", "c").Name)), scenario.Pods("other", 1, "8")...)
			for i, pod := range pods {
				term := scenario.Term(zone, pods[1-i].Labels["app"])
				if joins[0] && joins[1] {
					pod.Labels["group"], term.LabelSelector.MatchLabels = "one", map[string]string{"group": "one"}
				}
				if joins[i] {
					scenario.Joins(term)(pod)
				}
			}
			assert.Equal(t, []string{"c", "c"}, zonesOf(placed(t, c.Add(pods))))
		})
	}
}

func TestPodsThatMustShareANodeGetOneWithRoomForAll(t *testing.T) {
	c := scenario.New(sizes("main"))
	c.AddNode("tight", scenario.MachineOf(c.Pools[0], "small", "a"))
	c.Add(scenario.Pods("cache", 1, "1"), scenario.Pods("web", 3, "2", scenario.Joins(scenario.Term(host, "cache"))))
	assert.Equal(t, []string{"large"}, typesOf(placed(t, c)))
}

func TestEachPodGetsItsCompanionBeforeOthersFillTheNode(t *testing.T) {
	c := scenario.New(sizes("main"))
	for i := range 12 {
		cache, web := fmt.Sprint("cache", i), fmt.Sprint("web", i)
		c.Add(scenario.Pods(cache, 3, "1", scenario.Avoids(scenario.Term(host, cache))),
			scenario.Pods(web, 3, "2", scenario.Joins(scenario.Term(host, cache)), scenario.Avoids(scenario.Term(host, web))))
	}
	assert.Len(t, placed(t, c).Order, 72)
}

func TestAffinityToAPodBelowTheCutoffIsMet(t *testing.T) {
	c := scenario.New(sizes("main"))
	c.Options.PriorityCutoff = -10
	c.AddNode("spare", scenario.MachineOf(c.Pools[0], "small", "b"))
	c.Add(scenario.Pods("cache", 1, "1", scenario.Priority(-100)), scenario.Pods("web", 1, "4", scenario.Joins(scenario.Term(zone, "cache"))))
	assert.Equal(t, []string{"b"}, zonesOf(placed(t, c)))
}

func TestPodsOnMissingNodesAreNotCounted(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 3, "1", scenario.Spreads(zone)))
	for _, pod := range scenario.Pods("web", 4, "1", scenario.Spreads(zone), scenario.On("gone")) {
		pod.Name += "-leaked"
		c.Pods = append(c.Pods, pod)
	}
	assert.Equal(t, []string{"a", "b", "c"}, zonesOf(placed(t, c)))
}

func TestHostnameSpreadGetsANodeForEachPodOnce(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 5, "100m", scenario.Spreads(host)))
	plan := placed(t, c)
	assert.Len(t, plan.Nodes, 5)
	assert.Empty(t, c.Order(plan).Solve().Nodes)
}

func TestANodeOfATaintedPoolAddsItsZoneToASpread(t *testing.T) {
	c := scenario.New(sizes("main", "a", "b"), sizes("special", "c"))
	c.Pools[1].Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
	c.Add(scenario.Pods("web", 4, "1", scenario.Spreads(zone)))
	assert.Equal(t, []string{"a", "a", "b", "b"}, zonesOf(placed(t, c)))

	plan := solved(t, c.Add(scenario.Pods("job", 1, "1", scenario.Tolerates("special"), scenario.Selects(zone, "c"))))
	assert.Equal(t, []string{"a", "b", "c"}, zonesOf(plan))
	assert.Contains(t, plan.Unschedulable[0].Reason(), "until c gets a pod")
}

func TestThePolicyDecidesOnPreferredAntiAffinity(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 100, "50m", scenario.RatherAvoids(100, scenario.Term(host, "web"))))
	assert.Len(t, placed(t, c).Nodes, 100)
	c.Options.MaxNodes = 10
	assert.Len(t, placed(t, c).Nodes, 10)
	c.Options.IgnorePreferences = true
	assert.LessOrEqual(t, len(placed(t, c).Nodes), 2)
}

func TestPreferencesAreGivenUpByWeight(t *testing.T) {
	prefers := func(weight int32, name string) scenario.Option {
		return scenario.Prefers(weight, scenario.NodeTerm(zone, corev1.NodeSelectorOpIn, name))
	}
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1", prefers(10, "b"), prefers(90, "c")))
	assert.Equal(t, []string{"c"}, zonesOf(placed(t, c)))
	c = scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1", prefers(10, "b"), prefers(90, "nowhere")))
	assert.Equal(t, []string{"b"}, zonesOf(placed(t, c)), "a wish that nothing meets does not cost the others")
}

func TestAPreferNoScheduleTaintIsTheLastResort(t *testing.T) {
	c := scenario.New(sizes("shy"), scenario.Pool("plain", scenario.Type("dear", 2, 8, 1, "a")))
	c.Pools[0].Spec.Taints = []corev1.Taint{{Key: "shy", Effect: corev1.TaintEffectPreferNoSchedule}}
	plan := placed(t, c.Add(scenario.Pods("little", 1, "1"), scenario.Pods("big", 1, "8")))
	assert.ElementsMatch(t, []string{"dear", "large"}, typesOf(plan))
}

func TestAChainOfAffinitiesStartsWhereItsLastPodCanRun(t *testing.T) {
	c := scenario.New(sizes("main")).Add(
		scenario.Pods("db", 1, "8"),
		scenario.Pods("api", 1, "8", scenario.Joins(scenario.Term(zone, "db"))),
		scenario.Pods("web", 1, "8", scenario.Joins(scenario.Term(zone, "api")), scenario.Selects(zone, "c")))
	assert.Equal(t, []string{"c", "c", "c"}, zonesOf(placed(t, c)))
}
