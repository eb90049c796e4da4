package disrupt_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/test/rig"
)

func expiring(after string) *v1.NodePool {
	pool := rig.Pool("default", small)
	pool.Spec.Template.Spec.ExpireAfter = after
	return pool
}

func shortDeadline(o *tuning.Options) { o.ExpiryDeadline = 10 * time.Minute }

func TestExpiryStartsAtTheTTLWithTheReplacementAndKeepsToTheBudget(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		old := serve(r, expiring("20m"), 3)
		seen := watch(r, 3)
		r.Pass(19*time.Minute + 30*time.Second)
		assert.Equal(t, 3, r.Launches())
		r.Pass(3 * time.Minute)
		assert.Zero(t, left(r, old))
		assert.Equal(t, 1, seen().mostLeaving)
		assert.Less(t, seen().longestPending, time.Second)
		requireAtRest(r)
	})
}

func TestANodeThatExpiresUnderAnUnyieldingPDBGetsOneReplacementAtMost(t *testing.T) {
	rig.Run(t, rig.Setup{Options: shortDeadline}, func(r *rig.Rig) {
		r.Add(rig.PDB("web", 0))
		old := serve(r, expiring("30m"), 1)
		r.Pass(69 * time.Minute)
		assert.Equal(t, 1, left(r, old))
		assert.Empty(t, r.Evicted())
		assert.LessOrEqual(t, r.Launches(), 2)
	})
}

func repairing(o *tuning.Options) { o.Repair, o.RepairAfter = true, 2*time.Minute }

func cutOff(r *rig.Rig, nodes ...string) {
	for _, machine := range r.Cloud.Instances() {
		r.Cloud.Partition(machine.ID, slices.Contains(nodes, machine.NodeName()))
	}
}

func TestRepairIsOptInAndStandsBackFromAPartition(t *testing.T) {
	for name, test := range map[string]struct {
		options   func(*tuning.Options)
		cut, stay int
	}{"off": {nil, 2, 10}, "a fifth of the pool": {repairing, 2, 8}, "more than a fifth": {repairing, 3, 10}} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, rig.Setup{Options: test.options}, func(r *rig.Rig) {
				old := serve(r, rig.Pool("default", small), 10)
				cutOff(r, old[:test.cut]...)
				r.Pass(2 * time.Minute)
				assert.Zero(t, tainted(r, api.TaintDisrupted))
				r.Pass(10 * time.Minute)
				assert.Equal(t, test.stay, left(r, old))
				if test.cut == 3 {
					assert.Contains(t, r.Events("DisruptionBlocked"), "looks like a partition")
				}
			})
		})
	}
}

func TestAStatefulSetsPodOnASilentNodeOutlivesItsMachine(t *testing.T) {
	rig.Run(t, rig.Setup{Options: repairing}, func(r *rig.Rig) {
		r.Add(rig.Pool("default", small), &appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: "default"},
			Spec:       appsv1.StatefulSetSpec{Replicas: new(int32(1)), Selector: rig.Selector("db"), Template: rig.Template("db", "1")},
		})
		r.AwaitRunning("db", 1, upSoon)
		first, machine := r.Pods("db")[0], r.Cloud.Instances()[0]
		r.Cloud.Intercept(func(call sim.Call) sim.Fault {
			if call == sim.CallTerminate {
				return sim.Fault{Err: assert.AnError}
			}
			return sim.Fault{}
		})
		cutOff(r, machine.NodeName())
		r.Pass(20 * time.Minute)
		require.NotNil(t, r.Node(machine.NodeName()).DeletionTimestamp)
		assert.Equal(t, first.UID, r.Pods("db")[0].UID)
		r.Cloud.Intercept(func(sim.Call) sim.Fault { return sim.Fault{} })
		r.Pass(3 * time.Minute)
		assert.NotEqual(t, first.UID, r.Pods("db")[0].UID)
		assert.Equal(t, []int{1, 1}, []int{r.Running("db"), len(r.Nodes())})
	})
}

func TestAStaticPoolKeepsItsReplicasThroughScalingLossAndDrift(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", small)
		pool.Spec.Replicas = new(int64(4))
		r.Add(pool, rig.Deployment("web", 2, "1"), rig.Deployment("big", 1, "3"))
		r.AwaitRunning("web", 2, 2*upSoon)
		r.Pass(time.Minute)
		assert.Len(t, r.Nodes(), 4)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Replicas = new(int64(2)) })
		r.Pass(time.Minute)
		assert.Len(t, r.Nodes(), 2)
		assert.Empty(t, r.Evicted(), "the empty nodes went")
		r.Remove(r.Nodes()[0])
		r.Pass(2 * time.Minute)
		old := nodeNames(r)
		assert.Len(t, old, 2)
		relabel(r, "version", "2")
		r.Pass(5 * time.Minute)
		assert.Equal(t, []int{0, 2, 2, 7}, []int{left(r, old), len(r.Nodes()), r.Running("web"), r.Launches()})
		requireAtRest(r)
	})
}

func TestAPoolKeepsItsMinimumNodes(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := consolidating(small)
		pool.Annotations = map[string]string{api.AnnotationMinNodes: "2"}
		r.Add(pool)
		r.Pass(time.Minute)
		assert.Len(t, r.Nodes(), 2)
		r.Add(rig.Deployment("web", 4, "1"))
		r.AwaitRunning("web", 4, upSoon)
		r.Scale("web", 0)
		r.Pass(10 * time.Minute)
		assert.Equal(t, []int{2, 4}, []int{len(r.Nodes()), r.Launches()})
	})
}

func TestHeadroomTakesABurstAtOnceAndIsBoughtAgain(t *testing.T) {
	for _, headroom := range []string{"cpu=3", "50%"} {
		t.Run(headroom, func(t *testing.T) {
			rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
				pool := consolidating(medium)
				pool.Annotations = map[string]string{api.AnnotationHeadroom: headroom}
				serve(r, pool, 6)
				r.Pass(10 * time.Minute)
				assert.Equal(t, []int{3, 3}, []int{len(r.Nodes()), r.Launches()})
				r.Scale("web", 8)
				r.AwaitRunning("web", 8, 5*time.Second)
				r.Pass(10 * time.Minute)
				assert.Equal(t, []int{4, 4}, []int{len(r.Nodes()), r.Launches()})
				assert.Empty(t, r.Evicted())
				r.EditPool("default", func(pool *v1.NodePool) { pool.Annotations = nil })
				r.Pass(2 * time.Minute)
				assert.Len(t, r.Nodes(), 3)
			})
		})
	}
}
