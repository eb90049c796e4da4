package moves

import (
	"cmp"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// hangs reports whether a node's deletion has taken so long that nothing should wait for it.
func hangs(node *scheduler.Node, now time.Time) bool {
	return node.Node != nil && node.Node.DeletionTimestamp != nil && now.Sub(node.Node.DeletionTimestamp.Time) > 3*time.Minute
}

// survey is a situation sorted by pool, with the decision so far.
type survey struct {
	Situation
	pools    []*pool
	members  map[*scheduler.Node]*member
	budgets  *lifecycle.Budgets
	decision Decision
	// placed caches the pending pods that have a place on the snapshot's nodes.
	placed []*scheduler.Pod
	// expecting are the nodes of those places, headroom aside.
	expecting map[*scheduler.Node]bool
}

type pool struct {
	*api.Provisioner
	members []*member
	// joined counts those that have a Node, of which budgets take their share.
	joined int
	// leaving counts the nodes that are in a move or being deleted, and drifting those in a move for drift.
	leaving, drifting int
	// unready counts the nodes that have served, are not Ready and are not leaving.
	unready, unhealthy int
	// rolling is whether a move is taking pods off the pool's nodes.
	rolling bool
	// turning is whether a node is about to hand its share of the budget back, and waving whether a
	// consolidation is under way.
	turning, waving bool
	// price and pods are known once a node is weighed.
	price float64
	pods  int
}

// member is one of our nodes.
type member struct {
	node    *scheduler.Node
	facts   *lifecycle.Facts
	pool    *pool
	due     api.Cause
	leaving bool
}

// Of returns the move that a node is in, and whether there is one.
func Of(node *scheduler.Node) (api.Move, bool) {
	if node.Node == nil {
		return api.Move{}, false
	}
	return api.Stored[api.Move](node.Node.Annotations, api.AnnotationMove)
}

func newSurvey(situation Situation) *survey {
	s := &survey{Situation: situation, members: map[*scheduler.Node]*member{}, budgets: lifecycle.NewBudgets(situation.Snapshot.Budgets)}
	byRef := map[api.Ref]*pool{}
	for _, p := range s.Snapshot.Pools {
		byRef[p.Provisioner.Ref] = &pool{Provisioner: p.Provisioner}
		s.pools = append(s.pools, byRef[p.Provisioner.Ref])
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
		slices.SortFunc(pool.members, func(a, b *member) int {
			return cmp.Or(lifecycle.Born(a.node.NodeInput).Compare(lifecycle.Born(b.node.NodeInput)), cmp.Compare(a.node.Name, b.node.Name))
		})
	}
	return s
}

func (p *pool) add(node *scheduler.Node, facts *lifecycle.Facts) *member {
	m := &member{node: node, facts: facts, pool: p}
	p.members = append(p.members, m)
	if node.Node != nil {
		p.joined++
	}
	move, moving := Of(node)
	if moving {
		p.count(move.Cause)
	} else if lifecycle.Deleting(node.NodeInput) {
		p.leaving++
	}
	m.leaving = moving || lifecycle.Deleting(node.NodeInput)
	if m.leaving && !hangs(node, facts.Now) {
		p.turning, p.waving = true, p.waving || move.Cause == api.Underutilized
	}
	if !lifecycle.InService(node.NodeInput) {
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

// count notes a node that is in a move.
func (p *pool) count(cause api.Cause) {
	p.leaving++
	p.rolling = p.rolling || cause != api.Empty
	if cause == api.Drifted {
		p.drifting++
	}
}

// spare returns how many nodes the pool has above the fewest that it keeps.
func (p *pool) spare() int {
	return max(0, len(p.members)-p.leaving-lifecycle.Floor(p.Provisioner))
}

// proven reports whether a node of the pool's present template has come up.
func (p *pool) proven() bool {
	return slices.ContainsFunc(p.members, func(m *member) bool { return m.facts.Current() })
}

// dueFor returns the nodes that should go for a cause, the first to go first. For a static pool's
// surplus that is all which could.
func (p *pool) dueFor(cause api.Cause) []*member {
	var due []*member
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

func (m *member) fenced() bool { return lifecycle.HasTaint(m.node.Node, api.TaintQueued) }

func (m *member) queued() bool { return !m.leaving && (m.due == api.Drifted || m.due == api.Expired) }

// start adds a move to the decision, and takes it into account from here on.
func (s *survey) start(pool *pool, proposal Proposal) {
	s.decision.Moves = append(s.decision.Moves, proposal)
	for _, node := range proposal.Nodes {
		s.members[node].leaving = true
		pool.count(proposal.Cause)
		pool.turning = true
	}
}

func nodesOf(members []*member) []*scheduler.Node {
	nodes := make([]*scheduler.Node, len(members))
	for i, m := range members {
		nodes[i] = m.node
	}
	return nodes
}
