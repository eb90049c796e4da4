package parity

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/test/rig"
	"joiner.dev/joiner/test/scenario"
)

// halfUsed leaves a fleet that was bought for twice its pods, with the daemon stopped and some nodes protected.
func halfUsed(r *rig.Rig, protected int) {
	require.NoError(r.T, r.Apply(nodeClass("")+pool("main", "", "c6a, m6a, r6a", "", "disruption: {consolidateAfter: 1m}")))
	workloads := scenario.Services(150)
	for _, w := range workloads {
		r.Add(rig.Deployment(w.Name, int32(w.Replicas), "0", func(pod *corev1.PodTemplateSpec) { pod.Spec = w.Pod.Spec }))
	}
	r.Pass(time.Second)
	r.Start()
	r.Pass(2 * time.Minute)
	r.Stop()
	for _, w := range workloads {
		r.Scale(w.Name, int32(w.Replicas+1)/2)
	}
	nodes := r.Nodes()
	for _, node := range nodes[:min(protected, len(nodes))] {
		r.EditNode(node.Name, func(node *corev1.Node) {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationDoNotDisrupt, "true")
		})
	}
	r.Pass(time.Minute)
}

func promised(r *rig.Rig) *report.Savings {
	cluster := planOf(r.T, dumpCluster(r)).Cluster
	require.NotNil(r.T, cluster)
	require.NotNil(r.T, cluster.Savings)
	return cluster.Savings
}

// kube-scheduler's choices differ from run to run, so the medians of three are judged.
func TestTheDaemonDeliversThePromisedSaving(t *testing.T) {
	var delivered, promisedAgain [3]float64
	for i := range delivered {
		onBuiltinCatalog(t, func(r *rig.Rig) {
			halfUsed(r, 2)
			first := promised(r)
			saving := first.BeforePerHour - first.AfterPerHour
			require.Positive(r.T, saving)
			r.Start()
			r.Pass(65 * time.Minute)
			second := promised(r)
			delivered[i], promisedAgain[i] = (first.BeforePerHour-second.BeforePerHour)/saving, (second.BeforePerHour-second.AfterPerHour)/saving
		})
	}
	t.Logf("%.2f of the saving was delivered, and %.2f of it promised again", delivered, promisedAgain)
	slices.Sort(delivered[:])
	slices.Sort(promisedAgain[:])
	assert.InDelta(t, 1, delivered[1], 0.15)
	assert.Less(t, promisedAgain[1], 0.05)
}

func TestAProtectedFleetIsPromisedNothingAndStays(t *testing.T) {
	onBuiltinCatalog(t, func(r *rig.Rig) {
		halfUsed(r, 150)
		promise, price := promised(r), r.Price()
		assert.InDelta(t, promise.BeforePerHour, promise.AfterPerHour, 1e-9)
		assert.NotEmpty(t, promise.Obstacles)
		r.Start()
		r.Pass(20 * time.Minute)
		assert.InDelta(t, price, r.Price(), 1e-9)
	})
}
