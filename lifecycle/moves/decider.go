package moves

import (
	"cmp"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// decider holds a Situation indexed by pool, and the decision so far.
type decider struct {
	Situation
	pools   []*pool
	byNode  map[*scheduler.Node]*poolNode
	budgets *lifecycle.Budgets
	// awaiting are the workloads that still lack Ready pods which Joiner evicted.
	awaiting []*lifecycle.Availability
	// stopped are those of them whose budget is used up by successors that are overdue.
	// unready caches the workloads with pods that are not Ready.
	stopped, unready map[scheduler.WorkloadKey]*lifecycle.Availability
	decision         Decision
	// placed caches the pending pods that have a place on the snapshot's nodes.
	placed []*scheduler.Pod
	// awaitingPods are the nodes of those places, headroom aside.
	awaitingPods map[*scheduler.Node]bool
	// keptFor has a request or a buffer whose room is on each node.
	keptFor map[*scheduler.Node]scheduler.WorkloadKey
	// launching are the nodes that are about to be bought for the other pending pods.
	launching []*scheduler.PlannedNode
}

type pool struct {
	*api.Pool
	nodes group
	// joined counts those that have a Node, of which budgets take their share. A move's replacements are
	// left out, or each move would make room for the next.
	joined int
	// leaving counts the nodes that are in a move or being deleted, and inRollout those in a move for drift or expiry.
	leaving, inRollout int
	// unready counts the nodes that have served, are not Ready and are not leaving.
	unready, unhealthy int
	// driftAllowed is whether the pool's budgets and windows let any node go for drift just now.
	driftAllowed bool
	// costBasis is computed on first use.
	costBasis *costBasis
	// mayFix is the union of its nodes' mayFix.
	mayFix map[scheduler.WorkloadKey]bool
}

// poolNode is a node of one of Joiner's pools.
type poolNode struct {
	node    *scheduler.Node
	facts   *lifecycle.Facts
	pool    *pool
	due     api.Cause
	leaving bool
	// mayFix are the workloads with a successor here that is not Ready, and came under an older template. Replacing
	// the node may fix that pod.
	mayFix []scheduler.WorkloadKey
	// estimate is known once consolidation has looked at the node.
	estimate scheduler.CostEstimate
	// priceRemoval sets these. price is in USD per hour, and evictions is what evicting the pods costs in USD.
	pods             []*scheduler.Pod
	price, evictions float64
}

func newDecider(situation Situation) *decider {
	d := &decider{Situation: situation, byNode: map[*scheduler.Node]*poolNode{}, budgets: lifecycle.NewBudgets(situation.Snapshot)}
	d.stopped = map[scheduler.WorkloadKey]*lifecycle.Availability{}
	byRef := map[api.Ref]*pool{}
	for _, p := range d.Snapshot.Pools {
		byRef[p.Spec.Ref] = &pool{Pool: p.Spec, mayFix: map[scheduler.WorkloadKey]bool{}}
		d.pools = append(d.pools, byRef[p.Spec.Ref])
	}
	for _, node := range d.Snapshot.Nodes {
		ref, _ := lifecycle.Owner(node.NodeInput)
		if pool := byRef[ref]; pool != nil {
			if facts := d.Facts(node); facts != nil {
				d.byNode[node] = pool.add(node, facts)
			}
		}
	}
	slices.SortFunc(d.pools, func(a, b *pool) int { return cmp.Compare(a.String(), b.String()) })
	for _, pool := range d.pools {
		allowed, _ := pool.Allowance(api.Drifted.BudgetReason(), pool.joined, d.Now)
		pool.driftAllowed = allowed > 0
		slices.SortFunc(pool.nodes, func(a, b *poolNode) int {
			return cmp.Or(lifecycle.Born(a.node.NodeInput).Compare(lifecycle.Born(b.node.NodeInput)), cmp.Compare(a.node.Name, b.node.Name))
		})
	}
	d.findAwaiting()
	return d
}

func (p *pool) add(node *scheduler.Node, facts *lifecycle.Facts) *poolNode {
	n := &poolNode{node: node, facts: facts, pool: p}
	p.nodes = append(p.nodes, n)
	if node.Node != nil && !lifecycle.Replacing(node.Claim) {
		p.joined++
	}
	move, moving := lifecycle.MoveOf(node.NodeInput)
	if moving || lifecycle.Deleting(node.NodeInput) {
		n.leave(move.Cause)
	}
	if !lifecycle.InService(node.NodeInput) {
		// A node that never came up is due if it runs pods all the same. No other cause counts before it is in service.
		if !n.leaving && lifecycle.Due(facts) == api.Unhealthy {
			n.due = api.Unhealthy
		}
		return n
	}
	if _, unhealthy := lifecycle.UnhealthySince(node.Node); unhealthy {
		p.unhealthy++
	}
	if n.leaving {
		return n
	}
	if n.due = lifecycle.Due(facts); node.State == scheduler.Unavailable && !lifecycle.IsReady(node.Node) {
		p.unready++
	}
	return n
}

// leave notes that the node is on its way out. The cause is "" if it is in no move.
func (n *poolNode) leave(cause api.Cause) {
	p := n.pool
	n.leaving = true
	if p.leaving++; isRollout(cause) {
		p.inRollout++
	}
}

// spare returns how many nodes the pool has above the fewest that it keeps.
func (p *pool) spare() int {
	return max(0, len(p.nodes)-p.leaving-lifecycle.Floor(p.Pool))
}

func (p *pool) keeps() string {
	return "the pool keeps " + quantity.Count(lifecycle.Floor(p.Pool), "node")
}

// dueFor returns the nodes that should go for a cause, the first to go first. For a static pool's
// surplus that is every node in service, those with the fewest pods first.
func (p *pool) dueFor(cause api.Cause) group {
	var due group
	if cause != api.Surplus {
		for _, n := range p.nodes {
			if n.due == cause && !n.leaving {
				due = append(due, n)
			}
		}
		return due
	}
	if p.Replicas == nil || p.spare() == 0 {
		return nil
	}
	for _, n := range p.nodes {
		if !n.leaving && lifecycle.InService(n.node.NodeInput) {
			due = append(due, n)
		}
	}
	slices.SortStableFunc(due, func(a, b *poolNode) int {
		return len(lifecycle.Successors(a.node.Pods)) - len(lifecycle.Successors(b.node.Pods))
	})
	return due
}

// dueAnyway reports whether the node is to go for a cause other than consolidation. A drift that no budget allows
// may last for ever, so that node is consolidated like any other.
func (n *poolNode) dueAnyway() bool {
	return n.due != "" && (n.due != api.Drifted || n.pool.driftAllowed)
}

func (n *poolNode) queued() bool {
	return !n.leaving && n.dueAnyway() && isRollout(n.due)
}

// lastGivenUp returns when a drain of the node was last given up, or zero.
func (d *decider) lastGivenUp(n *poolNode) time.Time { return d.Stalled[n.node.Name] }

// start adds a move to the decision, and takes it into account from here on.
func (d *decider) start(proposal Proposal) {
	d.decision.Moves = append(d.decision.Moves, proposal)
	for _, node := range proposal.Nodes {
		d.byNode[node].leave(proposal.Cause)
	}
}
