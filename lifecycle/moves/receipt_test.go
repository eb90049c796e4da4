package moves_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/test/scenario"
)

// receive stores on the first node what a move that ended two hours ago would have, and reports whether that was news.
func (c *cluster) receive() bool {
	receipt, outdated := moves.Receive(c.Snapshot().Nodes[0], now.Add(-2*time.Hour))
	if outdated {
		c.Nodes[0].Annotations[api.AnnotationReceived] = api.Encode(receipt)
	}
	return outdated
}

// settled has a node that could be half its size, as a move left it, beside some full ones of the same price.
func settled(full int) *cluster {
	c := clusterOf(pool("default", four, eight))
	c.node("a", "eight", pods("web", 3, "1"))
	for i := range full {
		c.node(fmt.Sprint("full", i), "eight", pods("batch", 1, "8"))
	}
	c.receive()
	return c
}

func TestMovedPodsMoveAgainOnlyForALargeSavingOrAFallInLoad(t *testing.T) {
	assert.Equal(t, []string{"a"}, removed(settled(1).decide()), "a quarter of the pool's price")

	c := settled(4)
	assert.Empty(t, c.decide().Moves, "a tenth of it")
	assert.Contains(t, c.explain("a"), "only for a saving of 0.6000 in all (--consolidation-repeat-saving)")

	situation := c.at(now)
	situation.RepeatSaving = 0
	assert.Equal(t, []string{"a"}, removed(moves.Decide(situation)))

	c.Pods = c.Pods[1:]
	assert.Equal(t, []string{"a"}, removed(c.decide()))
}

func TestASettledNodeHoldsNoOtherBackAndJoinsNoSmallCampaign(t *testing.T) {
	c := settled(8)
	c.node("idle", "eight", pods("job", 1, "2"))
	assert.Equal(t, []string{"idle"}, removed(c.decide()))
}

func TestAReceiptFollowsTheLoadUpAndLeavesOutPodsThatEnd(t *testing.T) {
	c := settled(4)
	require.False(t, c.receive())

	late := pods("late", 2, "250m")
	for _, pod := range late {
		pod.Spec.NodeName = "a"
	}
	late[1].DeletionTimestamp = &metav1.Time{Time: now}
	c.Pods = append(c.Pods, late...)
	require.True(t, c.receive())

	c.Pods = c.Pods[:len(c.Pods)-1]
	assert.Empty(t, c.decide().Moves, "a pod that was ending is no loss")
	c.Pods = c.Pods[:len(c.Pods)-1]
	assert.False(t, c.receive())
	assert.Equal(t, []string{"a"}, removed(c.decide()))
}

func TestTheEndOfAPodWithoutAControllerIsAFallInLoad(t *testing.T) {
	c := settled(4)
	runner := pods("runner", 1, "5")[0]
	runner.Spec.NodeName, runner.OwnerReferences = "a", nil
	c.Pods = append(c.Pods, runner)
	c.receive()

	c.Pods = c.Pods[:len(c.Pods)-1]
	assert.Equal(t, []string{"a"}, removed(c.decide()))
}

func TestAReceiptLeavesOutAStatefulSetsPodThatEnds(t *testing.T) {
	c := settled(4)
	db := pods("db", 1, "250m")[0]
	db.Spec.NodeName, db.DeletionTimestamp, db.OwnerReferences[0].Kind = "a", &metav1.Time{Time: now}, "StatefulSet"
	c.Pods = append(c.Pods, db)
	c.receive()

	c.Pods = c.Pods[:len(c.Pods)-1]
	assert.Empty(t, removed(c.decide()))
}

func TestExplainNamesTheFlagThatHoldsASettledNode(t *testing.T) {
	situation := settled(4).at(now)
	situation.MinSaving = 0.2
	assert.Contains(t, moves.Explain(situation, situation.Snapshot.Nodes[0]), "0.8000 in all (--consolidation-min-saving)")
}

func TestMovedPodsKeepNoNodeThatIsNearlyEmptyUnlessItWasBoughtForThem(t *testing.T) {
	c := settled(4)
	c.Pods = c.Pods[2:]
	delete(c.Nodes[0].Annotations, api.AnnotationReceived)
	c.receive()
	assert.Equal(t, []string{"a"}, removed(c.decide()))

	c.claim(c.Nodes[0]).Spec.Resources.Requests = scenario.Resources("cpu", "1")
	assert.Empty(t, c.decide().Moves)
}

func TestANodeThatIsFullOfSmallPodsIsNotNearlyEmpty(t *testing.T) {
	c := settled(4)
	c.Pods = c.Pods[2:]
	c.Nodes[0].Status.Allocatable = c.Nodes[0].Status.Allocatable.DeepCopy()
	c.Nodes[0].Status.Allocatable[corev1.ResourcePods] = scenario.Resources("pods", "1")[corev1.ResourcePods]
	delete(c.Nodes[0].Annotations, api.AnnotationReceived)
	c.receive()
	assert.Empty(t, c.decide().Moves)
}

func TestAFallInLoadIsOneOfOverATwentiethInAnyResource(t *testing.T) {
	for name, test := range map[string]struct {
		requests corev1.ResourceList
		fell     bool
	}{
		"a little CPU": {scenario.Resources("cpu", "100m"), false},
		"more CPU":     {scenario.Resources("cpu", "200m"), true},
		"a GPU":        {scenario.Resources("nvidia.com/gpu", "1"), true},
	} {
		c := settled(4)
		job := pods("job", 1, "0")[0]
		job.Spec.NodeName, job.Spec.Containers[0].Resources.Requests = "a", test.requests
		c.Pods = append(c.Pods, job)
		require.True(t, c.receive(), name)
		c.Pods = c.Pods[:len(c.Pods)-1]
		assert.Equal(t, test.fell, len(c.decide().Moves) > 0, name)
	}
}
