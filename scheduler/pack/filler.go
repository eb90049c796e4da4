package pack

import "slices"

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
	// appeal is value with some noise, so that repeated fills differ.
	value, appeal float64
}

// fill looks for the contents of a bin that are worth the most. It picks, again and again, the class
// with the most value for its share of the room that is left. The parts are good until the next call.
func (m *model) fill(b *bin, rows []int, demand []int, duals []float64) (parts []part, worth float64) {
	f := &m.filler
	f.candidates, f.parts, f.held = f.candidates[:0], f.parts[:0], f.held[:0]
	f.free = append(f.free[:0], b.Room...)
	noise := 0.3 * m.random.Float64() * m.random.Float64()
	for row, i := range rows {
		if c := m.classes[i]; duals[row] > tolerance && b.admits[c.audience] && covers(b.Room, c.size) {
			f.candidates = append(f.candidates, candidate{c.size, i, min(c.most, demand[i]), duals[row], duals[row] * (1 + noise*m.random.Float64())})
		}
	}
	m.work += len(rows)
	f.weights, f.scarcity = f.weights[:0], slices.Grow(f.scarcity[:0], m.dims)[:m.dims]
	for range m.dims {
		u := m.random.Float64()
		f.weights = append(f.weights, 0.01+u*u)
	}
	f.open = append(f.open[:0], f.candidates...)
	for best := m.pick(); best != nil; best = m.pick() {
		rules := m.classes[best.class].rules
		count := fits(f.free, best.size, min(best.left, f.held.room(rules)))
		if count == 0 {
			best.left = 0
			continue
		}
		// Taking half lets the next pick answer what this one uses up.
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

// pick returns the best candidate that fits, and forgets those that do not.
func (m *model) pick() *candidate {
	f := &m.filler
	for d, free := range f.free {
		f.scarcity[d] = f.weights[d] / max(free, 1)
	}
	m.work += len(f.open)
	best, bestAppeal, bestCost := -1, 0.0, 1.0
	for i := 0; i < len(f.open); {
		c := &f.open[i]
		if c.left == 0 || !covers(f.free, c.size) {
			f.open[i] = f.open[len(f.open)-1]
			f.open = f.open[:len(f.open)-1]
			continue
		}
		if cost := dot(c.size, f.scarcity); c.appeal*bestCost > bestAppeal*cost {
			best, bestAppeal, bestCost = i, c.appeal, cost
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
