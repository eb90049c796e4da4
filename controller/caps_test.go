package controller_test

import (
	"context"
	"encoding/json"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/test/rig"
)

func TestClusterWideCapsHoldOverAllPoolsAndARestart(t *testing.T) {
	// Each pod needs a c6a.large of its own, which has 2 CPUs and costs about 0.08 USD an hour.
	for name, limit := range map[string]func(*tuning.Options){
		"nodes": func(o *tuning.Options) { o.Planner.MaxNodes = 3 },
		"CPU":   func(o *tuning.Options) { o.Planner.MaxCPU = 7 },
		"price": func(o *tuning.Options) { o.Planner.MaxPrice = 0.26 },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{Options: limit}, func(r *rig.Rig) {
				r.Add(rig.Pool("a", "c6a.large"), rig.Pool("b", "c6a.large"), rig.Deployment("first", 2, "1500m", rig.OnPool("a")))
				r.Pass(5 * time.Second)
				r.Add(rig.Deployment("second", 4, "1500m", rig.OnPool("b")))
				r.Pass(5 * time.Second)
				r.Restart()
				r.Pass(5 * time.Minute)
				assert.Equal(t, 3, r.Launches())
				assert.Equal(t, 1, r.Running("second"))
				assert.Contains(t, r.Events("LimitReached"), "the cluster's cap")

				r.Scale("first", 0)
				r.AwaitRunning("second", 3, 2*time.Minute)
				assert.Len(t, r.Cloud.Instances(), 3)
			})
		})
	}
}

func TestAFallbackDoesNotPassThePriceCap(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.Planner.MaxPrice = 0.26 }}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "c6a.large"}})
		r.Add(rig.Pool("default", "c6a.large", "m6a.large", "r6a.large"), rig.Deployment("web", 5, "1500m"))
		r.Pass(10 * time.Minute)
		assert.Positive(t, r.Running("web"))
		assert.LessOrEqual(t, r.Price(), 0.26)
	})
}

func TestLaunchesKeepToTheirRateAfterTheBurst(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.LaunchRate, o.LaunchBurst = 0.5, 4 }}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 20, "1500m"))
		r.Await("the first machines are launched", 2*time.Second, func() bool { return r.Launches() > 0 })
		for seconds := 1; seconds <= 30; seconds++ {
			r.Pass(time.Second)
			assert.LessOrEqual(t, len(r.Cloud.Instances()), 4+(seconds+1)/2)
		}
		r.AwaitRunning("web", 20, time.Minute)
		assert.Equal(t, 20, r.Launches())
	})
}

func TestALaunchRateSlowerThanTheLivenessTimeoutStillServesEveryPod(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.LaunchRate, o.LaunchBurst = 1.0/60, 1 }}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 12, "1500m"))
		r.AwaitRunning("web", 12, 15*time.Minute)
		assert.Equal(t, 12, r.Launches())
	})
}

const labelRack = "example.com/rack"

// misracked is a cloud whose machines come up in another rack than their pool promises, which no plan can know.
type misracked struct {
	cloud.Provider
	mended *atomic.Bool
}

func (c misracked) Prepare(ctx context.Context, spec cloud.LaunchSpec) (json.RawMessage, error) {
	if !c.mended.Load() {
		spec.Labels = maps.Clone(spec.Labels)
		spec.Labels[labelRack] = "another"
	}
	return c.Provider.Prepare(ctx, spec)
}

func TestTheBreakerStopsBuyingForPodsThatDoNotLand(t *testing.T) {
	launches := func(misses int) (launches int) {
		var mended atomic.Bool
		setup := rig.Setup{
			Options: func(o *tuning.Options) { o.BreakerMisses = misses },
			Wrap:    func(provider cloud.Provider) cloud.Provider { return misracked{provider, &mended} },
		}
		rig.Run(t, setup, func(r *rig.Rig) {
			pool := rig.Pool("default", "c6a.large")
			pool.Spec.Template.Metadata.Labels = map[string]string{labelRack: "promised"}
			r.Add(pool, rig.Deployment("web", 1, "1", func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = pool.Spec.Template.Metadata.Labels }))
			r.Pass(15 * time.Minute)
			launches = r.Launches()
			assert.Equal(t, misses > 0, r.Events("NotLanding") != "")

			r.Add(rig.Deployment("api", 1, "1"))
			r.AwaitRunning("api", 1, time.Minute)
			mended.Store(true)
			r.AwaitRunning("web", 1, 31*time.Minute)
		})
		return launches
	}
	assert.Equal(t, 5, launches(3), "three misses, and one try after each pause of 4 and 8 minutes")
	assert.Greater(t, launches(0), 10)
}

func TestTheBreakerIgnoresPodsThatFoundRoomElsewhere(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Disruption.ConsolidateAfter = "10m"
		r.Add(pool, rig.Deployment("web", 0, "1"), rig.Deployment("batch", 5, "1"), rig.Deployment("other", 0, "1"))
		r.AwaitRunning("batch", 5, time.Minute)
		for round := range int32(5) {
			r.Scale("web", round+1)
			r.Pass(5 * time.Second)
			// The pod takes a batch pod's place, and another workload takes the node that was bought for it.
			r.Scale("batch", 4-round)
			r.Pass(rig.BootTime)
			r.Scale("other", round+1)
			r.Pass(5 * time.Second)
		}
		assert.Equal(t, 10, r.Launches())
		assert.Empty(t, r.Events("NotLanding"))
	})
}

func TestTheBreakerAlsoHoldsThePodsThatACapLeftOut(t *testing.T) {
	setup := rig.Setup{
		Options: func(o *tuning.Options) { o.Planner.MaxNodes = 1 },
		Wrap:    func(provider cloud.Provider) cloud.Provider { return misracked{provider, new(atomic.Bool)} },
	}
	rig.Run(t, setup, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Template.Metadata.Labels = map[string]string{labelRack: "promised"}
		r.Add(pool, rig.Deployment("web", 3, "1", func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = pool.Spec.Template.Metadata.Labels }))
		r.Pass(12 * time.Minute)
		assert.Equal(t, 4, r.Launches(), "three misses, and one try after a pause of 4 minutes")
	})
}

func TestRestartsDoNotResetTheBreaker(t *testing.T) {
	setup := rig.Setup{Wrap: func(provider cloud.Provider) cloud.Provider { return misracked{provider, new(atomic.Bool)} }}
	astray := func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Template.Metadata.Labels = map[string]string{labelRack: "promised"}
		r.Add(pool, rig.Deployment("web", 1, "1", func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = pool.Spec.Template.Metadata.Labels }))
	}
	assert.Equal(t, launchesIn(t, setup, time.Hour, astray), launchesIn(t, setup, 17*time.Second, astray))
}
