package disrupt_test

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
	"joiner.dev/joiner/test/scenario"
)

// Which pods a scale-down deletes differs from run to run, and so do price and evictions. Their medians are judged.
func TestAHalvedLoadIsRepackedAndThenLeftAlone(t *testing.T) {
	for _, total := range []int{150, 300} {
		t.Run(fmt.Sprint(total, " pods"), func(t *testing.T) {
			var soon, atRest [3]float64
			var evictions [3]int
			for i := range evictions {
				rig.Run(t, rig.Setup{Stopped: true}, func(r *rig.Rig) {
					soon[i], atRest[i] = halve(r, total)
					evictions[i] = len(r.Evicted())
				})
			}
			t.Logf("%.3f x a fresh plan within ten minutes, and %.3f at rest after %d evictions", soon, atRest, evictions)
			assert.LessOrEqual(t, median(soon[:]), 1.15)
			assert.LessOrEqual(t, median(atRest[:]), 1.15)
			assert.LessOrEqual(t, median(evictions[:]), total/2)
		})
	}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// halve runs some pods, halves them, and returns the price over a fresh plan's: within ten minutes, and once all is still.
func halve(r *rig.Rig, total int) (soon, atRest float64) {
	c, workloads := scenario.Cloud(api.OnDemand), scenario.Services(total)
	pool := consolidating()
	pool.Spec.Template.Spec.Requirements = c.Pools[0].Spec.Requirements
	r.Add(pool)
	for _, set := range c.DaemonSets {
		set.Spec.Selector = rig.Selector(set.Name)
		r.Add(set)
	}
	for _, w := range workloads {
		r.Add(rig.Deployment(w.Name, int32(w.Replicas), "0", func(pod *corev1.PodTemplateSpec) { pod.Spec = w.Pod.Spec }))
	}
	// Pods that fell into two batches could get a fleet that is worth repacking as it is.
	r.Pass(time.Second)
	r.Start()
	// A pool that has only just grown expects savings to be short, and puts off all but the largest.
	r.Pass(30 * time.Minute)
	require.Empty(r.T, r.Evicted())

	seen, size := watch(r, total), largestSize(r)
	for i := range workloads {
		w := &workloads[i]
		w.Replicas = (w.Replicas + 1) / 2
		r.Scale(w.Name, int32(w.Replicas))
	}
	// While a move is under way both its old and its new nodes are paid for, so one instant's price says little.
	fresh, lowest := c.AddWorkloads(workloads).Solve().Price(), r.Price()
	for range 20 {
		r.Pass(30 * time.Second)
		lowest = min(lowest, r.Price())
	}
	assert.LessOrEqual(r.T, seen().mostLeaving, (size()+9)/10)

	// Smaller savings pay back as the load stays, and then nothing is left to do.
	r.Pass(30 * time.Minute)
	requireAtRest(r)
	assert.Less(r.T, seen().longestPending, rig.BootTime)
	writes := r.Writes()
	r.Pass(20 * time.Minute)
	assert.Equal(r.T, writes, r.Writes())
	return lowest / fresh, r.Price() / fresh
}

// oversized leaves one pod on a node that was bought for more.
func oversized(r *rig.Rig, changes ...func(*corev1.PodTemplateSpec)) []string {
	r.Add(consolidating(small, medium, large), rig.Deployment("web", 1, "1", changes...), rig.Deployment("batch", 1, "6"))
	r.AwaitRunning("web", 1, upSoon)
	require.Len(r.T, r.Nodes(), 1)
	r.Scale("batch", 0)
	return nodeNames(r)
}

func TestAReplacementIsUpBeforeThePodMovesAndTheSavingIsRecorded(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := oversized(r)
		r.Pass(5 * time.Minute)
		assert.Zero(t, tainted(r, api.TaintDisrupted), "the pool has only just grown")
		seen := watch(r, 1)
		r.Pass(5 * time.Minute)
		assert.Zero(t, left(r, old))
		assert.Equal(t, small, r.Cloud.Instances()[0].InstanceType)
		assert.Less(t, seen().longestPending, time.Second)
		assert.Regexp(t, `plannedSaving=0\.229\d* realSaving=0\.229`, r.Log())
		requireAtRest(r)
	})
}

func TestACheaperTypeThatKeepsFailingCostsNoEvictionAndEverFewerTries(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := oversized(r)
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: small}}, sim.Shortage{Failure: cloud.Failure{InstanceType: medium}})
		var tries []time.Time
		r.Observe(func(change sandbox.Change) {
			if _, ok := change.New.(*v1.NodeClaim); ok && change.Old == nil {
				tries = append(tries, time.Now())
			}
		})
		r.Pass(80 * time.Minute)
		assert.Empty(t, r.Evicted())
		assert.Equal(t, old, nodeNames(r))
		assert.Equal(t, 1, r.Launches(), "the node's own type is in stock, and is no fallback")
		require.Greater(t, len(tries), 3)
		assert.Less(t, len(tries), 9)
		last := len(tries) - 1
		assert.Greater(t, tries[last].Sub(tries[last-1]), 4*tries[1].Sub(tries[0]))
		requireAtRest(r)
	})
}

// withRoomElsewhere leaves a pod alone on its node, and room for it on another, which it returns.
func withRoomElsewhere(r *rig.Rig) (host string) {
	r.Add(consolidating(medium), rig.Deployment("web", 1, "1"), rig.Deployment("a", 1, "2500m"))
	r.AwaitRunning("web", 1, upSoon)
	host = r.Nodes()[0].Name
	r.EditNode(host, func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, api.AnnotationDoNotDisrupt, "true")
	})
	r.Add(rig.Deployment("moved", 1, "2"))
	r.AwaitRunning("moved", 1, upSoon)
	r.Scale("a", 0)
	return host
}

func TestAConsolidationWhoseNodesAreBoughtAgainHaltsAndIsReported(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		host := withRoomElsewhere(r)
		// Something that Joiner cannot foresee keeps the pod off the node that was planned for it.
		r.Pause("kube-scheduler")
		r.Await("the successor is made", 10*time.Minute, func() bool { return len(r.Pods("moved")) == 2 })
		r.EditNode(host, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		r.Resume("kube-scheduler")
		r.Await("the pod is evicted", upSoon, func() bool { return len(r.Evicted()) == 1 })
		r.EditNode(host, func(node *corev1.Node) { node.Spec.Unschedulable = false })
		r.Pass(time.Minute)
		assert.Contains(t, r.Events("ConsolidationLoop"), "saved 0.0000")
	})
}

func TestAConsolidationWhosePlacesAreTakenBuysNothing(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		host := withRoomElsewhere(r)
		r.Client.Intercept(func(request sandbox.Request) sandbox.Fault {
			if bytes.Contains(request.Body, []byte(api.Draining)) {
				r.EditNode(host, func(node *corev1.Node) { node.Spec.Unschedulable = true })
			}
			return sandbox.Fault{}
		})
		r.Pass(15 * time.Minute)
		assert.Contains(t, r.Events("DisruptionCalledOff"), "is taken")
		assert.Equal(t, []int{0, 2}, []int{len(r.Evicted()), r.Launches()})
		requireAtRest(r)
	})
}

func TestARestartInAnyPhaseEndsInOneMove(t *testing.T) {
	for _, phase := range []api.Phase{api.Settling, api.Launching, api.Draining} {
		t.Run(string(phase), func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				old := oversized(r, rig.PreStop(5))
				awaitPhase(r, phase)
				r.Stop()
				r.Pass(3 * time.Second)
				r.Start()
				r.Pass(3 * time.Minute)
				assert.Zero(t, left(r, old))
				assert.Len(t, r.Evicted(), 1)
				assert.Equal(t, 2, r.Launches())
				assert.Equal(t, 1, r.Running("web"))
				requireAtRest(r)
			})
		})
	}
}

func TestABlockedDrainIsCalledOff(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := oversized(r)
		awaitPhase(r, api.Launching)
		r.Add(rig.PDB("web", 0))
		r.Pass(12 * time.Minute)
		assert.Equal(t, old, nodeNames(r))
		assert.Empty(t, r.Evicted())
		assert.Contains(t, r.Events("DisruptionCalledOff"), "no pod could be evicted")
		requireAtRest(r)
	})
}

func TestAProtectedPodThatTheWatchShowsLateCallsAnEmptyNodesRemovalOff(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Disruption.ConsolidateAfter = "1m"
		old := serve(r, pool, 1)
		r.Scale("web", 0)
		r.Pass(58 * time.Second)
		r.Client.LagWatches("pods", 30*time.Second)
		r.Add(rig.Deployment("late", 1, "1", rig.Protected))
		r.Pass(2 * time.Minute)
		assert.Equal(t, old, nodeNames(r))
		assert.Equal(t, 1, r.Running("late"))
		assert.Empty(t, r.Evicted())
		assert.Equal(t, 1, strings.Count(r.Events("DisruptionCalledOff"), "late"))
		requireAtRest(r)
	})
}
