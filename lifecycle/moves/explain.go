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
	s := newSurvey(situation)
	m := s.members[node]
	move, moving := lifecycle.MoveOf(node.NodeInput)
	switch {
	case lifecycle.Deleting(node.NodeInput):
		return "it is being deleted"
	case m == nil:
		return "it belongs to none of Joiner's pools"
	case moving:
		return fmt.Sprintf("it is being removed (%s): its move has been %s since %s", move.Cause, strings.ToLower(string(move.Phase)), api.EncodeTime(move.Since))
	}
	s.decideAll()
	for _, proposal := range s.decision.Moves {
		if slices.Contains(proposal.Nodes, node) {
			return "it is about to be removed: " + proposal.String() + s.paybackOf(proposal)
		}
	}
	for _, blocked := range s.decision.Blocked {
		if blocked.Node == node {
			return "it " + blocked.String()
		}
	}
	if s.decision.Avoided[node] {
		return s.whyKept(m) + ". New pods are steered away from it"
	}
	return s.whyKept(m)
}

func (s *survey) paybackOf(proposal Proposal) string {
	if proposal.Cause != api.Underutilized {
		return ""
	}
	var g group
	for _, node := range proposal.Nodes {
		g = append(g, s.priceRemoval(s.members[node]))
	}
	return ": " + g.payback().describe(proposal.Price-proposal.Saving)
}

// whyKept is about a node that is not due.
func (s *survey) whyKept(m *member) string {
	pool := m.pool
	switch {
	case pool.Problem != "":
		return "its pool is invalid: " + pool.Problem
	case !lifecycle.InService(m.node.NodeInput):
		return "it is still starting"
	case lifecycle.Replacing(m.node.Claim):
		return "it waits for the pods of a move"
	case pool.Replicas != nil:
		return fmt.Sprintf("the pool keeps %d nodes", *pool.Replicas)
	}
	occupied, _ := lifecycle.Occupied(m.node.Pods, s.Now)
	since, stamped := api.StoredTime(m.node.Node.Annotations, api.AnnotationEmptySince)
	switch {
	case !occupied && pool.EmptyAfter == nil:
		return "it is empty, and its pool removes no empty nodes"
	case !occupied && m.facts.Awaited:
		return "it is empty, and kept for pending pods or as headroom"
	case !occupied && lifecycle.IsReady(m.node.Node):
		if !stamped {
			since = s.Now
		}
		return "it is empty, and is kept until " + api.EncodeTime(since.Add(*pool.EmptyAfter))
	case !pool.consolidates():
		return "it runs pods or is not Ready, and its pool does not consolidate"
	}
	if why, _ := s.spared(m); why != "" {
		return why
	}
	_, account, pays := s.proposeAlone(group{m})
	if !pays {
		return account
	}
	room, why, _ := s.room(pool, api.Underutilized)
	if room > 0 {
		why = "other moves come first"
	}
	return account + "; but " + why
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
	s, fresh := newSurvey(situation), *situation.Snapshot
	fresh.Nodes = nil
	fresh.Pending = slices.DeleteFunc(slices.Clone(fresh.Pending), func(pod *scheduler.Pod) bool { return !pod.IsHeadroom() })
	var r Repacking
	for _, node := range s.Snapshot.Nodes {
		m := s.members[node]
		if m != nil {
			r.Nodes, r.Price = r.Nodes+1, r.Price+s.Price(node)
		}
		switch {
		case m != nil && m.pool.Replicas == nil:
			for _, pod := range node.Pods {
				if pod.DeletionTimestamp == nil {
					fresh.Pending = append(fresh.Pending, pod)
				}
			}
			continue
		case m != nil:
			r.FreshNodes, r.FreshPrice = r.FreshNodes+1, r.FreshPrice+s.Price(node)
		}
		if node.Node != nil {
			fresh.Nodes = append(fresh.Nodes, closed(node))
		}
	}
	plan := scheduler.Solve(&fresh, s.Planner)
	r.FreshNodes, r.FreshPrice, r.Unplaced = r.FreshNodes+len(plan.Nodes), r.FreshPrice+plan.Price(), len(plan.Unschedulable)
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
