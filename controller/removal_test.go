package controller_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/test/rig"
)

// handMade returns a Ready Node that no machine stands behind.
func handMade(name string, labels map[string]string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: map[string]string{standin.AnnotationAlive: "true"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func pool(spec v1alpha5.ProvisionerSpec) *v1alpha5.Provisioner {
	return &v1alpha5.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: spec}
}

var ofProvisioner = map[string]string{api.LabelProvisioner: "default"}

func TestOnlyOurNodesGetTheFinalizer(t *testing.T) {
	rig.Run(t, rig.Setup{Stopped: true}, func(r *rig.Rig) {
		leaving, elsewhere := handMade("leaving", ofProvisioner), handMade("elsewhere", ofProvisioner)
		leaving.Finalizers, elsewhere.Spec.ProviderID = []string{"example.com/other"}, "gce://project/zone/name"
		auto := rig.Pool("auto")
		auto.Spec.Template.Spec.NodeClassRef = v1.NodeClassRef{Group: "eks.amazonaws.com", Kind: "NodeClass", Name: "default"}
		r.Add(handMade("ours", ofProvisioner), handMade("unnamed", map[string]string{api.LabelProvisioner: ""}), handMade("foreign", nil),
			leaving, elsewhere, auto, handMade("auto", map[string]string{api.LabelNodePool: "auto"}))
		r.Remove(leaving)
		var touched atomic.Int64
		r.Observe(func(change sandbox.Change) {
			if name := change.New.GetName(); change.Author == "joiner" && name != "ours" && name != "unnamed" {
				touched.Add(1)
			}
		})
		r.Start()
		r.Pass(time.Hour)
		assert.Equal(t, []string{api.Finalizer}, r.Node("ours").Finalizers)
		assert.Equal(t, []string{api.Finalizer}, r.Node("unnamed").Finalizers)
		assert.Zero(t, touched.Load())
	})
}

func TestANodeDeletedBeforeItHadTheFinalizerLeaksNoMachine(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.Stop()
		r.Pass(upSoon)
		r.Scale("web", 0)
		r.Remove(r.Nodes()[0])
		require.Empty(t, r.Nodes())
		r.Start()
		r.AwaitNothing(5 * time.Minute)
	})
}

func TestWithAnEmptinessTTLOfZeroTheFinalizerComesBeforeTheDelete(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		var guarded atomic.Bool
		r.Observe(func(change sandbox.Change) {
			if node, _ := change.New.(*corev1.Node); node != nil && node.DeletionTimestamp != nil && slices.Contains(node.Finalizers, api.Finalizer) {
				guarded.Store(true)
			}
		})
		r.Add(pool(v1alpha5.ProvisionerSpec{TTLSecondsAfterEmpty: new(int64(0))}), handMade("node", ofProvisioner))
		r.AwaitNothing(5 * time.Second)
		assert.True(t, guarded.Load())
	})
}

func TestAllRulesGoOutAsOnePatchAndNoneWhenNothingChanged(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, pool(v1alpha5.ProvisionerSpec{TTLSecondsAfterEmpty: new(int64(600)), TTLSecondsUntilExpired: new(int64(3600))}))
		node := handMade("node", ofProvisioner)
		node.Spec.Taints = []corev1.Taint{lifecycle.NoSchedule(api.TaintNotReady), lifecycle.NoSchedule("own")}
		// The node lifecycle controller writes to a new Node too, and a patch that loses to it is sent again.
		r.Stop()
		r.Add(node)
		r.Pass(time.Second)
		r.Start()
		r.Pass(time.Second)
		r.EditNode("node", func(node *corev1.Node) { node.Labels["unrelated"] = "change" })
		r.Pass(5 * time.Minute)
		node = r.Node("node")
		assert.Contains(t, node.Finalizers, api.Finalizer)
		assert.Contains(t, node.Annotations, api.AnnotationEmptySince)
		assert.Equal(t, []corev1.Taint{lifecycle.NoSchedule("own")}, node.Spec.Taints)
		assert.Equal(t, 1, r.Client.Counts()[sandbox.Call{Verb: "patch", Resource: "nodes"}])
	})
}

func TestAnEmptyNodeIsStampedAndGoesAfterItsTTL(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Disruption.ConsolidateAfter = "5m"
		r.Add(pool, rig.Deployment("web", 1, "1"), rig.DaemonSet("logs", "100m"))
		r.AwaitRunning("web", 1, upSoon)
		stamped := func() bool { return r.Nodes()[0].Annotations[api.AnnotationEmptySince] != "" }
		r.Pass(time.Minute)
		assert.False(t, stamped())

		r.Scale("web", 0)
		r.Await("a stamp", 2*time.Second, stamped)
		r.Pass(4 * time.Minute)
		r.Scale("web", 1)
		r.Await("a new pod removes the stamp", 2*time.Second, func() bool { return !stamped() })

		r.Scale("web", 0)
		r.Pass(5*time.Minute - 2*time.Second)
		assert.Empty(t, r.Nodes()[0].Spec.Taints)
		r.AwaitNothing(5 * time.Second)
		assert.Equal(t, 1, r.Launches())
	})
}

func TestAChangeToAPoolRequeuesItsNodes(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(pool(v1alpha5.ProvisionerSpec{}), handMade("node", ofProvisioner))
		r.Pass(24 * time.Hour)
		require.Len(t, r.Nodes(), 1, "without a TTL, empty nodes stay")
		require.NoError(t, sandbox.Edit(r.Cluster, "", "default", func(p *v1alpha5.Provisioner) { p.Spec.TTLSecondsAfterEmpty = new(int64(30)) }))
		r.Pass(time.Second)
		assert.Contains(t, r.Node("node").Annotations, api.AnnotationEmptySince)
		r.AwaitNothing(32 * time.Second)
	})
}

func TestANodeWhosePodsAreStillToComeIsNotEmpty(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.Bind = false }}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.Pause(standin.Scheduler)
		r.Pass(5 * time.Minute)
		r.Resume(standin.Scheduler)
		r.AwaitRunning("web", 1, 5*time.Second)
		assert.Equal(t, 1, r.Launches())
	})
}

func TestANodeExpiresByATimedRequeue(t *testing.T) {
	noPolling := func(o *tuning.Options) {
		o.DisruptionInterval, o.ReplanInterval, o.RefreshInterval, o.CollectInterval = time.Hour, time.Hour, time.Hour, time.Hour
	}
	rig.Run(t, rig.Setup{Options: noPolling}, func(r *rig.Rig) {
		r.Add(pool(v1alpha5.ProvisionerSpec{TTLSecondsUntilExpired: new(int64(30))}), handMade("node", ofProvisioner))
		r.Pass(15 * time.Second)
		assert.Empty(t, r.Node("node").Spec.Taints)
		r.Pass(14900 * time.Millisecond)
		assert.Empty(t, r.Node("node").Spec.Taints)
		r.Pass(1100 * time.Millisecond)
		assert.Nil(t, r.Node("node"))
	})
}
