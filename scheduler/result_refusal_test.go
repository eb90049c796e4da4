package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func TestARefusalNamesItsCause(t *testing.T) {
	type change = func(*scenario.Case)
	pod := func(option scenario.Option) change { return func(c *scenario.Case) { option(c.Pending[0]) } }
	for _, test := range []struct {
		code   scheduler.Code
		says   string
		change change
	}{
		{scheduler.TooLarge, "needs 200 CPU; the largest allowed type, large, has 7.9 free", pod(scenario.Asks("cpu", "200"))},
		{scheduler.TooLarge, "needs 40Gi memory; the largest allowed type, large, has 32Gi", pod(scenario.Asks("memory", "40Gi"))},
		{scheduler.TooLarge, "needs 1 example.com/gpu; no allowed type has any", pod(scenario.Asks("example.com/gpu", "1"))},
		{scheduler.NoMatch, "zone=z, and it offers only a, b, c", pod(scenario.Selects(zone, "z"))},
		{scheduler.NoMatch, "its nodes have no label colour", pod(scenario.Selects("colour", "red"))},
		{scheduler.NoMatch, "has no valid term", pod(scenario.Needs(corev1.NodeSelectorTerm{}))},
		{scheduler.DaemonConflict, "the DaemonSet default/proxy holds host port 8080/TCP", pod(scenario.Port(8080))},
		{scheduler.DaemonConflict, "from the DaemonSet default/proxy", pod(scenario.Avoids(scenario.Term(host, "proxy")))},
		{scheduler.Topology, "needs pods with app=db, and none is running", pod(scenario.Joins(scenario.Term(zone, "db")))},
		{scheduler.Topology, "spreads over the label rack, which its nodes lack", pod(scenario.Spreads("rack"))},
		{scheduler.LowPriority, "priority of -100 is below the cutoff of -10", func(c *scenario.Case) {
			c.Options.PriorityCutoff, c.Pending[0].Spec.Priority = -10, new(int32(-100))
		}},
		{scheduler.VolumeUnavailable, "its volume claim data does not exist", pod(scenario.Mounts("data"))},
		{scheduler.Gated, "scheduling gate", pod(func(p *corev1.Pod) { p.Spec.SchedulingGates = make([]corev1.PodSchedulingGate, 1) })},
		{scheduler.DeviceUnavailable, "resource claim", pod(func(p *corev1.Pod) { p.Spec.ResourceClaims = make([]corev1.PodResourceClaim, 1) })},
		{scheduler.Untolerated, "the taint gpu:NoSchedule", func(c *scenario.Case) {
			c.Pools[0].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}},
		{scheduler.NoMatch, "its requirement kubernetes.io/arch=sparc leaves no instance type", func(c *scenario.Case) {
			scenario.Require(c.Pools[0], corev1.LabelArchStable, v1.In, "sparc")
		}},
		{scheduler.TooFewChoices, "minValues asks for 4 values", func(c *scenario.Case) {
			scenario.Require(c.Pools[0], corev1.LabelInstanceTypeStable, v1.Exists).MinValues = new(int32(4))
		}},
		{scheduler.NoPool, "there is no NodePool", func(c *scenario.Case) { c.Pools = nil }},
		{scheduler.NoPool, "is not valid: spec.weight", func(c *scenario.Case) { c.Pools[0].Spec.Problem = "spec.weight" }},
		{scheduler.NoPool, "is being deleted", func(c *scenario.Case) { c.Pools[0].Spec.Deleting = true }},
		{scheduler.NoPool, "fixed number of replicas", func(c *scenario.Case) { c.Pools[0].Spec.Replicas = new(int64(1)) }},
		{scheduler.Paused, "nodes fail to join", func(c *scenario.Case) { c.Pools[0].Paused = "nodes fail to join" }},
		{scheduler.OutOfStock, "out of stock for all 9 offerings", func(c *scenario.Case) { c.Outages = []cloud.Failure{{Kind: cloud.OutOfStock}} }},
		{scheduler.OutOfStock, "quota is reached", func(c *scenario.Case) { c.Outages = []cloud.Failure{{Kind: cloud.Quota}} }},
		{scheduler.LimitReached, "limit of 1 CPU (0 in use)", func(c *scenario.Case) { c.Pools[0].Spec.Limits = scenario.Resources("cpu", "1") }},
		{scheduler.LimitReached, "cap of 0.05 USD per hour", func(c *scenario.Case) { c.Options.MaxPrice = 0.05 }},
	} {
		t.Run(test.says, func(t *testing.T) {
			c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1"))
			c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("proxy", "100m", scenario.Port(8080)))
			test.change(c)
			plan := c.Solve()
			assert.Empty(t, plan.Nodes)
			require.Len(t, plan.Unschedulable, 1)
			assert.Equal(t, test.code, plan.Unschedulable[0].Code)
			assert.Contains(t, plan.Unschedulable[0].Reason(), test.says)
		})
	}
}

func TestObstaclesComeNearestFirst(t *testing.T) {
	c := scenario.New(sizes("elsewhere", "b"), sizes("full"), scenario.Pool("tiny", scenario.Type("nano", 1, 1, 0.01, "a")))
	c.Pools[1].Spec.Limits = scenario.Resources("nodes", "0")
	refusal := c.Add(scenario.Pods("web", 1, "2", scenario.Selects(zone, "a"))).Solve().Unschedulable[0]
	var got []string
	for _, obstacle := range refusal.Obstacles {
		got = append(got, obstacle.Pool.Name+" "+string(obstacle.Code))
	}
	assert.Equal(t, []string{"full LimitReached", "tiny TooLarge", "elsewhere NoMatch"}, got)
	assert.Equal(t, scheduler.LimitReached, refusal.Code)
}
