package disrupt_test

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// inGang makes a pod one that only kube-scheduler may bind.
func inGang(pod *corev1.PodTemplateSpec) {
	pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("gang")}
}

func TestAReplacementOpensForASuccessorThatJoinerCannotBind(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Add(rig.PDB("web", 1))
		old := serve(r, rig.Pool("default", medium), 3, inGang)
		seen := watch(r, 3)
		relabel(r, "version", "2")
		r.Pass(3 * time.Minute)
		assert.Zero(t, left(r, old))
		assert.Equal(t, []int{3, 2, 2}, []int{r.Running("web"), seen().fewestReady, r.Launches()})
		assert.Less(t, seen().longestPending, time.Minute)
		requireAtRest(r)
	})
}

func TestNoPodIsEvictedForAReplacementThatIsNoLongerReady(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), 1)
		relabel(r, "version", "2")
		awaitPhase(r, api.Launching)
		pdb := rig.PDB("web", 0)
		r.Add(pdb)
		awaitPhase(r, api.Draining)
		cutOff(r, slices.DeleteFunc(nodeNames(r), func(name string) bool { return name == old[0] })...)
		r.Pass(2 * time.Minute)
		assert.Contains(t, r.Events("DisruptionCalledOff"), "did not stay Ready")
		r.Remove(pdb)
		r.Pass(10 * time.Second)
		assert.Empty(t, r.Evicted())
	})
}

func TestAPauseCallsOffAMoveThatHasEvictedNothing(t *testing.T) {
	for name, pause := range map[string]func(*rig.Rig){
		"annotation": func(r *rig.Rig) {
			r.EditPool("default", func(pool *v1.NodePool) { pool.Annotations = map[string]string{api.AnnotationPause: "true"} })
		},
		"flag": func(r *rig.Rig) { r.Options.PauseDisruption = true; r.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := oversized(r)
				awaitPhase(r, api.Launching)
				r.Pass(time.Second)
				pause(r)
				r.Pass(2 * time.Minute)
				assert.Empty(t, r.Evicted())
				assert.Equal(t, old, nodeNames(r))
				requireAtRest(r)
			})
		})
	}
}

func TestANodeWhoseDrainFailsDoesNotHoldUpTheRestOfARollout(t *testing.T) {
	rig.Run(t, rig.Setup{Options: func(o *tuning.Options) { o.DrainTimeout = time.Minute }}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", small), rig.Deployment("stuck", 1, "1"))
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Resource == "pods/eviction" && strings.HasPrefix(request.Name, "stuck") {
				return sandbox.Fault{Err: apierrors.NewTooManyRequests("a webhook says no", 0)}
			}
			return sandbox.Fault{}
		})
		r.Pass(6 * time.Minute)
		r.Add(rig.Deployment("web", 2, "1"))
		r.AwaitRunning("web", 2, upSoon)
		old := nodeNames(r)
		relabel(r, "version", "2")
		r.Pass(10 * time.Minute)
		assert.Equal(t, 1, left(r, old))
	})
}

func TestAReplacementThatIsDriftedFromTheStartCostsNoEviction(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		old := serve(r, pool, 1)
		relabel(r, "version", "2")
		awaitPhase(r, api.Launching)
		r.Pass(time.Second)
		relabel(r, "version", "3")
		r.Pass(6 * time.Minute)
		assert.Zero(t, left(r, old))
		assert.Len(t, r.Evicted(), 1)
		requireAtRest(r)
	})
}

func TestADaemonSetThatNoPlanCanForeseeDriftsNoNode(t *testing.T) {
	for name, change := range map[string]func(*corev1.Node, *corev1.PodTemplateSpec){
		"it follows an agent's label": func(node *corev1.Node, pod *corev1.PodTemplateSpec) {
			node.Labels["discovered"], pod.Spec.NodeSelector = "true", map[string]string{"discovered": "true"}
		},
		"someone's taint keeps it away": func(node *corev1.Node, _ *corev1.PodTemplateSpec) {
			node.Spec.Taints = []corev1.Taint{{Key: "debugging", Effect: corev1.TaintEffectNoSchedule}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := serve(r, rig.Pool("default", small, medium), 1)
				set := rig.DaemonSet("agent", "1500m")
				r.EditNode(old[0], func(node *corev1.Node) { change(node, &set.Spec.Template) })
				r.Add(set)
				r.Pass(5 * time.Minute)
				assert.Empty(t, r.Evicted())
			})
		})
	}
}

func TestADeadNodeInAPoolAtItsLimitIsRepaired(t *testing.T) {
	rig.Run(t, rig.Setup{Options: repairing}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Replicas, pool.Spec.Limits = new(int64(2)), corev1.ResourceList{api.ResourceNodes: resource.MustParse("2")}
		r.Add(pool)
		r.Pass(time.Minute)
		old := nodeNames(r)
		require.Len(t, old, 2)
		cutOff(r, old[0])
		r.Pass(8 * time.Minute)
		assert.Equal(t, []int{1, 2}, []int{left(r, old), len(r.Nodes())})
	})
}

func TestANodeThatWaitsForItsTurnStillTakesAPodThatHasNoOtherPlace(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		serve(r, rig.Pool("default", small), 3, rig.PreStop(150))
		relabel(r, "version", "2")
		r.Await("the others are queued", time.Minute, func() bool { return tainted(r, api.TaintQueued) == 2 })
		r.Stop()
		r.Add(rig.Deployment("more", 2, "600m"))
		r.Pass(time.Second)
		assert.Equal(t, 2, r.Running("more"))
	})
}

func TestAnEmptyNodesRemovalSparesALatePodThatToleratesItsTaint(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Disruption.ConsolidateAfter = "1h"
		old := serve(r, pool, 1, func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		})
		r.Stop()
		r.EditNode(old[0], func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: api.TaintDisrupted, Effect: corev1.TaintEffectNoSchedule}}
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationMove, api.Encode(api.Move{ID: "move", Cause: api.Empty, Phase: api.Draining, Nodes: old}))
		})
		r.Start()
		r.Pass(time.Minute)
		assert.Equal(t, old, nodeNames(r))
		requireAtRest(r)
	})
}

func TestADrainIsStoredOnEveryNodeBeforeAnyPodGoes(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := consolidating(small)
		pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: "100%"}}
		old := serve(r, pool, 3)
		var writes atomic.Int64
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Resource == "pods/eviction" {
				for _, node := range r.Nodes() {
					move, moving := api.Stored[api.Move](node.Annotations, api.AnnotationMove)
					assert.True(t, !moving || move.Phase == api.Draining, "%s is %s", node.Name, move.Phase)
				}
			}
			return sandbox.Fault{LoseReply: bytes.Contains(request.Body, []byte(api.Draining)) && writes.Add(1) == 1}
		})
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template = consolidating(small, medium).Spec.Template })
		r.Await("the nodes have gone", 30*time.Minute, func() bool { return left(r, old) == 0 })
	})
}
