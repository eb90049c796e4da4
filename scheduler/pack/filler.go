package pack

import (
	"math"
	"slices"
)

// filler is the scratch space of fill.
type filler struct {
	candidates, open []candidate
	free, weights    []float64
	scarcity         []float64
	parts            []part
	held             tokens
}

// candidate is a class that may go into the bin being filled.
type candidate struct {
	size  []float64
	class int
	// left is how many more the bin may take.
	left int
	// priority is value with random noise and a bonus for large items.
	value, priority float64
}

// fill looks for the contents of a bin that are worth the most, given values by row. It picks, again
// and again, the class with the most value for its share of the room that is left. Each fill is
// perturbed in its own way. The parts are good until the next call.
func (r *relaxation) fill(b *bin, values, prices []float64) (parts []part, worth float64) {
	m, f := r.model, &r.filler
	f.parts, f.held, f.free = f.parts[:0], f.held[:0], append(f.free[:0], b.Room...)
	r.findCandidates(b, values)
	f.weights, f.scarcity = f.weights[:0], slices.Grow(f.scarcity[:0], m.dims)[:m.dims]
	jitter := 0.5 * m.skewedRandom(2)
	for d, room := range b.Room {
		f.weights = append(f.weights, prices[d]*room/b.Price+jitter*m.skewedRandom(2))
	}
	f.open = append(f.open[:0], f.candidates...)
	for best := m.pick(); best != nil; best = m.pick() {
		rules := m.classes[best.class].rules
		count := fits(f.free, best.size, min(best.left, f.held.room(rules)))
		if count == 0 {
			best.left = 0
			continue
		}
		// Taking only half of what fits lets the next pick balance the dimensions.
		count = min(count, (fits(f.free, best.size, Unbounded)+1)/2)
		best.left -= count
		worth += best.value * float64(count)
		f.parts = addPart(f.parts, best.class, count)
		f.held.add(rules, count)
		addTo(f.free, best.size, -float64(count))
	}
	worth += m.exchange()
	return f.parts, worth
}

func (r *relaxation) findCandidates(b *bin, values []float64) {
	var total float64
	for row, class := range r.rows {
		total += values[row] * float64(r.demand[class])
	}
	// A pattern with a rare class in it can be used only a few times, and so moves the solution little.
	// Some fills therefore take only what there is enough of to repeat them.
	repeats := max(1, int(0.3*math.Pow(max(1, total/b.Price), r.random.Float64())))
	noise, sizeBonus := 0.6*r.skewedRandom(2), 0.5*r.skewedRandom(1)
	f := &r.filler
	f.candidates = f.candidates[:0]
	for row, i := range r.rows {
		c, value := r.classes[i], values[row]
		if r.demand[i] >= repeats && value > tolerance && b.inSet[c.binSet] && covers(b.Room, c.size) {
			priority := value * (1 + noise*r.random.Float64() + sizeBonus*math.Sqrt(value/b.Price))
			f.candidates = append(f.candidates, candidate{c.size, i, min(c.maxPerBin, r.demand[i]/repeats), value, priority})
		}
	}
	r.work += len(r.rows)
}

// skewedRandom draws a number between 0 and 1, the nearer to 0 the more factors it has.
func (m *model) skewedRandom(factors int) float64 {
	share := 1.0
	for range factors {
		share *= m.random.Float64()
	}
	return share
}

// pick returns the best candidate that fits, and forgets those that do not.
func (m *model) pick() *candidate {
	f := &m.filler
	for d, free := range f.free {
		f.scarcity[d] = f.weights[d] / max(free, 1)
	}
	m.work += len(f.open)
	best, bestPriority, bestCost := -1, 0.0, 1.0
	for i := 0; i < len(f.open); {
		c := &f.open[i]
		if c.left == 0 || !covers(f.free, c.size) {
			f.open[i] = f.open[len(f.open)-1]
			f.open = f.open[:len(f.open)-1]
			continue
		}
		if cost := dot(c.size, f.scarcity); c.priority*bestCost > bestPriority*cost {
			best, bestPriority, bestCost = i, c.priority, cost
		}
		i++
	}
	if best < 0 {
		return nil
	}
	return &f.open[best]
}

// exchange makes the best swap of one item for some of another class, and returns the gain.
func (m *model) exchange() float64 {
	f := &m.filler
	for i := range f.candidates {
		c := &f.candidates[i]
		for _, p := range f.parts {
			if p.class == c.class {
				c.left -= p.count
			}
		}
	}
	var gain float64
	var out int
	var in part
	for _, old := range f.candidates {
		j := slices.IndexFunc(f.parts, func(p part) bool { return p.class == old.class })
		if j < 0 {
			continue
		}
		addTo(f.free, old.size, 1)
		for i := range f.candidates {
			c := &f.candidates[i]
			if c.class == old.class || c.value*float64(c.left) <= old.value+gain || !covers(f.free, c.size) {
				continue
			}
			count := fits(f.free, c.size, min(c.left, f.held.room(m.classes[c.class].rules)))
			if more := c.value*float64(count) - old.value; more > gain {
				gain, out, in = more, j, part{c.class, count}
			}
		}
		addTo(f.free, old.size, -1)
		m.work += len(f.candidates)
	}
	if gain > 0 {
		f.parts[out].count--
		f.parts = slices.DeleteFunc(addPart(f.parts, in.class, in.count), func(p part) bool { return p.count == 0 })
	}
	return gain
}
