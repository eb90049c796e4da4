package moves

import (
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// stalledRetry is how long a node whose drain was given up is left alone.
const stalledRetry = 30 * time.Minute

// consolidates reports whether the pool's nodes are removed for being underutilized.
func (p *pool) consolidates() bool {
	return p.Policy != v1.WhenEmpty && p.ConsolidateAfter != nil && p.Replicas == nil
}

// consolidate steers each pool, and starts its best move if its budget has room for one.
func (d *decider) consolidate() {
	pools := slices.DeleteFunc(slices.Clone(d.pools), func(p *pool) bool { return !p.consolidates() && !d.steers(p) })
	var movable []*scheduler.Pod
	for _, pool := range pools {
		for _, n := range pool.nodes {
			if !n.leaving {
				movable = append(movable, lifecycle.Successors(n.node.Pods)...)
			}
		}
	}
	if len(movable) == 0 {
		return
	}
	trial := scheduler.NewTrial(d.snapshotWithout(nil), movable, d.Planner)
	for _, pool := range pools {
		for _, n := range pool.nodes {
			if !n.leaving && lifecycle.InService(n.node.NodeInput) {
				n.estimate = trial.EstimateCost(n.node)
			}
		}
		d.steer(pool)
	}
	trial.Avoid(d.decision.Avoided)
	for i, pool := range pools {
		room, _, _ := d.room(pool, api.Underutilized)
		if !pool.consolidates() {
			continue
		} else if room <= 0 {
			// Schedules open on the minute.
			d.decision.Recheck = lifecycle.Sooner(d.decision.Recheck, d.Now.Truncate(time.Minute).Add(time.Minute))
			continue
		}
		search := search{trial: trial, candidates: d.candidates(pool), room: min(room, maxMoveNodes)}
		search.budget = trial.Work() + max(searchWork-trial.Work(), searchWork/4)/(len(pools)-i)
		if proposal, found := search.run(); found {
			for _, c := range search.candidates {
				if len(proposal.Nodes) == room && d.decision.Avoided[c.node] && !slices.Contains(proposal.Nodes, c.node) {
					proposal.Later = append(proposal.Later, c.node)
				}
			}
			d.start(proposal)
			trial.Commit(proposal.Nodes)
		}
	}
}

// candidates returns the nodes of a pool that consolidation may remove.
func (d *decider) candidates(pool *pool) (found group) {
	for _, n := range pool.nodes {
		if n.leaving || n.dueAnyway() {
			continue
		}
		why, until := d.whyNotCandidate(n)
		if d.decision.Recheck = lifecycle.Sooner(d.decision.Recheck, until); why == "" {
			found = append(found, d.priceRemoval(n))
		}
	}
	if len(found) > 0 && pool.costBasis.lifetime < longestSaving {
		// A move that does not pay back now may do so once the pool has gone longer without growing.
		d.decision.Recheck = lifecycle.Sooner(d.decision.Recheck, d.Now.Add(time.Minute))
	}
	return found
}

// whyNotCandidate says why consolidation leaves a node alone, or returns "". If the cause is a timer, until is its end.
func (d *decider) whyNotCandidate(n *poolNode) (why string, until time.Time) {
	node := n.node
	switch {
	case !lifecycle.InService(node.NodeInput):
		return "it is still starting", time.Time{}
	case lifecycle.Replacing(node.Claim):
		return "it waits for the pods of a move", time.Time{}
	case node.State != scheduler.Running && !node.Node.Spec.Unschedulable:
		return "it is not Ready", time.Time{}
	case d.Price(node) <= 0:
		return "it costs nothing, or its price is not known", time.Time{}
	case d.mayBePrepaid(node):
		return "it may be prepaid, as the account's commitments have yet to be read", time.Time{}
	}
	if end := d.lastGivenUp(n).Add(stalledRetry); d.Now.Before(end) {
		return "its last drain was given up, and the next is not tried until " + api.EncodeTime(end), end
	}
	if end := d.podsChanged(node).Add(*n.pool.ConsolidateAfter); d.Now.Before(end) {
		return "its pods changed, and consolidateAfter runs until " + api.EncodeTime(end), end
	}
	if blocker := Blocker(n.facts, api.Underutilized, d.budgets); blocker != "" {
		return blocker, protectedUntil(n, d.Now)
	}
	if d.nodesAwaitingPods()[node] {
		return "a pending pod or a ProvisioningRequest is planned for it", time.Time{}
	}
	return d.awaitsSuccessor(n), time.Time{}
}

func (d *decider) mayBePrepaid(node *scheduler.Node) bool {
	return d.Snapshot.CommitmentsUnknown && node.Labels()[api.LabelCapacityType] == api.OnDemand
}

func (d *decider) podsChanged(node *scheduler.Node) time.Time {
	if d.PodsChanged != nil && !d.PodsChanged(node.Name).IsZero() {
		return d.PodsChanged(node.Name)
	}
	return lifecycle.LastPodEvent(node.NodeInput)
}

// protectedUntil returns when the first timed protection on the node ends, or zero.
func protectedUntil(n *poolNode, now time.Time) time.Time {
	born := lifecycle.Born(n.node.NodeInput)
	until := api.ProtectionOf(n.node.Node.Annotations, born, now).Until
	for _, pod := range n.node.Pods {
		until = lifecycle.Sooner(until, pod.Protection(now).Until)
	}
	return until
}

// proposeOnNewTrial plans the consolidation of some nodes on a trial of its own.
func (d *decider) proposeOnNewTrial(leaving group) (proposal Proposal, explanation string, pays bool) {
	for _, n := range leaving {
		d.priceRemoval(n)
	}
	return propose(scheduler.NewTrial(d.snapshotWithout(leaving), leaving.pods(), d.Planner), leaving)
}

// propose plans the consolidation of some nodes. The explanation gives its saving and costs, or says why it cannot be made.
func propose(trial *scheduler.Trial, g group) (proposal Proposal, explanation string, pays bool) {
	sum := g.payback()
	answer, replacements, ok := trial.Plan(scheduler.Question{Leaving: g.nodes(), Optional: true}, sum.ceiling())
	switch pool := g[0].pool; {
	case answer.Stranded != nil && answer.Stranded.IsVirtual() && answer.Stranded.Workload() == "":
		explanation = "its room is kept as headroom"
	case answer.Stranded != nil && answer.Stranded.IsVirtual():
		explanation = "its room is kept for the " + answer.Stranded.Workload().Readable()
	case answer.Demoted:
		explanation = "its pool cannot launch a replacement, and its pods would go to a pool of lower weight"
	case answer.Stranded != nil:
		explanation = fmt.Sprintf("the pod %s/%s could not be sure of another place that meets every rule", answer.Stranded.Namespace, answer.Stranded.Name)
	case !g.keepsMinNodes(answer):
		explanation = pool.keeps()
	case answer.Idle > 0 && sum.gain(answer.Price) <= 0:
		explanation = fmt.Sprintf("commitments cover %.4f USD/h of its %.4f, and would lie idle without it", answer.Idle, sum.price)
	case answer.Price >= sum.price:
		explanation = fmt.Sprintf("there is no saving: its place costs %.4f USD/h, and its pods would need %.4f elsewhere", sum.price, answer.Price)
	case sum.gain(answer.Price) <= 0:
		explanation = "a move does not pay back: " + sum.describe(answer.Price) + sum.describeBreakEven(answer.Price)
	case !g.paysForLostSpread(answer):
		explanation = "it would put all replicas of a workload on one node, for too small a share of the pool's price"
	case !ok:
		explanation = "too few instance types are cheaper to meet minValues"
	default:
		proposal = Proposal{Cause: api.Underutilized, Nodes: g.nodes(), Replacements: replacements, Pods: g.pods(), Price: sum.price, Saving: sum.price - answer.Price}
		return proposal, sum.describe(answer.Price), true
	}
	return Proposal{}, explanation, false
}

// group is some nodes of one pool.
type group []*poolNode

func (g group) nodes() []*scheduler.Node {
	nodes := make([]*scheduler.Node, len(g))
	for i, c := range g {
		nodes[i] = c.node
	}
	return nodes
}

func (g group) pods() (pods []*scheduler.Pod) {
	for _, c := range g {
		pods = append(pods, c.pods...)
	}
	return pods
}

// keepsMinNodes reports whether the pool still has its minimum number of nodes once the group is replaced.
func (g group) keepsMinNodes(answer scheduler.Answer) bool {
	pool := g[0].pool
	return pool.staying(g)+answer.Bought[pool.Ref] >= lifecycle.Floor(pool.Pool)
}

// paysForLostSpread is false if the move puts a workload on a single node, and saves less than a plan would pay to avoid that.
func (g group) paysForLostSpread(answer scheduler.Answer) bool {
	return !answer.EndsOnOneNode || g.payback().price-answer.Price > scheduler.SpreadPremium*g[0].pool.costBasis.price
}
