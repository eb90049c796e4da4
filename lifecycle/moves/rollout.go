package moves

import (
	"cmp"
	"math"
	"slices"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// isRollout reports whether a cause puts pods on nodes of the pool's present template, which may break them.
func isRollout(cause api.Cause) bool { return cause == api.Drifted || cause == api.Expired }

func (d *decider) findAwaiting() {
	for _, w := range lifecycle.Availabilities(d.Snapshot, nil, d.Evictions, d.Now) {
		if w.Awaited > 0 {
			d.awaiting = append(d.awaiting, w)
		}
	}
	slices.SortFunc(d.awaiting, func(a, b *lifecycle.Availability) int { return cmp.Compare(a.Key, b.Key) })
	if len(d.awaiting) == 0 {
		return
	}
	byName := map[string]*poolNode{}
	for _, n := range d.byNode {
		byName[n.node.Name] = n
	}
	for _, w := range d.awaiting {
		if d.successorOverdue(w) && w.Awaited >= w.Budget() {
			d.stopped[w.Key] = w
		}
		for _, pod := range w.Successors {
			if n := byName[pod.NodeName]; n != nil && n.driftedAfter(pod) {
				n.mayFix, n.pool.mayFix[w.Key] = append(n.mayFix, w.Key), true
			}
		}
	}
}

// degradedWorkload returns a pod's workload if some pod of it is not Ready, or nil.
func (d *decider) degradedWorkload(pod *scheduler.Pod) *lifecycle.Availability {
	if d.unready == nil {
		pods := slices.Clone(d.Snapshot.Pending)
		for _, node := range d.Snapshot.Nodes {
			for _, pod := range node.Pods {
				if !pod.Ready && !pod.IsDaemon() {
					pods = append(pods, pod)
				}
			}
		}
		d.unready = lifecycle.Availabilities(d.Snapshot, pods, nil, d.Now)
	}
	return d.unready[pod.Workload()]
}

// awaitedFrom returns the workloads that still lack pods which were evicted from a pool's nodes.
func (d *decider) awaitedFrom(pool *pool) []*lifecycle.Availability {
	return slices.DeleteFunc(slices.Clone(d.awaiting), func(w *lifecycle.Availability) bool { return w.Eviction.Pool != pool.String() })
}

func (d *decider) successorOverdue(w *lifecycle.Availability) bool {
	return d.Now.Sub(w.Eviction.At) >= d.ReadyTimeout
}

// rolloutRoom returns how many more of the pool's nodes a rollout may replace, going by the evicted pods, why no more,
// and whether that is only a matter of waiting.
func (d *decider) rolloutRoom(pool *pool) (room int, why string, waiting bool) {
	proven := d.templateWorks(pool)
	for _, w := range d.awaitedFrom(pool) {
		switch {
		case !isRollout(w.Eviction.Cause) || pool.mayFix[w.Key]:
		case d.successorOverdue(w):
			return 0, stoppedBy(w), false
		case !proven:
			return 0, "the rollout waits: " + w.Awaiting(), true
		}
	}
	if !proven {
		return 1 - pool.inRollout, "one node goes first, to see whether its pods turn Ready on a new one", true
	}
	return math.MaxInt, "", false
}

// templateWorks reports whether the pool's present template is known to work: no node has drifted from it, or one
// that was built from it has Ready pods and none that is still starting.
func (d *decider) templateWorks(pool *pool) bool {
	works := func(n *poolNode) bool {
		if !n.facts.Current() {
			return false
		}
		ready := false
		for _, pod := range lifecycle.Workloads(n.node.Pods) {
			if lifecycle.Available(d.Snapshot, pod, d.Now) {
				ready = true
			} else if d.Now.Sub(pod.CreationTimestamp.Time) < d.ReadyTimeout {
				return false
			}
		}
		// Where no pod is Ready, none can be broken.
		return ready || !slices.ContainsFunc(pool.nodes, (*poolNode).hasReadyPods)
	}
	return !slices.ContainsFunc(pool.nodes, (*poolNode).drifted) || slices.ContainsFunc(pool.nodes, works)
}

func (n *poolNode) drifted() bool {
	return n.facts.Claim != nil && n.facts.Claim.Is(v1.ConditionDrifted)
}

func (n *poolNode) hasReadyPods() bool {
	return slices.ContainsFunc(n.node.Pods, func(pod *scheduler.Pod) bool { return pod.Ready && !pod.IsDaemon() && !pod.IsStatic() })
}

// driftedAfter reports whether the node's template has changed since a pod came.
func (n *poolNode) driftedAfter(pod *scheduler.Pod) bool {
	if !n.drifted() {
		return false
	}
	since, _ := n.facts.Claim.Since(v1.ConditionDrifted)
	return !since.Before(pod.CreationTimestamp.Time)
}

// awaitsSuccessor says which pod, long not Ready, would hold the node's drain up, or returns "".
func (d *decider) awaitsSuccessor(n *poolNode) string {
	for _, pod := range n.node.Pods {
		if !pod.Ready || pod.IsDaemon() || !lifecycle.IsReady(n.node.Node) {
			continue
		}
		if w := d.stopped[pod.Workload()]; w != nil && !slices.Contains(n.mayFix, w.Key) {
			return stoppedBy(w)
		}
		// A drain waits for an earlier pod that is only starting, and takes along one that is on the same node.
		if w := d.degradedWorkload(pod); w != nil && w.Irreplaceable(pod) != "" && slices.ContainsFunc(w.Unready, func(other *scheduler.Pod) bool {
			return other.NodeName != n.node.Name && d.Now.Sub(other.ReadyChanged) >= d.ReadyTimeout
		}) {
			return w.Irreplaceable(pod)
		}
	}
	return ""
}

func stoppedBy(w *lifecycle.Availability) string {
	if isRollout(w.Eviction.Cause) {
		return "the rollout has stopped: " + w.Awaiting()
	}
	return w.Awaiting()
}

// orderRollout brings to the front the nodes that should go next: those whose replacement may fix a pod, and
// then those whose pods wait least for their workloads' budgets, given the nodes that are leaving.
func (d *decider) orderRollout(free group, room int) {
	// Only so many are compared for each place.
	const lookAhead = 200
	if room <= 0 || len(free) < 2 {
		return
	}
	replicas, queued := map[scheduler.WorkloadKey]int{}, map[scheduler.WorkloadKey]int{}
	for _, w := range d.awaiting {
		queued[w.Key] = w.Awaited
	}
	enqueue := func(n *poolNode) {
		for _, pod := range lifecycle.Successors(n.node.Pods) {
			queued[pod.Workload()]++
		}
	}
	for _, n := range d.byNode {
		if n.leaving {
			enqueue(n)
		}
	}
	for key, workload := range d.Snapshot.Workloads {
		replicas[key] = workload.Replicas
	}
	rounds := func(n *poolNode) (most int) {
		if len(n.mayFix) > 0 {
			return -1
		}
		for _, pod := range n.node.Pods {
			most = max(most, queued[pod.Workload()]/lifecycle.DefaultBudget(replicas[pod.Workload()]))
		}
		return most
	}
	for i := range min(room, len(free), maxMoveNodes) {
		best, least := i, rounds(free[i])
		// A node whose drain was given up stays at the back.
		for j := i + 1; j < len(free) && d.lastGivenUp(free[j]).Equal(d.lastGivenUp(free[i])); j++ {
			if j-i >= lookAhead && len(free[j].mayFix) == 0 {
				continue
			}
			if wait := rounds(free[j]); wait < least {
				best, least = j, wait
			}
		}
		chosen := free[best]
		copy(free[i+1:best+1], free[i:best])
		free[i] = chosen
		enqueue(chosen)
	}
}
