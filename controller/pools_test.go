package controller_test

import (
	"errors"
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

func TestAPoolThatLeavesNoInstanceTypeIsNotReadyAndDriftsNothing(t *testing.T) {
	for cause, misspelt := range map[string]v1.Requirement{
		"instance-catgory": rig.In("karpenter.k8s.aws/instance-catgory", "c"),
		"c6a.lrage":        rig.In(corev1.LabelInstanceTypeStable, "c6a.lrage"),
	} {
		t.Run(cause, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				cheap := rig.Pool("cheap", "c6a.large")
				cheap.Spec.Weight = new(int32(10))
				r.Add(cheap, rig.Pool("fallback", "m6a.large"), rig.Deployment("web", 3, "1"))
				r.AwaitRunning("web", 3, upSoon)
				r.EditPool("cheap", func(pool *v1.NodePool) { pool.Spec.Template.Spec.Requirements[1] = misspelt })
				r.Pass(10 * time.Minute)
				r.Restart()
				r.Pass(10 * time.Minute)
				assert.Equal(t, 3, r.Launches())
				assert.Empty(t, r.Evicted())
				assert.Equal(t, metav1.ConditionFalse, r.Condition("cheap", v1.Ready).Status)
				assert.Contains(t, r.Condition("cheap", v1.Ready).Message, cause)

				r.EditPool("cheap", func(pool *v1.NodePool) { pool.Spec = cheap.Spec })
				r.Pass(2 * time.Second)
				assert.Equal(t, metav1.ConditionTrue, r.Condition("cheap", v1.Ready).Status)
			})
		})
	}
}

func TestARolloutStopsWhenItsPoolLeavesNoInstanceType(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 2, "1"))
		r.AwaitRunning("web", 2, upSoon)
		r.EditPool("default", func(pool *v1.NodePool) {
			pool.Annotations = map[string]string{api.AnnotationPause: "true"}
			pool.Spec.Template.Metadata.Labels = map[string]string{"version": "2"}
		})
		r.Pass(time.Minute)
		require.True(t, r.Claims()[0].Is(v1.ConditionDrifted))

		r.Add(rig.Pool("fallback"))
		r.EditPool("default", func(pool *v1.NodePool) {
			pool.Annotations, pool.Spec.Template.Spec.Requirements[1].Values = nil, []string{"c6a.lrage"}
		})
		r.Pass(10 * time.Minute)
		assert.Equal(t, 2, r.Launches())
		assert.Empty(t, r.Evicted())
	})
}

func TestAStockOutLeavesAPoolReady(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{Kind: cloud.OutOfStock}})
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.Pass(2 * time.Minute)
		require.NotEmpty(t, r.Events("OutOfStock"))
		assert.Equal(t, metav1.ConditionTrue, r.Condition("default", v1.Ready).Status)
	})
}

func TestMendingATemplateReplacesTheNodeThatIsNotComingUp(t *testing.T) {
	for name, c := range map[string]struct {
		quirks sim.Quirks
		within time.Duration
	}{
		"it never joins":    {sim.Quirks{NeverJoin: true}, time.Minute},
		"it is never Ready": {sim.Quirks{NeverReady: true}, 3 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				quirky(r, c.quirks)
				started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
				quirky(r, sim.Quirks{})
				r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"mended": "yes"} })
				r.AwaitRunning("web", 1, c.within+upSoon)
				r.Pass(20 * time.Minute)
				assert.Equal(t, 2, r.Launches())
				assert.Empty(t, r.Events("BackingOff"))
			})
		})
	}
}

func TestAnEditSparesANodeThatComesUpInTheUsualTime(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		first := r.Cloud.Instances()[0].NodeName()
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"version": "2"} })
		r.AwaitRunning("web", 1, upSoon)
		assert.Equal(t, first, r.Pods("web")[0].Spec.NodeName)
	})
}

func TestAMachineFromBeforeAnEditDoesNotBackThePoolOff(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{NeverJoin: true})
		started(r, rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		quirky(r, sim.Quirks{})
		r.Pass(time.Minute)
		r.EditPool("default", func(pool *v1.NodePool) {
			pool.Spec.Template.Spec.Requirements[1].Values = []string{"c6a.large", "t3a.small"}
		})
		r.AwaitRunning("web", 1, 6*time.Minute)
		assert.Empty(t, r.Events("BackingOff"))
	})
}

// launchesIn counts the machines of ten minutes, with the controller restarted that often, if at all.
func launchesIn(t *testing.T, setup rig.Setup, restartEvery time.Duration, prepare func(*rig.Rig)) (launches int) {
	const span = 10 * time.Minute
	rig.Run(t, setup, func(r *rig.Rig) {
		prepare(r)
		for end := time.Now().Add(span); time.Now().Before(end); r.Restart() {
			r.Pass(min(restartEvery, span))
		}
		launches = r.Launches()
	})
	return launches
}

func TestRestartsDoNotResetAPoolsBackOff(t *testing.T) {
	failing := func(r *rig.Rig) {
		r.Options.LivenessTimeout = 5 * time.Second
		r.Restart()
		quirky(r, sim.Quirks{NeverJoin: true})
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
	}
	assert.InDelta(t, launchesIn(t, rig.Setup{}, time.Hour, failing), launchesIn(t, rig.Setup{}, 17*time.Second, failing), 1)
}

func TestAnEditWhileJoinerIsDownEndsTheBackOff(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, sim.Quirks{NeverJoin: true})
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 1, "1"))
		r.Pass(time.Hour)
		r.Await("a launch", time.Hour, func() bool { return len(r.Claims()) == 1 })
		r.Await("a long pause", time.Hour, func() bool { return r.Condition("default", v1.Ready).Reason == "BackingOff" })
		r.Stop()
		quirky(r, sim.Quirks{})
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"mended": "yes"} })
		r.Start()
		r.AwaitRunning("web", 1, upSoon)
	})
}

func TestAPoolThatIsCreatedAgainAdoptsItsOrphanedNodes(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 2, "1"))
		r.AwaitRunning("web", 2, upSoon)

		// An orphaning deletion holds the pool with a finalizer while its claims lose their references.
		// The cache may hear of the claims first.
		r.Client.LagWatches("nodepools", 5*time.Second)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Finalizers = []string{"example.com/orphaning"} })
		r.Remove(rig.Pool("default"))
		for _, claim := range r.Claims() {
			require.NoError(t, sandbox.Edit(r.Cluster, "", claim.Name, func(claim *v1.NodeClaim) { claim.OwnerReferences = nil }))
		}
		r.Pass(time.Second)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Finalizers = nil })
		r.Pass(5 * time.Minute)
		require.Equal(t, 2, r.Running("web"))
		r.Client.LagWatches("nodepools", 0)

		r.Add(rig.Pool("default", "c6a.large"))
		r.Pass(time.Minute)
		r.Remove(rig.Pool("default"))
		r.Pass(time.Second)
		r.Scale("web", 0)
		r.AwaitNothing(2 * time.Minute)
	})
}

func TestAFailingWatchOfAnotherKindSuspendsNoDeadline(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r, rig.Pool("default", "c6a.large"))
		failReads(r, "poddisruptionbudgets")
		quirky(r, sim.Quirks{NeverJoin: true})
		started(r, rig.Deployment("web", 1, "1"))
		r.Pass(r.Options.LivenessTimeout + 2*time.Second)
		assert.NotEmpty(t, r.Events("NeverJoined"))
	})
}

func TestACacheThatCannotFollowTheClusterIsNotReady(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		started(r)
		failReads(r, "daemonsets")
		r.Pass(30 * time.Second)
		require.NoError(t, r.Joiner.CheckReady())
		r.Pass(time.Minute)
		require.ErrorContains(t, r.Joiner.CheckReady(), "daemonsets")
		r.Client.Intercept(nil)
		r.Pass(time.Minute)
		require.NoError(t, r.Joiner.CheckReady())
	})
}

func failReads(r *rig.Rig, resource string) {
	r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
		if request.Resource == resource && !request.Writes() {
			return sandbox.Fault{Err: errors.New("no answer")}
		}
		return sandbox.Fault{}
	})
	r.Client.DropWatches()
}
