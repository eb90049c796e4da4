package moves_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/pacing"
)

// draining has nodes of 30 pods each, from services of five replicas, and drains every so-manyth of them.
func draining(nodes, every int) pacing.Input {
	c := clusterOf(pool("default", eight))
	for i := range nodes {
		var all []*corev1.Pod
		for j := range 30 {
			all = append(all, pods(fmt.Sprintf("service-%d-%d", i%(nodes/5), j), 1, "200m")...)
		}
		if node := c.node(fmt.Sprintf("ip-10-0-100-%04d.ec2.internal", i), "eight", all); i%every == 0 {
			node.Spec.Taints, node.DeletionTimestamp = []corev1.Taint{lifecycle.NoSchedule(api.TaintDisrupted)}, &metav1.Time{Time: now}
		}
	}
	s := c.at(now)
	input := pacing.Input{Snapshot: s.Snapshot, Planner: s.Planner, Binds: true, ReadyTimeout: 5 * time.Minute, DrainTimeout: 10 * time.Minute, Now: now}
	for _, node := range s.Snapshot.Nodes {
		if ref, _ := lifecycle.Owner(node.NodeInput); lifecycle.Deleting(node.NodeInput) {
			input.Nodes = append(input.Nodes, pacing.Node{Node: node, Pool: ref, Since: now, MustGo: true})
			input.Demand = append(input.Demand, lifecycle.Successors(node.Pods)...)
		}
	}
	return input
}

func TestTheRecordOfEvictionsStaysSmallWhenALargePoolIsDeleted(t *testing.T) {
	input := draining(250, 1)
	input.Snapshot.Pools = nil
	round := pacing.Plan(input)
	assert.Len(t, round.Evictions, 1000)
	evicted := map[string]bool{}
	for _, pod := range round.Evict {
		evicted[string(pod.Workload())] = true
	}
	assert.Len(t, evicted, 1500, "pods that can get no place do not wait for room in the record")
}

func BenchmarkEvictionRound(b *testing.B) {
	input := draining(5000, 10)
	input.Evictions = pacing.Plan(input).Evictions
	// As if the evicted pods had gone, so that the others wait.
	for key, eviction := range input.Evictions {
		eviction.Ready++
		input.Evictions[key] = eviction
	}
	for b.Loop() {
		pacing.Plan(input)
	}
}
