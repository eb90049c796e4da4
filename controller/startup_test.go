package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/test/rig"
)

var agentTaint = corev1.Taint{Key: "agent.example.com/starting", Effect: corev1.TaintEffectNoSchedule}

func withStartupTaint(pool *v1.NodePool) *v1.NodePool {
	pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{agentTaint}
	return pool
}

func TestAPassingUndeclaredTaintCostsNoSecondNode(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{Taints: []corev1.Taint{agentTaint}, Agents: []sim.Agent{{TaintKey: agentTaint.Key, After: time.Minute}}})
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon+time.Minute)
		assert.Equal(t, 1, r.Launches())
	})
}

func TestATaintThatComesBetweenInitialisationAndTheBindCostsNoSecondNode(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		machine := r.Cloud.Instances()[0]
		r.Pass(time.Until(machine.LaunchedAt.Add(rig.BootTime + 50*time.Millisecond)))
		require.True(t, r.Claims()[0].Is(v1.Initialized))
		r.EditNode(machine.NodeName(), func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, agentTaint) })
		r.Pass(2 * time.Minute)
		r.EditNode(machine.NodeName(), func(node *corev1.Node) { node.Spec.Taints = node.Spec.Taints[:len(node.Spec.Taints)-1] })
		r.AwaitRunning("web", 1, 5*time.Second)
		assert.Equal(t, 1, r.Launches())
	})
}

func TestANodeThatNeverInitialisesIsReplacedWithBackOffAndAnEvent(t *testing.T) {
	for reason, c := range map[string]struct {
		pool   *v1.NodePool
		quirks sim.Quirks
		gpus   string
		names  string
	}{
		"UndeclaredTaint": {rig.Pool("default", "c6a.large"), sim.Quirks{Taints: []corev1.Taint{agentTaint}}, "0", agentTaint.Key},
		"StartupTaint":    {withStartupTaint(rig.Pool("default", "c6a.large")), sim.Quirks{}, "0", agentTaint.Key},
		"MissingResource": {rig.Pool("default"), sim.Quirks{NoDevices: true}, "1", "nvidia.com/gpu"},
	} {
		t.Run(reason, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				quirky(r, c.quirks)
				r.Add(c.pool, rig.Deployment("web", 1, "1", requesting("nvidia.com/gpu", c.gpus)))
				r.Pass(15 * time.Minute)
				assert.Equal(t, 1, r.Launches())
				assert.Len(t, r.Cloud.Instances(), 1)
				assert.Contains(t, r.Events(reason), c.names)

				r.Pass(5 * time.Second)
				assert.Empty(t, r.Cloud.Instances())
				assert.Contains(t, r.Events("NeverInitialized"), c.names)
				r.Pass(4 * time.Hour)
				assert.InDelta(t, 10, r.Launches(), 1, "the pauses grow to half an hour")
				assert.LessOrEqual(t, len(r.Cloud.Instances()), 1)
			})
		})
	}
}

func TestADevicePluginThatDoesNotTolerateOurTaintStillGetsOnTheNode(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{DevicePlugin: "plugin"})
		r.Add(rig.Pool("default"), rig.DaemonSet("plugin", "10m"), rig.Deployment("train", 1, "1", requesting("nvidia.com/gpu", "1")))
		r.AwaitRunning("train", 1, upSoon+30*time.Second)
		assert.Equal(t, 1, r.Launches())
		assert.True(t, r.Claims()[0].Is(v1.Initialized))
	})
}

func TestAStartupTaintThatIsRemovedEarlyStaysRemoved(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{Agents: []sim.Agent{{TaintKey: agentTaint.Key, After: time.Second}}})
		started(r, withStartupTaint(rig.Pool("default", "c6a.large")), rig.Deployment("web", 1, "1"))
		r.Stop()
		r.Pass(upSoon)
		r.Start()
		r.AwaitRunning("web", 1, 5*time.Second)
		assert.Empty(t, r.Nodes()[0].Spec.Taints)
	})
}

func TestTheUnregisteredTaintIsSwappedForOurs(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{ReadyTime: 5 * time.Second, Taints: []corev1.Taint{{Key: api.TaintUnregistered, Effect: corev1.TaintEffectNoExecute}}})
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Template.Metadata = v1.TemplateMetadata{Annotations: map[string]string{"team": "a"}}
		r.Add(pool, rig.Deployment("web", 1, "1"))
		r.Pass(rig.BootTime + 2*time.Second)
		node := r.Nodes()[0]
		assert.False(t, lifecycle.HasTaint(node, api.TaintUnregistered))
		assert.True(t, lifecycle.HasTaint(node, api.TaintNotReady))
		assert.Equal(t, map[string]string{"team": "a"}, node.Annotations)
		r.AwaitRunning("web", 1, 5*time.Second)
	})
}

func TestAMachineThatNeverJoinsGoesAtTheLivenessTimeoutAndNotBefore(t *testing.T) {
	for instanceType, timeout := range map[string]time.Duration{"c6a.large": 5 * time.Minute, "c6a.metal": 20 * time.Minute} {
		t.Run(instanceType, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				quirky(r, sim.Quirks{NeverJoin: true})
				started(r, rig.Pool("default", instanceType), rig.Deployment("web", 1, "1"))
				machine := r.Cloud.Instances()[0]
				r.Pass(time.Until(machine.LaunchedAt.Add(timeout)))
				assert.Len(t, r.Cloud.Instances(), 1)
				r.Pass(2 * time.Second)
				r.AwaitNothing(0)
			})
		})
	}
}

func TestNodesThatKeepFailingToJoinMakeTheProvisionerBackOff(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{NeverJoin: true})
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 4, "1"))
		for range 3 * 60 {
			r.Pass(time.Minute)
			require.LessOrEqual(t, len(r.Cloud.Instances()), 4)
		}
		assert.LessOrEqual(t, r.Launches(), 4*12, "without back-off there would be 36 waves")
		r.Await("a pause", 6*time.Minute, func() bool { return r.Condition("default", v1.Ready).Reason == "BackingOff" })
		assert.Contains(t, r.Condition("default", v1.Ready).Message, "did not join")

		quirky(r, sim.Quirks{})
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"mended": "yes"} })
		r.AwaitRunning("web", 4, upSoon)
		r.Pass(2 * time.Second)
		assert.Equal(t, metav1.ConditionTrue, r.Condition("default", v1.Ready).Status)
	})
}

func TestANodeThatLostContactIsNotRemovedForLiveness(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon)
		machine := r.Cloud.Instances()[0]
		r.Cloud.Partition(machine.ID, true)
		r.Pass(2 * time.Hour)
		require.NotNil(t, r.Node(machine.NodeName()))
		assert.Nil(t, r.Node(machine.NodeName()).DeletionTimestamp)
	})
}

func TestALateNodeWatchCostsNoHealthyMachine(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Client.LagWatches("nodes", 7*time.Minute)
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, 8*time.Minute)
		assert.Equal(t, 1, r.Launches())
	})
}

func TestAPoolMayListJoinersOwnStartupTaints(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{
			{Key: api.TaintUnregistered, Effect: corev1.TaintEffectNoExecute}, lifecycle.NoSchedule(api.TaintNotReady),
		}
		r.Add(pool, rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon)
		r.Pass(time.Minute)
		assert.Empty(t, r.Nodes()[0].Spec.Taints)
	})
}
