package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/test/rig"
)

func TestAtALimitAPodThatMayNotPreemptGetsTheNodeThatIsOnItsWay(t *testing.T) {
	for _, arrival := range []time.Duration{3 * time.Second, rig.BootTime - 2*time.Second} {
		rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
			pool := rig.Pool("default", "c6a.xlarge")
			pool.Spec.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}
			r.Add(pool, rig.Deployment("batch", 3, "1"))
			r.Pass(arrival)
			r.Add(rig.Deployment("urgent", 1, "2", func(pod *corev1.PodTemplateSpec) {
				pod.Spec.Priority, pod.Spec.PreemptionPolicy = new(int32(1000)), new(corev1.PreemptNever)
			}))
			r.AwaitRunning("urgent", 1, upSoon)
			r.AwaitRunning("batch", 1, upSoon)
			assert.Equal(t, 1, r.Launches())
		})
	}
}
