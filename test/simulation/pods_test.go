package simulation

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/checker"
)

func (j *judge) checkPod(change sandbox.Change, old, pod *corev1.Pod) {
	if old == nil && !isDaemon(pod) {
		j.ledger.podsCreated++
	}
	if pod != nil {
		j.require(pod.Status.Phase != corev1.PodFailed || !j.boundByJoiner(pod) || pod.Status.Reason == "TaintToleration", "hard rules",
			"the kubelet rejects %s: %s", pod.Name, pod.Status.Message)
	}
	switch {
	case !isJoiner(change.Author):
		if old != nil && pod != nil && old.Spec.NodeName != pod.Spec.NodeName && j.intrudes(pod) {
			j.ledger.setbacks++
		}
	case old.Spec.NodeName == "" && pod != nil && pod.Spec.NodeName != "":
		j.total.count("binds")
		j.checkBind(change, pod)
	case old.DeletionTimestamp == nil && (pod == nil || pod.DeletionTimestamp != nil):
		j.checkEviction(change.Author, old)
		j.checkLastReady(change, old)
	case pod != nil && isReleased(pod) && !isReleased(old):
		j.total.count("released pods")
	}
}

// intrudes reports whether kube-scheduler has put a pod in room that was left to it for other pods.
func (j *judge) intrudes(pod *corev1.Pod) bool {
	node := j.nodes.now[pod.Spec.NodeName]
	if node == nil || j.rules.Bind || isDaemon(pod) {
		return false
	}
	claim := j.claimOf(node.Spec.ProviderID)
	return claim != nil && len(slotsOf(claim)) > 0 && slotsOf(claim)[j.slotKey(pod)] == 0
}

func isBind(r revision[*corev1.Pod]) bool {
	return isJoiner(r.author) && r.old.Spec.NodeName == "" && r.next != nil && r.next.Spec.NodeName != ""
}

func (j *judge) boundByJoiner(pod *corev1.Pod) bool {
	return slices.ContainsFunc(j.pods.edits, func(r revision[*corev1.Pod]) bool { return isBind(r) && r.next.UID == pod.UID })
}

// checkBind holds a bind against kube-scheduler's rules. Room is judged as it is. The other rules may
// be judged on the Nodes and pods that the replica may have seen, with all of Joiner's own binds.
func (j *judge) checkBind(change sandbox.Change, pod *corev1.Pod) {
	name := pod.Spec.NodeName
	cluster := checker.Cluster{
		Claims: sandbox.List[*corev1.PersistentVolumeClaim](change), Volumes: sandbox.List[*corev1.PersistentVolume](change),
		CSINodes: sandbox.List[*storagev1.CSINode](change), IgnoredTaints: []string{api.TaintNotReady},
	}
	check := func(pod *corev1.Pod, nodes map[string]*corev1.Node, pods map[string]*corev1.Pod) error {
		cluster.Nodes = slices.Collect(maps.Values(nodes))
		cluster.Pods = slices.DeleteFunc(slices.Collect(maps.Values(pods)), func(other *corev1.Pod) bool { return other.Name == pod.Name })
		return cluster.Check(pod, name)
	}
	if node := j.nodes.now[name]; node != nil {
		j.require(hasTaint(node, api.TaintNotReady), "held until bound", "%s is bound to %s, which is open", pod.Name, name)
		bare := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: corev1.PodSpec{
			Containers: pod.Spec.Containers, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		}}
		err := check(bare, j.nodes.now, j.pods.now)
		j.require(err == nil, "hard rules", "%v", err)
	}
	err := check(pod, j.nodes.now, j.pods.now)
	if err == nil {
		return
	}
	excused := some(mayHaveSeen(j, change.Author, j.nodes), func(nodes map[string]*corev1.Node) bool {
		if written := j.lastWritten(change.Author, name); written != nil && nodes[name] != nil && !isReady(nodes[name]) {
			// The reply to its own write told the replica more of this Node than the watch had.
			nodes = maps.Clone(nodes)
			nodes[name] = written
		}
		return some(j.pods.back(j.horizon(change.Author, "pods"), isBind), func(pods map[string]*corev1.Pod) bool { return check(pod, nodes, pods) == nil })
	})
	j.total.count("excused: a bind that was right on what had been delivered")
	j.require(excused, "hard rules", "%v", err)
}

func (j *judge) lastWritten(replica, name string) *corev1.Node {
	for _, r := range slices.Backward(j.nodes.edits) {
		if r.author == replica && r.name == name {
			return r.next
		}
	}
	return nil
}

// checkOpening fails if a node opens before its time, while a pod that fits anywhere waits for one of its slots.
func (j *judge) checkOpening(replica string, node *corev1.Node) {
	claim := j.claimOf(node.Spec.ProviderID)
	if claim == nil {
		return
	}
	initialized, ok := claim.Since(v1.Initialized)
	if !ok {
		j.require(time.Since(node.CreationTimestamp.Time) >= j.rules.BindHold-time.Second, "held until bound", "%s opens before it is initialised", node.Name)
		return
	}
	if !j.rules.Bind || time.Since(initialized) >= j.rules.BindHold-time.Second ||
		count(j.pods.now, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && !isDaemon(pod) }) > 0 {
		return
	}
	for key := range slotsOf(claim) {
		j.require(!j.awaited(replica, claim, key), "held until bound", "%s opens empty while a pod waits for its slot", node.Name)
	}
}

// awaited reports whether, whatever the replica saw, more simple pods wait for a slot than other claims have.
func (j *judge) awaited(replica string, claim *v1.NodeClaim, key string) bool {
	elsewhere := 0
	for _, other := range j.claims.now {
		if other != claim {
			elsewhere += int(slotsOf(other)[key])
		}
	}
	return !some(mayHaveSeen(j, replica, j.pods), func(pods map[string]*corev1.Pod) bool {
		return count(pods, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName == "" && works(pod) && !zonal(pod) && j.slotKey(pod) == key
		}) <= elsewhere
	})
}

// checkEviction judges Joiner's removal of a pod.
func (j *judge) checkEviction(replica string, pod *corev1.Pod) {
	node := j.nodes.now[pod.Spec.NodeName]
	if node == nil {
		return
	}
	j.total.count("evictions")
	j.require(node.Name != foreignNode, "foreign node", "Joiner removes its pod %s", pod.Name)
	j.require(hasTaint(node, api.TaintDisrupted), "cordon first", "%s is removed from %s, which still takes pods", pod.Name, node.Name)
	if j.pressed(node, time.Duration(*pod.Spec.TerminationGracePeriodSeconds)*time.Second) {
		return
	}
	evicted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
	j.require(evicted, "PDB", "%s is deleted past the eviction API", pod.Name)
	j.require(!isProtected(pod), "protection", "%s is evicted", pod.Name)
	j.require(!isDaemon(pod) || j.seemsEmpty(replica, node), "daemons last", "%s is evicted before the workloads of %s", pod.Name, node.Name)
}
