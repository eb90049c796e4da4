package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// snapshotOf parses each workload once, as the informers' shared shapes do.
func snapshotOf(c *scenario.Case, workloads []scenario.Workload) *scheduler.Snapshot {
	s, parser := c.Snapshot(), scheduler.NewParser()
	for _, w := range workloads {
		s.Pending = append(s.Pending, parser.Pod(w.Pod).Replicas(w.Name, w.Replicas)...)
	}
	return s
}

func benchmarkSolve(b *testing.B, s *scheduler.Snapshot) {
	var plan *scheduler.Plan
	for b.Loop() {
		plan = scheduler.Solve(s, scheduler.DefaultOptions())
	}
	require.Empty(b, plan.Unschedulable)
	b.ReportMetric(plan.Price(), "USD/h")
	b.ReportMetric(float64(len(plan.Nodes)), "nodes")
}

func BenchmarkServices(b *testing.B) {
	for _, pods := range []int{5_000, 50_000, 500_000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			benchmarkSolve(b, snapshotOf(scenario.Cloud(api.OnDemand), scenario.Services(pods)))
		})
	}
}

func BenchmarkServicesOnSpot(b *testing.B) {
	benchmarkSolve(b, snapshotOf(scenario.Cloud(api.OnDemand, api.Spot), scenario.Services(50_000)))
}

func BenchmarkServicesAtALimit(b *testing.B) {
	c := scenario.Cloud(api.OnDemand)
	c.Pools[0].Spec.Limits = scenario.Resources("cpu", "20000")
	s := snapshotOf(c, scenario.Services(50_000))
	for b.Loop() {
		require.NotEmpty(b, scheduler.Solve(s, c.Options).Unschedulable)
	}
}

func BenchmarkJobsAtALimit(b *testing.B) {
	c := scenario.Cloud(api.OnDemand)
	c.Pools[0].Spec.Limits = scenario.Resources("cpu", "2000")
	s := snapshotOf(c, scenario.Jobs(10_000))
	for b.Loop() {
		require.NotEmpty(b, scheduler.Solve(s, c.Options).Unschedulable)
	}
}

// BenchmarkTenants gives each workload nodes of its own, through a label whose value its selector chooses.
func BenchmarkTenants(b *testing.B) {
	c, workloads := scenario.Cloud(api.OnDemand), scenario.Services(5_000)
	scenario.Require(c.Pools[0], "tenant", v1.Exists)
	for _, w := range workloads[1:] {
		scenario.Selects("tenant", w.Name)(w.Pod)
	}
	benchmarkSolve(b, snapshotOf(c, workloads))
}

// BenchmarkAffinity has each workload's pods join each other in a zone, or a companion on its node.
func BenchmarkAffinity(b *testing.B) {
	var workloads []scenario.Workload
	for i := range 200 {
		cache, web := fmt.Sprint("cache", i), fmt.Sprint("web", i)
		key := []string{scenario.Zone, scenario.Host}[i%2]
		workloads = append(workloads,
			scenario.Workload{Name: cache, Replicas: 10, Pod: scenario.Pods(cache, 1, "500m", scenario.Avoids(scenario.Term(scenario.Host, cache)))[0]},
			scenario.Workload{Name: web, Replicas: 10, Pod: scenario.Pods(web, 1, "1", scenario.Joins(scenario.Term(key, cache)),
				scenario.Avoids(scenario.Term(scenario.Host, web)))[0]})
	}
	benchmarkSolve(b, snapshotOf(scenario.Cloud(api.OnDemand), workloads))
}

func BenchmarkJobs(b *testing.B) {
	for _, pods := range []int{5_000, 50_000, 500_000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) { benchmarkSolve(b, snapshotOf(scenario.Cloud(api.OnDemand), scenario.Jobs(pods))) })
	}
}

// BenchmarkOneMorePod plans a pod with spread and anti-affinity that fits none of 5,000 nodes with
// 150,000 pods, and a pod of each DaemonSet.
func BenchmarkOneMorePod(b *testing.B) {
	c := scenario.Cloud(api.OnDemand)
	pool, workloads := c.Pools[0], scenario.Services(150_000)
	s := snapshotOf(c, workloads)
	inputs := make([]scheduler.NodeInput, 5000)
	for i, pod := range s.Pending {
		inputs[i%len(inputs)].Pods = append(inputs[i%len(inputs)].Pods, pod)
	}
	parser := scheduler.NewParser()
	for _, set := range c.DaemonSets {
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.Namespace, pod.OwnerReferences = set.Namespace, []metav1.OwnerReference{{Kind: "DaemonSet", Name: set.Name, Controller: new(true)}}
		for i, replica := range parser.Pod(pod).Replicas(set.Name, len(inputs)) {
			inputs[i].Pods = append(inputs[i].Pods, replica)
		}
	}
	for i, input := range inputs {
		m := scenario.MachineOf(pool, "m5.2xlarge", []string{"us-east-1a", "us-east-1b", "us-east-1c"}[i%3])
		input.Node = &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i), Labels: m.Type.NodeLabels(m.Offering)},
			Status:     corev1.NodeStatus{Capacity: m.Type.Capacity, Allocatable: m.Type.Allocatable},
		}
		input.Node.Labels[scenario.Host], input.Node.Labels[api.LabelNodePool] = input.Node.Name, pool.Spec.Name
		s.Nodes = append(s.Nodes, scheduler.NewNode(input))
	}
	name := workloads[0].Name
	pod := scenario.Pods(name, 1, "7", scenario.Spreads(scenario.Zone), scenario.Avoids(scenario.Term(scenario.Host, name)))[0]
	s.Pending = []*scheduler.Pod{scheduler.NewParser().Pod(pod)}
	benchmarkSolve(b, s)
}
