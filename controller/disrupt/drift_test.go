package disrupt_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/test/rig"
)

func TestDriftedNodesWithSpareRoomMoveEachPodOnce(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Deployment("batch", 5, "2500m"))
		old := serve(r, rig.Pool("default", medium), 5)
		require.Len(t, old, 5)
		r.Scale("batch", 0)
		r.Pass(time.Minute)
		seen := watch(r, 5)
		relabel(r, "version", "2")
		r.Pass(5 * time.Minute)
		assert.Zero(t, left(r, old))
		assert.Len(t, r.Evicted(), 5)
		assert.Equal(t, 1, seen().mostLeaving)
		assert.Less(t, seen().longestPending, time.Second)
		requireAtRest(r)
	})
}

func TestOneCanaryGoesFirstAndThenAsManyAsTheBudgetAllows(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: "3"}}
		old := serve(r, pool, 8)
		seen := watch(r, 8)
		relabel(r, "version", "2")
		r.Pass(rig.BootTime)
		assert.Equal(t, 1, seen().mostLeaving)
		r.Pass(4 * time.Minute)
		assert.Equal(t, 3, seen().mostLeaving)
		assert.Zero(t, left(r, old))
		assert.Equal(t, 16, r.Launches())
		requireAtRest(r)
	})
}

func TestARolloutToAnImageThatNeverJoinsHaltsAndOtherPoolsCarryOn(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), 10, rig.OnPool("default"))
		r.Add(rig.Pool("other", small), rig.Deployment("job", 1, "1", rig.OnPool("other")))
		r.AwaitRunning("job", 1, upSoon)
		relabel(r, sim.LabelFault, "never-join")
		r.Pass(6 * time.Minute)
		assert.Contains(t, r.Condition("default", "DisruptionBlocked").Message, "a replacement did not come up")
		r.EditPool("other", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"version": "2"} })
		r.Pass(30 * time.Minute)
		assert.Equal(t, 10, left(r, old))
		assert.Len(t, r.Evicted(), 1, "only the other pool's pod moved")
		assert.LessOrEqual(t, r.Launches(), 12+4)

		relabel(r, "version", "3")
		r.Pass(15 * time.Minute)
		assert.Zero(t, left(r, old))
	})
}

func TestAPoolAtItsLimitReportsThatItsDriftIsBlocked(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Limits = rig.Template("", "4").Spec.Containers[0].Resources.Requests
		delete(pool.Spec.Limits, corev1.ResourceMemory)
		old := serve(r, pool, 2)
		relabel(r, "version", "2")
		r.Pass(time.Minute)
		assert.Equal(t, old, nodeNames(r))
		assert.Regexp(t, "is drifted and stays.*limit of 4", r.Condition("default", "DisruptionBlocked").Message)
		requireAtRest(r)
	})
}

func TestAnUpgradeOrATakeoverDriftsNoNode(t *testing.T) {
	karpenter := map[string]string{"karpenter.sh/nodepool-hash": "123", "karpenter.sh/nodepool-hash-version": "v3"}
	for name, annotations := range map[string]map[string]string{
		"another version's hash": {api.AnnotationTemplateHash: "0:abc"}, "Karpenter's hash": karpenter, "no hash": nil,
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				pool := rig.Pool("default", small)
				pool.Annotations = karpenter
				old := serve(r, pool, 1)
				r.Stop()
				require.NoError(t, sandbox.Edit(r.Cluster, "", r.Claims()[0].Name, func(claim *v1.NodeClaim) { claim.Annotations = annotations }))
				r.Start()
				r.Pass(5 * time.Minute)
				assert.Equal(t, old, nodeNames(r))
				relabel(r, "version", "2")
				r.Pass(2 * time.Minute)
				assert.Zero(t, left(r, old), "a later edit still drifts it")
			})
		})
	}
}

func TestANodeThatADaemonSetHasOutgrownIsReplacedByOneThatHoldsIt(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small, medium), 1)
		r.Add(rig.DaemonSet("agent", "1500m"))
		r.Pass(110 * time.Second)
		assert.Equal(t, old, nodeNames(r), "its pod may still preempt")
		r.Pass(10 * time.Minute)
		assert.Equal(t, []int{1, 1, 2}, []int{r.Running("agent"), r.Running("web"), r.Launches()})
	})
}

func TestATimedProtectionHoldsADriftUntilItEnds(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), 1, func(pod *corev1.PodTemplateSpec) {
			pod.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "10m"}
		})
		relabel(r, "version", "2")
		r.Pass(9 * time.Minute)
		assert.Equal(t, old, nodeNames(r))
		assert.Contains(t, r.Events("DisruptionBlocked"), "do-not-disrupt until")
		r.Pass(2 * time.Minute)
		assert.Zero(t, left(r, old))
	})
}

func TestTerminationGracePeriodLetsADriftPassAProtectedPodAtItsEnd(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Template.Spec.TerminationGracePeriod = "20m"
		old := serve(r, pool, 1, rig.Protected)
		relabel(r, "version", "2")
		r.Pass(19 * time.Minute)
		assert.Empty(t, r.Evicted())
		r.Pass(2 * time.Minute)
		assert.Zero(t, left(r, old))
		assert.Equal(t, []int{1, 2}, []int{r.Running("web"), r.Launches()})
	})
}

func TestThePauseFlagStopsEveryVoluntaryRemoval(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.PauseDisruption = true }}, func(r *rig.Rig) {
		old := serve(r, consolidating(small), 2)
		r.Scale("web", 1)
		relabel(r, "version", "2")
		r.Pass(10 * time.Minute)
		assert.Equal(t, old, nodeNames(r))
		requireAtRest(r)
	})
}

func TestASchedulerBacklogCostsNoDaemonSetItsRoomAndDriftsNoNode(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		everywhere := func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}
		r.Add(rig.Pool("default", small), rig.DaemonSet("agent", "800m", everywhere), rig.Deployment("web", 4, "1"))
		r.Pass(5 * time.Second)
		r.Pause(standin.Scheduler)
		r.Add(rig.Deployment("queued", 1, "500m"))
		r.Pass(10 * time.Minute)
		require.Equal(t, []int{4, 4}, []int{r.Running("web"), r.Running("agent")})
		require.Empty(t, r.Misfits())
		r.Resume(standin.Scheduler)
		r.Pass(5 * time.Minute)
		assert.Equal(t, []int{5, 5}, []int{r.Running("agent"), r.Launches()})
		assert.Empty(t, r.Evicted())
	})
}
