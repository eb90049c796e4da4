package disrupt_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// halfEmpty leaves six nodes of one zone with two pods each and room for five more. Only empty nodes are removed.
func halfEmpty(r *rig.Rig, changes ...func(*corev1.PodTemplateSpec)) {
	pool := rig.Pool("default", medium)
	pool.Spec.Template.Spec.Requirements = append(pool.Spec.Template.Spec.Requirements, rig.In(corev1.LabelTopologyZone, "us-east-1a"))
	r.Add(pool, rig.Deployment("batch", 6, "2600m"), rig.Deployment("web", 12, "500m", changes...))
	r.AwaitRunning("web", 12, upSoon)
	require.Len(r.T, r.Nodes(), 6)
	r.Scale("batch", 0)
	r.Pass(2 * time.Minute)
}

func release(r *rig.Rig, app string) {
	require.NoError(r.T, sandbox.Edit(r.Cluster, "default", app, func(d *appsv1.Deployment) {
		metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, "release", "2")
	}))
}

func steered(r *rig.Rig) int {
	return len(slices.DeleteFunc(r.Pods("web"), func(pod *corev1.Pod) bool { return pod.Annotations[api.AnnotationSteered] == "" }))
}

func TestReleasesAndScaleDownsEmptyTheAvoidedNodesWithoutAnEviction(t *testing.T) {
	for name, churn := range map[string]func(*rig.Rig){
		"release":    func(r *rig.Rig) { release(r, "web") },
		"scale-down": func(r *rig.Rig) { r.Scale("web", 6) },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				halfEmpty(r)
				avoided := slices.DeleteFunc(nodeNames(r), func(name string) bool { return !lifecycle.HasTaint(r.Node(name), api.TaintAvoided) })
				require.GreaterOrEqual(t, len(avoided), 3)
				churn(r)
				r.Pass(2 * time.Minute)
				// A release needs room for its surge, so not all of them run dry.
				assert.LessOrEqual(t, left(r, avoided), len(avoided)-2)
				assert.Empty(t, r.Evicted())
				writes := r.Writes()
				r.Pass(10 * time.Minute)
				assert.Equal(t, writes, r.Writes())
			})
		})
	}
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.Steer = false }}, func(r *rig.Rig) {
		halfEmpty(r)
		release(r, "web")
		r.Pass(2 * time.Minute)
		assert.GreaterOrEqual(t, len(r.Nodes()), 5, "left alone, a release keeps the nodes in use")
	})
}

func TestSteeringLeavesAUsersDeletionCostAlone(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		halfEmpty(r, func(pod *corev1.PodTemplateSpec) { pod.Annotations = map[string]string{corev1.PodDeletionCost: "-1"} })
		require.Positive(t, tainted(r, api.TaintAvoided))
		assert.Zero(t, steered(r))
	})
}

func TestSteeringIsTakenBackByAPauseOrItsFlag(t *testing.T) {
	for name, stop := range map[string]func(*rig.Rig){
		"pause": func(r *rig.Rig) {
			r.EditPool("default", func(pool *v1.NodePool) { pool.Annotations = map[string]string{api.AnnotationPause: "true"} })
		},
		"flag": func(r *rig.Rig) { r.Options.Steer = false; r.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				halfEmpty(r)
				require.Positive(t, steered(r))
				stop(r)
				r.Pass(time.Minute)
				assert.Equal(t, []int{0, 0}, []int{steered(r), tainted(r, api.TaintAvoided)})
				for _, pod := range r.Pods("web") {
					assert.NotContains(t, pod.Annotations, corev1.PodDeletionCost)
				}
			})
		})
	}
}

func TestAStreamOfShortJobsKeepsNoIdleNodeAlive(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		halfEmpty(r)
		r.EditPool("default", func(pool *v1.NodePool) {
			pool.Spec.Disruption = &v1.Disruption{ConsolidationPolicy: v1.WhenEmptyOrUnderutilized, ConsolidateAfter: "30s"}
		})
		for i := range 450 {
			job := rig.Template("job", "100m")
			job.Name, job.Annotations = fmt.Sprint("job", i), map[string]string{sim.AnnotationRunFor: "10s"}
			r.Add(&corev1.Pod{ObjectMeta: job.ObjectMeta, Spec: job.Spec})
			if r.Pass(2 * time.Second); i >= 6 {
				r.Remove(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("job", i-6)}})
			}
		}
		assert.LessOrEqual(t, len(r.Nodes()), 3)
	})
}

func TestAReleaseKeepsTheSpreadThatItsPodsPrefer(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", medium), rig.Deployment("batch", 6, "2600m", rig.Spread(corev1.LabelTopologyZone)))
		r.AwaitRunning("batch", 6, upSoon)
		r.Add(rig.Deployment("web", 6, "300m", rig.Spread(corev1.LabelTopologyZone), func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
		}))
		r.AwaitRunning("web", 6, upSoon)
		r.Scale("batch", 0)
		r.Pass(2 * time.Minute)
		require.NotZero(t, tainted(r, api.TaintAvoided))
		release(r, "web")
		r.Pass(5 * time.Minute)
		zones := map[string]bool{}
		for _, pod := range r.Pods("web") {
			zones[r.Node(pod.Spec.NodeName).Labels[corev1.LabelTopologyZone]] = true
		}
		assert.Len(t, zones, 3)
	})
}

func TestADeletionCostThatAUserSetsLaterStays(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		halfEmpty(r)
		require.NotZero(t, steered(r))
		for _, pod := range r.Pods("web") {
			require.NoError(t, sandbox.Edit(r.Cluster, "default", pod.Name, func(pod *corev1.Pod) {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.PodDeletionCost, "7")
			}))
		}
		r.Pass(2 * time.Minute)
		for _, pod := range r.Pods("web") {
			assert.Equal(t, map[string]string{corev1.PodDeletionCost: "7"}, pod.Annotations)
		}
	})
}
