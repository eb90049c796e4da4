package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestABurst creates the Deployments of the file that WORKLOAD names, on the catalog that CATALOG names if
// any, and reports how Joiner did.
func TestABurst(t *testing.T) {
	workload := os.Getenv("WORKLOAD")
	if workload == "" {
		t.Skip("a measurement; set WORKLOAD to a file with a NodePool and Deployments")
	}
	w := onSim(t)
	d := w.start("--sim-boot-time", "20s", "--catalog", os.Getenv("CATALOG"))
	started := time.Now()
	w.Kubectl("create", "-f", workload)
	w.await("every pod runs", 30*time.Minute, func() bool { time.Sleep(2 * time.Second); return w.unavailable() == 0 })
	took := time.Since(started)
	w.await("every node is open", patience, func() bool { return w.hasOpenNodes(len(w.claims())) })

	pods, used := 0, map[string]bool{}
	for _, pod := range w.pods("") {
		require.NotEqual(t, corev1.PodFailed, pod.Status.Phase, pod.Status.Message)
		if pod.OwnerReferences[0].Kind != "DaemonSet" {
			pods, used[pod.Spec.NodeName] = pods+1, true
		}
	}
	launches := d.metric(`joiner_launches_total{pool="NodePool/default",result="Launched"}`)
	assert.Len(t, used, int(launches), "no node was bought in vain")
	mean := func(name string) float64 { return d.metric(name+"_sum") / d.metric(name+"_count") }
	t.Logf("%d pods ran after %s on %.0f nodes for %.2f USD/h; Joiner bound %.0f, in %.0f batches", pods, took.Round(time.Second), launches,
		d.metric(`joiner_price_per_hour{pool="NodePool/default"}`), d.metric(`joiner_binds_total{result="bound"}`), d.metric("joiner_batch_seconds_count"))
	t.Logf("mean seconds from pending to claim %.1f, from Ready to bound %.1f; the daemon has %.0f MiB",
		mean("joiner_pod_pending_to_claim_seconds"), mean("joiner_pod_ready_to_bound_seconds"), d.metric("process_resident_memory_bytes")/(1<<20))
	t.Logf("writes for each node, binds and events aside: %.1f", w.nodeWrites(d)/launches)

	w.Kubectl("scale", "deployments", "--all", "--replicas", "0")
	started = time.Now()
	w.await("every node has gone", 30*time.Minute, func() bool { time.Sleep(time.Second); return len(w.machines()) == 0 && w.hasOpenNodes(0) })
	t.Logf("every node had gone %s after scaling to zero", time.Since(started).Round(time.Second))
}

func (w *world) unavailable() (pods int32) {
	list, err := w.Client.AppsV1().Deployments("").List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	for _, deployment := range list.Items {
		pods += *deployment.Spec.Replicas - deployment.Status.ReadyReplicas
	}
	return pods
}

// nodeWrites counts the daemon's requests that change a Node or a claim.
func (w *world) nodeWrites(d *daemon) (writes float64) {
	exported, _ := fetch(d.metrics)
	for line := range strings.Lines(exported) {
		series, _, _ := strings.Cut(line, " ")
		about := func(resource string) bool { return strings.Contains(series, `resource="`+resource) }
		if strings.HasPrefix(series, "joiner_kube_requests_total") && !strings.Contains(series, `"GET"`) && slices.ContainsFunc([]string{"nodes", "nodeclaims"}, about) {
			writes += d.metric(series)
		}
	}
	return writes
}
