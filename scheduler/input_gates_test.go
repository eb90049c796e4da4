package scheduler_test

import (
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

func TestReservationsCanBeSwitchedOff(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 1, "1"))
	small := &c.Pools[0].InstanceTypes[0]
	small.Offerings = append(small.Offerings, cloud.Offering{Zone: "a", CapacityType: api.Reserved, Remaining: 1})
	c.Options.NoReservations = true
	assert.Equal(t, api.OnDemand, placed(t, c).Nodes[0].Offering.CapacityType)
	c.Options.NoReservations = false
	assert.Equal(t, api.Reserved, placed(t, c).Nodes[0].Offering.CapacityType)
}

// A move and a batch check each other's purchases only in a snapshot that is limited.
func TestAReservationLimitsPurchasesAsALimitDoes(t *testing.T) {
	c := scenario.New(sizes("main"))
	assert.False(t, c.Snapshot().Limited(c.Options))
	small := &c.Pools[0].InstanceTypes[0]
	small.Offerings = append(small.Offerings, cloud.Offering{Zone: "a", CapacityType: api.Reserved, Remaining: 1})
	assert.True(t, c.Snapshot().Limited(c.Options))
}

func TestBestEffortRelaxesMinValuesOnlyForThePodsThatNeedIt(t *testing.T) {
	c := scenario.New(sizes("main"), sizes("spare")).Add(scenario.Pods("huge", 1, "8"), scenario.Pods("web", 8, "1"))
	c.Pools[0].Spec.Weight = 1
	scenario.Require(c.Pools[0], corev1.LabelInstanceTypeStable, v1.Exists).MinValues = new(int32(2))
	c.Options.BestEffortMinValues = true
	for _, node := range placed(t, c).Nodes {
		assert.Equal(t, "main", node.Pool.Name)
		assert.Equal(t, node.Pods[0].Name == "huge-0", len(choicesOf(node)) < 2, node.Name)
	}
}

func TestBestEffortPacksAPoolThatCanNeverMeetMinValues(t *testing.T) {
	c := scenario.New(sizes("main")).Add(scenario.Pods("web", 16, "1"))
	scenario.Require(c.Pools[0], corev1.LabelInstanceTypeStable, v1.Exists).MinValues = new(int32(4))
	require.Len(t, c.Solve().Unschedulable, 16)
	c.Options.BestEffortMinValues = true
	assert.Equal(t, []string{"large", "large"}, typesOf(placed(t, c)))

	c.Options.MaxCPU = 8
	assert.Equal(t, scheduler.LimitReached, solved(t, c).Unschedulable[0].Code)
}

func TestBestEffortPlansAreValidAndKeepToTheLimits(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		c := scenario.Random(seed)
		c.Options.BestEffortMinValues = true
		scenario.Require(c.Pools[0], corev1.LabelInstanceTypeStable, v1.Exists).MinValues = new(int32(3))
		plan := solved(t, c)
		requireWithinLimits(t, c, c.Launch(plan, func(count int) int { return count - 1 }))
		for _, refusal := range plan.Unschedulable {
			require.NotEqual(t, scheduler.TooFewChoices, refusal.Code)
		}
	})
}
