package informers

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// BenchmarkSnapshotAndOneMorePod takes a snapshot of 5,000 nodes with 150,000 pods, one node having
// changed since the last, and plans a pod with spread and anti-affinity that fits none of them.
func BenchmarkSnapshotAndOneMorePod(b *testing.B) {
	c, cloud, workloads := emptyCluster(), scenario.Cloud(api.OnDemand), scenario.Services(150_000)
	nodes := make([]*corev1.Node, 5000)
	for i := range nodes {
		nodes[i] = poolNode(cloud.Pools[0], i)
		c.nodes.watched(nodes[i])
	}
	bound := 0
	for _, w := range workloads {
		for _, pod := range c.parser.Pod(w.Pod).Replicas(w.Name, w.Replicas) {
			pod.NodeName, pod.ResourceVersion = nodes[bound%len(nodes)].Name, "1"
			c.pods.watched(pod)
			bound++
		}
	}
	for _, set := range cloud.DaemonSets {
		c.daemonSets.watched(c.parser.DaemonSet(set))
	}
	name := workloads[0].Name
	pending := scenario.Pods(name, 1, "7", scenario.Spreads(scenario.Zone), scenario.Avoids(scenario.Term(scenario.Host, name)))[0]
	pending.Name = "one-more"
	c.pods.watched(c.parser.Pod(pending))
	require.Len(b, c.Snapshot().Nodes, len(nodes))
	require.Len(b, c.pods.items, 150_001)

	var plan *scheduler.Plan
	for run := 0; b.Loop(); run++ {
		changed := nodes[run%len(nodes)].DeepCopy()
		changed.ResourceVersion = strconv.Itoa(run + 2)
		changed.Labels["run"] = changed.ResourceVersion
		c.nodes.watched(changed)
		snapshot := c.Snapshot()
		snapshot.Pools = cloud.Pools
		plan = scheduler.Solve(snapshot, cloud.Options)
	}
	require.Len(b, plan.Nodes, 1)
}

func poolNode(pool scheduler.Pool, i int) *corev1.Node {
	machine := scenario.MachineOf(pool, "m5.2xlarge", []string{"us-east-1a", "us-east-1b", "us-east-1c"}[i%3])
	node := nodeAt(fmt.Sprint("node-", i), "1")
	node.Labels = machine.Type.NodeLabels(machine.Offering)
	node.Labels[scenario.Host], node.Labels[api.LabelNodePool] = node.Name, pool.Spec.Name
	node.Status = corev1.NodeStatus{Capacity: machine.Type.Capacity, Allocatable: machine.Type.Allocatable}
	return node
}
