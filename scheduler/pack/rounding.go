package pack

import (
	"cmp"
	"math"
	"slices"
)

// packByLP covers a demand with whole patterns: it solves the relaxation, rounds part of the solution, and solves
// again for the rest. It uses up demand, and also returns each class's first dual price.
func (m *model) packByLP(demand []int, effort int) (patterns []*pattern, values []float64) {
	var known, finished []*pattern
	var firstRows int
	state := m.newSearchState(demand)
	for {
		r := m.relax(demand, known)
		if len(r.rows) == 0 {
			break
		}
		if values == nil {
			r.optimise(state, len(m.bins)+len(r.rows), effort/2)
			firstRows = len(r.rows)
			values = r.values()
		} else {
			r.optimise(state, 16+len(r.rows)/2, effort/30*len(r.rows)/firstRows)
		}
		if last := r.allInOne(); last != nil {
			if all := append(slices.Clone(patterns), last); finished == nil || priceOf(all) < priceOf(finished) {
				finished = all
			}
			if last.bin.Price <= r.cost()*minImprovement {
				return finished, values
			}
		}
		patterns, known = append(patterns, r.round()...), r.patterns()
	}
	if finished != nil && priceOf(finished) <= priceOf(patterns) {
		return finished, values
	}
	return patterns, values
}

// allInOne returns one pattern for the whole demand, if there is one.
func (r *relaxation) allInOne() *pattern {
	parts := make([]part, len(r.rows))
	for row, class := range r.rows {
		parts[row] = part{class, r.demand[class]}
	}
	return r.cheapestWithRules(parts)
}

func (r *relaxation) patterns() []*pattern {
	var patterns []*pattern
	for _, c := range slices.Concat(r.spare[max(0, len(r.spare)-len(r.rows)/2):], r.lp.basis) {
		if c.pattern != nil {
			patterns = append(patterns, c.pattern)
		}
	}
	return patterns
}

// round takes at least one whole pattern out of the demand: the whole parts of the solution, or else
// some of the patterns that it uses most.
func (r *relaxation) round() []*pattern {
	var used []int
	var bins float64
	for i, c := range r.lp.basis {
		if c.pattern != nil {
			used, bins = append(used, i), bins+r.lp.amounts[i]
		}
	}
	slices.SortStableFunc(used, func(a, b int) int { return cmp.Compare(r.lp.amounts[b], r.lp.amounts[a]) })
	batch := int(bins / 6)
	if len(r.classes) > fewRows {
		// Each further relaxation is dear here, and larger steps cost next to nothing in price.
		batch = int(bins / 3)
	}
	var taken []*pattern
	for _, i := range used {
		p, times := r.lp.basis[i].pattern, int(math.Floor(r.lp.amounts[i]+1e-6))
		if times == 0 && (len(taken) == 0 || len(taken) < batch && r.lp.amounts[i] > 0.4) {
			times = 1
		}
		times = min(times, p.times(r.demand))
		p.take(r.demand, times)
		taken = append(taken, slices.Repeat([]*pattern{p}, times)...)
	}
	if len(taken) == 0 {
		// Rounding errors left no pattern in the basis.
		taken = append(taken, r.singleClassPattern(r.rows[0], r.demand[r.rows[0]]))
		taken[0].take(r.demand, 1)
	}
	return taken
}
