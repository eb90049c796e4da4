package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/test/rig"
)

func TestTheDaemonPlansByDefaultConstraints(t *testing.T) {
	onePerNode := func(o *tuning.Options) {
		o.Planner.DefaultSpread = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule}}
	}
	rig.Run(t, rig.Setup{Options: onePerNode}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 3, "100m"))
		r.AwaitRunning("web", 3, time.Minute)
		assert.Equal(t, 3, r.Launches())
	})
}

func TestAStaticPoolLaunchesNothingIfItsGateIsOff(t *testing.T) {
	for off, launches := range map[bool]int{false: 2, true: 0} {
		rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.Planner.NoStaticCapacity = off }}, func(r *rig.Rig) {
			pool := rig.Pool("static", "c6a.large")
			pool.Spec.Replicas = new(int64(2))
			r.Add(pool)
			r.Pass(time.Minute)
			assert.Equal(t, launches, r.Launches())
		})
	}
}
