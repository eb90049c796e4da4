// Package differential holds the planner and the checker against the real kube-scheduler.
package differential

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/test/scenario"
)

var (
	cases      = flag.Int("cases", 200, "the fewest random cases to play")
	placements = flag.Int("placements", 0, "the fewest placements to play")
	firstSeed  = flag.Uint64("seed", 0, "the seed of the first case")
)

// Each planned pod is offered to its planned node alone, in the plan's order, and must be accepted.
// Then one pod goes to a random node, where kube-scheduler must agree with the checker, which shows
// that a refusal would be seen.
func TestKubeSchedulerAcceptsEveryPlan(t *testing.T) {
	cluster := start(t)
	played, placed, refused := 0, 0, 0
	for seed := *firstSeed; played < *cases || placed < *placements; seed++ {
		c, random := scenario.Random(seed), rand.New(rand.NewPCG(seed, 0))
		plan := c.Solve()
		c = c.Launch(plan, random.IntN)
		if len(plan.Order) == 0 {
			continue
		}
		cluster.load(c)
		homes := c.Homes(plan)
		for _, parsed := range plan.Order {
			pod := c.PendingPod(parsed)
			require.Empty(t, cluster.offer(pod, homes[parsed], true), "seed %d: %s on %s", seed, pod.Name, homes[parsed])
			require.NoError(t, c.Bind(pod, homes[parsed]), "seed %d", seed)
		}
		probe, node := c.Pending[random.IntN(len(c.Pending))].DeepCopy(), c.Nodes[random.IntN(len(c.Nodes))].Name
		probe.Name += "-probe"
		verdict := c.Check(probe, node)
		refusal := cluster.offer(probe, node, verdict == nil)
		require.Equal(t, verdict == nil, refusal == "", "seed %d: the checker says %v, and kube-scheduler %q", seed, verdict, refusal)
		if refusal != "" {
			refused++
		}
		cluster.clear(c)
		played, placed = played+1, placed+len(plan.Order)
	}
	t.Logf("%d placements in %d cases were accepted; both refused %d of the probes", placed, played, refused)
	require.Positive(t, refused)
}
