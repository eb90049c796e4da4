package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

func TestTimedProtectionRunsFromThePodsStart(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) *metav1.Time { return &metav1.Time{Time: now.Add(-d)} }
	for name, c := range map[string]struct {
		status corev1.PodStatus
		until  time.Time
	}{
		"started after a long wait": {corev1.PodStatus{Phase: corev1.PodRunning, StartTime: ago(time.Hour)}, now.Add(time.Hour)},
		"not started yet":           {corev1.PodStatus{Phase: corev1.PodPending}, now.Add(2 * time.Hour)},
		"used up":                   {corev1.PodStatus{Phase: corev1.PodRunning, StartTime: ago(2 * time.Hour)}, time.Time{}},
		"running, start left out":   {corev1.PodStatus{Phase: corev1.PodRunning}, time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := scheduler.NewParser().Pod(&corev1.Pod{Status: c.status, ObjectMeta: metav1.ObjectMeta{
				CreationTimestamp: *ago(3 * time.Hour), Annotations: map[string]string{api.AnnotationDoNotDisrupt: "2h"},
			}})
			assert.Equal(t, !c.until.IsZero(), pod.Protection(now).Holds())
			assert.Equal(t, c.until, pod.Protection(now).Until)
		})
	}
}
