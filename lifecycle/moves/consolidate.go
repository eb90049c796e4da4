package moves

import (
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Consolidation works in campaigns. A campaign is all the nodes of a pool that are worth removing
// together. They are fenced, and go in waves as large as the budget allows, so that a pod that is moved
// lands on a node that stays. Only the fence is stored: each wave finds the campaign anew.

// consolidate starts the next wave in each pool that is ready for one.
func (s *survey) consolidate() {
	var searches []*search
	var movable []*scheduler.Pod
	for _, pool := range s.pools {
		if !pool.consolidates() {
			continue
		}
		room, _, waiting := s.waveRoom(pool)
		if room <= 0 {
			// Schedules open on the minute.
			recheck := s.Now.Truncate(time.Minute).Add(time.Minute)
			if waiting {
				recheck = s.Now
				s.keepFence(pool)
			}
			s.decision.Recheck = lifecycle.Sooner(s.decision.Recheck, recheck)
			continue
		}
		if found := s.candidates(pool); len(found) > 0 {
			searches = append(searches, &search{
				pool: pool, candidates: found, room: min(room, maxMoveNodes), least: s.leastSaving(pool), leastRepeat: s.leastRepeatSaving(pool),
			})
			movable = append(movable, group(found).pods()...)
		}
	}
	if len(searches) == 0 {
		return
	}
	trial := s.newTrial(movable)
	for i, search := range searches {
		search.trial, search.budget = trial, trial.Work()+max(searchWork-trial.Work(), searchWork/4)/(len(searches)-i)
		proposal, found := search.run()
		if !found {
			continue
		}
		s.start(proposal)
		s.decision.Queued = append(s.decision.Queued, proposal.Later...)
		trial.Commit(proposal.Nodes)
		trial.Close(proposal.Later)
	}
}

// waveRoom is room for consolidation, whose waves follow each other: each is planned on what the last left.
func (s *survey) waveRoom(pool *pool) (room int, why string, waiting bool) {
	switch room, why, waiting = s.room(pool, api.Underutilized); {
	case room <= 0 && (!waiting || !pool.turning):
		// Nodes that are not Ready or hang can stay so, and the fence must not wait with them.
		return 0, why, false
	case pool.waving:
		return 0, "another consolidation is under way in the pool", true
	case s.Hold != "":
		return 0, s.Hold, true
	}
	return room, why, true
}

// newTrial prepares for questions about some pods, with the moves so far taken into account.
func (s *survey) newTrial(movable []*scheduler.Pod, leaving ...*member) *scheduler.Trial {
	return s.trialOn(s.without(leaving), movable)
}

func (s *survey) trialOn(snapshot *scheduler.Snapshot, movable []*scheduler.Pod) *scheduler.Trial {
	trial := scheduler.NewTrial(snapshot, movable, s.Planner)
	trial.Close(s.decision.Queued)
	for _, pool := range s.pools {
		trial.Close(pool.queued())
	}
	return trial
}

// confirmWave plans a wave again, behind the fence as it stands.
func (s *survey) confirmWave(leaving []*member) (Proposal, string) {
	if len(leaving) == 0 {
		return Proposal{Cause: api.Underutilized}, ""
	}
	var wave group
	for _, m := range leaving {
		wave = append(wave, s.weigh(m))
	}
	return propose(s.newTrial(wave.pods(), leaving...), wave, nil)
}

// propose plans a wave. It returns why that is not worth making, or "".
func propose(trial *scheduler.Trial, wave, fenced group) (Proposal, string) {
	price, ceiling := wave.price(), wave.price()-wave.hurdle()
	answer, replacements, ok := trial.Plan(scheduler.Question{Leaving: wave.nodes(), Fenced: fenced.nodes()}, ceiling)
	switch pool := wave[0].pool; {
	case answer.Stranded != nil && answer.Stranded.IsHeadroom():
		return Proposal{}, "its room is kept as headroom"
	case answer.Stranded != nil:
		return Proposal{}, fmt.Sprintf("the pod %s/%s could not be sure of another place that meets every rule", answer.Stranded.Namespace, answer.Stranded.Name)
	case !wave.leavesFloor(answer):
		return Proposal{}, fmt.Sprintf("the pool keeps %d nodes", lifecycle.Floor(pool.Provisioner))
	case answer.Price >= price:
		return Proposal{}, fmt.Sprintf("there is no saving: its place costs %.4f USD/h, and its pods would need %.4f elsewhere", price, answer.Price)
	case answer.Price > ceiling:
		return Proposal{}, fmt.Sprintf("a saving of %.4f USD/h does not repay moving %d pods, which takes %.4f", price-answer.Price, len(wave.pods()), wave.hurdle())
	case !ok:
		return Proposal{}, "too few instance types are cheaper to meet minValues"
	}
	return Proposal{
		Cause: api.Underutilized, Nodes: wave.nodes(), Replacements: replacements, Pods: wave.pods(),
		Price: price, Saving: price - answer.Price, Later: fenced.nodes(),
	}, ""
}

// group is some candidates of one pool.
type group []*candidate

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

func (g group) price() (sum float64) {
	for _, c := range g {
		sum += c.price
	}
	return sum
}

func (g group) hurdle() (sum float64) {
	for _, c := range g {
		sum += c.hurdle
	}
	return sum
}

// waste is what a perfect repacking would save, by appraisal.
func (g group) waste() (sum float64) {
	for _, c := range g {
		sum += max(0, c.price-c.Packed)
	}
	return sum
}

func (g group) without(others group) group {
	return slices.DeleteFunc(slices.Clone(g), func(c *candidate) bool { return slices.Contains(others, c) })
}

// first returns the longest start of the group that has no more than so many nodes and pods, but at least one node.
func (g group) first(nodes, pods int) group {
	for i, c := range g {
		if pods -= len(c.pods); i == nodes || i > 0 && pods < 0 {
			return g[:i]
		}
	}
	return g
}

// leavesFloor reports whether the pool has its fewest nodes once the group is replaced.
func (g group) leavesFloor(answer scheduler.Answer) bool {
	pool := g[0].pool
	left := len(pool.members) - pool.leaving + answer.Bought[pool.Ref]
	for _, c := range g {
		if !c.leaving {
			left--
		}
	}
	return left >= lifecycle.Floor(pool.Provisioner)
}
