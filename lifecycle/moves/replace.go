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
	var leaving group
	for _, node := range s.Snapshot.Nodes {
		if !slices.Contains(move.Nodes, node.Name) || node.Node == nil || lifecycle.Deleting(node.NodeInput) {
			continue
		}
		m := s.members[node]
		if m == nil || m.facts.Pool == nil {
			return Proposal{}, fmt.Sprintf("the pool of %s is gone", node.Name)
		}
		if problem := Recheck(m.facts, move.Cause, s.budgets); problem != "" {
			return Proposal{}, problem
		}
		leaving = append(leaving, m)
	}
	if move.Cause != api.Underutilized || len(leaving) == 0 {
		return s.plan(move.Cause, leaving)
	}
	proposal, account, pays := s.proposeAlone(leaving)
	if !pays {
		return Proposal{}, account
	}
	return proposal, ""
}

// Recheck says why a node's move must be called off before anything is bought for it, or returns "". It is all
// that an empty node needs. Without budgets, only annotations count.
func Recheck(facts *lifecycle.Facts, cause api.Cause, budgets *lifecycle.Budgets) string {
	if problem := Lapsed(facts, cause); problem != "" {
		return problem
	}
	// Only a budget that allows none at all matters here, whatever the pool's size.
	if allowed, rule := facts.Pool.Allowance(cause.BudgetReason(), 1, facts.Now); allowed == 0 && (cause != api.Expired || !facts.Overdue()) {
		return rule
	}
	return Blocker(facts, cause, budgets)
}

// Lapsed says that a node in a move is no longer due, or returns "".
func Lapsed(facts *lifecycle.Facts, cause api.Cause) string {
	if due := lifecycle.Due(facts); due == "" && cause != api.Surplus && cause != api.Underutilized || cause == api.Empty && due != api.Empty {
		return fmt.Sprintf("%s is no longer %s", facts.Node.Name, cause)
	}
	return ""
}

// plan finds places for the pods of some nodes. It returns why there are none, or "".
func (s *survey) plan(cause api.Cause, leaving group) (Proposal, string) {
	proposal := Proposal{Cause: cause, Nodes: leaving.nodes()}
	for _, m := range leaving {
		proposal.Price += s.Price(m.node)
		proposal.Pods = append(proposal.Pods, lifecycle.Successors(m.node.Pods)...)
	}
	if proposal.Saving = proposal.Price; len(leaving) == 0 {
		return proposal, ""
	}
	without := s.without(leaving)
	replacements, problem := s.replacements(without, leaving, proposal.Pods, true)
	if problem != "" {
		if proposal.AtLimit = s.mayGoFirst(cause, without, leaving, proposal.Pods); proposal.AtLimit {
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

// mayGoFirst reports whether some nodes could be replaced once they are gone, as at a limit, and need not wait
// for more. So it is with nodes that serve nobody, and with one overdue node while all else in its pool is up.
func (s *survey) mayGoFirst(cause api.Cause, without *scheduler.Snapshot, leaving group, pods []*scheduler.Pod) bool {
	first, pool := leaving[0], leaving[0].pool
	dead := cause == api.Unhealthy && !slices.ContainsFunc(leaving, func(m *member) bool { return lifecycle.IsReady(m.node.Node) })
	overdue := cause == api.Expired && len(leaving) == 1 && first.facts.Overdue() && len(s.awaitedFrom(pool)) == 0 &&
		!slices.ContainsFunc(pool.members, func(m *member) bool { return m != first && (m.leaving || !lifecycle.InService(m.node.NodeInput)) })
	if !dead && !overdue {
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
func (s *survey) replacements(without *scheduler.Snapshot, leaving group, pods []*scheduler.Pod, rehearse bool) (planned []*scheduler.PlannedNode, problem string) {
	pool := leaving[0].pool
	// A static pool's pods have no say in what it launches.
	placed := pool.Replicas != nil || len(pods) == 0
	var rehearsed scheduler.Answer
	if !placed && rehearse {
		rehearsed, planned, placed = scheduler.NewTrial(without, pods, s.Planner).Plan(scheduler.Question{Leaving: leaving.nodes()}, math.Inf(1))
	}
	if !placed {
		if planned, problem = s.anyPlan(without, pods); problem != "" {
			return nil, problem
		}
	}
	if pod := rehearsed.Stranded; rehearsed.Separated {
		return nil, fmt.Sprintf("the pod %s/%s could be parted from a pod that its affinity or a shared volume ties it to, and then have no place", pod.Namespace, pod.Name)
	}
	lacking := min(len(leaving), lifecycle.Floor(pool.Pool)-pool.staying(leaving)) - lifecycle.CountOf(planned, pool.Ref)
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
		// The other pods had places, so one that is refused has lost its own to the move.
		if refusal.Code != scheduler.LowPriority && !refusal.Pod.IsHeadroom() {
			return nil, fmt.Sprintf("the pod %s/%s would have no place: %s", refusal.Pod.Namespace, refusal.Pod.Name, refusal.Reason())
		}
	}
	return plan.Nodes, ""
}

// staying counts the nodes that the pool has left once some more of them go.
func (p *pool) staying(leaving group) int {
	staying := len(p.members) - p.leaving
	for _, m := range leaving {
		if !m.leaving && m.pool == p {
			staying--
		}
	}
	return staying
}

// without returns the cluster as it will be when some more nodes are leaving. Its Pending has the other
// pods that count on room in it: those of other moves, and waiting pods that have a place.
func (s *survey) without(leaving group) *scheduler.Snapshot {
	trial := *s.Snapshot
	trial.Pending = slices.Clone(s.placedPods())
	trial.Nodes = make([]*scheduler.Node, 0, len(s.Snapshot.Nodes))
	for _, node := range s.Snapshot.Nodes {
		switch m := s.members[node]; {
		case m == nil || lifecycle.BuysForPods(node.NodeInput):
		case slices.Contains(leaving, m):
			node = closed(node)
		case m.leaving:
			trial.Pending = append(trial.Pending, lifecycle.Successors(node.Pods)...)
			node = closed(node)
		case m.queued():
			node = closed(node)
		}
		trial.Nodes = append(trial.Nodes, node)
	}
	// The nodes that pending pods are about to get come first where a limit is near.
	coming := slices.Clone(s.coming)
	for _, proposal := range s.decision.Moves {
		coming = append(coming, proposal.Replacements...)
	}
	for i, planned := range coming {
		claim := lifecycle.NewClaim(planned, fmt.Sprintf("planned:%d", i), "", s.Now)
		trial.Nodes = append(trial.Nodes, scheduler.NewNode(scheduler.NodeInput{Claim: claim}))
	}
	return &trial
}

func (s *survey) placedPods() []*scheduler.Pod {
	if s.placed == nil && len(s.Snapshot.Pending) > 0 {
		s.placed, s.expecting = []*scheduler.Pod{}, map[*scheduler.Node]bool{}
		plan := scheduler.Solve(s.Snapshot, s.Planner)
		s.coming = plan.Nodes
		for _, planned := range plan.Nodes {
			s.placed = append(s.placed, planned.Pods...)
		}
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

// closed returns a copy of a node that takes no pods.
func closed(node *scheduler.Node) *scheduler.Node {
	if node.State == scheduler.Leaving {
		return node
	}
	taint := lifecycle.Changes{AddTaints: []corev1.Taint{lifecycle.NoSchedule(api.TaintDisrupted)}}
	input := node.NodeInput
	input.Node = taint.ApplyToNode(node.Node)
	return scheduler.NewNode(input)
}
