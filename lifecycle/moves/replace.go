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
	trial, pool := s.without(leaving), leaving[0].pool
	// A static pool's pods have no say in what it launches.
	if pool.Replicas == nil && len(proposal.Pods) > 0 {
		var problem string
		if proposal.Replacements, problem = s.replacements(trial, proposal); problem != "" {
			return Proposal{}, problem
		}
	}
	lacking := min(len(leaving), lifecycle.Floor(pool.Provisioner)-pool.staying(leaving)) - lifecycle.CountOf(proposal.Replacements, pool.Ref)
	added := lifecycle.TopUp(trial, proposal.Replacements, pool.Ref, lacking, s.Planner)
	if len(added) < lacking {
		return Proposal{}, fmt.Sprintf("%s cannot launch a replacement: a limit is reached, or no offering is to be had", pool.Ref)
	}
	proposal.Replacements = append(proposal.Replacements, added...)
	for _, replacement := range proposal.Replacements {
		proposal.Saving -= replacement.Offering.Price
	}
	return proposal, ""
}

// replacements plans for the pods of nodes that have to go. It allows for kube-scheduler if it can, and
// otherwise settles for any valid plan.
func (s *survey) replacements(without *scheduler.Snapshot, move Proposal) ([]*scheduler.PlannedNode, string) {
	if _, planned, ok := s.trialOn(without, move.Pods).Plan(scheduler.Question{Leaving: move.Nodes}, math.Inf(1)); ok {
		return planned, ""
	}
	all := *without
	all.Pending = slices.Concat(without.Pending, move.Pods)
	plan := scheduler.Solve(&all, s.Planner)
	for _, refusal := range plan.Unschedulable {
		if slices.Contains(move.Pods, refusal.Pod) {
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
	changes := lifecycle.Changes{AddTaints: []corev1.Taint{lifecycle.NoSchedule(key)}}
	input := node.NodeInput
	input.Node = changes.ApplyToNode(node.Node)
	return scheduler.NewNode(input)
}
