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

// renews reports whether a cause puts pods on nodes of the pool's present template, which may break them.
func renews(cause api.Cause) bool { return cause == api.Drifted || cause == api.Expired }

func (s *survey) findAwaiting() {
	for _, w := range lifecycle.Availabilities(s.Snapshot, nil, s.Evictions, s.Now) {
		if w.Awaited > 0 {
			s.awaiting = append(s.awaiting, w)
		}
	}
	slices.SortFunc(s.awaiting, func(a, b *lifecycle.Availability) int { return cmp.Compare(a.Key, b.Key) })
	if len(s.awaiting) == 0 {
		return
	}
	byName := map[string]*member{}
	for _, m := range s.members {
		byName[m.node.Name] = m
	}
	for _, w := range s.awaiting {
		if s.late(w) && w.Awaited >= w.Budget() {
			s.stopped[w.Key] = w
		}
		for _, pod := range w.Successors {
			if m := byName[pod.NodeName]; m != nil && m.driftedUnder(pod) {
				m.mends, m.pool.mends[w.Key] = append(m.mends, w.Key), true
			}
		}
	}
}

// degraded returns a pod's workload if some pod of it is not Ready, or nil.
func (s *survey) degraded(pod *scheduler.Pod) *lifecycle.Availability {
	if s.unready == nil {
		pods := slices.Clone(s.Snapshot.Pending)
		for _, node := range s.Snapshot.Nodes {
			for _, pod := range node.Pods {
				if !pod.Ready && !pod.IsDaemon() {
					pods = append(pods, pod)
				}
			}
		}
		s.unready = lifecycle.Availabilities(s.Snapshot, pods, nil, s.Now)
	}
	return s.unready[pod.Workload()]
}

// awaitedFrom returns the workloads that still lack pods which were evicted from a pool's nodes.
func (s *survey) awaitedFrom(pool *pool) []*lifecycle.Availability {
	return slices.DeleteFunc(slices.Clone(s.awaiting), func(w *lifecycle.Availability) bool { return w.Eviction.Pool != pool.String() })
}

func (s *survey) late(w *lifecycle.Availability) bool {
	return s.Now.Sub(w.Eviction.At) >= s.ReadyTimeout
}

// rolloutRoom returns how many more of the pool's nodes may be renewed as far as their pods tell, why no more,
// and whether that is only a matter of waiting.
func (s *survey) rolloutRoom(pool *pool) (room int, why string, waiting bool) {
	proven := s.proven(pool)
	for _, w := range s.awaitedFrom(pool) {
		switch {
		case !renews(w.Eviction.Cause) || pool.mends[w.Key]:
		case s.late(w):
			return 0, stoppedBy(w), false
		case !proven:
			return 0, "the rollout waits: " + w.Awaiting(), true
		}
	}
	if !proven {
		return 1 - pool.renewing, "one node goes first, to see whether its pods turn Ready on a new one", true
	}
	return math.MaxInt, "", false
}

// proven reports whether the pool's present template is known to work: no node has drifted from it, or one
// that was built from it has Ready pods and none that is still starting.
func (s *survey) proven(pool *pool) bool {
	works := func(m *member) bool {
		if !m.facts.Current() {
			return false
		}
		ready := false
		for _, pod := range lifecycle.Workloads(m.node.Pods) {
			if lifecycle.Available(s.Snapshot, pod, s.Now) {
				ready = true
			} else if s.Now.Sub(pod.CreationTimestamp.Time) < s.ReadyTimeout {
				return false
			}
		}
		// Where no pod is Ready, none can be broken.
		return ready || !slices.ContainsFunc(pool.members, (*member).serves)
	}
	return !slices.ContainsFunc(pool.members, (*member).drifted) || slices.ContainsFunc(pool.members, works)
}

func (m *member) drifted() bool { return m.facts.Claim != nil && m.facts.Claim.Is(v1.ConditionDrifted) }

func (m *member) serves() bool {
	return slices.ContainsFunc(m.node.Pods, func(pod *scheduler.Pod) bool { return pod.Ready && !pod.IsDaemon() && !pod.IsStatic() })
}

// driftedUnder reports whether the node's template has changed since a pod came.
func (m *member) driftedUnder(pod *scheduler.Pod) bool {
	if !m.drifted() {
		return false
	}
	since, _ := m.facts.Claim.Since(v1.ConditionDrifted)
	return !since.Before(pod.CreationTimestamp.Time)
}

// awaitsSuccessor says which pod, long not Ready, would hold the node's drain up, or returns "".
func (s *survey) awaitsSuccessor(m *member) string {
	for _, pod := range m.node.Pods {
		if !pod.Ready || pod.IsDaemon() || !lifecycle.IsReady(m.node.Node) {
			continue
		}
		if w := s.stopped[pod.Workload()]; w != nil && !slices.Contains(m.mends, w.Key) {
			return stoppedBy(w)
		}
		// A drain waits for an earlier pod that is only starting, and takes along one that is on the same node.
		if w := s.degraded(pod); w != nil && w.Irreplaceable(pod) != "" && slices.ContainsFunc(w.Unready, func(other *scheduler.Pod) bool {
			return other.NodeName != m.node.Name && s.Now.Sub(other.ReadyChanged) >= s.ReadyTimeout
		}) {
			return w.Irreplaceable(pod)
		}
	}
	return ""
}

func stoppedBy(w *lifecycle.Availability) string {
	if renews(w.Eviction.Cause) {
		return "the rollout has stopped: " + w.Awaiting()
	}
	return w.Awaiting()
}

// orderRollout brings to the front the nodes that should go next: those whose replacement may mend a pod, and
// then those whose pods wait least for their workloads' budgets, given the nodes that are leaving.
func (s *survey) orderRollout(free group, room int) {
	// Only so many are compared for each place.
	const lookAhead = 200
	if room <= 0 || len(free) < 2 {
		return
	}
	replicas, queued := map[scheduler.WorkloadKey]int{}, map[scheduler.WorkloadKey]int{}
	for _, w := range s.awaiting {
		queued[w.Key] = w.Awaited
	}
	enqueue := func(m *member) {
		for _, pod := range lifecycle.Successors(m.node.Pods) {
			queued[pod.Workload()]++
		}
	}
	for _, m := range s.members {
		if m.leaving {
			enqueue(m)
		}
	}
	for key, workload := range s.Snapshot.Workloads {
		replicas[key] = workload.Replicas
	}
	rounds := func(m *member) (most int) {
		if len(m.mends) > 0 {
			return -1
		}
		for _, pod := range m.node.Pods {
			most = max(most, queued[pod.Workload()]/lifecycle.DefaultBudget(replicas[pod.Workload()]))
		}
		return most
	}
	for i := range min(room, len(free), maxMoveNodes) {
		best, least := i, rounds(free[i])
		// A node whose drain was given up stays at the back.
		for j := i + 1; j < len(free) && s.stalled(free[j]).Equal(s.stalled(free[i])); j++ {
			if j-i >= lookAhead && len(free[j].mends) == 0 {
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
