package pools_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/test/rig"
)

func TestAPoolCountsItsDriftedAndCurrentNodes(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		expect := func(after time.Duration, status metav1.ConditionStatus, message string) {
			t.Helper()
			r.Pass(after)
			condition := r.Condition("default", "NodesCurrent")
			assert.Equal(t, status, condition.Status)
			assert.Equal(t, message, condition.Message)
		}
		r.Add(rig.Pool("default", "c6a.large"), rig.Deployment("web", 2, "1"))
		expect(5*time.Minute, metav1.ConditionTrue, "0 drifted, 2 current")

		r.EditPool("default", func(pool *v1.NodePool) {
			pool.Annotations = map[string]string{api.AnnotationPause: "true"}
			pool.Spec.Template.Metadata.Labels = map[string]string{"version": "2"}
		})
		expect(time.Minute, metav1.ConditionFalse, "2 drifted, 0 current")
		r.Scale("web", 3)
		expect(5*time.Minute, metav1.ConditionFalse, "2 drifted, 1 current")
		r.EditPool("default", func(pool *v1.NodePool) { pool.Annotations = nil })
		expect(20*time.Minute, metav1.ConditionTrue, "0 drifted, 3 current")
	})
}
