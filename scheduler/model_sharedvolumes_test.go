package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// sharing has two pods for which a medium and a small machine would be cheaper than one large.
func sharing(options ...scenario.Option) *scenario.Case {
	c := scenario.New(sizes("main"))
	options = append(options, scenario.Mounts(c.AddVolume("default", "data", "a").Name))
	return c.Add(scenario.Pods("writer", 1, "3500m", options...), scenario.Pods("reader", 1, "1", options...))
}

func TestPodsThatShareAReadWriteOnceVolumeShareANode(t *testing.T) {
	c := sharing()
	c.AddNode("narrow", scenario.MachineOf(c.Pools[0], "small", "a"))
	plan := placed(t, c)
	require.Len(t, plan.Nodes, 1)
	assert.Len(t, plan.Nodes[0].Pods, 2)
}

func TestAVolumeThatSeveralNodesCanMountTiesNoPods(t *testing.T) {
	c := sharing()
	snapshot := c.Snapshot()
	snapshot.CSIDrivers = map[string]*storagev1.CSIDriver{scenario.Driver: {Spec: storagev1.CSIDriverSpec{AttachRequired: new(false)}}}
	assert.Len(t, scheduler.Solve(snapshot, c.Options).Nodes, 2)
	c.Volumes[0].Spec.AccessModes = append(c.Volumes[0].Spec.AccessModes, corev1.ReadWriteMany)
	assert.Len(t, c.Solve().Nodes, 2)
}

func TestAPodWaitsForTheNodeThatHoldsItsVolume(t *testing.T) {
	c := sharing()
	writer := c.Pending[0]
	c.Pending, c.Pods, writer.Spec.NodeName = c.Pending[1:], append(c.Pods, writer), "full"
	node := c.AddNode("full", scenario.MachineOf(c.Pools[0], "medium", "a"))
	plan := c.Solve()
	require.Len(t, plan.Unschedulable, 1)
	assert.Contains(t, plan.Unschedulable[0].Reason(), "shares a ReadWriteOnce volume")

	writer.DeletionTimestamp = &metav1.Time{}
	assert.Len(t, c.Solve().Nodes, 1, "the other pod is going")
	writer.DeletionTimestamp, node.Spec.Taints = nil, []corev1.Taint{{Key: api.TaintDisrupted, Effect: corev1.TaintEffectNoSchedule}}
	assert.Len(t, c.Solve().Nodes, 1, "its node is going")
}

func TestATrialKeepsPodsWithTheirSharedVolume(t *testing.T) {
	c := sharing(scenario.On("old"))
	c.AddNode("old", scenario.MachineOf(c.Pools[0], "large", "a"))
	snapshot := c.Snapshot()
	question, pods := scheduler.Question{Leaving: snapshot.Nodes}, snapshot.Nodes[0].Pods
	assert.Equal(t, map[api.Ref]int{c.Pools[0].Spec.Ref: 1}, scheduler.NewTrial(snapshot, pods, c.Options).Ask(question).Bought)
	assert.Equal(t, pods[0], scheduler.NewTrial(snapshot, pods[:1], c.Options).Ask(question).Stranded)
}

func TestAPodIsNotBoundAwayFromItsSharedVolume(t *testing.T) {
	c := sharing()
	writer := c.Pending[0]
	c.Pending = c.Pending[1:]
	plan := c.Solve()
	c = c.Order(plan).Launch(plan, scenario.First)
	names := []string{c.Nodes[0].Name}
	require.Len(t, scheduler.Bindings(c.Snapshot(), names).Binds, 1)
	c.AddNode("other", scenario.MachineOf(c.Pools[0], "large", "a"))
	writer.Spec.NodeName, c.Pods = "other", append(c.Pods, writer)
	assert.Empty(t, scheduler.Bindings(c.Snapshot(), names).Binds)
}

func TestPodsAreNotMovedIfKubeSchedulerCouldSeparateThemFromTheirVolume(t *testing.T) {
	c := sharing(scenario.On("a-old"))
	parted := func(node string) bool {
		c.AddNode(node, scenario.MachineOf(c.Pools[0], "large", "a"))
		snapshot := c.Snapshot()
		answer := scheduler.NewTrial(snapshot, snapshot.Nodes[0].Pods, c.Options).Ask(scheduler.Question{Leaving: snapshot.Nodes[:1]})
		require.Equal(t, answer.Separated, answer.Stranded != nil)
		return answer.Separated
	}
	assert.False(t, parted("a-old"), "a replacement is their only place")
	assert.False(t, parted("b"), "one node is their only place")
	assert.True(t, parted("c"))
	scenario.Joins(scenario.Term(host, "writer"))(c.Pods[1])
	assert.False(t, parted("d"), "one follows the other")
}
