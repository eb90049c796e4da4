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

// consolidates reports whether the pool's nodes are removed for waste alone.
func (p *pool) consolidates() bool {
	return p.Policy != v1.WhenEmpty && p.ConsolidateAfter != nil && p.Replicas == nil
}

// consolidate steers each pool, and starts its best move if its budget has room for one.
func (s *survey) consolidate() {
	pools := slices.DeleteFunc(slices.Clone(s.pools), func(p *pool) bool { return !p.consolidates() && !s.steers(p) })
	var movable []*scheduler.Pod
	for _, pool := range pools {
		for _, m := range pool.members {
			if !m.leaving {
				movable = append(movable, lifecycle.Successors(m.node.Pods)...)
			}
		}
	}
	if len(movable) == 0 {
		return
	}
	trial := scheduler.NewTrial(s.without(nil), movable, s.Planner)
	for _, pool := range pools {
		for _, m := range pool.members {
			if !m.leaving && lifecycle.InService(m.node.NodeInput) {
				m.appraisal = trial.EstimateCost(m.node)
			}
		}
		s.steer(pool)
	}
	trial.Avoid(s.decision.Avoided)
	for i, pool := range pools {
		room, _, _ := s.room(pool, api.Underutilized)
		if !pool.consolidates() {
			continue
		} else if room <= 0 {
			// Schedules open on the minute.
			s.decision.Recheck = lifecycle.Sooner(s.decision.Recheck, s.Now.Truncate(time.Minute).Add(time.Minute))
			continue
		}
		search := search{trial: trial, candidates: s.candidates(pool), room: min(room, maxMoveNodes)}
		search.budget = trial.Work() + max(searchWork-trial.Work(), searchWork/4)/(len(pools)-i)
		if proposal, found := search.run(); found {
			for _, c := range search.candidates {
				if len(proposal.Nodes) == room && s.decision.Avoided[c.node] && !slices.Contains(proposal.Nodes, c.node) {
					proposal.Later = append(proposal.Later, c.node)
				}
			}
			s.start(proposal)
			trial.Commit(proposal.Nodes)
		}
	}
}

// candidates returns the nodes of a pool that nothing spares.
func (s *survey) candidates(pool *pool) (found group) {
	for _, m := range pool.members {
		if m.leaving || m.doomed() {
			continue
		}
		why, until := s.spared(m)
		if s.decision.Recheck = lifecycle.Sooner(s.decision.Recheck, until); why == "" {
			found = append(found, s.priceRemoval(m))
		}
	}
	if len(found) > 0 && pool.rates.lasts < longestSaving {
		// A move that does not pay back now may do so once the pool has gone longer without growing.
		s.decision.Recheck = lifecycle.Sooner(s.decision.Recheck, s.Now.Add(time.Minute))
	}
	return found
}

// spared says why consolidation leaves a node alone, or returns "". A timer also gives its end.
func (s *survey) spared(m *member) (why string, until time.Time) {
	node := m.node
	switch {
	case !lifecycle.InService(node.NodeInput):
		return "it is still starting", time.Time{}
	case lifecycle.Replacing(node.Claim):
		return "it waits for the pods of a move", time.Time{}
	case node.State != scheduler.Running && !node.Node.Spec.Unschedulable:
		return "it is not Ready", time.Time{}
	case s.Price(node) <= 0:
		return "it costs nothing, or its price is not known", time.Time{}
	}
	if end := s.stalled(m).Add(stalledRetry); s.Now.Before(end) {
		return "its last drain was given up, and the next is not tried until " + api.EncodeTime(end), end
	}
	if end := s.podsChanged(node).Add(*m.pool.ConsolidateAfter); s.Now.Before(end) {
		return "its pods changed, and consolidateAfter runs until " + api.EncodeTime(end), end
	}
	if blocker := Blocker(m.facts, api.Underutilized, s.budgets); blocker != "" {
		return blocker, protectedUntil(m, s.Now)
	}
	if s.awaited()[node] {
		return "a pending pod is planned for it", time.Time{}
	}
	return s.awaitsSuccessor(m), time.Time{}
}

func (s *survey) podsChanged(node *scheduler.Node) time.Time {
	if s.PodsChanged != nil && !s.PodsChanged(node.Name).IsZero() {
		return s.PodsChanged(node.Name)
	}
	return lifecycle.LastPodEvent(node.NodeInput)
}

// protectedUntil returns when the first timed protection on the node ends, or zero.
func protectedUntil(m *member, now time.Time) time.Time {
	born := lifecycle.Born(m.node.NodeInput)
	until := api.ProtectionOf(m.node.Node.Annotations, born, now).Until
	for _, pod := range m.node.Pods {
		until = lifecycle.Sooner(until, pod.Protection(now).Until)
	}
	return until
}

// proposeAlone plans the consolidation of some nodes on a trial of its own.
func (s *survey) proposeAlone(leaving group) (proposal Proposal, account string, pays bool) {
	for _, m := range leaving {
		s.priceRemoval(m)
	}
	return propose(scheduler.NewTrial(s.without(leaving), leaving.pods(), s.Planner), leaving)
}

// propose plans the consolidation of some nodes. The account gives its sum, or says why it cannot be made.
func propose(trial *scheduler.Trial, g group) (proposal Proposal, account string, pays bool) {
	sum := g.payback()
	answer, replacements, ok := trial.Plan(scheduler.Question{Leaving: g.nodes(), Optional: true}, sum.ceiling())
	switch pool := g[0].pool; {
	case answer.Stranded != nil && answer.Stranded.IsHeadroom():
		account = "its room is kept as headroom"
	case answer.Demoted:
		account = "its pool cannot launch a replacement, and its pods would go to a pool of lower weight"
	case answer.Stranded != nil:
		account = fmt.Sprintf("the pod %s/%s could not be sure of another place that meets every rule", answer.Stranded.Namespace, answer.Stranded.Name)
	case !g.leavesFloor(answer):
		account = fmt.Sprintf("the pool keeps %d nodes", lifecycle.Floor(pool.Pool))
	case answer.Price >= sum.price:
		account = fmt.Sprintf("there is no saving: its place costs %.4f USD/h, and its pods would need %.4f elsewhere", sum.price, answer.Price)
	case sum.gain(answer.Price) <= 0:
		account = "a move does not pay back: " + sum.describe(answer.Price) + sum.outlook(answer.Price)
	case !g.worthGathering(answer):
		account = "it would put all replicas of a workload on one node, for too small a share of the pool's price"
	case !ok:
		account = "too few instance types are cheaper to meet minValues"
	default:
		proposal = Proposal{Cause: api.Underutilized, Nodes: g.nodes(), Replacements: replacements, Pods: g.pods(), Price: sum.price, Saving: sum.price - answer.Price}
		return proposal, sum.describe(answer.Price), true
	}
	return Proposal{}, account, false
}

// group is some nodes of one pool.
type group []*member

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

// leavesFloor reports whether the pool still has its minimum number of nodes once the group is replaced.
func (g group) leavesFloor(answer scheduler.Answer) bool {
	pool := g[0].pool
	return pool.staying(g)+answer.Bought[pool.Ref] >= lifecycle.Floor(pool.Pool)
}

// worthGathering holds a move to the bargain of a plan, which pays a premium to keep workloads off a single node.
func (g group) worthGathering(answer scheduler.Answer) bool {
	return !answer.EndsOnOneNode || g.payback().price-answer.Price > scheduler.SpreadPremium*g[0].pool.rates.price
}
