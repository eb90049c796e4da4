package scheduler_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// allowedMachines lists every node that a pool could make.
func allowedMachines(pool scheduler.Pool) []scenario.Machine {
	labelings := []map[string]string{nil}
	for _, r := range pool.Spec.Requirements {
		if !api.IsCloudLabel(r.Key) {
			labelings = nil
			for _, value := range r.Values {
				labelings = append(labelings, map[string]string{r.Key: value})
			}
		}
	}
	var machines []scenario.Machine
	for i := range pool.InstanceTypes {
		for _, offering := range pool.InstanceTypes[i].Offerings {
			labels, allowed := pool.InstanceTypes[i].NodeLabels(offering), true
			for _, r := range pool.Spec.Requirements {
				value, present := labels[r.Key]
				allowed = allowed && (!api.IsCloudLabel(r.Key) || r.Allows(value, present))
			}
			for _, custom := range labelings {
				if allowed {
					machines = append(machines, scenario.Machine{Pool: pool, Type: &pool.InstanceTypes[i], Offering: offering, Labels: custom})
				}
			}
		}
	}
	return machines
}

// withOfferedDomains adds an empty node for each machine of the pools that a pod can use, which makes
// kube-scheduler's rule for spread domains the planner's.
func withOfferedDomains(c *scenario.Case, pod *corev1.Pod) *scenario.Case {
	c = c.Clone()
	for _, pool := range c.Pools {
		offered := scenario.New()
		for i, m := range allowedMachines(pool) {
			offered.AddNode(fmt.Sprint("offered-", pool.Spec.Name, i), m)
		}
		if slices.ContainsFunc(offered.Nodes, func(node *corev1.Node) bool { return c.Admits(pod, node) == nil }) {
			c.Nodes = append(c.Nodes, offered.Nodes...)
		}
	}
	return c
}

func TestNoNewNodeWouldTakeARefusedPod(t *testing.T) {
	byRules := []scheduler.Code{scheduler.Untolerated, scheduler.NoMatch, scheduler.DaemonConflict, scheduler.TooLarge, scheduler.Topology}
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c := scenario.Random(seed)
		plan := c.Solve()
		played := c.Launch(plan, scenario.First)
		require.NoError(t, played.Play(plan))
		seen := map[string]bool{}
		for _, refusal := range plan.Unschedulable {
			if !slices.Contains(byRules, refusal.Code) || seen[refusal.Pod.SlotKey()] {
				continue
			}
			seen[refusal.Pod.SlotKey()] = true
			pod := c.PendingPod(refusal.Pod)
			counted := withOfferedDomains(played, pod)
			for _, pool := range c.Pools {
				for _, m := range allowedMachines(pool) {
					trial := counted.Clone()
					trial.AddNode("trial", m)
					require.Error(t, trial.Check(pod, "trial"), "%s would take %s: %s", m.Type.Name, pod.Name, refusal.Reason())
				}
			}
		}
	})
}

func TestNoNewNodeWithinTheLimitsWouldTakeARefusedPod(t *testing.T) {
	refused := 0
	forEachSeed(t, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 4))
		c, limit := scenario.New(sizes("main")), 2+random.IntN(30)
		c.Pools[0].Spec.Limits = scenario.Resources("cpu", fmt.Sprint(limit))
		for i := range 1 + random.IntN(3) {
			name := fmt.Sprint("app", i)
			rule := []scenario.Option{
				scenario.Priority(int32(i)), scenario.Spreads(zone), scenario.Avoids(scenario.Term(host, name)), scenario.Selects(zone, "c"),
			}[random.IntN(4)]
			c.Add(scenario.Pods(name, 1+random.IntN(30), fmt.Sprint(500*(1+random.IntN(6)), "m"), rule))
		}
		plan := c.Solve()
		played := c.Launch(plan, scenario.First)
		require.NoError(t, played.Play(plan))
		left, seen := int64(limit)-int64(usage(played, "main")["cpu"]), map[string]bool{}
		for _, refusal := range plan.Unschedulable {
			if seen[refusal.Pod.SlotKey()] {
				continue
			}
			seen[refusal.Pod.SlotKey()], refused = true, refused+1
			pod := c.PendingPod(refusal.Pod)
			for _, m := range allowedMachines(c.Pools[0]) {
				if m.Type.Capacity.Cpu().Value() <= left {
					trial := withOfferedDomains(played, pod)
					trial.AddNode("trial", m)
					require.Error(t, trial.Check(pod, "trial"), "%s would take %s: %s", m.Type.Name, pod.Name, refusal.Reason())
				}
			}
		}
	})
	require.Positive(t, refused)
}

var tinyZones = []string{"a", "b"}

func tinyCase(seed uint64) *scenario.Case {
	random := rand.New(rand.NewPCG(seed, 3))
	c := scenario.New(scenario.Pool("main"))
	c.Options.NearTie = 0
	for i, cpus := range []int{2, 2, 4, 4, 8} {
		memory := cpus << (1 + random.IntN(3))
		price := float64(8*cpus+memory) * (1 + 0.2*random.Float64())
		c.Pools[0].InstanceTypes = append(c.Pools[0].InstanceTypes, scenario.Type(fmt.Sprint("type", i), cpus, memory, price, tinyZones...))
	}
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "200m"))
	for len(c.Pending) < 5 {
		name := fmt.Sprint("app", len(c.Pending))
		rule := []scenario.Option{
			scenario.Priority(0), scenario.Priority(0), scenario.Spreads(scenario.Zone), scenario.Avoids(scenario.Term(scenario.Host, name)),
			scenario.Selects(scenario.Zone, tinyZones[random.IntN(2)]), scenario.Port(80),
		}[random.IntN(6)]
		count, memory := min(5-len(c.Pending), 1+random.IntN(3)), scenario.Asks("memory", fmt.Sprint(1+random.IntN(4), "Gi"))
		c.Add(scenario.Pods(name, count, fmt.Sprint(300*(1+random.IntN(10)), "m"), rule, memory))
	}
	return c
}

// cheapestByBruteForce tries every way to put the pods on nodes. It relies on what tiny cases have:
// rules that hold within one node, and spread of a workload over both zones.
func cheapestByBruteForce(c *scenario.Case) float64 {
	type node struct {
		zone string
		pods uint
	}
	prices := map[node]float64{}
	for _, m := range allowedMachines(c.Pools[0]) {
		for pods := range uint(1) << len(c.Pending) {
			trial, valid := c.Clone(), true
			trial.AddNode("trial", m)
			for i, pod := range c.Pending {
				valid = valid && (pods>>i&1 == 0 || trial.Bind(pod, "trial") == nil)
			}
			if key := (node{m.Offering.Zone, pods}); valid && (prices[key] == 0 || m.Offering.Price < prices[key]) {
				prices[key] = m.Offering.Price
			}
		}
	}
	var search func(left, inA uint) float64
	search = func(left, inA uint) float64 {
		best := math.Inf(1)
		if left == 0 && evenlySpread(c.Pending, inA) {
			return 0
		}
		for n, price := range prices {
			if n.pods&^left == 0 && n.pods&(left&-left) != 0 && n.zone == "a" {
				best = min(best, price+search(left&^n.pods, inA|n.pods))
			} else if n.pods&^left == 0 && n.pods&(left&-left) != 0 {
				best = min(best, price+search(left&^n.pods, inA))
			}
		}
		return best
	}
	return search(1<<len(c.Pending)-1, 0)
}

func evenlySpread(pods []*corev1.Pod, inA uint) bool {
	skew := map[string]int{}
	for i, pod := range pods {
		if len(pod.Spec.TopologySpreadConstraints) > 0 {
			skew[pod.Labels["app"]] += 2*int(inA>>i&1) - 1
		}
	}
	for _, difference := range skew {
		if difference < -1 || difference > 1 {
			return false
		}
	}
	return true
}

func TestTinyPlansCostWhatBruteForceFinds(t *testing.T) {
	var optimal uint64
	var sum, worst float64
	for seed := range *seeds {
		c := tinyCase(seed)
		plan := c.Solve()
		require.Len(t, plan.Order, len(c.Pending), "seed %d", seed)
		ratio := plan.Price() / cheapestByBruteForce(c)
		require.GreaterOrEqual(t, ratio, 1-1e-9, "seed %d", seed)
		if sum, worst = sum+ratio, max(worst, ratio); ratio < 1+1e-9 {
			optimal++
		}
	}
	t.Logf("%d of %d are optimal; the mean is %.4f and the worst %.3f times the optimum", optimal, *seeds, sum/float64(*seeds), worst)
	assert.GreaterOrEqual(t, optimal, *seeds*85/100)
	assert.LessOrEqual(t, sum/float64(*seeds), 1.015)
}
