package pack

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"joiner.dev/joiner/scheduler/internal/unionfind"
)

// model is a part of a problem that shares no bin with the rest, with equal items made one class.
type model struct {
	// bins come cheapest first.
	bins    []*bin
	classes []*class
	dims    int
	nearTie float64
	// share is the model's part of the problem's items, and so of the work.
	share  float64
	quick  bool
	random *rand.Rand
	// work counts the steps of inner loops.
	work   int
	filler filler
}

type bin struct {
	Bin
	// source indexes the problem's bins.
	source int
	// inSet is indexed by bin set.
	inSet []bool
}

// models prunes the bins, and splits the problem where bin sets do not overlap.
func models(problem Problem) []*model {
	if len(problem.Items) == 0 {
		return nil
	}
	bins := usefulBins(problem)
	alias, overlap := compareBinSets(bins, len(problem.BinSets))
	var fitting []int
	total := 0
	for i, item := range problem.Items {
		if item.Count > 0 && slices.ContainsFunc(bins, func(b *bin) bool { return b.inSet[item.BinSet] && covers(b.Room, item.Size) }) {
			fitting, total = append(fitting, i), total+item.Count
		}
	}
	shared := sharedTokens(problem.Items, overlap)
	var all []*model
	for _, items := range components(problem.Items, fitting, bins) {
		m := &model{dims: len(problem.Items[0].Size), nearTie: problem.NearTie, quick: problem.Quick, random: rand.New(rand.NewPCG(1, 1))}
		var classes []*class
		sets := map[int]bool{}
		for _, i := range items {
			c := newClass(problem.Items[i], i, shared)
			c.binSet = alias[c.binSet]
			classes, sets[c.binSet] = append(classes, c), true
			m.share += float64(c.demand) / float64(total)
		}
		for _, b := range bins {
			for set := range sets {
				if b.inSet[set] {
					m.bins = append(m.bins, b)
					break
				}
			}
		}
		m.classes = m.join(classes)
		all = append(all, m)
	}
	return all
}

// usefulBins drops each bin that a cheaper one dominates. Room beyond the total demand does not count.
func usefulBins(problem Problem) []*bin {
	total := make([]float64, len(problem.Items[0].Size))
	for _, item := range problem.Items {
		addTo(total, item.Size, float64(item.Count))
	}
	all := make([]*bin, len(problem.Bins))
	for i, b := range problem.Bins {
		// Prices are divisors, so none may be zero.
		all[i] = &bin{Bin{max(b.Price, 1e-6), slices.Clone(b.Room)}, i, make([]bool, len(problem.BinSets))}
		for d := range total {
			all[i].Room[d] = max(0, min(b.Room[d], total[d]))
		}
		for a, set := range problem.BinSets {
			all[i].inSet[a] = set[i]
		}
	}
	slices.SortStableFunc(all, func(a, b *bin) int { return cmp.Or(cmp.Compare(a.Price, b.Price), slices.Compare(b.Room, a.Room)) })
	var kept []*bin
	for _, b := range all {
		dominated := false
		for i := len(kept) - 1; i >= 0 && !dominated; i-- {
			dominated = kept[i].dominates(b)
		}
		if !dominated {
			kept = append(kept, b)
		}
	}
	return kept
}

func (b *bin) dominates(other *bin) bool {
	if !covers(b.Room, other.Room) {
		return false
	}
	for a, admitted := range other.inSet {
		if admitted && !b.inSet[a] {
			return false
		}
	}
	return true
}

// compareBinSets returns the first bin set that is equal to each, and a test of whether two share a bin.
func compareBinSets(bins []*bin, count int) (alias []int, overlap func(a, b int) bool) {
	first := map[string]int{}
	for a := range count {
		id := make([]byte, len(bins))
		for i, b := range bins {
			if b.inSet[a] {
				id[i] = 1
			}
		}
		if _, known := first[string(id)]; !known {
			first[string(id)] = a
		}
		alias = append(alias, first[string(id)])
	}
	return alias, func(x, y int) bool {
		return slices.ContainsFunc(bins, func(b *bin) bool { return b.inSet[x] && b.inSet[y] })
	}
}

// sharedTokens finds the tokens by which different items can limit each other.
func sharedTokens(items []Item, overlap func(a, b int) bool) map[int]bool {
	sets, shared := map[int][]int{}, map[int]bool{}
	for _, item := range items {
		for _, r := range item.Rules {
			if !shared[r.Token] {
				shared[r.Token] = slices.ContainsFunc(sets[r.Token], func(a int) bool { return overlap(a, item.BinSet) })
				sets[r.Token] = append(sets[r.Token], item.BinSet)
			}
		}
	}
	return shared
}

// components groups items that are linked through bins.
func components(items []Item, fitting []int, bins []*bin) [][]int {
	if len(bins) == 0 {
		return nil
	}
	linked := unionfind.New(len(bins[0].inSet))
	for _, b := range bins {
		first := slices.Index(b.inSet, true)
		for a, admitted := range b.inSet {
			if admitted {
				linked.Join(a, first)
			}
		}
	}
	return unionfind.Group(linked, fitting, func(i int) int { return items[i].BinSet })
}
