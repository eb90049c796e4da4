package scheduler_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

var seeds = flag.Uint64("seeds", 300, "how many random cases each property is tried on")

func forEachSeed(t *testing.T, property func(t *testing.T, seed uint64)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { property(t, seed) })
	}
}

func TestPlansAreValidWhicheverChoiceIsLaunched(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c := scenario.Random(seed)
		plan := c.Solve()
		require.Len(t, c.Homes(plan), len(plan.Order))
		require.Len(t, c.Pending, len(plan.Order)+len(plan.Unschedulable))
		last := func(count int) int { return count - 1 }
		for _, pick := range []func(int) int{scenario.First, last, rand.New(rand.NewPCG(seed, 1)).IntN} {
			launched := c.Launch(plan, pick)
			require.NoError(t, launched.Play(plan))
			requireWithinLimits(t, c, launched)
		}
		for _, node := range plan.Nodes {
			require.NotEmpty(t, node.Pods)
			requireAllowedChoices(t, c, node)
		}
	})
}

func requireAllowedChoices(t *testing.T, c *scenario.Case, node *scheduler.PlannedNode) {
	machines := c.Machines(node)
	require.Equal(t, node.InstanceType.Name, machines[0].Type.Name)
	require.Equal(t, node.Offering, machines[0].Offering)
	for _, r := range node.Pool.Requirements {
		values := map[string]bool{}
		for _, m := range machines {
			value, present := scenario.New().AddNode("probe", m).Labels[r.Key]
			require.True(t, r.Allows(value, present), "%s breaks the requirement on %s", m.Type.Name, r.Key)
			values[value] = true
		}
		if r.MinValues != nil {
			require.GreaterOrEqual(t, len(values), int(*r.MinValues))
		}
	}
	for _, m := range machines {
		require.False(t, slices.ContainsFunc(c.Outages, func(f cloud.Failure) bool { return f.Covers(m.Type.Name, m.Offering) }))
	}
}

// usage sums what the nodes of a pool, or of all with an empty name, count for.
func usage(c *scenario.Case, name string) map[string]float64 {
	sums := map[string]float64{}
	for _, node := range c.Nodes {
		owner, instanceType := node.Labels[api.LabelNodePool], node.Labels[corev1.LabelInstanceTypeStable]
		if name != "" && owner != name {
			continue
		}
		pool := c.Pools[slices.IndexFunc(c.Pools, func(p scheduler.Pool) bool { return p.Spec.Name == owner })]
		t := pool.InstanceTypes[slices.IndexFunc(pool.InstanceTypes, func(t cloud.InstanceType) bool { return t.Name == instanceType })]
		offering, _ := t.Offering(node.Labels[scenario.Zone], node.Labels[api.LabelCapacityType])
		sums["nodes"]++
		sums["cpu"] += node.Status.Capacity.Cpu().AsApproximateFloat64()
		sums["price"] += offering.Price
		sums[offering.CapacityType+instanceType+offering.Zone]++
	}
	return sums
}

func requireWithinLimits(t *testing.T, before, after *scenario.Case) {
	within := func(pool, what string, limit float64) {
		require.LessOrEqual(t, usage(after, pool)[what], max(limit, usage(before, pool)[what])+1e-6, "%s of %q", what, pool)
	}
	for _, pool := range before.Pools {
		name := pool.Spec.Name
		for what, limit := range pool.Spec.Limits {
			within(name, string(what), limit.AsApproximateFloat64())
		}
		for _, instanceType := range pool.InstanceTypes {
			for _, o := range instanceType.Offerings {
				if what := o.CapacityType + instanceType.Name + o.Zone; o.CapacityType == api.Reserved {
					within(name, what, usage(before, name)[what]+float64(o.Remaining))
				}
			}
		}
	}
	o := before.Options
	for what, limit := range map[string]float64{"nodes": float64(o.MaxNodes), "cpu": float64(o.MaxCPU), "price": o.MaxPrice} {
		if limit > 0 {
			within("", what, limit)
		}
	}
}

func TestOrderOfTheSnapshotDoesNotMatter(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c := scenario.Random(seed)
		s := c.Snapshot()
		s.Pools = slices.Clone(s.Pools)
		slices.Reverse(s.Pools)
		slices.Reverse(s.Nodes)
		slices.Reverse(s.Pending)
		slices.Reverse(s.DaemonSets)
		assert.Equal(t, report.NewDocument(c.Solve(), 0), report.NewDocument(scheduler.Solve(s, c.Options), 0))
	})
}

func TestPlanningLeavesTheSnapshotAsItWas(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		build := func() *scenario.Case {
			c := scenario.Random(seed)
			return c.Order(c.Solve())
		}
		c := build()
		c.NodeClaims = c.NodeClaims[:len(c.NodeClaims)/2]
		twin := build()
		twin.NodeClaims = twin.NodeClaims[:len(c.NodeClaims)]
		s := c.Snapshot()
		done := make(chan struct{})
		go func() { scheduler.Solve(s, c.Options); close(done) }()
		for _, node := range scheduler.Solve(s, c.Options).Nodes {
			node.Order()
		}
		scheduler.PlanStatic(s, s.Pools[0].Spec.Ref, 2, c.Options)
		<-done
		require.Equal(t, twin.Snapshot(), s)
	})
}

func TestUndoRestoresTheEngine(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c := scenario.Random(seed)
		c = c.Order(c.Solve())
		c.NodeClaims = c.NodeClaims[:len(c.NodeClaims)/2]
		before, during, after := scheduler.StatesAroundATrial(c.Snapshot(), c.Options)
		require.Equal(t, before, after)
		if len(c.Solve().Order) > 0 {
			require.NotEqual(t, before, during)
		}
	})
}

// Slots do not record the order of a plan, and for a few tangles of rules it is not found again.
func TestPlannedPodsAreHardlyEverPlannedAgain(t *testing.T) {
	var again []uint64
	for seed := range *seeds {
		c := scenario.Random(seed)
		first := c.Solve()
		ordered := c.Order(first)
		ordered.Pending = nil
		for _, pod := range first.Order {
			ordered.Add([]*corev1.Pod{c.PendingPod(pod)})
		}
		if second := ordered.Solve(); len(second.Nodes)+len(second.Unschedulable) > 0 {
			again = append(again, seed)
		}
	}
	t.Log("planned again:", again)
	assert.LessOrEqual(t, len(again), int(*seeds/200))
}

func TestBindsAreValidInAnyOrderOfGroups(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c, random := scenario.Random(seed), rand.New(rand.NewPCG(seed, 2))
		plan := c.Solve()
		c = c.Order(plan).Launch(plan, random.IntN)
		var names []string
		for _, claim := range c.NodeClaims {
			if random.IntN(4) > 0 {
				names = append(names, claim.Name)
			}
		}
		round := scheduler.Bindings(c.Snapshot(), names)
		groups := map[int][]scheduler.Binding{}
		for _, bind := range round.Binds {
			require.Contains(t, names, bind.Node.Name)
			groups[bind.Group] = append(groups[bind.Group], bind)
		}
		for _, i := range random.Perm(len(round.Binds)) {
			group := round.Binds[i].Group
			bind := groups[group][0]
			groups[group] = groups[group][1:]
			require.NoError(t, c.Bind(c.PendingPod(bind.Pod), bind.Node.Name))
		}
	})
}
