package simulation

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

func isReleased(pod *corev1.Pod) bool { return pod.Labels[api.LabelReleased] != "" }

// checkLastReady fails if Joiner evicts a service's last Ready pod, although it could have had another first.
func (j *judge) checkLastReady(change sandbox.Change, pod *corev1.Pod) {
	replica, app, node := change.Author, pod.Labels["app"], j.nodes.now[pod.Spec.NodeName]
	if node == nil || isDaemon(pod) || rig.Serving(pod) == 0 || !j.couldWait(replica, node, pod) {
		return
	}
	// A late watch may hide the workload's new size.
	if scaled := j.ledger.scaled[app]; time.Since(scaled) < 2*aftermath && !j.undisturbed(sight, scaled) {
		return
	}
	set := sandbox.Get[*appsv1.StatefulSet](change, pod.Namespace, app)
	if deployment := sandbox.Get[*appsv1.Deployment](change, pod.Namespace, app); set == nil && (deployment == nil || *deployment.Spec.Replicas == 0) ||
		set != nil && *set.Spec.Replicas < 2 {
		return
	}
	excused := some(mayHaveSeen(j, replica, j.pods), func(pods map[string]*corev1.Pod) bool {
		sibling := func(other *corev1.Pod) bool { return other.Labels["app"] == app && other.Name != pod.Name }
		// A StatefulSet's pod cannot surge, so it waits only for one that may soon take over.
		coming := count(pods, func(other *corev1.Pod) bool {
			return sibling(other) && (other.DeletionTimestamp != nil || time.Since(other.CreationTimestamp.Time) < j.rules.SurgeWait-time.Second)
		})
		return count(pods, func(other *corev1.Pod) bool { return sibling(other) && rig.Serving(other) > 0 }) > 0 || set != nil && coming == 0
	})
	j.require(excused, "last Ready pod", "%s is evicted from %s, and %s has no other Ready pod", pod.Name, node.Name, app)
}

// couldWait is false where a deadline, a dead node or the want of any place left Joiner no choice.
func (j *judge) couldWait(replica string, node *corev1.Node, pod *corev1.Pod) bool {
	seemsDead := some(mayHaveSeen(j, replica, j.nodes), func(nodes map[string]*corev1.Node) bool {
		return nodes[node.Name] != nil && !isReady(nodes[node.Name])
	})
	if seemsDead || j.pressed(node, time.Duration(*pod.Spec.TerminationGracePeriodSeconds)*time.Second) {
		return false
	}
	if move, _ := moveOf(node); node.DeletionTimestamp == nil && !j.claimDeleted(node) {
		return !move.AtLimit
	}
	return node.DeletionTimestamp != nil && time.Since(node.DeletionTimestamp.Time) < j.rules.SurgeWait && !j.limited() && j.undisturbed(supply, j.began)
}

// checkReleased fails if a pod stays released on a node that is no longer being drained.
func (j *judge) checkReleased() {
	stranded := map[string]time.Time{}
	for _, pod := range j.pods.now {
		if node := j.nodes.now[pod.Spec.NodeName]; isReleased(pod) && works(pod) && node != nil && !hasTaint(node, api.TaintDisrupted) {
			since, seen := j.stranded[pod.Name]
			if !seen {
				since = time.Now()
			}
			stranded[pod.Name] = since
			j.require(time.Since(since) < tick || !j.undisturbed(sight, since), "no released pod is left", "%s stays released on %s", pod.Name, node.Name)
		}
	}
	j.stranded = stranded
}
