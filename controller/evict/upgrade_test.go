package evict_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/test/rig"
)

// The records and taints are as 488d6bb wrote them.
func TestARolloutOfTheFirstReleaseIsTakenOver(t *testing.T) {
	for _, phase := range []string{"Settling", "Launching", "Draining"} {
		t.Run(phase, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := serve(r, rig.Pool("default", small), rig.Deployment("web", 3, "1", rig.ReadyAfter(30)))
				r.Stop()
				relabel(r, "version", "2")
				now := api.EncodeTime(time.Now())
				r.EditNode(old[0], func(node *corev1.Node) {
					node.Spec.Taints = append(node.Spec.Taints, lifecycle.NoSchedule("karpenter.sh/disrupted"))
					metav1.SetMetaDataAnnotation(&node.ObjectMeta, "joiner.dev/move",
						fmt.Sprintf(`{"version":1,"value":{"id":"m7q","cause":"Drifted","phase":%q,"since":%q,"nodes":[%q]}}`, phase, now, node.Name))
				})
				for _, name := range old[1:] {
					r.EditNode(name, func(node *corev1.Node) {
						node.Spec.Taints = append(node.Spec.Taints, lifecycle.NoSchedule("joiner.dev/queued"))
						metav1.SetMetaDataAnnotation(&node.ObjectMeta, "joiner.dev/received", `{"version":1,"value":{"at":"`+now+`"}}`)
					})
				}
				fewest := r.WatchReady()
				r.Start()
				r.Pass(15 * time.Second)
				for _, name := range old[1:] {
					assert.NotContains(t, r.Node(name).Spec.Taints, lifecycle.NoSchedule(api.TaintQueued))
					assert.NotContains(t, r.Node(name).Annotations, api.AnnotationReceived)
				}
				awaitGone(r, old, 5*time.Minute)
				r.Pass(2 * time.Minute)
				assert.Equal(t, []int{2, 3, 3}, []int{fewest("web"), r.Running("web"), len(r.Nodes())})
				assert.Equal(t, 6, r.Launches())
			})
		})
	}
}
