package evict_test

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

// Each holds one pod less of a CPU than it has CPUs.
const small, medium, large = "c6a.large", "c6a.xlarge", "c6a.2xlarge"

// serve waits until the objects' pods are Ready, and returns the names of the nodes.
func serve(r *rig.Rig, objects ...sandbox.Object) (names []string) {
	r.Add(objects...)
	r.Pass(time.Minute)
	r.AwaitReady(10 * time.Minute)
	for _, node := range r.Nodes() {
		names = append(names, node.Name)
	}
	return names
}

func left(r *rig.Rig, names []string) int {
	return len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return r.Node(name) == nil }))
}

func awaitGone(r *rig.Rig, names []string, within time.Duration) {
	r.T.Helper()
	r.Await("the old nodes have gone", within, func() bool { return left(r, names) == 0 })
}

func relabel(r *rig.Rig, key, value string) {
	r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{key: value} })
}

func withBudget(pool *v1.NodePool, nodes string) *v1.NodePool {
	pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: nodes}}
	return pool
}

func released(r *rig.Rig) []*corev1.Pod {
	return slices.DeleteFunc(sandbox.List[*corev1.Pod](r.Cluster), func(pod *corev1.Pod) bool { return pod.Labels[api.LabelReleased] == "" })
}

func awaitRelease(r *rig.Rig) {
	r.T.Helper()
	r.Await("a pod is released", 2*time.Minute, func() bool { return len(released(r)) > 0 })
}
