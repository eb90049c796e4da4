// Package moves decides which nodes go of Joiner's own accord, and what replaces them. It is pure, so
// that the daemon, plan and explain give the same answer.
package moves

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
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
	// PodsChanged returns when a pod last came to a node or left it. If nil, the newest pod's age decides.
	PodsChanged func(node string) time.Time
	// Stalled has, by name, when each node's drain was last given up.
	Stalled map[string]time.Time
	// Starving are the UIDs of the pending pods for which the latest plan has no place.
	Starving map[types.UID]bool
	// Hold says why no consolidation is planned for the moment, if so.
	Hold                 string
	MinNodeAge, CoolDown time.Duration
	// MinSaving is the share of a pool's price that a new campaign must save, and RepeatSaving the share
	// for one that empties nodes which are as the last move left them.
	MinSaving, RepeatSaving float64
	Now                     time.Time
}

// Proposal is one move.
type Proposal scheduler.Disruption

// Decision is what to do now.
type Decision struct {
	// Moves are independent of each other and of those under way.
	Moves []Proposal
	// Queued are nodes that moved pods must stay away from, as their own turn is to come.
	Queued []*scheduler.Node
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
}

// triesPerPool bounds the trial plans that one cause may cost in one pool and pass.
const triesPerPool = 10

// Decide returns the moves that may start now.
func Decide(situation Situation) Decision {
	s := newSurvey(situation)
	s.decideAll()
	return s.decision
}

func (s *survey) decideAll() {
	for _, pool := range s.pools {
		for _, cause := range []api.Cause{api.Unhealthy, api.Empty, api.Surplus, api.Expired, api.Drifted} {
			s.decide(pool, cause)
		}
	}
	s.consolidate()
	for _, pool := range s.pools {
		if pool.rolling {
			s.decision.Queued = append(s.decision.Queued, pool.queued()...)
		}
	}
	s.giveWay()
	// A node that cannot go for one cause may have gone for another.
	s.decision.Blocked = slices.DeleteFunc(s.decision.Blocked, func(b Blocked) bool { return s.members[b.Node].leaving })
}

// decide starts what it can for one cause in one pool.
func (s *survey) decide(pool *pool, cause api.Cause) {
	due := pool.dueFor(cause)
	if len(due) == 0 {
		return
	}
	// A node that cannot be drained would otherwise be the first every time.
	slices.SortStableFunc(due, func(a, b *member) int { return s.stalled(a).Compare(s.stalled(b)) })
	room, why, waiting := s.room(pool, cause)
	var free []*member
	for _, m := range due {
		if blocker := Blocker(m.facts, cause, s.budgets); blocker != "" {
			s.block(m, cause, blocker, false)
		} else {
			free = append(free, m)
		}
	}
	if cause == api.Surplus {
		free = free[:min(len(free), pool.spare())]
	}
	if cause == api.Empty {
		for ; len(free) > 0 && room > 0; free, room = free[1:], room-1 {
			s.start(Proposal{Cause: cause, Nodes: nodesOf(free[:1]), Price: s.Price(free[0].node), Saving: s.Price(free[0].node)})
		}
		free = slices.DeleteFunc(free, func(m *member) bool {
			m.due = cmp.Or(lifecycle.DueIfKept(m.facts), cause)
			return m.due != cause
		})
	} else {
		free = s.replace(cause, free, room)
	}
	for _, m := range free {
		s.block(m, cause, why, waiting)
	}
}

// replace moves as many nodes together as there is room for, which packs best, or else one by one.
// It returns those that it did not get to.
func (s *survey) replace(cause api.Cause, free []*member, room int) []*member {
	if together := min(room, len(free), maxMoveNodes); together > 1 {
		if proposal, problem := s.plan(cause, free[:together]); problem == "" {
			s.start(proposal)
			return free[together:]
		}
	}
	problem := ""
	for tries := 0; len(free) > 0 && room > 0; free, tries = free[1:], tries+1 {
		if tries < triesPerPool {
			var proposal Proposal
			if proposal, problem = s.plan(cause, free[:1]); problem == "" {
				s.start(proposal)
				room--
				continue
			}
		}
		s.block(free[0], cause, cmp.Or(problem, "other nodes go first"), problem == "")
	}
	return free
}

// room returns how many more of the pool's nodes may leave for a cause, why no more than that, and
// whether that is only a matter of waiting for other nodes.
func (s *survey) room(pool *pool, cause api.Cause) (room int, why string, waiting bool) {
	if halted := s.Halted(pool.Ref, cause); halted != "" {
		return 0, halted, false
	}
	allowed, rule := pool.Allowance(cause.BudgetReason(), pool.joined, s.Now)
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
			return spare, fmt.Sprintf("the pool keeps %d nodes", lifecycle.Floor(pool.Provisioner)), true
		}
		return room, why, allowed > 0
	case api.Drifted:
		if room-pool.unready > 0 && !pool.proven() {
			return min(1, 1-pool.drifting), "one node goes first, to see whether its replacement comes up", true
		}
	}
	if pool.unready > 0 {
		why += fmt.Sprintf(", and %d nodes are not Ready", pool.unready)
	}
	return room - pool.unready, why, waiting
}

// Blocker says what on a node rules a move out, or returns "". Without budgets, only annotations do.
func Blocker(facts *lifecycle.Facts, cause api.Cause, budgets *lifecycle.Budgets) string {
	if blocker := lifecycle.NodeBlocker(facts.NodeInput, cause, facts.Now); blocker != "" || Forced(facts, cause) {
		return blocker
	}
	return lifecycle.PodBlocker(facts.Pods, cause, budgets, facts.Now)
}

// Forced reports whether a move goes ahead whatever protects the node's pods, which then have until
// the end of terminationGracePeriod. Saving money never justifies that.
func Forced(facts *lifecycle.Facts, cause api.Cause) bool {
	return facts.TerminationGrace() != nil && (cause == api.Drifted || cause == api.Expired || cause == api.Unhealthy)
}

func (s *survey) block(m *member, cause api.Cause, why string, waiting bool) {
	s.decision.Blocked = append(s.decision.Blocked, Blocked{m.node, m.pool.Ref, cause, why, waiting})
}
