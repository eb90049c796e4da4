package disrupt_test

import (
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

const (
	upSoon = time.Minute
	// Each holds one pod less of a CPU than it has CPUs.
	small, medium, large = "c6a.large", "c6a.xlarge", "c6a.2xlarge"
)

func consolidating(types ...string) *v1.NodePool {
	pool := rig.Pool("default", types...)
	pool.Spec.Disruption.ConsolidationPolicy = v1.WhenEmptyOrUnderutilized
	return pool
}

// serve runs an app on a pool, and returns the names of the nodes.
func serve(r *rig.Rig, pool *v1.NodePool, replicas int32, changes ...func(*corev1.PodTemplateSpec)) []string {
	r.Add(pool, rig.Deployment("web", replicas, "1", changes...))
	r.AwaitRunning("web", int(replicas), upSoon)
	return nodeNames(r)
}

func nodeNames(r *rig.Rig) (names []string) {
	for _, node := range r.Nodes() {
		names = append(names, node.Name)
	}
	return names
}

func left(r *rig.Rig, names []string) int {
	return len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return r.Node(name) == nil }))
}

func tainted(r *rig.Rig, key string) int {
	return len(slices.DeleteFunc(r.Nodes(), func(node *corev1.Node) bool { return !lifecycle.HasTaint(node, key) }))
}

func requireAtRest(r *rig.Rig) {
	r.T.Helper()
	for _, key := range []string{api.TaintDisrupted, api.TaintQueued, api.TaintNotReady} {
		require.Zero(r.T, tainted(r, key), key)
	}
	for _, claim := range r.Claims() {
		require.NotContains(r.T, claim.Annotations, api.AnnotationMove)
	}
	require.Len(r.T, r.Cloud.Instances(), len(r.Nodes()))
	require.Empty(r.T, r.Misfits())
}

func relabel(r *rig.Rig, key, value string) {
	r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{key: value} })
}

func awaitPhase(r *rig.Rig, phase api.Phase) {
	r.T.Helper()
	r.Await("a move is "+string(phase), 10*time.Minute, func() bool {
		return slices.ContainsFunc(r.Nodes(), func(node *corev1.Node) bool {
			move, _ := api.Stored[api.Move](node.Annotations, api.AnnotationMove)
			return move.Phase == phase
		})
	})
}

// extremes are the worst moments since a test began to look.
type extremes struct {
	mutex sync.Mutex
	worst
	leaving map[string]bool
	ready   int
	made    map[string]time.Time
}

type worst struct {
	mostLeaving, fewestReady int
	longestPending           time.Duration
	// movedAgain counts the evictions of pods that were made since then.
	movedAgain int
}

// watch must begin while all of the workloads' pods, of which there are so many, are Ready.
func watch(r *rig.Rig, ready int) func() worst {
	e := &extremes{worst: worst{fewestReady: ready}, ready: ready, leaving: map[string]bool{}, made: map[string]time.Time{}}
	r.Observe(e.observe)
	return func() worst {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		return e.worst
	}
}

func (e *extremes) observe(change sandbox.Change) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	switch object := change.Object().(type) {
	case *corev1.Node:
		if delete(e.leaving, object.Name); change.New != nil && lifecycle.HasTaint(object, api.TaintDisrupted) {
			e.leaving[object.Name] = true
		}
		e.mostLeaving = max(e.mostLeaving, len(e.leaving))
	case *corev1.Pod:
		if len(object.OwnerReferences) == 0 || object.OwnerReferences[0].Kind == "DaemonSet" {
			return
		}
		before, _ := change.Old.(*corev1.Pod)
		after, _ := change.New.(*corev1.Pod)
		e.ready += rig.Serving(after) - rig.Serving(before)
		e.fewestReady = min(e.fewestReady, e.ready)
		switch made, isNew := e.made[object.Name]; {
		case before == nil:
			e.made[object.Name] = time.Now()
		case isNew && before.Spec.NodeName == "":
			e.longestPending = max(e.longestPending, time.Since(made))
		case isNew && change.Author == "joiner" && before.DeletionTimestamp == nil && (after == nil || after.DeletionTimestamp != nil):
			e.movedAgain++
		}
	}
}

// largestSize follows what a percentage budget is taken of: the nodes, without replacements that are still held.
// It grows when a move puts two nodes in the place of one.
func largestSize(r *rig.Rig) func() int {
	var mutex sync.Mutex
	open := map[string]bool{}
	for _, name := range nodeNames(r) {
		open[name] = true
	}
	largest := len(open)
	r.Observe(func(change sandbox.Change) {
		node, ok := change.Object().(*corev1.Node)
		if !ok {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		if change.New == nil {
			delete(open, node.Name)
		} else if !lifecycle.HasTaint(node, api.TaintNotReady) {
			open[node.Name] = true
		}
		largest = max(largest, len(open))
	})
	return func() int {
		mutex.Lock()
		defer mutex.Unlock()
		return largest
	}
}
