package moves

import (
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// The fence is a taint on the nodes whose turn is still to come, so that no pod is moved twice.

// queued returns the pool's nodes that will be replaced later.
func (p *pool) queued() []*scheduler.Node {
	return nodesOf(slices.DeleteFunc(slices.Clone(p.members), func(m *member) bool { return !m.queued() }))
}

// keepFence leaves a campaign's fence as it stands.
func (s *survey) keepFence(pool *pool) {
	for _, m := range pool.members {
		if m.fenced() && !m.doomed() && !m.leaving {
			s.decision.Queued = append(s.decision.Queued, m.node)
		}
	}
}

// giveWay opens the fence for the pods that have no other place. A node that is open stays so until
// the pods that count on it have come.
func (s *survey) giveWay() {
	if len(s.decision.Queued) == 0 {
		return
	}
	needed := s.refuges()
	s.decision.Queued = slices.DeleteFunc(s.decision.Queued, func(node *scheduler.Node) bool {
		return needed[node.Name] || !s.members[node].fenced() && s.awaited()[node]
	})
}

// refuges names the nodes that starving pods would take if there were no fence.
func (s *survey) refuges() map[string]bool {
	unfenced := *s.Snapshot
	unfenced.Pending = slices.DeleteFunc(slices.Clone(unfenced.Pending), func(pod *scheduler.Pod) bool { return !s.Starving[pod.UID] })
	if len(unfenced.Pending) == 0 {
		return nil
	}
	unfenced.Nodes = slices.Clone(unfenced.Nodes)
	for i, node := range unfenced.Nodes {
		switch m := s.members[node]; {
		case m == nil || lifecycle.Deleting(node.NodeInput):
		case m.leaving:
			unfenced.Nodes[i] = tainted(node, api.TaintDisrupted)
		case m.fenced():
			unfenced.Nodes[i] = changed(node, lifecycle.Changes{RemoveTaints: []string{api.TaintQueued}})
		}
	}
	needed := map[string]bool{}
	plan := scheduler.Solve(&unfenced, s.Planner)
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		needed[placement.Node.Name] = true
	}
	return needed
}
