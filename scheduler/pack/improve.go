package pack

import (
	"cmp"
	"math"
	"slices"
)

// improve packs a few patterns again at a time, the wasteful ones most often, and keeps what is cheaper.
func (m *model) improve(patterns []*pattern, values []float64, work int) []*pattern {
	limit := m.work + work
	demand := make([]int, len(m.classes))
	waste := func(p *pattern) float64 { return p.bin.Price - p.worth(values) }
	for failed, sorted := 0, false; m.work < limit && failed < 10*len(patterns); failed++ {
		if !sorted {
			var wasted float64
			for _, p := range patterns {
				wasted += waste(p)
			}
			if wasted < (minImprovement-1)*priceOf(patterns) {
				break
			}
			slices.SortStableFunc(patterns, func(a, b *pattern) int { return cmp.Compare(waste(b), waste(a)) })
			m.work, sorted = m.work+20*len(patterns), true
		}
		chosen := m.choose(len(patterns))
		var price float64
		clear(demand)
		for _, i := range chosen {
			patterns[i].take(demand, -1)
			price += patterns[i].bin.Price
		}
		m.work += len(demand)
		fresh, _ := m.packByLP(demand, min(work/10, 300_000))
		cheaper := priceOf(fresh) < price-tolerance
		if cheaper {
			failed = 0
		}
		// An equal price is accepted too, because it can lead out of a local minimum.
		if cheaper || priceOf(fresh) < price+tolerance && len(fresh) <= len(chosen) {
			for _, i := range slices.Backward(chosen) {
				patterns = slices.Delete(patterns, i, i+1)
			}
			patterns, sorted = append(patterns, fresh...), false
		}
	}
	return patterns
}

// choose returns a few indexes below count in rising order, low ones more often.
func (m *model) choose(count int) []int {
	var chosen []int
	for size := min(count, 2+m.random.IntN(3)); len(chosen) < size; {
		if i := int(math.Pow(m.random.Float64(), 3) * float64(count)); !slices.Contains(chosen, i) {
			chosen = append(chosen, i)
		}
	}
	slices.Sort(chosen)
	return chosen
}

// mergeWindow is how many partners each pattern tries.
const mergeWindow = 24

// merge joins two patterns wherever one bin for both costs nearly the same.
func (m *model) merge(patterns []*pattern) []*pattern {
	type merged struct {
		*pattern
		// base is the lowest price at which its items have been packed.
		base float64
	}
	var done, open []merged
	slices.SortStableFunc(patterns, func(a, b *pattern) int { return cmp.Compare(a.bin.Price, b.bin.Price) })
	for _, p := range patterns {
		next := merged{p, p.bin.Price}
		for i := len(open) - 1; i >= 0; i-- {
			base := next.base + open[i].base
			if both := m.combine(next.pattern, open[i].pattern); both != nil && both.bin.Price <= base*(1+m.nearTie)+tolerance {
				next, open = merged{both, min(base, both.bin.Price)}, slices.Delete(open, i, i+1)
				i = len(open)
			}
		}
		if open = append(open, next); len(open) > mergeWindow {
			done, open = append(done, open[0]), open[1:]
		}
	}
	patterns = patterns[:0]
	for _, p := range slices.Concat(done, open) {
		patterns = append(patterns, p.pattern)
	}
	return patterns
}

// combine returns one pattern with the contents of two, if there is one.
func (m *model) combine(a, b *pattern) *pattern {
	need := m.sizeOf(a.parts)
	addTo(need, m.sizeOf(b.parts), 1)
	if !slices.ContainsFunc(m.bins, func(b *bin) bool { return covers(b.Room, need) }) {
		return nil
	}
	parts := slices.Clone(a.parts)
	for _, p := range b.parts {
		parts = addPart(parts, p.class, p.count)
	}
	return m.cheapestWithRules(parts)
}
