package controller_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/test/rig"
)

func TestADaemonSetPodsBindIsRepeatedIfItGetsNoAnswer(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		everywhere := func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}
		r.Add(rig.Pool("default", "c6a.large"), rig.DaemonSet("agent", "800m", everywhere), rig.Deployment("web", 1, "1"))
		r.Pass(5 * time.Second)
		r.Pause(standin.Scheduler)
		r.Pass(rig.BootTime)
		require.Equal(t, []int{1, 0}, []int{r.Running("web"), r.Running("agent")})
		var binds atomic.Int64
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Resource == "pods/binding" && binds.Add(1) == 1 {
				return sandbox.Fault{Err: assert.AnError}
			}
			return sandbox.Fault{}
		})
		r.Pass(time.Minute)
		assert.Equal(t, 1, r.Running("agent"))
	})
}
