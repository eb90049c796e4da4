package moves

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Confirm checks a move again once its nodes are tainted, and plans its replacements. It returns why
// the move must be called off, or "".
func Confirm(situation Situation, move api.Move) (Proposal, string) {
	s := newSurvey(situation)
	var leaving []*member
	for _, node := range s.Snapshot.Nodes {
		if !slices.Contains(move.Nodes, node.Name) || node.Node == nil || lifecycle.Deleting(node.NodeInput) {
			continue
		}
		m := s.members[node]
		if m == nil {
			return Proposal{}, fmt.Sprintf("the provisioner of %s is gone", node.Name)
		}
		if problem := s.recheck(m, move.Cause); problem != "" {
			return Proposal{}, problem
		}
		leaving = append(leaving, m)
	}
	for _, pool := range s.pools {
		s.keepFence(pool)
	}
	if move.Cause == api.Underutilized {
		return s.confirmWave(leaving)
	}
	return s.plan(move.Cause, leaving)
}

func (s *survey) recheck(m *member, cause api.Cause) string {
	if problem := Lapsed(m.facts, cause); problem != "" {
		return problem
	}
	if allowed, rule := m.pool.Allowance(cause.BudgetReason(), m.pool.joined, s.Now); allowed == 0 {
		return rule
	}
	return Blocker(m.facts, cause, s.budgets)
}

// Lapsed says that a node in a move is no longer due, or returns "".
func Lapsed(facts *lifecycle.Facts, cause api.Cause) string {
	if due := lifecycle.Due(facts); due == "" && cause != api.Surplus && cause != api.Underutilized || cause == api.Empty && due != api.Empty {
		return fmt.Sprintf("%s is no longer %s", facts.Node.Name, cause)
	}
	return ""
}

// plan finds places for the pods of some nodes. It returns why there are none, or "".
func (s *survey) plan(cause api.Cause, leaving []*member) (Proposal, string) {
	proposal := Proposal{Cause: cause, Nodes: nodesOf(leaving)}
	for _, m := range leaving {
		proposal.Price += s.Price(m.node)
		proposal.Pods = append(proposal.Pods, lifecycle.Successors(m.node.Pods)...)
	}
	if proposal.Saving = proposal.Price; cause == api.Empty || len(leaving) == 0 {
		return proposal, ""
	}
	without := s.without(leaving)
	replacements, problem := s.replacements(without, leaving, proposal.Pods, true)
	if problem != "" {
		if cause == api.Unhealthy && s.mayGoFirst(without, leaving, proposal.Pods) {
			return proposal, ""
		}
		return Proposal{}, problem
	}
	proposal.Replacements = replacements
	for _, replacement := range replacements {
		proposal.Saving -= replacement.Offering.Price
	}
	return proposal, ""
}

// mayGoFirst reports whether some nodes serve nobody, and could be replaced once they are gone, as at a limit.
func (s *survey) mayGoFirst(without *scheduler.Snapshot, leaving []*member, pods []*scheduler.Pod) bool {
	if slices.ContainsFunc(leaving, func(m *member) bool { return lifecycle.IsReady(m.node.Node) }) {
		return false
	}
	gone := *without
	gone.Nodes = slices.DeleteFunc(slices.Clone(gone.Nodes), func(node *scheduler.Node) bool {
		return slices.ContainsFunc(leaving, func(m *member) bool { return m.node.Name == node.Name })
	})
	_, problem := s.replacements(&gone, leaving, pods, false)
	return problem == ""
}

// replacements plans for the pods of nodes that have to go, and for their pool's fewest nodes. If asked to
// rehearse, it allows for kube-scheduler where it can. Otherwise it settles for any valid plan.
func (s *survey) replacements(without *scheduler.Snapshot, leaving []*member, pods []*scheduler.Pod, rehearse bool) (planned []*scheduler.PlannedNode, problem string) {
	pool := leaving[0].pool
	// A static pool's pods have no say in what it launches.
	placed := pool.Replicas != nil || len(pods) == 0
	var rehearsed scheduler.Answer
	if !placed && rehearse {
		rehearsed, planned, placed = s.trialOn(without, pods).Plan(scheduler.Question{Leaving: nodesOf(leaving)}, math.Inf(1))
	}
	if !placed {
		if planned, problem = s.anyPlan(without, pods); problem != "" {
			return nil, problem
		}
	}
	if pod := rehearsed.Stranded; rehearsed.Parted {
		return nil, fmt.Sprintf("the pod %s/%s could be parted from a pod that its affinity or a shared volume ties it to, and then have no place", pod.Namespace, pod.Name)
	}
	lacking := min(len(leaving), lifecycle.Floor(pool.Provisioner)-pool.staying(leaving)) - lifecycle.CountOf(planned, pool.Ref)
	added := lifecycle.TopUp(without, planned, pool.Ref, lacking, s.Planner)
	if len(added) < lacking {
		return nil, fmt.Sprintf("%s cannot launch a replacement: a limit is reached, or no offering is to be had", pool.Ref)
	}
	return append(planned, added...), ""
}

func (s *survey) anyPlan(without *scheduler.Snapshot, pods []*scheduler.Pod) ([]*scheduler.PlannedNode, string) {
	all := *without
	all.Pending = slices.Concat(without.Pending, pods)
	plan := scheduler.Solve(&all, s.Planner)
	for _, refusal := range plan.Unschedulable {
		if slices.Contains(pods, refusal.Pod) {
			return nil, fmt.Sprintf("the pod %s/%s would have no place: %s", refusal.Pod.Namespace, refusal.Pod.Name, refusal.Reason())
		}
	}
	return plan.Nodes, ""
}

func (p *pool) staying(leaving []*member) int {
	staying := 0
	for _, m := range p.members {
		if !m.leaving && !slices.Contains(leaving, m) {
			staying++
		}
	}
	return staying
}

// without returns the cluster as it will be when some more nodes are leaving. Its Pending has the other
// pods that count on room in it: those of other moves, and waiting pods that have a place.
func (s *survey) without(leaving []*member) *scheduler.Snapshot {
	trial := *s.Snapshot
	trial.Pending = slices.Clone(s.placedPods())
	trial.Nodes = make([]*scheduler.Node, 0, len(s.Snapshot.Nodes))
	for _, node := range s.Snapshot.Nodes {
		switch m := s.members[node]; {
		case m == nil || lifecycle.Deleting(node.NodeInput):
		case slices.Contains(leaving, m):
			node = tainted(node, api.TaintDisrupted)
		case m.leaving:
			trial.Pending = append(trial.Pending, lifecycle.Successors(node.Pods)...)
			node = tainted(node, api.TaintDisrupted)
		case m.queued():
			node = tainted(node, api.TaintQueued)
		}
		trial.Nodes = append(trial.Nodes, node)
	}
	for i, proposal := range s.decision.Moves {
		for _, planned := range proposal.Replacements {
			claim := lifecycle.NewClaim(planned, fmt.Sprintf("planned:%d:%s", i, planned.Name), "", s.Now)
			trial.Nodes = append(trial.Nodes, scheduler.NewNode(scheduler.NodeInput{Claim: claim}))
		}
	}
	return &trial
}

func (s *survey) placedPods() []*scheduler.Pod {
	if s.placed == nil && len(s.Snapshot.Pending) > 0 {
		s.placed, s.expecting = []*scheduler.Pod{}, map[*scheduler.Node]bool{}
		plan := scheduler.Solve(s.Snapshot, s.Planner)
		for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
			s.placed = append(s.placed, placement.Pods...)
			if slices.ContainsFunc(placement.Pods, func(pod *scheduler.Pod) bool { return !pod.IsHeadroom() }) {
				s.expecting[placement.Node] = true
			}
		}
	}
	return s.placed
}

func (s *survey) awaited() map[*scheduler.Node]bool {
	s.placedPods()
	return s.expecting
}

func tainted(node *scheduler.Node, key string) *scheduler.Node {
	if lifecycle.HasTaint(node.Node, key) {
		return node
	}
	return changed(node, lifecycle.Changes{AddTaints: []corev1.Taint{lifecycle.NoSchedule(key)}})
}

func changed(node *scheduler.Node, changes lifecycle.Changes) *scheduler.Node {
	input := node.NodeInput
	input.Node = changes.ApplyToNode(node.Node)
	return scheduler.NewNode(input)
}
