package controller_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// countMachines counts every machine that is started, whether or not a claim hears of it.
func countMachines(r *rig.Rig) *atomic.Int64 {
	var count atomic.Int64
	r.Cloud.SetQuirks(func(sim.Instance) sim.Quirks { count.Add(1); return sim.Quirks{} })
	return &count
}

func TestACrashAtAnyWriteLaunchesEachMachineOnce(t *testing.T) {
	for crashAt := range int64(30) {
		for _, served := range []bool{false, true} {
			t.Run(fmt.Sprint(crashAt, served), func(t *testing.T) {
				rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
					machines := countMachines(r)
					var writes atomic.Int64
					r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
						if !request.Writes() || request.Resource == "events" || writes.Add(1) != crashAt+1 {
							return sandbox.Fault{}
						}
						if r.Client.Cut(); served {
							return sandbox.Fault{LoseReply: true}
						}
						return sandbox.Fault{Err: errors.New("crashed")}
					})
					r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 3, "1", func(pod *corev1.PodTemplateSpec) {
						pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "us-east-1a"}
					}))
					r.Await("the crash", upSoon, func() bool { return writes.Load() > crashAt })
					r.Pass(time.Second)
					r.Restart()
					r.AwaitRunning("web", 3, upSoon)
					r.Pass(10 * time.Minute)
					assert.Equal(t, int64(3), machines.Load())
					assert.Len(t, r.Claims(), 3)
				})
			})
		}
	}
}

func TestAMachineWhoseLaunchWasNotRecordedIsFoundAfterALongOutage(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machines := countMachines(r)
		r.Cloud.Intercept(func(call sim.Call) sim.Fault { return sim.Fault{LoseReply: call == sim.CallLaunch} })
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.Stop()
		r.Pass(time.Hour)
		r.Start()
		r.AwaitRunning("web", 1, 5*time.Second)
		assert.Equal(t, int64(1), machines.Load())
		assert.Len(t, r.Claims(), 1)
	})
}

func TestALaunchThatWasRecordedInPartIsNotMadeOnceTheOtherClaimsHaveGone(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machines := countMachines(r)
		var patches atomic.Int64
		crashAfter := func(allowed int64) {
			patches.Store(0)
			r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
				if request.Verb == "patch" && request.Resource == "nodeclaims" && patches.Add(1) > allowed {
					return sandbox.Fault{Err: errors.New("crashed")}
				}
				return sandbox.Fault{}
			})
		}
		// Claims that are still being created may be launched apart. A controller that finds all three makes one launch.
		crashAfter(0)
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 3, "1", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "us-east-1a"}
		}))
		r.Await("three claims", upSoon, func() bool { return len(r.Claims()) == 3 })
		r.Stop()
		crashAfter(1)
		r.Start()
		r.Await("the crash", upSoon, func() bool { return patches.Load() > 1 })
		r.Stop()
		r.Client.Intercept(nil)
		r.Scale("web", 0)
		recorded := 0
		for _, claim := range r.Claims() {
			if claim.Annotations[api.AnnotationLaunch] != "" {
				recorded++
			} else {
				require.NoError(t, sandbox.Edit(r.Cluster, "", claim.Name, func(claim *v1.NodeClaim) { claim.Finalizers = nil }))
			}
			r.Remove(claim)
		}
		assert.Equal(t, 1, recorded)
		r.Start()
		r.AwaitNothing(10 * time.Minute)
		assert.Zero(t, machines.Load())
	})
}

func TestEqualClaimsShareOneCall(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.large"))
		r.Add(rig.Deployment("web", 15, "1", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "us-east-1a"}
		}))
		r.AwaitRunning("web", 15, upSoon)
		for _, machine := range r.Cloud.Instances() {
			assert.Equal(t, r.Cloud.Instances()[0].LaunchID, machine.LaunchID)
		}
	})
}

func TestEditingAProvisionerDuringALaunchNeitherAbandonsNorRepeatsIt(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		machines := countMachines(r)
		r.Cloud.Intercept(func(call sim.Call) sim.Fault {
			if call == sim.CallLaunch {
				return sim.Fault{Delay: 15 * time.Second}
			}
			return sim.Fault{}
		})
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		claim := r.Claims()[0].Name
		r.EditPool("default", func(pool *v1.NodePool) {
			pool.Spec.Weight = new(int32(7))
			pool.Spec.Template.Spec.Requirements[1].Values = []string{"c6a.large", "t3a.small"}
		})
		r.AwaitRunning("web", 1, upSoon+15*time.Second)
		r.Pass(10 * time.Minute)
		assert.Equal(t, int64(1), machines.Load())
		assert.Equal(t, claim, r.Claims()[0].Name)
	})
}

func TestAStockOutFallsBackWithinTheLaunch(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "c6a.large"}})
		r.Add(rig.Pool("default", "c6a.large", "c6i.large"), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon)
		assert.Equal(t, "c6i.large", r.Claims()[0].Labels[corev1.LabelInstanceTypeStable])
		assert.Contains(t, r.Events("FellBack"), "c6a.large")
	})
}

func TestTheNodeThatFollowsAnInterruptedOneIsNoSignOfGrowth(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 2, "500m"))
		r.AwaitRunning("web", 2, upSoon)
		first := r.Claims()[0]
		assert.NotContains(t, first.Annotations, api.AnnotationReplacement)
		r.Cloud.Announce(cloud.Notice{Kind: cloud.SpotInterruption, MachineID: r.Cloud.Instances()[0].ID, Deadline: time.Now().Add(2 * time.Minute)})
		r.Pass(5 * time.Minute)
		require.Len(t, r.Claims(), 1)
		assert.NotEqual(t, first.Name, r.Claims()[0].Name)
		assert.Contains(t, r.Claims()[0].Annotations, api.AnnotationReplacement)
		assert.Contains(t, r.Events("Evicted"), "is being removed (SpotInterruption)")
	})
}

func TestAStockOutIsStoredForTheCommandsAndTheNextProcess(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "c6a.large"}})
		r.Add(rig.Pool("default", "c6a.large", "c6i.large"), rig.Deployment("web", 1, "1"))
		r.Pass(time.Minute)
		r.Restart()
		r.Cloud.SetShortages()
		for i, want := range []string{"c6i.large", "c6a.large"} {
			r.Scale("web", int32(2+i))
			r.Pass(3 * time.Minute)
			newest := slices.MaxFunc(r.Claims(), func(a, b *v1.NodeClaim) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
			assert.Equal(t, want, newest.Labels[corev1.LabelInstanceTypeStable])
		}
	})
}

func TestAPodThatIsDeletedAtADeadlineIsToldWhy(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "500m", rig.Protected))
		r.AwaitRunning("web", 1, upSoon)
		r.Cloud.Announce(cloud.Notice{Kind: cloud.SpotInterruption, MachineID: r.Cloud.Instances()[0].ID, Deadline: time.Now().Add(2 * time.Minute)})
		r.Pass(5 * time.Minute)
		assert.Regexp(t, `\(SpotInterruption\).*It must be gone by`, r.Events("Evicted"))
	})
}

func TestASpotQuotaSendsPodsToTheOnDemandPoolWithinSeconds(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{Kind: cloud.Quota, CapacityType: api.Spot}})
		spot := rig.Pool("spot")
		spot.Spec.Weight, spot.Spec.Template.Spec.Requirements = new(int32(50)), []v1.Requirement{rig.In(api.LabelCapacityType, api.Spot)}
		started(r, spot, rig.Pool("fallback", "c6a.large"))
		r.Add(rig.Deployment("web", 2, "1"))
		r.Pass(3 * time.Second)
		assert.Len(t, r.Cloud.Instances(), 2)
		r.AwaitRunning("web", 2, upSoon)
		for _, claim := range r.Claims() {
			assert.Equal(t, "fallback", claim.Labels[api.LabelNodePool])
		}
	})
}

// failingPool hangs and then fails every launch of the pool "bad".
type failingPool struct{ cloud.Provider }

func (p failingPool) Launch(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	if !strings.HasPrefix(launch.Claims[0], "bad-") {
		return p.Provider.Launch(ctx, launch)
	}
	<-ctx.Done()
	return cloud.Outcome{}, errors.New("something unheard of")
}

func TestOnePoolsStuckLaunchesDelayNoOther(t *testing.T) {
	rig.Run(t, rig.Setup{Wrap: func(p cloud.Provider) cloud.Provider { return failingPool{p} }}, func(r *rig.Rig) {
		started(r, rig.Pool("bad", "c6a.large"), rig.Pool("good", "c6a.large"), rig.Deployment("stuck", 300, "1", rig.OnPool("bad")))
		r.Add(rig.Deployment("web", 1, "1", rig.OnPool("good")))
		r.AwaitRunning("web", 1, rig.BootTime+3*time.Second)

		r.Scale("stuck", 0)
		r.Await("the stuck claims have gone", 15*time.Minute, func() bool { return len(r.Claims()) == 1 })
		assert.Equal(t, metav1.ConditionFalse, r.Condition("bad", "NodeRegistrationHealthy").Status)
	})
}

func TestRefusedLaunchesBackOff(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		var calls atomic.Int64
		r.Cloud.Intercept(func(call sim.Call) sim.Fault {
			if call == sim.CallLaunch {
				calls.Add(1)
			}
			return sim.Fault{}
		})
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{Kind: cloud.Refused, Message: "not authorised"}})
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.Pass(time.Hour)
		assert.LessOrEqual(t, calls.Load(), int64(9))
		assert.Contains(t, r.Condition("default", v1.Ready).Message, "not authorised")
		r.Cloud.SetShortages()
		r.AwaitRunning("web", 1, 31*time.Minute)
	})
}

func TestAClaimDeletedRightAfterItsCreationLeavesNothing(t *testing.T) {
	for _, milliseconds := range []int{0, 50, 100, 150, 200, 300} {
		delay := time.Duration(milliseconds) * time.Millisecond
		t.Run(fmt.Sprint(delay), func(t *testing.T) {
			rig.Run(t, rig.Setup{Cloud: sim.Options{ReadLag: 30 * time.Second}}, func(r *rig.Rig) {
				r.Cloud.Intercept(func(sim.Call) sim.Fault { return sim.Fault{Delay: 60 * time.Millisecond} })
				started(r, rig.Pool("default", "c6a.large"))
				r.Add(rig.Deployment("web", 1, "1"))
				r.Pass(time.Second + delay)
				r.Scale("web", 0)
				r.Remove(r.Claims()[0])
				r.AwaitNothing(40 * time.Second)
				r.Pass(time.Minute)
				r.AwaitNothing(0)
			})
		})
	}
}

func TestAMachineThatReusesADeadNodesNameLeaksNothing(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		var launched atomic.Int64
		r.Cloud.SetQuirks(func(sim.Instance) sim.Quirks {
			if launched.Add(1) <= 2 {
				return sim.Quirks{NodeName: "ip-10-0-0-1"}
			}
			return sim.Quirks{}
		})
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon)
		r.Cloud.Stop(r.Cloud.Instances()[0].ID)
		r.Scale("web", 2)
		r.Pass(20 * time.Minute)
		assert.Equal(t, 2, r.Running("web"))
		assert.Len(t, r.Cloud.Instances(), 2)
		assert.Len(t, r.Claims(), 2)
		r.Scale("web", 0)
		r.AwaitNothing(2 * time.Minute)
	})
}
