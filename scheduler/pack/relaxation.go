package pack

import "slices"

const (
	// worthwhile is the least ratio of worth to price at which a pattern enters the basis.
	worthwhile = 1.002
	// fillsPerPivot is how many bins are filled before the best new pattern enters.
	fillsPerPivot = 4
)

// relaxation covers a demand with fractions of patterns. It generates the patterns as it goes.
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
		start[row], needs[row] = r.column(m.alone(class, demand[class])), float64(demand[class])
	}
	r.lp = newSimplex(start, needs)
	for _, p := range known {
		if p = m.trim(p, demand); p != nil {
			r.spare = append(r.spare, r.column(p))
		}
	}
	return r
}

// alone returns the pattern of one class that costs the least for each item.
func (m *model) alone(class, demand int) *pattern {
	c := m.classes[class]
	most := min(demand, c.most, max(1, tokens(nil).room(c.rules)))
	var best *bin
	var bestCount int
	for _, b := range m.bins {
		if !b.admits[c.audience] {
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

// guide steers the search for patterns, and carries over from one relaxation to the next.
type guide struct {
	// centre is, by class, a steady estimate of the final duals. The duals themselves swing widely.
	centre []float64
	// promise is, by bin, the ratio of worth to price that a fill is expected to reach.
	promise []float64
	// prices are by dimension.
	prices []float64
}

func (m *model) newGuide(demand []int) *guide {
	prices := m.fluidPrices(demand)
	g := &guide{make([]float64, len(m.classes)), make([]float64, len(m.bins)), prices}
	for i, c := range m.classes {
		g.centre[i] = dot(c.size, prices)
	}
	for i, b := range m.bins {
		g.promise[i] = dot(b.Room, prices) / b.Price
	}
	return g
}

// nextBin returns the most promising of a few bins drawn at random.
func (r *relaxation) nextBin(g *guide) int {
	best := r.random.IntN(len(r.bins))
	for range int(r.smallShare(2) * float64(len(r.bins)) * 0.6) {
		if i := r.random.IntN(len(r.bins)); g.promise[i] > g.promise[best] {
			best = i
		}
	}
	return best
}

// optimise adds patterns until patience fills in a row bring nothing, or the work is spent.
func (r *relaxation) optimise(g *guide, patience, work int) {
	r.reuse()
	limit := r.work + work
	values := make([]float64, len(r.rows))
	for failed := 0; failed < patience && r.work < limit; {
		for range fillsPerPivot {
			// The longer nothing is found, the more the true duals count.
			trust := min(1, r.smallShare(3)*float64(max(1, failed-3)))
			for row, class := range r.rows {
				values[row] = trust*r.lp.duals[row] + (1-trust)*g.centre[class]
			}
			i := r.nextBin(g)
			parts, worth := r.fill(r.bins[i], values, g.prices)
			g.promise[i] = (g.promise[i] + worth/r.bins[i].Price) / 2
			if failed++; len(parts) == 0 {
				continue
			}
			if c := r.column(r.cheapest(slices.Clone(parts))); r.lp.worth(c) > worthwhile*c.price {
				r.spare, failed = append(r.spare, c), 0
			}
		}
		if failed < fillsPerPivot {
			r.reuse()
		}
		for row, class := range r.rows {
			g.centre[class] += (r.lp.duals[row] - g.centre[class]) / float64(len(r.rows)+4)
		}
	}
}

// reuse brings in spare columns, the best first, for as long as one pays.
func (r *relaxation) reuse() {
	r.lp.dropSurplus()
	for range 4*len(r.rows) + 8 {
		best, bestRatio := -1, worthwhile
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
