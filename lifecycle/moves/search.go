package moves

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/scheduler"
)

// These bound the effort of a search. None of them says whether a move is worth making.
const (
	// searchWork is for the questions of one pass, in the units of Trial.Work.
	searchWork = 12_000_000
	// maxMoveNodes and maxMovePods bound one move, whose record each of its nodes carries.
	maxMoveNodes, maxMovePods = 50, 1000
	// replacementTries and deletionTries bound the nodes that are tried alone, with replacements and without.
	replacementTries, deletionTries = 3, 100
	// boughtShare is a hopeful guess at how much of a node's load needs new machines, as spare room takes the rest.
	boughtShare = 0.75
)

// search looks for the move that gains most in one pool. A trial is slow, so cost estimates pick what is tried.
type search struct {
	trial      *scheduler.Trial
	candidates group
	// room is the most nodes that may go, and budget the trial's Work at which the search ends.
	room, budget int
	found        []option
}

type option struct {
	group
	gain float64
}

func (s *search) run() (Proposal, bool) {
	s.tryDeletions()
	s.tryReplacements()
	slices.SortStableFunc(s.found, func(a, b option) int { return cmp.Compare(b.gain, a.gain) })
	for _, o := range s.found[:min(len(s.found), replacementTries)] {
		if proposal, _, pays := propose(s.trial, o.group); pays {
			return proposal, true
		}
	}
	return Proposal{}, false
}

// ranked returns the candidates that would gain something if their pods cost what an estimate says, the best first.
func (s *search) ranked(estimate func(*poolNode) float64) group {
	gains := map[*poolNode]float64{}
	for _, c := range s.candidates {
		// Per unit of price, or large nodes would always come before wasteful ones.
		gains[c] = group{c}.payback().gain(estimate(c)+c.estimate.Prepaid) / c.price
	}
	ranked := slices.DeleteFunc(slices.Clone(s.candidates), func(c *poolNode) bool { return gains[c] <= 0 })
	slices.SortStableFunc(ranked, func(a, b *poolNode) int { return cmp.Compare(gains[b], gains[a]) })
	return ranked
}

// tryDeletions looks for nodes whose pods fit on the others, and takes as many of them together as it can.
func (s *search) tryDeletions() {
	ranked := s.ranked(func(*poolNode) float64 { return 0 })
	slices.SortStableFunc(ranked, func(a, b *poolNode) int { return cmp.Compare(a.estimate.Packed/a.price, b.estimate.Packed/b.price) })
	var together group
	for _, c := range ranked[:min(len(ranked), deletionTries)] {
		if !s.try(group{c}, true) {
			continue
		}
		if more := append(slices.Clip(together), c); len(more) == 1 || len(more) <= s.room && s.try(more, true) {
			together = more
		}
	}
}

// tryReplacements tries the nodes that could be smaller, and the most wasteful ones, alone and in growing groups.
func (s *search) tryReplacements() {
	oversized := s.ranked(func(c *poolNode) float64 { return c.estimate.Alone })
	wasteful := s.ranked(func(c *poolNode) float64 { return c.estimate.Packed * boughtShare })
	var tried group
	for _, c := range slices.Concat(oversized[:min(len(oversized), replacementTries)], wasteful[:min(len(wasteful), replacementTries)]) {
		if !slices.Contains(tried, c) {
			tried = append(tried, c)
			s.try(group{c}, false)
		}
	}
	s.tryGroups(wasteful)
	// Nodes of one zone pack best, as pods that spread over zones stay in theirs.
	zone := func(c *poolNode) string { return c.node.Labels()[corev1.LabelTopologyZone] }
	if local := slices.DeleteFunc(slices.Clone(wasteful), func(c *poolNode) bool { return zone(c) != zone(wasteful[0]) }); len(local) < len(wasteful) {
		s.tryGroups(local)
	}
}

// tryGroups tries the first two of some nodes, and then more.
func (s *search) tryGroups(ranked group) {
	for most, size := min(len(ranked), s.room), 1; size < most; {
		size = min(most, size+(size+1)/2)
		s.try(ranked[:size], false)
	}
}

// try notes a move if it gains anything, and reports whether it does.
func (s *search) try(g group, noPurchase bool) bool {
	sum := g.payback()
	if s.trial.Work() >= s.budget || len(g) > 1 && sum.pods > maxMovePods {
		return false
	}
	answer := s.trial.Ask(scheduler.Question{Leaving: g.nodes(), NoPurchase: noPurchase, Optional: true})
	if answer.Stranded != nil || sum.gain(answer.Price) <= 0 || !g.keepsMinNodes(answer) || !g.paysForLostSpread(answer) {
		return false
	}
	s.found = append(s.found, option{g, sum.gain(answer.Price)})
	return true
}
