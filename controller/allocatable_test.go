package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/test/rig"
)

var (
	only4Gi  = sim.Quirks{Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("4Gi")}}
	needs6Gi = requesting(corev1.ResourceMemory, "6Gi")
)

func TestASizeThatANodeTakesBackIsForgotten(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", "m5a.large", "m6a.large"), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, upSoon)
		machine := r.Cloud.Instances()[0]
		// The kubelet would put its own figure back at once.
		r.Cloud.Partition(machine.ID, true)
		r.EditNode(machine.NodeName(), func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourceMemory] = resource.MustParse("4Gi") })
		r.Add(rig.Deployment("db", 2, "1", needs6Gi))
		r.Pass(15 * time.Second)
		assert.Contains(t, r.Events("TooLarge"), "reported 4Gi memory")

		r.Stop()
		r.Cloud.Partition(machine.ID, false)
		r.Pass(time.Minute)
		r.Start()
		r.AwaitRunning("db", 2, upSoon)
	})
}

func TestOneSmallNodeRulesItsTypeOutOnlyBriefly(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		quirky(r, only4Gi)
		started(r, rig.Pool("default", "m5a.large", "m6a.large"), rig.Deployment("db", 1, "1", needs6Gi))
		quirky(r, sim.Quirks{})
		r.Pass(2 * time.Minute)
		assert.Regexp(t, `one node of m\da.large reported 4Gi memory`, r.Events("TooLarge"))
		assert.NotContains(t, r.Events("TooLarge"), "ask for less")
		r.Restart()
		r.AwaitRunning("db", 1, 4*time.Minute+upSoon)
		assert.Equal(t, 2, r.Launches())
	})
}

func TestAConfirmedSizeStopsTheBuyingAndIsTriedAgainDaily(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		after := func(downtime time.Duration) {
			r.Stop()
			r.Pass(downtime)
			r.Start()
			r.Pass(20 * time.Minute)
		}
		r.Options.ReplanInterval = 2 * time.Minute
		quirky(r, only4Gi)
		r.Add(rig.Pool("default", "m5a.large", "m6a.large"), rig.Deployment("db", 1, "1", needs6Gi))
		after(0)
		assert.Regexp(t, `two nodes of m\da.large reported 4Gi memory`, r.Events("TooLarge"))
		after(22 * time.Hour)
		assert.Equal(t, 2, r.Launches())
		after(2 * time.Hour)
		assert.Equal(t, 3, r.Launches())

		quirky(r, sim.Quirks{})
		after(24 * time.Hour)
		assert.Equal(t, 1, r.Running("db"))
		r.Scale("db", 3)
		r.AwaitRunning("db", 3, upSoon)
	})
}
