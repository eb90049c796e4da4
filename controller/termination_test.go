package controller_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/test/rig"
)

func alive(r *rig.Rig, machine sim.Instance) bool {
	return slices.ContainsFunc(r.Cloud.Instances(), func(i sim.Instance) bool { return i.ID == machine.ID })
}

// oneNode brings up one node with the pod of the app web, and what else is given.
func oneNode(r *rig.Rig, web func(*corev1.PodTemplateSpec), others ...sandbox.Object) sim.Instance {
	r.Add(append(others, rig.Pool("default", "c6a.xlarge"), rig.Deployment("web", 1, "1", web))...)
	r.AwaitRunning("web", 1, upSoon)
	r.Pass(time.Second)
	require.Len(r.T, r.Cloud.Instances(), 1)
	return r.Cloud.Instances()[0]
}

func plain(*corev1.PodTemplateSpec) {}

func TestDeletingANodeAClaimOrAProvisionerDrainsFirst(t *testing.T) {
	for name, object := range map[string]func(*rig.Rig) sandbox.Object{
		"node":  func(r *rig.Rig) sandbox.Object { return r.Nodes()[0] },
		"claim": func(r *rig.Rig) sandbox.Object { return r.Claims()[0] },
		"pool":  func(*rig.Rig) sandbox.Object { return rig.Pool("default") },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				machine := oneNode(r, plain, rig.PDB("web", 0))
				r.Remove(object(r))
				r.Pass(10 * time.Minute)
				node := r.Node(machine.NodeName())
				assert.True(t, node.Spec.Unschedulable && lifecycle.HasTaint(node, api.TaintDisrupted) && node.DeletionTimestamp != nil)
				assert.Empty(t, r.Evicted(), "the PDB holds")
				assert.True(t, alive(r, machine))
				assert.LessOrEqual(t, r.Launches(), 2, "one replacement waits")

				r.Remove(rig.PDB("web", 0))
				r.Await("the node has gone", 5*time.Second, func() bool { return r.Node(machine.NodeName()) == nil })
				assert.Len(t, r.Evicted(), 1)
				assert.False(t, alive(r, machine))
				assert.Len(t, r.Claims(), len(r.Cloud.Instances()))
			})
		})
	}
}

func TestAProtectedPodHoldsADrainUntilTheGracePeriodEnds(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Template.Spec.TerminationGracePeriod = "10m"
		r.Add(pool, rig.Deployment("web", 1, "1", rig.Protected))
		r.AwaitRunning("web", 1, upSoon)
		machine := r.Cloud.Instances()[0]
		r.Remove(r.Nodes()[0])
		r.Pass(9*time.Minute + 28*time.Second)
		assert.Empty(t, r.Evicted())
		assert.Contains(t, r.Events("DrainBlocked"), api.AnnotationDoNotDisrupt)
		r.Pass(3 * time.Second)
		assert.Len(t, r.Evicted(), 1, "in time for its 30 seconds of grace")
		assert.False(t, alive(r, machine))
	})
}

func TestDaemonsAndCriticalPodsStayUntilTheAppHasGone(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		critical := func(pod *corev1.PodTemplateSpec) { pod.Spec.PriorityClassName = "system-cluster-critical" }
		tolerant := func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}
		machine := oneNode(r, rig.PreStop(120), rig.Deployment("dns", 1, "100m", critical),
			rig.DaemonSet("logs", "10m"), rig.DaemonSet("csi", "10m", critical), rig.DaemonSet("cni", "10m", tolerant))
		r.Remove(r.Nodes()[0])
		r.Await("the app's pod is evicted", upSoon, func() bool { return len(r.Evicted()) > 0 })
		r.Pass(119 * time.Second)
		assert.Len(t, r.Evicted(), 1)
		r.Await("the machine has gone", 10*time.Second, func() bool { return !alive(r, machine) })
		var order []string
		for _, name := range r.Evicted() {
			app, _, _ := strings.Cut(name, "-")
			order = append(order, app)
		}
		assert.Equal(t, []string{"web", "dns", "logs", "csi"}, order)
	})
}

func TestTerminationWaitsForVolumesForABoundedTime(t *testing.T) {
	for name, wait := range map[string]time.Duration{"detaches": 20 * time.Second, "stays": 2 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				machine := oneNode(r, plain)
				attachment := &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: storagev1.VolumeAttachmentSpec{
					Attacher: "ebs.csi.aws.com", NodeName: machine.NodeName(), Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("data")},
				}}
				r.Add(attachment)
				r.Remove(r.Nodes()[0])
				r.Await("the pod is evicted", upSoon, func() bool { return len(r.Evicted()) > 0 })
				r.Pass(wait - 2*time.Second)
				r.Restart()
				r.Pass(500 * time.Millisecond)
				assert.True(t, alive(r, machine))
				if name == "detaches" {
					r.Remove(attachment)
				}
				r.Pass(3 * time.Second)
				assert.False(t, alive(r, machine))
			})
		})
	}
}

func TestTheFinalizerStaysUntilTheMachineIsTerminated(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machine := oneNode(r, plain)
		r.Cloud.Intercept(func(sim.Call) sim.Fault { return sim.Fault{Err: errors.New("the cloud is down")} })
		r.Scale("web", 0)
		r.Pass(time.Hour)
		assert.Contains(t, r.Node(machine.NodeName()).Finalizers, api.Finalizer)
		assert.Len(t, r.Claims(), 1)
		r.Cloud.Intercept(nil)
		r.AwaitNothing(20 * time.Second)
	})
}

func TestASpotNoticeLaunchesAtOnceAndBeatsThePDBInTime(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machine := oneNode(r, plain, rig.PDB("web", 0))
		r.Cloud.Reclaim(machine.ID, 2*time.Minute)
		r.Cloud.Announce(cloud.Notice{Kind: cloud.SpotInterruption, MachineID: "someone-elses"})
		r.Pass(time.Second)
		assert.Equal(t, 2, r.Launches())
		r.Cloud.Reclaim(machine.ID, 2*time.Minute)
		r.Pass(87 * time.Second)
		assert.Empty(t, r.Evicted())
		r.Pass(2 * time.Second)
		assert.Len(t, r.Evicted(), 1)
		r.AwaitRunning("web", 1, 2*time.Second)
		r.Pass(10 * time.Minute)
		assert.Equal(t, 2, r.Launches())
	})
}

func strayMachine(r *rig.Rig, labels map[string]string) sim.Instance {
	machines, _ := r.Cloud.Start("stray", 1, sim.Request{
		Pool: api.Ref{Kind: api.KindNodePool, Name: "default"}, Labels: labels,
		Choices: []api.Choice{{InstanceType: "c6a.large", CapacityType: api.OnDemand, Zones: []string{"us-east-1a"}}},
	})
	return machines[0]
}

func TestAMachineWithNeitherClaimNorNodeIsCollectedAfterTheGrace(t *testing.T) {
	rig.Run(t, rig.Setup{Cloud: sim.Options{ReadLag: 5 * time.Minute}}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{NeverJoin: true})
		machine := strayMachine(r, nil)
		r.Pass(6 * time.Minute)
		assert.True(t, alive(r, machine))
		r.AwaitNothing(61 * time.Second)
	})
}

func TestAMachineWithANodeAndNoClaimIsAdopted(t *testing.T) {
	rig.Run(t, rig.Setup{Stopped: true}, func(r *rig.Rig) {
		machine := strayMachine(r, map[string]string{api.LabelNodePool: "default"})
		r.Add(rig.Pool("default"), rig.Deployment("web", 1, "1"))
		r.Pass(time.Hour)
		r.Start()
		r.Pass(time.Hour)
		require.Len(t, r.Claims(), 1)
		claim := r.Claims()[0]
		assert.Equal(t, machine.ProviderID, claim.Status.ProviderID)
		assert.True(t, claim.Is(v1.Initialized))
		assert.False(t, claim.Is(v1.ConditionDrifted))
		assert.Empty(t, r.Evicted())
		r.Scale("web", 0)
		r.AwaitNothing(10 * time.Second)
	})
}

func TestAClaimWithoutAMachineIsCollectedPastItsPDB(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machine := oneNode(r, plain, rig.PDB("web", 0))
		r.Cloud.Stop(machine.ID)
		r.Await("the node has gone", 70*time.Second, func() bool { return r.Node(machine.NodeName()) == nil })
		r.Await("the pod runs again", upSoon, func() bool { return r.Running("web") == 1 })
		assert.Len(t, r.Claims(), 1)
	})
}

func TestAFailedListingRemovesNothing(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machine := oneNode(r, plain)
		r.Cloud.Intercept(func(sim.Call) sim.Fault { return sim.Fault{Err: errors.New("the cloud is down")} })
		r.Pass(30 * time.Minute)
		r.Cloud.Intercept(nil)
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Resource == "nodeclaims" || request.Resource == "nodes" {
				return sandbox.Fault{Err: errors.New("the API server is down")}
			}
			return sandbox.Fault{}
		})
		r.Restart()
		r.Pass(30 * time.Minute)
		assert.True(t, alive(r, machine))
		assert.Nil(t, r.Claims()[0].DeletionTimestamp)
	})
}

func TestANodeCannotGetAnothersMachineTerminated(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machine := oneNode(r, plain)
		r.Pause(standin.Scheduler)
		impostor := handMade("impostor", map[string]string{api.LabelNodePool: "default"})
		impostor.Spec.ProviderID = machine.ProviderID
		r.Add(impostor)
		r.Await("the empty impostor has gone", time.Minute, func() bool { return r.Node("impostor") == nil })
		r.Pass(10 * time.Minute)
		assert.True(t, alive(r, machine))
		assert.Empty(t, r.Evicted())
	})
}

func TestAnOlderNodeCannotTakeAMachineOverByNamingItLater(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		impostor := handMade("impostor", nil)
		impostor.Spec.ProviderID, impostor.Spec.Unschedulable = "", true
		r.Add(impostor)
		machine := oneNode(r, plain)
		r.EditNode("impostor", func(node *corev1.Node) { node.Spec.ProviderID = machine.ProviderID })
		r.Pass(10 * time.Minute)
		require.NotNil(t, r.Node("impostor"))
		assert.Empty(t, r.Node("impostor").Finalizers)
		assert.True(t, alive(r, machine))
		assert.Empty(t, r.Evicted())
	})
}

func TestANoticeForANodeThatIsNotYetAdoptedDrainsItFirst(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Stop()
		machine := strayMachine(r, map[string]string{api.LabelNodePool: "default"})
		r.Add(rig.Pool("default", "c6a.large"))
		r.Pass(rig.BootTime + time.Second)
		r.Add(rig.Deployment("web", 1, "1", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: api.TaintNotReady, Operator: corev1.TolerationOpExists}}
		}))
		r.AwaitRunning("web", 1, time.Second)
		r.Cloud.Intercept(func(sim.Call) sim.Fault { return sim.Fault{Delay: time.Second} })
		r.Cloud.Announce(cloud.Notice{Kind: cloud.SpotInterruption, MachineID: machine.ID})
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Verb == "delete" && request.Resource == "nodes" {
				assert.Contains(t, r.Node(request.Name).Finalizers, api.Finalizer)
			}
			return sandbox.Fault{}
		})
		r.Start()
		r.Await("the machine ends", time.Minute, func() bool { return !alive(r, machine) })
		assert.NotEmpty(t, r.Evicted())
	})
}
