package scheduler_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// runningCluster returns a random cluster whose plan has been carried out.
func runningCluster(t *testing.T, seed uint64) *scenario.Case {
	c := scenario.Random(seed)
	plan := c.Solve()
	c = c.Launch(plan, scenario.First)
	require.NoError(t, c.Play(plan))
	c.Pending = nil
	return c
}

func movable(nodes []*scheduler.Node) (pods []*scheduler.Pod) {
	for _, node := range nodes {
		pods = append(pods, slices.DeleteFunc(slices.Clone(node.Pods), func(p *scheduler.Pod) bool { return p.DeletionTimestamp != nil })...)
	}
	return pods
}

func anyQuestion(random *rand.Rand, nodes []*scheduler.Node) scheduler.Question {
	q := scheduler.Question{NoPurchase: random.IntN(3) == 0, Optional: random.IntN(3) == 0}
	for _, node := range nodes {
		if random.IntN(5) < 2 {
			q.Leaving = append(q.Leaving, node)
		}
	}
	return q
}

func TestEarlierQuestionsDoNotChangeATrialsAnswer(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c, random := runningCluster(t, seed), rand.New(rand.NewPCG(seed, 3))
		s := c.Snapshot()
		used := scheduler.NewTrial(s, movable(s.Nodes), c.Options)
		for range 4 {
			q := anyQuestion(random, s.Nodes)
			fresh, _, _ := scheduler.NewTrial(s, movable(s.Nodes), c.Options).Plan(q, math.Inf(1))
			require.Equal(t, scheduler.NewTrial(s, movable(s.Nodes), c.Options).Ask(q), used.Ask(q))
			answer, _, _ := used.Plan(q, math.Inf(1))
			require.Equal(t, fresh, answer)
		}
	})
}

func TestReplacementsKeepToTheirCeilingAndTheLimitsWhicheverChoiceIsLaunched(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c, random := runningCluster(t, seed), rand.New(rand.NewPCG(seed, 4))
		s := c.Snapshot()
		q := scheduler.Question{Leaving: anyQuestion(random, s.Nodes).Leaving}
		trial := scheduler.NewTrial(s, movable(q.Leaving), c.Options)
		ceiling := trial.Ask(q).Price * (1 + random.Float64())
		_, replacements, _ := trial.Plan(q, ceiling)
		var dearest float64
		for _, node := range replacements {
			requireAllowedChoices(t, c, node)
			var most float64
			for _, m := range c.Machines(node) {
				most = max(most, m.Offering.Price)
			}
			dearest += most
		}
		require.LessOrEqual(t, dearest, ceiling+1e-6)
		c.Prefix += "new-"
		requireWithinLimits(t, c, c.Launch(&scheduler.Plan{Nodes: replacements}, func(count int) int { return count - 1 }))
	})
}
