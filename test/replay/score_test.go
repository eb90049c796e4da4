package replay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"joiner.dev/joiner/cloud/catalog/catalogtest"
	"joiner.dev/joiner/test/rig"
)

func TestScoreCountsWhatFollowsTheWarmUp(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		s := newScorer(catalogtest.Common())
		r.Observe(s.observe)
		r.Add(rig.Pool("default", "c6a.large"), rig.DaemonSet("logs", "100m"), rig.Deployment("web", 2, "700m"))
		r.Pass(time.Minute)
		one := r.Price()
		s.start()
		s.takeSample()

		r.Scale("web", 3)
		r.Pass(time.Minute)
		s.takeSample()
		evicted := &policyv1.Eviction{ObjectMeta: r.Pods("web")[0].ObjectMeta}
		require.NoError(r.T, r.Cluster.Client("user").Clientset().CoreV1().Pods("default").EvictV1(r.T.Context(), evicted))
		r.Add(rig.Deployment("huge", 1, "100", func(pod *corev1.PodTemplateSpec) { pod.Spec.SchedulerName = "absent" }))
		r.Pass(100 * time.Second)

		score := s.score(one)
		require.InDelta(r.T, 100+rig.BootTime.Seconds(), score.WaitSeconds, 3)
		require.Equal(r.T, Score{
			PricePerHour: round(3*one/2, 3), OverFreshPlans: 1.5, Machines: 1.5, Launches: 1, Evictions: 1,
			Pods: 3, WaitSeconds: score.WaitSeconds, P99WaitSeconds: 100, LongestWaitSeconds: 100, ServicesOnOneNode: 0.5,
		}, score)
	})
}
