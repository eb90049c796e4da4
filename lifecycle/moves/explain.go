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

// explainWork bounds the trials of one Explainer, in the units of Trial.Work.
const explainWork = 3 * searchWork

// Explainer makes one decision, and answers questions about it.
type Explainer struct {
	*decider
	byName map[string]*poolNode
	trial  *scheduler.Trial
}

// NewExplainer decides.
func NewExplainer(situation Situation) *Explainer {
	e := &Explainer{decider: newDecider(situation), byName: map[string]*poolNode{}}
	e.decideAll()
	for node, n := range e.byNode {
		e.byName[node.Name] = n
	}
	return e
}

// Explain says in a sentence why a node is not being removed, or that it is.
func (e *Explainer) Explain(node *scheduler.Node) string {
	n := e.byName[node.Name]
	if n != nil {
		node = n.node
	}
	move, moving := lifecycle.MoveOf(node.NodeInput)
	switch {
	case lifecycle.Deleting(node.NodeInput):
		return "it is being deleted"
	case n == nil:
		return "it belongs to none of Joiner's pools"
	case moving:
		return fmt.Sprintf("it is being removed (%s): its move has been %s since %s", move.Cause, strings.ToLower(string(move.Phase)), api.EncodeTime(move.Since))
	}
	for _, proposal := range e.decision.Moves {
		if slices.Contains(proposal.Nodes, node) {
			return "it is about to be removed: " + proposal.String() + e.paybackOf(proposal)
		}
	}
	for _, blocked := range e.decision.Blocked {
		if blocked.Node == node {
			return "it " + blocked.String()
		}
	}
	if e.decision.Avoided[node] {
		return e.whyKept(n) + ". New pods are steered away from it"
	}
	return e.whyKept(n)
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
func (e *Explainer) whyKept(n *poolNode) string {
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
	occupied, _ := lifecycle.Occupied(n.node.Pods, e.Now)
	since, stamped := api.StoredTime(n.node.Node.Annotations, api.AnnotationEmptySince)
	switch {
	case !occupied && pool.EmptyAfter == nil:
		return "it is empty, and its pool removes no empty nodes"
	case !occupied && n.facts.Awaited:
		return "it is empty, and kept for " + e.awaitedFor(n.node)
	case !occupied && lifecycle.IsReady(n.node.Node):
		if !stamped {
			since = e.Now
		}
		return "it is empty, and is kept until " + api.EncodeTime(since.Add(*pool.EmptyAfter))
	case !lifecycle.IsReady(n.node.Node) && n.facts.RepairAfter == 0:
		return "it is not Ready, and only --node-repair replaces such a node"
	case !pool.consolidates() && occupied:
		return "it runs pods, and its pool does not consolidate"
	case !pool.consolidates():
		return "it is not Ready, and has not been so for --node-repair-after yet"
	}
	if why, _ := e.whyNotCandidate(n); why != "" {
		return why
	}
	if e.trial == nil {
		var movable []*scheduler.Pod
		for _, other := range e.byNode {
			if !other.leaving {
				movable = append(movable, lifecycle.Successors(other.node.Pods)...)
			}
		}
		e.trial = scheduler.NewTrial(e.snapshotWithout(nil), movable, e.Planner)
	}
	if e.trial.Work() > explainWork {
		return "nothing protects it. There are too many nodes to weigh each here, so ask about this one alone"
	}
	_, explanation, pays := propose(e.trial, group{e.priceRemoval(n)})
	if !pays {
		return explanation
	}
	room, why, _ := e.room(pool, api.Underutilized)
	if room > 0 {
		why = "other moves come first"
	}
	return explanation + "; but " + why
}

// awaitedFor says who counts on an empty node.
func (d *decider) awaitedFor(node *scheduler.Node) string {
	if d.placedPods(); d.keptFor[node] != "" {
		return "the " + d.keptFor[node].Readable()
	}
	return "pending pods or as headroom"
}

// String describes the move in a phrase.
func (p Proposal) String() string {
	var nodes, replacements []string
	for _, node := range p.Nodes {
		nodes = append(nodes, node.Name)
	}
	for _, planned := range p.Replacements {
		if planned.Offering.CapacityType == api.Spot {
			replacements = append(replacements, "spot "+planned.InstanceType.Name)
		} else {
			replacements = append(replacements, planned.InstanceType.Name)
		}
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
