package sandbox_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/store"
)

// BenchmarkBurst takes a new cluster from nothing to a Deployment whose pods are all Ready.
func BenchmarkBurst(b *testing.B) {
	for _, pods := range []int{100, 10_000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(burst(b, pods))/float64(pods), "writes/pod")
			}
		})
	}
}

func burst(b *testing.B, pods int) (writes int) {
	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	cluster, ready := sandbox.New(sandbox.Options{}), make(chan struct{}, pods)
	cluster.Observe(func(change sandbox.Change) {
		if pod, ok := change.New.(*corev1.Pod); ok && store.Ready(pod) {
			ready <- struct{}{}
		}
	})
	client := cluster.Client("kubelet")
	fleet := sim.NewFleet(sim.Options{Client: client.Clientset()})
	fleet.Start("all", pods/25, sim.Request{Choices: []api.Choice{{InstanceType: "m6a.large", CapacityType: api.OnDemand, Zones: []string{"us-east-1a"}}}})
	group.Go(func() { cluster.Run(ctx) })
	group.Go(func() { _ = fleet.RunKubelets(ctx) })
	require.NoError(b, cluster.Apply(workload("Deployment", "web", fmt.Sprintf("replicas: %d,", pods), "", "resources: {requests: {cpu: 50m}},")))
	for range pods {
		<-ready
	}
	for call, count := range client.Counts() {
		if call.Writes() {
			writes += count
		}
	}
	return writes
}
