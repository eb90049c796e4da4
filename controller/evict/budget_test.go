package evict_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

func TestEveryWorkloadKeepsThreeQuartersOfItsReplicasWhateverRemovesItsNodes(t *testing.T) {
	for name, remove := range map[string]func(*rig.Rig){
		"drift":  func(r *rig.Rig) { relabel(r, "version", "2") },
		"expiry": func(r *rig.Rig) { r.Pass(28 * time.Minute) },
		"deleted nodes": func(r *rig.Rig) {
			for _, node := range r.Nodes() {
				r.Remove(node)
			}
		},
		"a deleted pool":                     func(r *rig.Rig) { r.Add(rig.Pool("other", large)); r.Remove(rig.Pool("default")) },
		"drift under terminationGracePeriod": func(r *rig.Rig) { relabel(r, "version", "2") },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				pool, slow := withBudget(rig.Pool("default", large), "100%"), rig.ReadyAfter(40)
				switch spec := &pool.Spec.Template.Spec; name {
				case "expiry":
					spec.ExpireAfter = "30m"
				case "drift under terminationGracePeriod":
					spec.TerminationGracePeriod = "1m"
				}
				least := map[string]int{"db": 1}
				for _, replicas := range []int{1, 2, 3, 4, 8} {
					app := fmt.Sprint("web", replicas)
					least[app] = max(1, replicas-max(1, replicas/4))
					r.Add(rig.Deployment(app, int32(replicas), "900m", slow))
				}
				old := serve(r, pool, rig.StatefulSet("db", 2, "900m", slow))
				fewest := r.WatchReady()
				remove(r)
				r.Pass(70 * time.Second)
				r.Restart()
				awaitGone(r, old, 12*time.Minute)
				r.AwaitReady(2 * time.Minute)
				for app, want := range least {
					assert.Equal(t, want, fewest(app), app)
				}
				assert.Empty(t, released(r))
				assert.Empty(t, r.Misfits())
			})
		})
	}
}

func TestPodsThatAreNotReadyAnywayHoldNothingUp(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), rig.Deployment("web", 2, "1"))
		r.Add(rig.Deployment("broken", 3, "100m", rig.ReadyAfter(1<<20)))
		r.Pass(10 * time.Minute)
		relabel(r, "version", "2")
		awaitGone(r, old, 2*time.Minute)
	})
}

func TestARolloutStopsWhileMovedPodsAreNotReadyAndGoesOnOnceMended(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, withBudget(rig.Pool("default", small), "100%"), rig.Deployment("web", 4, "1"), rig.StatefulSet("db", 1, "1"))
		fewest := r.WatchReady()
		relabel(r, sim.LabelFault, "breaks-pods")
		r.Pass(time.Minute)
		r.Restart()
		r.Pass(30 * time.Minute)
		assert.Equal(t, len(old)-1, left(r, old))
		require.Len(t, r.Evicted(), 1)
		var broken string
		for _, pod := range sandbox.List[*corev1.Pod](r.Cluster) {
			if rig.Serving(pod) == 0 {
				broken = pod.Name
			}
		}
		assert.Contains(t, r.Condition("default", "DisruptionBlocked").Message, "the rollout has stopped: the pod default/"+broken)

		relabel(r, "version", "3")
		awaitGone(r, old, 5*time.Minute)
		r.AwaitReady(time.Minute)
		assert.Equal(t, 3, fewest("web"))
	})
}

func TestARolloutGoesOnByItselfOnceASlowPodIsReady(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), rig.Deployment("web", 2, "1", rig.ReadyAfter(400)))
		fewest := r.WatchReady()
		relabel(r, "version", "2")
		r.Pass(6 * time.Minute)
		assert.Contains(t, r.Condition("default", "DisruptionBlocked").Message, "the rollout has stopped")
		awaitGone(r, old, 3*time.Minute)
		assert.Equal(t, 1, fewest("web"))
	})
}

func TestARolloutTakesLittleLongerThanItsBudgetsNeed(t *testing.T) {
	const nodes, atOnce, ready = 20, 2, 30 * time.Second
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		for i, replicas := range []int32{1, 2, 3, 4, 1, 3, 4} {
			r.Add(rig.Deployment(fmt.Sprint("web", i), replicas, "1", rig.ReadyAfter(30)))
		}
		old := serve(r, withBudget(rig.Pool("default", small), "2"), rig.StatefulSet("db", 2, "1", rig.ReadyAfter(30)))
		require.Len(t, old, nodes)
		relabel(r, "version", "2")
		// Each node uses the pool's budget while its replacement boots, and two of them until a surge is Ready too.
		// The first goes alone, until its pod is Ready.
		best := (rig.BootTime + ready) + ((nodes-1)*rig.BootTime+2*ready)/atOnce
		awaitGone(r, old, best*3/2)
	})
}

func TestADeletedNodeWaitsForAPlaceOnlyWhileOneCanBeHad(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		serve(r, rig.Pool("default", medium), rig.Deployment("web", 4, "1"), rig.Deployment("single", 1, "1"), rig.StatefulSet("db", 2, "100m"))
		r.Remove(rig.Pool("default"))
		r.AwaitNothing(30 * time.Second)
		assert.Empty(t, released(r))
	})
}

func TestDeletedNodesOfAPoolAtItsLimitGoOneByOne(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Limits = corev1.ResourceList{api.ResourceNodes: resource.MustParse("3")}
		old := serve(r, pool, rig.Deployment("web", 3, "1", rig.ReadyAfter(10)))
		fewest := r.WatchReady()
		for _, node := range r.Nodes() {
			r.Remove(node)
		}
		awaitGone(r, old, 3*time.Minute)
		assert.Equal(t, 2, fewest("web"))
	})
}

func TestPodsThatTolerateTheTaintEndWithTheirNodesInTurn(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), rig.Deployment("web", 2, "1", rig.ReadyAfter(10), func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: api.TaintDisrupted, Operator: corev1.TolerationOpExists}}
		}))
		for _, node := range r.Nodes() {
			r.Remove(node)
		}
		r.Await("one node has gone", time.Minute, func() bool { return left(r, old) == 1 })
		r.Pass(9 * time.Second)
		assert.Equal(t, 1, left(r, old))
		awaitGone(r, old, 3*time.Minute)
	})
}

func TestASuccessorWithOtherRequestsGetsItsPlace(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), rig.StatefulSet("db", 1, "1"))
		// The sandbox's StatefulSet leaves its running pod as it is, as a vertical autoscaler would.
		require.NoError(t, sandbox.Edit(r.Cluster, "default", "db", func(set *appsv1.StatefulSet) { set.Spec.Template = rig.Template("db", "1200m") }))
		relabel(r, "version", "2")
		r.Await("the pod is evicted", time.Minute, func() bool { return len(r.Evicted()) == 1 })
		r.Pass(time.Second)
		r.AwaitRunning("db", 1, 4*time.Second)
		r.Pass(time.Minute)
		assert.Equal(t, []int{0, 2}, []int{left(r, old), r.Launches()})
	})
}

func TestAPodThatCouldPreemptGoesOnlyOnceItsReplacementIsOpen(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		critical := func(pod *corev1.PodTemplateSpec) { pod.Spec.PriorityClassName = "system-cluster-critical" }
		serve(r, rig.Pool("default", medium), rig.Pool("batch", medium), rig.Deployment("web", 3, "1", critical), rig.Deployment("job", 1, "3", rig.OnPool("batch"), rig.Protected))
		var refused atomic.Int64
		r.Observe(func(change sandbox.Change) {
			// kube-scheduler preempts when it finds no node.
			if pod, ok := change.New.(*corev1.Pod); ok && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Reason == corev1.PodReasonUnschedulable
			}) {
				refused.Add(1)
			}
		})
		for _, pool := range []string{"default", "batch"} {
			r.EditPool(pool, func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"version": "2"} })
		}
		r.Pass(3 * time.Minute)
		assert.Len(t, r.Evicted(), 3)
		assert.Zero(t, refused.Load())
	})
}

func TestASlowRolloutKeepsNoDaemonSetOffANodeThatStays(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		serve(r, withBudget(rig.Pool("default", medium), "1"), rig.Deployment("web", 6, "1", rig.ReadyAfter(120)))
		relabel(r, "version", "2")
		r.Pass(time.Minute)
		r.Stop()
		r.Add(rig.DaemonSet("agent", "10m"))
		r.Pass(5 * time.Second)
		assert.Equal(t, len(r.Nodes())-1, r.Running("agent"), "only the node that is being drained has none")
	})
}

func TestARefusedEvictionIsTriedEverMoreRarely(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		serve(r, rig.Pool("default", small), rig.StatefulSet("db", 1, "1"))
		var tries atomic.Int64
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if request.Resource != "pods/eviction" {
				return sandbox.Fault{}
			}
			assert.False(t, bytes.Contains(request.Body, []byte("resourceVersion")), "a conflict would spend the PDB")
			tries.Add(1)
			return sandbox.Fault{Err: apierrors.NewForbidden(corev1.Resource("pods"), request.Name, errors.New("a webhook says no"))}
		})
		r.Remove(r.Nodes()[0])
		r.Pass(5 * time.Minute)
		assert.InDelta(t, 9, tries.Load(), 2)
		assert.Contains(t, r.Events("DrainBlocked"), "a webhook says no")
	})
}

func TestReplicasThatMustShareANodeLeaveItTogether(t *testing.T) {
	for name, tie := range map[string]func(*rig.Rig) func(*corev1.PodTemplateSpec){
		"by a volume": func(r *rig.Rig) func(*corev1.PodTemplateSpec) { return mounting(r, corev1.ReadWriteOnce) },
		"by affinity": func(*rig.Rig) func(*corev1.PodTemplateSpec) {
			return func(pod *corev1.PodTemplateSpec) {
				term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: rig.Selector("web")}
				pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := serve(r, rig.Pool("default", medium), rig.Deployment("web", 2, "1", rig.ReadyAfter(60), tie(r)))
				relabel(r, "version", "2")
				awaitGone(r, old, 40*time.Second)
				r.AwaitReady(2 * time.Minute)
			})
		})
	}
}

func TestPodsWithinMinReadySecondsServeAlready(t *testing.T) {
	for replicas, least := range map[int32]int{1: 1, 3: 2} {
		rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
			web := rig.Deployment("web", replicas, "1", rig.ReadyAfter(20))
			web.Spec.MinReadySeconds = 120
			old := serve(r, rig.Pool("default", medium), web)
			fewest := r.WatchReady()
			relabel(r, "version", "2")
			awaitGone(r, old, 10*time.Minute)
			assert.Equal(t, least, fewest("web"))
		})
	}
}

func TestAStatefulSetKeepsAPodThatItWouldNotMakeAgain(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), rig.StatefulSet("db", 2, "1"))
		restartFirst := func(readyAfter int32) {
			require.NoError(t, sandbox.Edit(r.Cluster, "default", "db", func(set *appsv1.StatefulSet) { rig.ReadyAfter(readyAfter)(&set.Spec.Template) }))
			r.Remove(sandbox.Get[*corev1.Pod](r.Cluster, "default", "db-0"))
		}
		restartFirst(1 << 20)
		r.Pass(10 * time.Minute)
		fewest := r.WatchReady()
		relabel(r, "version", "2")
		r.Pass(time.Hour)
		assert.Contains(t, r.Condition("default", "DisruptionBlocked").Message, "db-1 would not come back while db-0 is not Ready")
		assert.LessOrEqual(t, r.Launches(), 4, "each node is replaced once at most")

		restartFirst(5)
		awaitGone(r, old, 5*time.Minute)
		assert.Equal(t, 1, fewest("db"))
	})
}

func TestADeletedNodeDoesNotWaitForEverForReplicasThatKeepFailing(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, rig.Pool("default", small), rig.Deployment("web", 2, "1", rig.ReadyAfter(90), func(pod *corev1.PodTemplateSpec) {
			pod.Annotations = map[string]string{api.AnnotationSurge: "false"}
		}))
		crashOthers := func() {
			for _, pod := range r.Pods("web") {
				if pod.Spec.NodeName != old[0] {
					r.Remove(pod)
				}
			}
		}
		crashOthers()
		r.Remove(r.Node(old[0]))
		for minute := range 11 {
			assert.NotNil(t, r.Node(old[0]), "minute %d", minute)
			r.Pass(59 * time.Second)
			crashOthers()
		}
		assert.Nil(t, r.Node(old[0]))
	})
}

func TestMendingATemplateInTheMiddleOfAMoveStartsNoPause(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		serve(r, rig.Pool("default", large), rig.Deployment("web", 4, "1"))
		relabel(r, sim.LabelFault, "breaks-pods")
		r.Pass(time.Minute)
		require.Len(t, r.Evicted(), 1)
		relabel(r, "version", "2")
		r.AwaitReady(time.Minute)
	})
}
