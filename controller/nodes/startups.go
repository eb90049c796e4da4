package nodes

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// timeStartups reports how long each of a node's pods took to turn Ready, once for each pod. The node may be
// anyone's, or nil if it has gone. Pods from before the cache was steady may have been Ready earlier, and are left out.
func (r *Reconciler) timeStartups(key informers.Key, node *scheduler.Node) {
	since := r.Cluster.SteadySince()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	before := r.started[key]
	delete(r.started, key)
	if node == nil {
		return
	}
	var started []types.UID
	for _, pod := range node.Pods {
		switch {
		case pod.CreationTimestamp.Unix() < since.Unix():
		case slices.Contains(before, pod.UID):
			started = append(started, pod.UID)
		case pod.Ready:
			started = append(started, pod.UID)
			r.Metrics.PodStarted(max(0, pod.ReadyChanged.Sub(pod.CreationTimestamp.Time)))
		}
	}
	if len(started) > 0 {
		r.started[key] = started
	}
}
