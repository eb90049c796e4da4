package moves

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/scheduler"
)

const (
	// searchWork bounds the questions of one pass, in the units of Trial.Work.
	searchWork = 12_000_000
	// maxMoveNodes and maxMovePods bound one move, whose record each of its nodes carries.
	maxMoveNodes, maxMovePods = 50, 1000
	// maxCampaignPods bounds a campaign that is tried out. A larger one is chosen by appraisal.
	maxCampaignPods = 2000
	// singleTries and deletionTries bound the nodes that are tried alone, with replacements and without.
	singleTries, deletionTries = 4, 100
	// overfill is how much more load a campaign by appraisal moves than the staying nodes have room for,
	// as they cannot be touched again for a while.
	overfill = 1.5
)

// search looks for the best campaign in one pool, and for its next wave.
type search struct {
	pool       *pool
	candidates group
	room       int
	// least is the smallest saving for which a campaign is made, and leastRepeat for one with settled nodes.
	least, leastRepeat float64
	trial              *scheduler.Trial
	// budget is the Work at which no more campaigns are tried.
	budget int
	found  []campaign
}

type campaign struct {
	group
	// gain is the saving less the hurdles.
	gain float64
}

// promise is the share of a node's price that a perfect repacking would gain.
func (c *candidate) promise() float64 { return (c.price - c.Packed - c.hurdle) / c.price }

// run returns the next wave.
func (s *search) run() (wave Proposal, found bool) {
	for _, c := range s.candidates {
		c.Appraisal = s.trial.Appraise(c.node)
	}
	s.candidates = s.ranked((*candidate).promise)
	unsettled := slices.DeleteFunc(slices.Clone(s.candidates), func(c *candidate) bool { return c.settled })
	if len(unsettled) < len(s.candidates) {
		withSettled := *s
		withSettled.least, withSettled.budget = s.leastRepeat, (s.trial.Work()+s.budget)/2
		if wave, found = withSettled.best(); found {
			return wave, true
		}
	}
	s.candidates = unsettled
	return s.best()
}

// best returns the next wave of the best campaign among the candidates, which are ranked by promise.
func (s *search) best() (wave Proposal, found bool) {
	if large := s.byAppraisal(); len(large.pods()) > maxCampaignPods && large.waste() > s.least {
		if wave, found = s.wave(large); found {
			return wave, true
		}
	}
	s.tryTogether()
	s.tryAlone()
	slices.SortStableFunc(s.found, func(a, b campaign) int { return cmp.Compare(b.gain, a.gain) })
	for i, c := range s.found {
		// A campaign that needs no waves is as good as planned, so those are worth trying to the end.
		if i < 2 || len(c.group) <= s.room {
			if wave, found = s.wave(c.group); found {
				break
			}
		}
	}
	return wave, found
}

func (s *search) ranked(score func(*candidate) float64) group {
	ranked := slices.Clone(s.candidates)
	slices.SortStableFunc(ranked, func(a, b *candidate) int { return cmp.Compare(score(b), score(a)) })
	return ranked
}

func (s *search) promising() int {
	if i := slices.IndexFunc(s.candidates, func(c *candidate) bool { return c.promise() <= 0 }); i >= 0 {
		return i
	}
	return len(s.candidates)
}

// byAppraisal returns the most wasteful nodes, until their pods are enough to fill the others.
func (s *search) byAppraisal() group {
	promising := s.candidates[:s.promising()]
	room, load := s.candidates.waste(), 0.0
	for i, c := range promising {
		if room, load = room-(c.price-c.Packed), load+c.Packed; load >= overfill*room {
			return promising[:i+1]
		}
	}
	return promising
}

// tryTogether tries campaigns of the most wasteful nodes, of growing size. A node whose pod would be
// stranded is left out from then on.
func (s *search) tryTogether() {
	promising := s.promising()
	sizes := []int{2, 3, s.room, promising + 1, promising + 2}
	for eighths := 2; eighths <= 8; eighths++ {
		sizes = append(sizes, (promising*eighths+7)/8)
	}
	slices.Sort(sizes)
	ranked, tried := s.candidates, 1
	for _, size := range sizes {
		for s.trial.Work() < s.budget && size <= 2*promising+1 {
			g := ranked.first(size, maxCampaignPods)
			if len(g) <= tried {
				break
			}
			stranded := s.try(g, false)
			i := slices.IndexFunc(g, func(c *candidate) bool { return stranded != nil && c.node.Name == stranded.NodeName })
			if i < 0 {
				tried = len(g)
				break
			}
			ranked = ranked.without(g[i : i+1])
		}
	}
}

// tryAlone tries to remove single nodes: those that could be smaller or split, and, the cheapest to move
// first, those whose pods may fit elsewhere.
func (s *search) tryAlone() {
	shrinkage := func(c *candidate) float64 { return c.price - c.Alone - c.hurdle }
	tried := map[*candidate]bool{}
	for _, score := range []func(*candidate) float64{shrinkage, (*candidate).promise} {
		for _, c := range s.ranked(score).first(singleTries, maxCampaignPods) {
			if score(c) > 0 && c.price > s.least && !tried[c] {
				tried[c] = true
				s.try(group{c}, false)
			}
		}
	}
	budget := max(s.budget, s.trial.Work()+searchWork/20)
	for _, c := range s.ranked(func(c *candidate) float64 { return c.price / float64(1+len(c.pods)) }).first(deletionTries, maxCampaignPods) {
		if !tried[c] && c.price > s.least && s.trial.Work() < budget {
			s.try(group{c}, true)
		}
	}
}

// try notes a campaign if it gains anything. It returns a pod that it would strand, or nil.
func (s *search) try(g group, noPurchase bool) *scheduler.Pod {
	answer := s.trial.Ask(scheduler.Question{Leaving: g.nodes(), NoPurchase: noPurchase, Gradual: len(g) > s.room})
	if saving := g.price() - answer.Price; answer.Stranded == nil && saving > max(g.hurdle(), s.least) && g.leavesFloor(answer) {
		s.found = append(s.found, campaign{g, saving - g.hurdle()})
	}
	return answer.Stranded
}

// wave picks the nodes of a campaign that go first. Those of one zone pack best, as spread pods stay in it.
func (s *search) wave(all group) (Proposal, bool) {
	zone := func(c *candidate) string { return c.node.Labels()[corev1.LabelTopologyZone] }
	elsewhere := slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return zone(c) == zone(all[0]) })
	ordered := slices.Concat(slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return zone(c) != zone(all[0]) }), elsewhere)
	var waves []group
	for size := min(s.room, len(all)); size > 1; size /= 2 {
		waves = append(waves, ordered.first(size, maxMovePods))
	}
	for _, c := range all.first(singleTries, maxMovePods) {
		waves = append(waves, group{c})
	}
	for _, wave := range waves {
		if proposal, problem := propose(s.trial, wave, all.without(wave)); problem == "" {
			return proposal, true
		}
	}
	return Proposal{}, false
}
