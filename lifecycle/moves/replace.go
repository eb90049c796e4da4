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
	d := newDecider(situation)
	var leaving group
	for _, node := range d.Snapshot.Nodes {
		if !slices.Contains(move.Nodes, node.Name) || node.Node == nil || lifecycle.Deleting(node.NodeInput) {
			continue
		}
		n := d.byNode[node]
		if n == nil || n.facts.Pool == nil {
			return Proposal{}, fmt.Sprintf("the pool of %s is gone", node.Name)
		}
		if problem := Recheck(n.facts, move.Cause, d.budgets); problem != "" {
			return Proposal{}, problem
		}
		leaving = append(leaving, n)
	}
	if move.Cause != api.Underutilized || len(leaving) == 0 {
		return d.plan(move.Cause, leaving)
	}
	proposal, explanation, pays := d.proposeOnNewTrial(leaving)
	if !pays {
		return Proposal{}, explanation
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
func (d *decider) plan(cause api.Cause, leaving group) (Proposal, string) {
	proposal := Proposal{Cause: cause, Nodes: leaving.nodes()}
	for _, n := range leaving {
		proposal.Price += d.Price(n.node)
		proposal.Pods = append(proposal.Pods, lifecycle.Successors(n.node.Pods)...)
	}
	if proposal.Saving = proposal.Price - d.Snapshot.PrepaidOf(proposal.Nodes); len(leaving) == 0 {
		return proposal, ""
	}
	without := d.snapshotWithout(leaving)
	replacements, problem := d.replacements(without, leaving, proposal.Pods, true)
	if problem != "" {
		if proposal.AtLimit = d.mayRemoveFirst(cause, without, leaving, proposal.Pods); proposal.AtLimit {
			return proposal, ""
		}
		return Proposal{}, problem
	}
	proposal.Replacements = replacements
	for _, replacement := range replacements {
		proposal.Saving -= replacement.Price.Total()
	}
	return proposal, ""
}

// mayRemoveFirst reports whether some nodes may go before their replacements are bought, which a limit can require.
// Unhealthy nodes that are not Ready may, and so may one overdue node while the rest of its pool is in service.
func (d *decider) mayRemoveFirst(cause api.Cause, without *scheduler.Snapshot, leaving group, pods []*scheduler.Pod) bool {
	first, pool := leaving[0], leaving[0].pool
	dead := cause == api.Unhealthy && !slices.ContainsFunc(leaving, func(n *poolNode) bool { return lifecycle.IsReady(n.node.Node) })
	overdue := cause == api.Expired && len(leaving) == 1 && first.facts.Overdue() && len(d.awaitedFrom(pool)) == 0 &&
		!slices.ContainsFunc(pool.nodes, func(n *poolNode) bool { return n != first && (n.leaving || !lifecycle.InService(n.node.NodeInput)) })
	if !dead && !overdue {
		return false
	}
	gone := *without
	gone.Nodes = slices.DeleteFunc(slices.Clone(gone.Nodes), func(node *scheduler.Node) bool {
		return slices.ContainsFunc(leaving, func(n *poolNode) bool { return n.node.Name == node.Name })
	})
	_, problem := d.replacements(&gone, leaving, pods, false)
	return problem == ""
}

// replacements plans for the pods of nodes that have to go, and for their pool's minimum. With simulate, it first looks for a
// plan that holds wherever kube-scheduler puts the pods. Otherwise any valid plan will do.
func (d *decider) replacements(without *scheduler.Snapshot, leaving group, pods []*scheduler.Pod, simulate bool) (planned []*scheduler.PlannedNode, problem string) {
	pool := leaving[0].pool
	// A static pool's pods have no say in what it launches.
	placed := pool.Replicas != nil || len(pods) == 0
	var simulated scheduler.Answer
	if !placed && simulate {
		simulated, planned, placed = scheduler.NewTrial(without, pods, d.Planner).Plan(scheduler.Question{Leaving: leaving.nodes()}, math.Inf(1))
	}
	if !placed {
		if planned, problem = d.anyPlan(without, pods); problem != "" {
			return nil, problem
		}
	}
	if pod := simulated.Stranded; simulated.Separated {
		return nil, fmt.Sprintf("the pod %s/%s could be parted from a pod that its affinity or a shared volume ties it to, and then have no place", pod.Namespace, pod.Name)
	}
	lacking := min(len(leaving), lifecycle.Floor(pool.Pool)-pool.staying(leaving)) - lifecycle.CountOf(planned, pool.Ref)
	added := lifecycle.TopUp(without, planned, pool.Ref, lacking, d.Planner)
	if len(added) < lacking {
		return nil, fmt.Sprintf("%s cannot launch a replacement: a limit is reached, or no offering is to be had", pool.Ref)
	}
	return append(planned, added...), ""
}

func (d *decider) anyPlan(without *scheduler.Snapshot, pods []*scheduler.Pod) ([]*scheduler.PlannedNode, string) {
	all := *without
	all.Pending = slices.Concat(without.Pending, pods)
	plan := scheduler.Solve(&all, d.Planner)
	for _, refusal := range plan.Unschedulable {
		// The other pods had places, so one that is refused has lost its own to the move.
		if refusal.Code != scheduler.LowPriority && !refusal.Pod.IsSpare() {
			return nil, fmt.Sprintf("the pod %s/%s would have no place: %s", refusal.Pod.Namespace, refusal.Pod.Name, d.ownObstacle(refusal))
		}
	}
	return plan.Nodes, ""
}

// ownObstacle says why a pod's own pool has no new node for it. Another pool may be a nearer miss, but is not the one to mend.
func (d *decider) ownObstacle(refusal scheduler.Refusal) string {
	for node, n := range d.byNode {
		if i := slices.IndexFunc(refusal.Obstacles, func(o scheduler.Obstacle) bool { return o.Pool == n.pool.Ref }); i >= 0 && node.Name == refusal.Pod.NodeName {
			return n.pool.String() + ": " + refusal.Obstacles[i].Message
		}
	}
	return refusal.Reason()
}

// staying counts the nodes that the pool has left once some more of them go.
func (p *pool) staying(leaving group) int {
	staying := len(p.nodes) - p.leaving
	for _, n := range leaving {
		if !n.leaving && n.pool == p {
			staying--
		}
	}
	return staying
}

// snapshotWithout returns the cluster as it will be when some more nodes are leaving. Its Pending has the other
// pods that count on room in it: those of other moves, and waiting pods that have a place.
func (d *decider) snapshotWithout(leaving group) *scheduler.Snapshot {
	trial := *d.Snapshot
	trial.Pending = slices.Clone(d.placedPods())
	trial.Nodes = make([]*scheduler.Node, 0, len(d.Snapshot.Nodes))
	for _, node := range d.Snapshot.Nodes {
		switch n := d.byNode[node]; {
		case n == nil || lifecycle.BuysForPods(node.NodeInput):
		case slices.Contains(leaving, n):
			node = closed(node)
		case n.leaving:
			trial.Pending = append(trial.Pending, lifecycle.Successors(node.Pods)...)
			node = closed(node)
		case n.queued():
			node = closed(node)
		}
		trial.Nodes = append(trial.Nodes, node)
	}
	// The nodes that pending pods are about to get come first where a limit is near.
	launching := slices.Clone(d.launching)
	for _, proposal := range d.decision.Moves {
		launching = append(launching, proposal.Replacements...)
	}
	for i, planned := range launching {
		claim := lifecycle.NewClaim(planned, fmt.Sprintf("planned:%d", i), "", d.Now)
		trial.Nodes = append(trial.Nodes, scheduler.NewNode(scheduler.NodeInput{Claim: claim}))
	}
	return &trial
}

func (d *decider) placedPods() []*scheduler.Pod {
	if d.placed == nil && len(d.Snapshot.Pending) > 0 {
		d.placed, d.awaitingPods, d.keptFor = []*scheduler.Pod{}, map[*scheduler.Node]bool{}, map[*scheduler.Node]scheduler.WorkloadKey{}
		plan := scheduler.Solve(d.Snapshot, d.Planner)
		d.launching = plan.Nodes
		for _, planned := range plan.Nodes {
			d.placed = append(d.placed, planned.Pods...)
		}
		for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
			d.placed = append(d.placed, placement.Pods...)
			if first := placement.Pods[0]; first.IsVirtual() {
				d.keptFor[placement.Node] = first.Workload()
			}
			if slices.ContainsFunc(placement.Pods, func(pod *scheduler.Pod) bool { return !pod.IsSpare() }) {
				d.awaitingPods[placement.Node] = true
			}
		}
	}
	return d.placed
}

func (d *decider) nodesAwaitingPods() map[*scheduler.Node]bool {
	d.placedPods()
	return d.awaitingPods
}

// closed returns a copy of a node that takes no pods.
func closed(node *scheduler.Node) *scheduler.Node {
	if node.State == scheduler.Leaving && !node.KeepsVirtual {
		return node
	}
	taint := lifecycle.Changes{AddTaints: []corev1.Taint{lifecycle.NoSchedule(api.TaintDisrupted)}}
	input := node.NodeInput
	input.Node = taint.ApplyToNode(node.Node)
	copied := scheduler.NewNode(input)
	copied.KeepsVirtual = false
	return copied
}
