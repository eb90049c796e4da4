package pack

import "slices"

const (
	// minImprovement is the least ratio of worth to price at which a pattern enters the basis.
	minImprovement = 1.002
	// fillsPerPivot is how many bins are filled before the best new pattern enters.
	fillsPerPivot = 4
)

// relaxation is the linear relaxation of covering a demand with patterns, solved by column generation.
type relaxation struct {
	*model
	demand []int
	// rows lists the classes with demand, and rowOf is the reverse.
	rows  []int
	rowOf map[int]int
	lp    *simplex
	// spare are known columns outside the basis.
	spare []*column
}

func (m *model) relax(demand []int, known []*pattern) *relaxation {
	r := &relaxation{model: m, demand: demand, rowOf: map[int]int{}}
	for class, count := range demand {
		if count > 0 {
			r.rowOf[class], r.rows = len(r.rows), append(r.rows, class)
		}
	}
	start, needs := make([]*column, len(r.rows)), make([]float64, len(r.rows))
	for row, class := range r.rows {
		start[row], needs[row] = r.column(m.singleClassPattern(class, demand[class])), float64(demand[class])
	}
	r.lp = newSimplex(start, needs)
	for _, p := range known {
		if p = m.trim(p, demand); p != nil {
			r.spare = append(r.spare, r.column(p))
		}
	}
	return r
}

// singleClassPattern returns the pattern of one class that costs the least for each item.
func (m *model) singleClassPattern(class, demand int) *pattern {
	c := m.classes[class]
	most := min(demand, c.maxPerBin, max(1, tokens(nil).room(c.rules)))
	var best *bin
	var bestCount int
	for _, b := range m.bins {
		if !b.inSet[c.binSet] {
			continue
		}
		count := fits(b.Room, c.size, most)
		if count > 0 && (best == nil || b.Price*float64(bestCount) < best.Price*float64(count)) {
			best, bestCount = b, count
		}
		if m.work++; count == most {
			break
		}
	}
	return &pattern{best, []part{{class, bestCount}}}
}

func (r *relaxation) column(p *pattern) *column {
	c := &column{price: p.bin.Price, pattern: p, entries: make([]coefficient, len(p.parts))}
	for i, part := range p.parts {
		c.entries[i] = coefficient{r.rowOf[part.class], float64(part.count)}
	}
	return c
}

// searchState steers the search for patterns, and carries over from one relaxation to the next.
type searchState struct {
	// smoothedDuals is, by class, a steady estimate of the final duals. The duals themselves swing widely.
	smoothedDuals []float64
	// expectedYield is, by bin, the ratio of worth to price that a fill is expected to reach.
	expectedYield []float64
	// prices are by dimension.
	prices []float64
}

func (m *model) newSearchState(demand []int) *searchState {
	prices := m.dimensionPrices(demand)
	state := &searchState{make([]float64, len(m.classes)), make([]float64, len(m.bins)), prices}
	for i, c := range m.classes {
		state.smoothedDuals[i] = dot(c.size, prices)
	}
	for i, b := range m.bins {
		state.expectedYield[i] = dot(b.Room, prices) / b.Price
	}
	return state
}

// nextBin returns the most promising of a few bins drawn at random.
func (r *relaxation) nextBin(state *searchState) int {
	best := r.random.IntN(len(r.bins))
	for range int(r.skewedRandom(2) * float64(len(r.bins)) * 0.6) {
		if i := r.random.IntN(len(r.bins)); state.expectedYield[i] > state.expectedYield[best] {
			best = i
		}
	}
	return best
}

// optimise adds patterns until maxFailures fills in a row bring nothing, or the work is spent.
func (r *relaxation) optimise(state *searchState, maxFailures, work int) {
	r.reuse()
	limit := r.work + work
	values := make([]float64, len(r.rows))
	for failed := 0; failed < maxFailures && r.work < limit; {
		for range fillsPerPivot {
			// The longer nothing is found, the more the true duals count.
			trust := min(1, r.skewedRandom(3)*float64(max(1, failed-3)))
			for row, class := range r.rows {
				values[row] = trust*r.lp.duals[row] + (1-trust)*state.smoothedDuals[class]
			}
			i := r.nextBin(state)
			parts, worth := r.fill(r.bins[i], values, state.prices)
			state.expectedYield[i] = (state.expectedYield[i] + worth/r.bins[i].Price) / 2
			if failed++; len(parts) == 0 {
				continue
			}
			if c := r.column(r.cheapest(slices.Clone(parts))); r.lp.worth(c) > minImprovement*c.price {
				r.spare, failed = append(r.spare, c), 0
			}
		}
		if failed < fillsPerPivot {
			r.reuse()
		}
		for row, class := range r.rows {
			state.smoothedDuals[class] += (r.lp.duals[row] - state.smoothedDuals[class]) / float64(len(r.rows)+4)
		}
	}
}

// reuse brings in spare columns, the best first, for as long as one pays.
func (r *relaxation) reuse() {
	r.lp.dropSurplus()
	for range 4*len(r.rows) + 8 {
		best, bestRatio := -1, minImprovement
		for i, c := range r.spare {
			if ratio := r.lp.worth(c) / c.price; ratio > bestRatio {
				best, bestRatio = i, ratio
			}
		}
		r.work += len(r.spare)
		if best < 0 {
			break
		}
		if left := r.lp.enter(r.spare[best]); left != nil && left.pattern != nil {
			r.spare[best] = left
		} else {
			r.spare = slices.Delete(r.spare, best, best+1)
		}
	}
	if keep := len(r.rows) + 16; len(r.spare) > 2*keep {
		r.spare = slices.Delete(r.spare, 0, len(r.spare)-keep)
	}
	r.work, r.lp.work = r.work+r.lp.work, 0
}

// values returns the dual price of each class.
func (r *relaxation) values() []float64 {
	values := make([]float64, len(r.classes))
	for row, class := range r.rows {
		values[class] = r.lp.duals[row]
	}
	return values
}

// cost is the price of the fractional solution.
func (r *relaxation) cost() float64 {
	var sum float64
	for i, c := range r.lp.basis {
		sum += c.price * r.lp.amounts[i]
	}
	return sum
}
