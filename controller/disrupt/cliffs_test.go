package disrupt_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	serving "joiner.dev/joiner/controller/serve"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

func TestATTLThatHasLongPassedReplacesOneNodeAtATime(t *testing.T) {
	rig.Run(t, rig.Setup{Options: shortDeadline}, func(r *rig.Rig) {
		r.Add(&v1alpha5.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha5.ProvisionerSpec{
			Requirements: []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{small}}},
		}}, rig.Deployment("web", 6, "1"))
		r.Pass(time.Hour)
		old, seen := nodeNames(r), watch(r, 6)
		require.NoError(t, sandbox.Edit(r.Cluster, "", "default", func(p *v1alpha5.Provisioner) { p.Spec.TTLSecondsUntilExpired = new(int64(1200)) }))
		r.Pass(5 * time.Minute)
		assert.Equal(t, []int{0, 1, 5}, []int{left(r, old), seen().mostLeaving, seen().fewestReady})
	})
}

func TestOverdueNodesPassABudgetAWindowOrALimitOneAtATime(t *testing.T) {
	for name, hold := range map[string]func(*v1.NodePool){
		"budget": func(pool *v1.NodePool) { pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: "0"}} },
		"window": func(pool *v1.NodePool) {
			pool.Annotations = map[string]string{api.AnnotationWindows: "0 12 1 6 * for 1h"}
		},
		"limit": func(pool *v1.NodePool) {
			pool.Spec.Limits, pool.Spec.Disruption.Budgets = corev1.ResourceList{api.ResourceNodes: resource.MustParse("3")}, []v1.Budget{{Nodes: "100%"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{Options: shortDeadline}, func(r *rig.Rig) {
				pool := expiring("20m")
				hold(pool)
				old := serve(r, pool, 3)
				seen := watch(r, 3)
				r.Pass(29 * time.Minute)
				assert.Equal(t, old, nodeNames(r))
				r.Pass(4 * time.Minute)
				assert.Equal(t, []int{0, 1, 2, 3}, []int{left(r, old), seen().mostLeaving, seen().fewestReady, r.Running("web")})
			})
		})
	}
}

func TestOverdueNodesThatCannotGoStayAndAreCounted(t *testing.T) {
	for name, hold := range map[string]func(*rig.Rig){
		"paused": func(r *rig.Rig) {
			r.EditPool("default", func(pool *v1.NodePool) { pool.Annotations = map[string]string{api.AnnotationPause: "true"} })
		},
		"nothing can be launched": func(r *rig.Rig) { r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: small}}) },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{Options: shortDeadline}, func(r *rig.Rig) {
				old := serve(r, expiring("20m"), 3)
				hold(r)
				r.Pass(time.Hour)
				assert.Equal(t, old, nodeNames(r))
				assert.Empty(t, r.Evicted())
				page := httptest.NewRecorder()
				serving.Metrics(r.Metrics.Registry, false).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
				assert.Contains(t, page.Body.String(), `joiner_overdue_nodes{pool="NodePool/default"} 3`)
				assert.Contains(t, r.Condition("default", "DisruptionBlocked").Message, "past its deadline")
			})
		})
	}
}

func TestANodeThatRunsPodsAndWasNeverInitialisedGoesOnlyThroughAMove(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Annotations = map[string]string{api.AnnotationPause: "true"}
		old := serve(r, pool, 4)
		r.Stop()
		for _, claim := range r.Claims() {
			r.EditNode(claim.Status.NodeName, func(node *corev1.Node) {
				delete(node.Labels, api.LabelInitialized)
				node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNetworkUnavailable, Effect: corev1.TaintEffectNoSchedule}}
			})
			require.NoError(t, sandbox.Edit(r.Cluster, "", claim.Name, func(claim *v1.NodeClaim) {
				v1.FindCondition(claim.Status.Conditions, v1.Initialized).Status = metav1.ConditionUnknown
			}))
		}
		r.Start()
		r.Pass(time.Hour)
		assert.Equal(t, old, nodeNames(r))
		assert.Contains(t, r.Condition("default", "DisruptionBlocked").Message, "runs pods and was never initialised")

		seen := watch(r, 4)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Annotations = nil })
		r.Pass(5 * time.Minute)
		assert.Equal(t, []int{0, 1, 3}, []int{left(r, old), seen().mostLeaving, seen().fewestReady})
	})
}
