package controller_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/test/rig"
)

// upSoon is time enough for a batch, a boot and the binds.
const upSoon = rig.BootTime + 10*time.Second

func quirky(r *rig.Rig, quirks sim.Quirks) {
	r.Cloud.SetQuirks(func(sim.Instance) sim.Quirks { return quirks })
}

// started returns once the controller is waiting for pods, so that those added next open a batch.
func started(r *rig.Rig, objects ...sandbox.Object) {
	r.Add(objects...)
	r.Pass(2 * time.Second)
}

func requesting(name corev1.ResourceName, amount string) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount)
	}
}

func TestPendingPodsGetNodesThatGoWhenEmpty(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.xlarge"), rig.Deployment("web", 18, "1", rig.Spread(corev1.LabelTopologyZone)), rig.DaemonSet("logs", "100m"))
		r.AwaitRunning("web", 18, upSoon)
		assert.Equal(t, 6, r.Launches())
		for _, claim := range r.Claims() {
			node := r.Node(claim.Status.NodeName)
			assert.True(t, claim.Is(v1.Launched) && claim.Is(v1.Registered) && claim.Is(v1.Initialized) && claim.Is(v1.Ready))
			assert.Equal(t, claim.Status.ProviderID, node.Spec.ProviderID)
			assert.Subset(t, node.Labels, map[string]string{api.LabelRegistered: "true", api.LabelInitialized: "true", api.LabelNodePool: "default"})
		}
		assert.Contains(t, r.Events("Scheduled"), "Bound default/web-")

		r.Pass(2 * time.Minute)
		assert.Equal(t, 6, r.Running("logs"), "room was kept for a DaemonSet that came after the binds")
		assert.NotContains(t, r.Claims()[0].Annotations, api.AnnotationSlots)
		status := sandbox.Get[*v1.NodePool](r.Cluster, "", "default").Status
		assert.Equal(t, int64(6), status.Nodes)
		assert.Equal(t, "24", status.Resources.Cpu().String())
		writes := r.Writes()
		r.Pass(time.Hour)
		assert.Equal(t, writes, r.Writes(), "an idle cluster gets no writes")

		r.Scale("web", 0)
		r.AwaitNothing(time.Minute)
	})
}

func TestBatchClosesWhenIdleOrAtItsLongest(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.4xlarge"), rig.Deployment("trickle", 0, "100m"))
		for replicas := range int32(19) {
			r.Scale("trickle", replicas+1)
			r.Pass(500 * time.Millisecond)
		}
		assert.Empty(t, r.Claims(), "each pod extends the batch")
		r.Scale("trickle", 20)
		r.Pass(600 * time.Millisecond)
		assert.Len(t, r.Claims(), 1, "after ten seconds it closes all the same")

		r.Add(rig.Deployment("big", 1, "15"))
		r.Pass(900 * time.Millisecond)
		assert.Len(t, r.Claims(), 1)
		r.Pass(200 * time.Millisecond)
		assert.Len(t, r.Claims(), 2)
	})
}

func TestLaterPodsAreBoundIntoRoomOnNodesInFlight(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.xlarge"), rig.Deployment("first", 1, "1"))
		r.Add(rig.Deployment("second", 2, "1"))
		r.AwaitRunning("second", 2, upSoon)
		r.Pass(time.Second)
		assert.Equal(t, 1, r.Launches())
		assert.Contains(t, r.Events("Scheduled"), "Bound default/second-")
	})
}

func TestNoOtherPodGetsOntoANodeBeforeItsPlannedPods(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.xlarge")
		pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "soft", Effect: corev1.TaintEffectPreferNoSchedule}}
		started(r, pool, rig.Deployment("planned", 3, "1200m"))
		r.Pass(rig.BootTime - 2500*time.Millisecond)
		r.Add(rig.Deployment("intruder", 3, "1"))
		r.AwaitRunning("planned", 3, 5*time.Second)
		assert.Zero(t, r.Running("intruder"))
		assert.Equal(t, pool.Spec.Template.Spec.Taints, r.Nodes()[0].Spec.Taints, "only our taint is lifted")
		r.AwaitRunning("intruder", 3, upSoon)
		assert.Len(t, append(r.Pods("planned"), r.Pods("intruder")...), 6, "no kubelet rejected a pod")
	})
}

func TestSpreadIsBoundInRoundsAsNodesTurnReady(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		var launched atomic.Int64
		r.Cloud.SetQuirks(func(sim.Instance) sim.Quirks {
			return sim.Quirks{ReadyTime: time.Duration(launched.Add(1)) * 5 * time.Second}
		})
		r.Add(rig.Pool("default", "c6a.xlarge"), rig.Deployment("web", 9, "1", rig.Spread(corev1.LabelTopologyZone)))
		r.Pass(rig.BootTime + 12*time.Second)
		assert.Equal(t, 2, r.Running("web"), "one for each zone that is up")
		r.AwaitRunning("web", 9, 10*time.Second)
		assert.Equal(t, 3, r.Launches())
	})
}

func TestANodeIsHeldNoLongerThanTheBindHold(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		var launched atomic.Int64
		r.Cloud.SetQuirks(func(sim.Instance) sim.Quirks { return sim.Quirks{NeverReady: launched.Add(1) == 1} })
		r.Add(rig.Pool("default", "c6a.xlarge"), rig.Deployment("web", 9, "1", rig.Spread(corev1.LabelTopologyZone)))
		held := func() int {
			return len(slices.DeleteFunc(r.Nodes(), func(n *corev1.Node) bool { return !lifecycle.HasTaint(n, api.TaintNotReady) }))
		}
		r.Pass(rig.BootTime + 28*time.Second)
		assert.Equal(t, 3, held())
		r.Pass(4 * time.Second)
		assert.Equal(t, 1, held(), "only the node that is not Ready")
	})
}

func TestWithoutBindingKubeSchedulerPlacesThePods(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.Bind = false }}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.xlarge"), rig.Deployment("web", 6, "1"))
		r.AwaitRunning("web", 6, upSoon)
		assert.Equal(t, 2, r.Launches())
		assert.Zero(t, r.Client.Counts()[sandbox.Call{Verb: "create", Resource: "pods/binding"}])
	})
}

func TestABindWithoutAnAnswerKeepsItsRoom(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		var binds atomic.Int64
		r.Client.LagWatches("pods", 5*time.Second)
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			return sandbox.Fault{LoseReply: request.Resource == "pods/binding" && binds.Add(1) <= 4}
		})
		r.Add(rig.Pool("default", "c6a.xlarge"), rig.Deployment("web", 9, "1200m"))
		r.AwaitRunning("web", 9, upSoon+10*time.Second)
		assert.Len(t, r.Pods("web"), 9)
		assert.Equal(t, 3, r.Launches())
	})
}

func TestHostnameSpreadGetsExactlyItsNodesOnce(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 5, "100m", rig.Spread(corev1.LabelHostname)))
		before := sandbox.Get[*v1.NodePool](r.Cluster, "", "default").Spec
		r.AwaitRunning("web", 5, upSoon)
		r.Pass(5 * time.Minute)
		assert.Equal(t, 5, r.Launches())
		assert.Len(t, r.Nodes(), 5)
		assert.Equal(t, before, sandbox.Get[*v1.NodePool](r.Cluster, "", "default").Spec)
	})
}

func TestPodsOnMissingNodesDoNotSkewOrDelayTheSpread(t *testing.T) {
	rig.Run(t, rig.Setup{Sandbox: sandbox.Options{PodGCDelay: time.Hour}}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.large"))
		for _, name := range []string{"leaked-1", "leaked-2", "leaked-3"} {
			template := rig.Template("web", "1")
			template.Name, template.Spec.NodeName = name, "gone"
			r.Add(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
		}
		r.Add(rig.Deployment("web", 6, "1", rig.Spread(corev1.LabelTopologyZone)))
		r.Pass(1500 * time.Millisecond)
		byZone := map[string]int{}
		for _, machine := range r.Cloud.Instances() {
			byZone[machine.Zone]++
		}
		assert.Equal(t, map[string]int{"us-east-1a": 2, "us-east-1b": 2, "us-east-1c": 2}, byZone)
		assert.Len(t, sandbox.PodsOn(r.Cluster, "gone"), 3)
	})
}

func TestLimitsHoldAcrossLaunchesInFlight(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.xlarge")
		pool.Spec.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("12")}
		r.Client.LagWatches("nodeclaims", 15*time.Second)
		started(r, pool, rig.Deployment("web", 2, "3"))
		for replicas := int32(3); replicas < 8; replicas++ {
			r.Scale("web", replicas)
			r.Pass(2 * time.Second)
		}
		r.Pass(time.Minute)
		assert.Equal(t, 3, r.Launches())
		assert.Contains(t, r.Events("LimitReached"), "No node is launched")
	})
}

func TestAnInvalidProvisionerKeepsItsNodesAndHarmsNoOther(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("broken", "c6a.large"), rig.Pool("sound", "c6a.large"), rig.Deployment("old", 1, "1", rig.OnPool("broken")))
		r.AwaitRunning("old", 1, upSoon)
		r.EditPool("broken", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"team": "not valid!"} })
		r.Pass(time.Second)
		r.Scale("old", 0)
		r.Add(rig.Deployment("new", 1, "1", rig.OnPool("sound")))
		r.AwaitRunning("new", 1, upSoon)
		r.Pass(time.Hour)
		assert.Len(t, r.Nodes(), 2)
		ready := r.Condition("broken", v1.Ready)
		assert.Equal(t, metav1.ConditionFalse, ready.Status)
		assert.Contains(t, ready.Message, "spec.template.metadata.labels.team")
		assert.Equal(t, metav1.ConditionTrue, r.Condition("sound", v1.Ready).Status)
	})
}

func TestAProvisionerWorksWithoutTheNodePoolCRDs(t *testing.T) {
	rig.Run(t, rig.Setup{Sandbox: sandbox.Options{WithoutKinds: []string{api.KindNodePool, api.KindEC2NodeClass}}}, func(r *rig.Rig) {
		r.Add(&v1alpha5.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: "old"}}, rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon)
		assert.Equal(t, "old", r.Nodes()[0].Labels[api.LabelProvisioner])
		assert.Equal(t, api.Never, r.Claims()[0].Spec.ExpireAfter)
		r.Pass(2 * time.Minute)
		status := sandbox.Get[*v1alpha5.Provisioner](r.Cluster, "", "old").Status
		assert.Equal(t, resource.MustParse("1"), status.Resources[api.ResourceNodes])
		require.NotEmpty(t, status.Conditions)
		assert.Equal(t, metav1.ConditionTrue, status.Conditions[0].Status)
		writes := r.Writes()
		r.Pass(time.Hour)
		assert.Equal(t, writes, r.Writes())
	})
}

func TestAPodWithAMissingResourceClaimIsToldSo(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default"), rig.Deployment("dra", 1, "1", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
		}))
		r.Pass(time.Minute)
		assert.Zero(t, r.Launches())
		assert.Contains(t, r.Events("DeviceUnavailable"), "names the ResourceClaim gpu, which does not exist")
	})
}

func TestRealAllocatableIsLearnedFromOneLaunchAndRemembered(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetQuirks(func(machine sim.Instance) sim.Quirks {
			real := machine.Type.Allocatable.Memory().Value() * 94 / 100
			return sim.Quirks{Allocatable: corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(real, resource.BinarySI)}}
		})
		r.Add(rig.Pool("default", "m5a.large", "m6a.large", "m5.large", "m6a.xlarge"),
			rig.Deployment("db", 1, "100m", requesting(corev1.ResourceMemory, "6700Mi")))
		r.AwaitRunning("db", 1, 2*upSoon+10*time.Second)
		assert.Equal(t, 2, r.Launches())

		r.Scale("db", 0)
		r.AwaitNothing(time.Minute)
		r.Restart()
		r.Scale("db", 1)
		r.AwaitRunning("db", 1, upSoon)
		assert.Equal(t, 3, r.Launches())
	})
}

func TestKubeSchedulerNeedNotHaveTriedEveryReplica(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.xlarge"))
		r.Add(rig.Deployment("web", 1, "1"))
		r.Pass(500 * time.Millisecond)
		r.Pause(standin.Scheduler)
		r.Scale("web", 9)
		r.AwaitRunning("web", 9, upSoon)
		assert.Equal(t, 3, r.Launches())
	})
}

func TestANodeOpensOnlyWhenItsDaemonsHaveTheirRoom(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Pause(standin.DaemonSets)
		started(r, rig.Pool("default", "c6a.xlarge"), rig.Deployment("planned", 1, "2500m"), rig.DaemonSet("cni", "1", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}))
		r.Pass(rig.BootTime)
		r.Add(rig.Deployment("later", 1, "1"))
		r.Pass(15 * time.Second)
		r.Resume(standin.DaemonSets)
		r.AwaitRunning("later", 1, upSoon)
		assert.Equal(t, 2, r.Running("cni"))
	})
}
