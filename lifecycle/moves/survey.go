package moves

import (
	"cmp"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// survey is a situation sorted by pool, with the decision so far.
type survey struct {
	Situation
	pools   []*pool
	members map[*scheduler.Node]*member
	budgets *lifecycle.Budgets
	// awaiting are the workloads that still lack Ready pods which Joiner evicted.
	awaiting []*lifecycle.Availability
	// stopped are those of them that have long had none to spare. unready caches the workloads with pods that are not Ready.
	stopped, unready map[scheduler.WorkloadKey]*lifecycle.Availability
	decision         Decision
	// placed caches the pending pods that have a place on the snapshot's nodes.
	placed []*scheduler.Pod
	// expecting are the nodes of those places, headroom aside.
	expecting map[*scheduler.Node]bool
	// coming are the nodes that are about to be bought for the other pending pods.
	coming []*scheduler.PlannedNode
}

type pool struct {
	*api.Pool
	members group
	// joined counts those that have a Node, of which budgets take their share. A move's replacements are
	// left out, or each move would make room for the next.
	joined int
	// leaving counts the nodes that are in a move or being deleted, and renewing those in a move for drift or expiry.
	leaving, renewing int
	// unready counts the nodes that have served, are not Ready and are not leaving.
	unready, unhealthy int
	// mayRoll is whether the pool's budgets and windows let any node go for drift just now.
	mayRoll bool
	// rates are known once a node is weighed.
	rates *rates
	// mends has what any of its members mends.
	mends map[scheduler.WorkloadKey]bool
}

// member is one of our nodes.
type member struct {
	node    *scheduler.Node
	facts   *lifecycle.Facts
	pool    *pool
	due     api.Cause
	leaving bool
	// mends are the workloads with a successor here that is not Ready, and came under an older template. Replacing
	// the node may mend that pod.
	mends []scheduler.WorkloadKey
	// appraisal is known once consolidation has looked at the node.
	appraisal scheduler.CostEstimate
	// priceRemoval sets these. price is in USD per hour, and evictions is what evicting the pods costs in USD.
	pods             []*scheduler.Pod
	price, evictions float64
}

func newSurvey(situation Situation) *survey {
	s := &survey{Situation: situation, members: map[*scheduler.Node]*member{}, budgets: lifecycle.NewBudgets(situation.Snapshot)}
	s.stopped = map[scheduler.WorkloadKey]*lifecycle.Availability{}
	byRef := map[api.Ref]*pool{}
	for _, p := range s.Snapshot.Pools {
		byRef[p.Spec.Ref] = &pool{Pool: p.Spec, mends: map[scheduler.WorkloadKey]bool{}}
		s.pools = append(s.pools, byRef[p.Spec.Ref])
	}
	for _, node := range s.Snapshot.Nodes {
		ref, _ := lifecycle.Owner(node.NodeInput)
		if pool := byRef[ref]; pool != nil {
			if facts := s.Facts(node); facts != nil {
				s.members[node] = pool.add(node, facts)
			}
		}
	}
	slices.SortFunc(s.pools, func(a, b *pool) int { return cmp.Compare(a.String(), b.String()) })
	for _, pool := range s.pools {
		allowed, _ := pool.Allowance(api.Drifted.BudgetReason(), pool.joined, s.Now)
		pool.mayRoll = allowed > 0
		slices.SortFunc(pool.members, func(a, b *member) int {
			return cmp.Or(lifecycle.Born(a.node.NodeInput).Compare(lifecycle.Born(b.node.NodeInput)), cmp.Compare(a.node.Name, b.node.Name))
		})
	}
	s.findAwaiting()
	return s
}

func (p *pool) add(node *scheduler.Node, facts *lifecycle.Facts) *member {
	m := &member{node: node, facts: facts, pool: p}
	p.members = append(p.members, m)
	if node.Node != nil && !lifecycle.Replacing(node.Claim) {
		p.joined++
	}
	move, moving := lifecycle.MoveOf(node.NodeInput)
	if moving || lifecycle.Deleting(node.NodeInput) {
		m.leave(move.Cause)
	}
	if !lifecycle.InService(node.NodeInput) {
		// A node that never came up is due if it runs pods all the same. No other cause counts before it is in service.
		if !m.leaving && lifecycle.Due(facts) == api.Unhealthy {
			m.due = api.Unhealthy
		}
		return m
	}
	if _, unhealthy := lifecycle.UnhealthySince(node.Node); unhealthy {
		p.unhealthy++
	}
	if m.leaving {
		return m
	}
	if m.due = lifecycle.Due(facts); node.State == scheduler.Unavailable && !lifecycle.IsReady(node.Node) {
		p.unready++
	}
	return m
}

// leave notes that the node is on its way out. The cause is "" if it is in no move.
func (m *member) leave(cause api.Cause) {
	p := m.pool
	m.leaving = true
	if p.leaving++; renews(cause) {
		p.renewing++
	}
}

// spare returns how many nodes the pool has above the fewest that it keeps.
func (p *pool) spare() int {
	return max(0, len(p.members)-p.leaving-lifecycle.Floor(p.Pool))
}

// dueFor returns the nodes that should go for a cause, the first to go first. For a static pool's
// surplus that is all which could.
func (p *pool) dueFor(cause api.Cause) group {
	var due group
	if cause != api.Surplus {
		for _, m := range p.members {
			if m.due == cause && !m.leaving {
				due = append(due, m)
			}
		}
		return due
	}
	if p.Replicas == nil || p.spare() == 0 {
		return nil
	}
	for _, m := range p.members {
		if !m.leaving && lifecycle.InService(m.node.NodeInput) {
			due = append(due, m)
		}
	}
	slices.SortStableFunc(due, func(a, b *member) int {
		return len(lifecycle.Successors(a.node.Pods)) - len(lifecycle.Successors(b.node.Pods))
	})
	return due
}

// doomed reports whether the node is to go for a cause other than waste. A drift that no budget allows
// may last for ever, so that node is consolidated like any other.
func (m *member) doomed() bool { return m.due != "" && (m.due != api.Drifted || m.pool.mayRoll) }

func (m *member) queued() bool {
	return !m.leaving && m.doomed() && renews(m.due)
}

// stalled returns when a drain of the node was last given up, or zero.
func (s *survey) stalled(m *member) time.Time { return s.Stalled[m.node.Name] }

// start adds a move to the decision, and takes it into account from here on.
func (s *survey) start(proposal Proposal) {
	s.decision.Moves = append(s.decision.Moves, proposal)
	for _, node := range proposal.Nodes {
		s.members[node].leave(proposal.Cause)
	}
}
