package moves

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Explain says in a sentence why one of the snapshot's nodes is not being removed, or that it is.
func Explain(situation Situation, node *scheduler.Node) string {
	d := newDecider(situation)
	n := d.byNode[node]
	move, moving := lifecycle.MoveOf(node.NodeInput)
	switch {
	case lifecycle.Deleting(node.NodeInput):
		return "it is being deleted"
	case n == nil:
		return "it belongs to none of Joiner's pools"
	case moving:
		return fmt.Sprintf("it is being removed (%s): its move has been %s since %s", move.Cause, strings.ToLower(string(move.Phase)), api.EncodeTime(move.Since))
	}
	d.decideAll()
	for _, proposal := range d.decision.Moves {
		if slices.Contains(proposal.Nodes, node) {
			return "it is about to be removed: " + proposal.String() + d.paybackOf(proposal)
		}
	}
	for _, blocked := range d.decision.Blocked {
		if blocked.Node == node {
			return "it " + blocked.String()
		}
	}
	if d.decision.Avoided[node] {
		return d.whyKept(n) + ". New pods are steered away from it"
	}
	return d.whyKept(n)
}

func (d *decider) paybackOf(proposal Proposal) string {
	if proposal.Cause != api.Underutilized {
		return ""
	}
	var g group
	for _, node := range proposal.Nodes {
		g = append(g, d.priceRemoval(d.byNode[node]))
	}
	return ": " + g.payback().describe(proposal.Price-proposal.Saving)
}

// whyKept is about a node that is not due.
func (d *decider) whyKept(n *poolNode) string {
	pool := n.pool
	switch {
	case pool.Problem != "":
		return "its pool is invalid: " + pool.Problem
	case !lifecycle.InService(n.node.NodeInput):
		return "it is still starting"
	case lifecycle.Replacing(n.node.Claim):
		return "it waits for the pods of a move"
	case pool.Replicas != nil:
		return pool.keeps()
	}
	occupied, _ := lifecycle.Occupied(n.node.Pods, d.Now)
	since, stamped := api.StoredTime(n.node.Node.Annotations, api.AnnotationEmptySince)
	switch {
	case !occupied && pool.EmptyAfter == nil:
		return "it is empty, and its pool removes no empty nodes"
	case !occupied && n.facts.Awaited:
		return "it is empty, and kept for " + d.awaitedFor(n.node)
	case !occupied && lifecycle.IsReady(n.node.Node):
		if !stamped {
			since = d.Now
		}
		return "it is empty, and is kept until " + api.EncodeTime(since.Add(*pool.EmptyAfter))
	case !lifecycle.IsReady(n.node.Node) && n.facts.RepairAfter == 0:
		return "it is not Ready, and only --node-repair replaces such a node"
	case !pool.consolidates() && occupied:
		return "it runs pods, and its pool does not consolidate"
	case !pool.consolidates():
		return "it is not Ready, and has not been so for --node-repair-after yet"
	}
	if why, _ := d.whyNotCandidate(n); why != "" {
		return why
	}
	_, explanation, pays := d.proposeOnNewTrial(group{n})
	if !pays {
		return explanation
	}
	room, why, _ := d.room(pool, api.Underutilized)
	if room > 0 {
		why = "other moves come first"
	}
	return explanation + "; but " + why
}

// awaitedFor says who counts on an empty node.
func (d *decider) awaitedFor(node *scheduler.Node) string {
	if d.placedPods(); d.keptFor[node] != "" {
		return string(d.keptFor[node])
	}
	return "pending pods or as headroom"
}

// Repacking compares Joiner's nodes with a fresh plan for their pods. Prices are in USD per hour.
type Repacking struct {
	Nodes, FreshNodes int
	Price, FreshPrice float64
	// Unplaced counts the pods for which the fresh plan has no node, and which its price leaves out.
	Unplaced int
}

// Repacked plans the pods of Joiner's nodes, and the headroom, as if those nodes did not exist. Static
// pools and other owners' nodes stay as they are, and take no more pods.
func Repacked(situation Situation) Repacking {
	d, fresh := newDecider(situation), *situation.Snapshot
	fresh.Nodes = nil
	fresh.Pending = slices.DeleteFunc(slices.Clone(fresh.Pending), func(pod *scheduler.Pod) bool { return !pod.IsVirtual() })
	var r Repacking
	for _, node := range d.Snapshot.Nodes {
		n := d.byNode[node]
		if n != nil {
			r.Nodes, r.Price = r.Nodes+1, r.Price+d.Price(node)
		}
		switch {
		case n != nil && n.pool.Replicas == nil:
			for _, pod := range node.Pods {
				if pod.DeletionTimestamp == nil {
					fresh.Pending = append(fresh.Pending, pod)
				}
			}
			continue
		case n != nil:
			r.FreshNodes, r.FreshPrice = r.FreshNodes+1, r.FreshPrice+d.Price(node)
		}
		if node.Node != nil {
			fresh.Nodes = append(fresh.Nodes, closed(node))
		}
	}
	plan := scheduler.Solve(&fresh, d.Planner)
	r.FreshNodes, r.FreshPrice, r.Unplaced = r.FreshNodes+len(plan.Nodes), r.FreshPrice+plan.Parts().BeforeCommitments(), len(plan.Unschedulable)
	return r
}

// String describes the move in a phrase.
func (p Proposal) String() string {
	var nodes, replacements []string
	for _, node := range p.Nodes {
		nodes = append(nodes, node.Name)
	}
	for _, planned := range p.Replacements {
		replacements = append(replacements, planned.InstanceType.Name)
	}
	slices.Sort(nodes)
	text := fmt.Sprintf("%s (%s)", strings.Join(nodes, ", "), p.Cause)
	if len(p.Pods) > 0 {
		text += ", moving " + quantity.Count(len(p.Pods), "pod")
	}
	if len(replacements) > 0 {
		text += ", in exchange for " + strings.Join(replacements, ", ")
	}
	if math.Abs(p.Saving) < 0.00005 {
		return text + "; the price stays the same"
	}
	return text + fmt.Sprintf("; this changes the price by %+.4f USD/h", -p.Saving)
}

// String says of a node why it is due and why it stays, in a phrase that begins with "is".
func (b Blocked) String() string {
	cause := strings.ToLower(string(b.Cause))
	if !lifecycle.InService(b.Node.NodeInput) {
		cause += ", as it runs pods and was never initialised,"
	} else if b.Overdue && b.Cause == api.Expired {
		cause += ", past its deadline,"
	}
	return fmt.Sprintf("is %s and stays: %s", cause, b.Why)
}
