package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func TestAPurchaseHasRoomForASteadyStreamOfJobsButNotForABurst(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		kind  string
		apart time.Duration
		cpus  int64
	}{
		"stream": {"Job", 10 * time.Second, 4}, "burst": {"Job", time.Second, 1}, "replicas": {"ReplicaSet", 10 * time.Second, 1},
	} {
		t.Run(name, func(t *testing.T) {
			one, four := scenario.Type("one", 1, 8, 0.1, "a"), scenario.Type("four", 4, 32, 0.3, "a")
			c := scenario.New(scenario.Pool("main", one, four)).Add(scenario.Pods("old", 12, "1"))
			first := c.Solve()
			c = c.Launch(first, scenario.First)
			require.NoError(t, c.Play(first))
			c.Pending = nil
			for i, pod := range c.Pods {
				pod.CreationTimestamp = metav1.NewTime(now.Add(-time.Duration(i) * test.apart))
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: test.kind, Name: fmt.Sprint("owner", i), Controller: new(true)}}
			}
			snapshot := c.Add(scenario.Pods("new", 1, "1")).Snapshot()
			plan := scheduler.SizeForArrivals(scheduler.Solve(snapshot, c.Options), snapshot, c.Options, now)
			require.Len(t, plan.Nodes, 1)
			assert.Equal(t, snapshot.Pending, plan.Nodes[0].Pods)
			size := plan.Nodes[0].InstanceType.Capacity[corev1.ResourceCPU]
			assert.Equal(t, test.cpus, size.Value())
			assert.Empty(t, plan.Existing)
			assert.Empty(t, plan.Unschedulable)
		})
	}
}
