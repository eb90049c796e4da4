package scheduler_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// kube-scheduler sees a successor before Joiner can bind it to its slot, and takes pods in any order.
func TestAPodWithASlotWaitsWhileItCouldTakeAnothersOnlyRoom(t *testing.T) {
	c, _ := started(scenario.New(sizes("main")).Add(scenario.Pods("slotted", 1, "1500m")))
	c.Pending, c.NodeClaims[0].Status.Conditions = nil, []v1.Condition{{Type: v1.Initialized, Status: metav1.ConditionTrue}}
	c.AddNode("spare", scenario.MachineOf(c.Pools[0], "small", "a"))
	old := c.AddNode("old", scenario.MachineOf(c.Pools[0], "large", "a"))
	old.Spec.Taints = []corev1.Taint{{Key: api.TaintDisrupted, Effect: corev1.TaintEffectNoSchedule}}
	c.Pods = slices.Concat(scenario.Pods("first", 1, "1500m", scenario.On("old")), scenario.Pods("slotted", 1, "1500m", scenario.On("old")))

	s := c.Snapshot()
	pods := movable(s.Nodes)
	forecast := scheduler.NewForecast(s, pods, c.Options, true)
	assert.Equal(t, scheduler.Prediction{Ready: true}, forecast.Predict(pods[0], false))
	assert.Equal(t, scheduler.Prediction{Busy: true}, forecast.Predict(pods[1], false))

	c.Pods[0].Spec.NodeName = "spare"
	s = c.Snapshot()
	pods = slices.DeleteFunc(movable(s.Nodes), func(pod *scheduler.Pod) bool { return pod.NodeName != "old" })
	assert.Equal(t, scheduler.Prediction{Ready: true}, scheduler.NewForecast(s, pods, c.Options, true).Predict(pods[0], false))
}
