// Package moves decides which nodes go of Joiner's own accord, and what replaces them. It is pure, so
// that the daemon, plan and explain give the same answer.
package moves

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Situation is what a decision is made from.
type Situation struct {
	// Snapshot has the pods to buy for as its Pending.
	Snapshot *scheduler.Snapshot
	Planner  scheduler.Options
	// Facts returns what the rules know of one of our nodes, and nil for anyone else's.
	Facts func(*scheduler.Node) *lifecycle.Facts
	// Price is what a node costs in USD per hour.
	Price func(*scheduler.Node) float64
	// Halted says why no move for a cause may start in a pool, or returns "".
	Halted func(api.Ref, api.Cause) string
	// PodsChanged returns when a pod last came to a node or left it. Where it cannot tell, the objects' ages decide.
	PodsChanged func(node string) time.Time
	// Stalled has, by name, when each node's drain was last given up.
	Stalled map[string]time.Time
	// Evictions are those whose successors may not be Ready yet, and ReadyTimeout is how long that may take.
	Evictions    api.Evictions
	ReadyTimeout time.Duration
	// Steer allows steering. Resting skips that and consolidation, which take most of the time.
	Steer, Resting bool
	Now            time.Time
}

// Proposal is one move.
type Proposal scheduler.Disruption

// Decision is what to do now.
type Decision struct {
	// Moves are independent of each other and of those under way.
	Moves []Proposal
	// Queued are nodes that moved pods must stay away from, as their own turn is to come.
	Queued []*scheduler.Node
	// Avoided are the nodes that new pods should stay away from, and Expendable are the pods that a scale-down
	// should take first. Both are nil if they were not looked at.
	Avoided    map[*scheduler.Node]bool
	Expendable map[*scheduler.Pod]bool
	// Blocked are the nodes that are due to go and cannot.
	Blocked []Blocked
	// Recheck is when time alone may give consolidation more to look at, or zero.
	Recheck time.Time
}

// Blocked is a node that is due to go and cannot.
type Blocked struct {
	Node  *scheduler.Node
	Pool  api.Ref
	Cause api.Cause
	Why   string
	// Waiting marks a node that only waits for its turn.
	Waiting bool
	// Overdue marks an expired node that is past its deadline.
	Overdue bool
}

// triesPerPool bounds the trial plans that one cause may cost in one pool and pass.
const triesPerPool = 10

// Decide returns the moves that may start now.
func Decide(situation Situation) Decision {
	d := newDecider(situation)
	d.decideAll()
	return d.decision
}

func (d *decider) decideAll() {
	for _, pool := range d.pools {
		for _, cause := range []api.Cause{api.Unhealthy, api.Empty, api.Surplus, api.Expired, api.Drifted} {
			d.decide(pool, cause)
		}
	}
	for _, pool := range d.pools {
		for _, n := range pool.nodes {
			if pool.inRollout > 0 && n.queued() {
				d.decision.Queued = append(d.decision.Queued, n.node)
			}
		}
	}
	if !d.Resting {
		d.decision.Avoided, d.decision.Expendable = map[*scheduler.Node]bool{}, map[*scheduler.Pod]bool{}
		d.consolidate()
		d.findExpendable()
	}
	// A node that cannot go for one cause may have gone for another.
	d.decision.Blocked = slices.DeleteFunc(d.decision.Blocked, func(b Blocked) bool { return d.byNode[b.Node].leaving })
}

// decide starts what it can for one cause in one pool.
func (d *decider) decide(pool *pool, cause api.Cause) {
	due := pool.dueFor(cause)
	if len(due) == 0 {
		return
	}
	// A node that cannot be drained would otherwise be the first every time.
	slices.SortStableFunc(due, func(a, b *poolNode) int { return d.lastGivenUp(a).Compare(d.lastGivenUp(b)) })
	room, why, waiting := d.room(pool, cause)
	// An overdue node passes budgets and windows, but only one at a time.
	onlyOverdue := room <= 0 && cause == api.Expired && pool.leaving == 0 && d.mayPassBudget(pool)
	if onlyOverdue {
		room = 1
	}
	var free group
	for _, n := range due {
		switch blocker := cmp.Or(Blocker(n.facts, cause, d.budgets), d.awaitsSuccessor(n)); {
		case blocker != "":
			d.block(n, cause, blocker, false)
		case onlyOverdue && !n.facts.Overdue():
			d.block(n, cause, why, waiting)
		default:
			free = append(free, n)
		}
	}
	if isRollout(cause) {
		d.orderRollout(free, room)
	}
	if cause == api.Surplus {
		free = free[:min(len(free), pool.spare())]
	}
	if cause == api.Empty {
		for ; len(free) > 0 && room > 0; free, room = free[1:], room-1 {
			d.start(Proposal{Cause: cause, Nodes: free[:1].nodes(), Price: d.Price(free[0].node), Saving: d.Price(free[0].node)})
		}
		free = slices.DeleteFunc(free, func(n *poolNode) bool {
			n.due = cmp.Or(lifecycle.DueIfKept(n.facts), cause)
			return n.due != cause
		})
	} else {
		free = d.replace(cause, free, room)
	}
	for _, n := range free {
		d.block(n, cause, why, waiting || onlyOverdue)
	}
}

// replace moves as many nodes together as there is room for, which packs best, or else one by one.
// It returns those that it did not get to.
func (d *decider) replace(cause api.Cause, free group, room int) group {
	if together := min(room, len(free), maxMoveNodes); together > 1 {
		if proposal, problem := d.plan(cause, free[:together]); problem == "" {
			d.start(proposal)
			return free[together:]
		}
	}
	problem := ""
	for tries := 0; len(free) > 0 && room > 0; free, tries = free[1:], tries+1 {
		if tries < triesPerPool {
			var proposal Proposal
			if proposal, problem = d.plan(cause, free[:1]); problem == "" {
				d.start(proposal)
				room--
				continue
			}
		}
		d.block(free[0], cause, cmp.Or(problem, "other nodes go first"), problem == "")
	}
	return free
}

// room returns how many more of the pool's nodes may leave for a cause, why no more than that, and
// whether that is only a matter of waiting for other nodes.
func (d *decider) room(pool *pool, cause api.Cause) (room int, why string, waiting bool) {
	if halted := d.Halted(pool.Ref, cause); halted != "" {
		return 0, halted, false
	}
	allowed, rule := pool.Allowance(cause.BudgetReason(), pool.joined, d.Now)
	room, why, waiting = allowed-pool.leaving, rule, allowed > 0 && (pool.leaving > 0 || allowed > pool.unready)
	switch cause {
	case api.Unhealthy:
		// One node is no partition, however small its pool.
		if pool.unhealthy > 1 && pool.unhealthy*5 > pool.joined {
			return 0, fmt.Sprintf("%d of the pool's %d nodes are unhealthy, which looks like a partition", pool.unhealthy, pool.joined), false
		}
		return room, why, allowed > 0
	case api.Empty:
		if spare := pool.spare(); spare < room {
			return spare, pool.keeps(), true
		}
		return room, why, allowed > 0
	case api.Drifted, api.Expired:
		if most, reason, passing := d.rolloutRoom(pool); most < room-pool.unready {
			return most, reason, passing
		}
	}
	if pool.unready > 0 {
		why += ", less " + quantity.Count(pool.unready, "node") + " not Ready"
	}
	return room - pool.unready, why, waiting
}

// mayPassBudget reports whether nothing but a budget or a window keeps the pool's expired nodes.
func (d *decider) mayPassBudget(pool *pool) bool {
	room, _, _ := d.rolloutRoom(pool)
	return room > 0 && pool.Problem == "" && !pool.Settings.Paused && d.Halted(pool.Ref, api.Expired) == ""
}

// Blocker says what on a node rules a move out, or returns "". Without budgets, only annotations do.
func Blocker(facts *lifecycle.Facts, cause api.Cause, budgets *lifecycle.Budgets) string {
	if blocker := cmp.Or(facts.Suspended(), lifecycle.NodeBlocker(facts.NodeInput, cause, facts.Now)); blocker != "" || Forced(facts, cause) {
		return blocker
	}
	if blocker := lifecycle.PodBlocker(facts.Pods, cause, budgets, facts.Now); blocker != "" || cause != api.Underutilized {
		return blocker
	}
	return facts.GangBlocker()
}

// Forced reports whether a move goes ahead whatever protects the node's pods, which then have until
// the end of terminationGracePeriod. Saving money never justifies that.
func Forced(facts *lifecycle.Facts, cause api.Cause) bool {
	return facts.TerminationGrace() != nil && (cause == api.Drifted || cause == api.Expired || cause == api.Unhealthy)
}

func (d *decider) block(n *poolNode, cause api.Cause, why string, waiting bool) {
	d.decision.Blocked = append(d.decision.Blocked, Blocked{n.node, n.pool.Ref, cause, why, waiting, n.facts.Overdue()})
}
