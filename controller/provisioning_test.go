package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/test/rig"
)

func TestPendingPodsGetNodesThatGoWhenEmpty(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default"), rig.Deployment("web", 30, "1", rig.Spread(corev1.LabelTopologyZone)), rig.DaemonSet("logs", "100m"))
		r.AwaitRunning("web", 30, 30*time.Second)
		assert.Len(t, r.Nodes(), r.Launches())

		r.Pass(2 * time.Minute)
		assert.Equal(t, len(r.Nodes()), r.Running("logs"))
		writes := r.Writes()
		r.Pass(time.Hour)
		assert.Equal(t, writes, r.Writes(), "an idle cluster gets no writes")

		r.Scale("web", 0)
		r.AwaitNothing(time.Minute)
	})
}
