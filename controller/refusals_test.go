package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/test/rig"
)

// refuse starts three nodes that have room, and adds pods that the scheduler refuses and never tries again.
func refuse(r *rig.Rig, replicas int32, changes ...func(*corev1.PodTemplateSpec)) {
	pool := rig.Pool("default", "c6a.large")
	pool.Spec.Disruption.ConsolidationPolicy = v1.WhenEmptyOrUnderutilized
	r.Add(pool, rig.Deployment("base", 3, "1", rig.Protected))
	r.AwaitRunning("base", 3, upSoon)
	r.Pass(2 * time.Minute)
	r.Pause(standin.Scheduler)
	r.Add(rig.Deployment("web", replicas, "100m", changes...))
	r.Pass(time.Second)
	for _, pod := range r.Pods("web") {
		require.NoError(r.T, sandbox.Edit(r.Cluster, pod.Namespace, pod.Name, func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "3 node(s) have no licence",
				LastTransitionTime: metav1.Now(),
			}}
		}))
	}
}

func TestAPodThatTheSchedulerKeepsRefusingGetsANewNodeAndStaysThere(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		refuse(r, 1)
		r.Pass(55 * time.Second)
		assert.Empty(t, r.Events("SchedulerRefuses"))
		assert.Equal(t, 3, r.Launches())
		r.AwaitRunning("web", 1, time.Minute+upSoon)
		assert.Contains(t, r.Events("SchedulerRefuses"), "3 node(s) have no licence")
		r.Pass(time.Hour)
		assert.Empty(t, r.Evicted())
		assert.Equal(t, 1, r.Running("web"))
		assert.Equal(t, 4, r.Launches())
	})
}

func TestAPodThatIsRefusedTheNewNodeTooGetsNoOther(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.Bind = false }}, func(r *rig.Rig) {
		refuse(r, 1)
		r.Pass(time.Hour)
		assert.Equal(t, 4, r.Launches())
		assert.Contains(t, r.Events("SchedulerRefuses"), "No node is launched")
	})
}

func TestAnotherSchedulersRefusalIsOnlyReported(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		refuse(r, 1, func(pod *corev1.PodTemplateSpec) { pod.Spec.SchedulerName = "queues" })
		r.Pass(5 * time.Minute)
		assert.Equal(t, 3, r.Launches())
		assert.Contains(t, r.Events("SchedulerRefuses"), "3 node(s) have no licence")
	})
}

func TestASchedulerThatIsBehindIsGivenTime(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		refuse(r, 5)
		for _, pod := range r.Pods("web") {
			r.Pass(45 * time.Second)
			binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: r.Nodes()[0].Name}}
			require.NoError(t, r.Cluster.Client("scheduler").Clientset().CoreV1().Pods(pod.Namespace).Bind(t.Context(), binding, metav1.CreateOptions{}))
		}
		assert.Empty(t, r.Events("SchedulerRefuses"))
		assert.Equal(t, 3, r.Launches())
	})
}
