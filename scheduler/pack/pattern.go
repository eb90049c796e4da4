package pack

import (
	"math"
	"slices"
)

// pattern is one way to fill a bin. It does not change once it is made.
type pattern struct {
	bin   *bin
	parts []part
}

type part struct{ class, count int }

func priceOf(patterns []*pattern) float64 {
	var sum float64
	for _, p := range patterns {
		sum += p.bin.Price
	}
	return sum
}

// worth sums the values of the pattern's items, given by class.
func (p *pattern) worth(values []float64) float64 {
	var sum float64
	for _, part := range p.parts {
		sum += values[part.class] * float64(part.count)
	}
	return sum
}

// times is how often demand has all that the pattern holds.
func (p *pattern) times(demand []int) int {
	times := math.MaxInt
	for _, part := range p.parts {
		times = min(times, demand[part.class]/part.count)
	}
	return times
}

// take removes the pattern's items from demand.
func (p *pattern) take(demand []int, times int) {
	for _, part := range p.parts {
		demand[part.class] -= part.count * times
	}
}

// trim returns the pattern without what demand does not have, in the cheapest bin, or nil if nothing is left.
func (m *model) trim(p *pattern, demand []int) *pattern {
	if p.times(demand) > 0 {
		return p
	}
	var parts []part
	for _, have := range p.parts {
		if count := min(have.count, demand[have.class]); count > 0 {
			parts = append(parts, part{have.class, count})
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return m.cheapest(parts)
}

func (m *model) sizeOf(parts []part) []float64 {
	size := make([]float64, m.dims)
	for _, p := range parts {
		addTo(size, m.classes[p.class].size, float64(p.count))
	}
	return size
}

// cheapest puts parts in the cheapest bin that holds them and is in their bin sets. It returns nil if there is none.
func (m *model) cheapest(parts []part) *pattern {
	need := m.sizeOf(parts)
	for _, b := range m.bins {
		m.work++
		if covers(b.Room, need) && !slices.ContainsFunc(parts, func(p part) bool { return !b.inSet[m.classes[p.class].binSet] }) {
			return &pattern{b, parts}
		}
	}
	return nil
}

// cheapestWithRules is like cheapest, but returns nil if the parts break each other's rules. No class may appear twice.
func (m *model) cheapestWithRules(parts []part) *pattern {
	var held tokens
	for _, p := range parts {
		c := m.classes[p.class]
		if p.count > min(c.maxPerBin, held.room(c.rules)) {
			return nil
		}
		held.add(c.rules, p.count)
	}
	return m.cheapest(parts)
}

func addPart(parts []part, class, count int) []part {
	if i := slices.IndexFunc(parts, func(p part) bool { return p.class == class }); i >= 0 {
		parts[i].count += count
		return parts
	}
	return append(parts, part{class, count})
}

// tokens holds, for each token in a bin, how many there are in Adds and the tightest bound in Max.
type tokens []Rule

// room is how many more items with these rules the bin may take.
func (ts tokens) room(rules []Rule) int {
	room := Unbounded
	for _, r := range rules {
		held, bound := 0, r.Max
		if i := ts.find(r.Token); i >= 0 {
			held, bound = ts[i].Adds, min(bound, ts[i].Max)
		}
		if held > bound {
			return 0
		}
		if r.Adds > 0 {
			room = min(room, (bound-held)/r.Adds)
		}
	}
	return room
}

func (ts *tokens) add(rules []Rule, count int) {
	for _, r := range rules {
		if i := ts.find(r.Token); i >= 0 {
			(*ts)[i] = Rule{r.Token, (*ts)[i].Adds + r.Adds*count, min((*ts)[i].Max, r.Max)}
		} else {
			*ts = append(*ts, Rule{r.Token, r.Adds * count, r.Max})
		}
	}
}

func (ts tokens) find(token int) int {
	return slices.IndexFunc(ts, func(r Rule) bool { return r.Token == token })
}

func covers(room, size []float64) bool {
	for d, need := range size {
		if need > room[d] {
			return false
		}
	}
	return true
}

// fits is how many of a size the room holds, up to most.
func fits(room, size []float64, most int) int {
	count := float64(most)
	for d, need := range size {
		if need*count > room[d] {
			count = math.Floor(room[d] / need)
		}
	}
	return int(count)
}

func addTo(sum, size []float64, times float64) {
	sum = sum[:len(size)]
	for d, value := range size {
		sum[d] += value * times
	}
}

func dot(a, b []float64) float64 {
	var sum float64
	for d, value := range a {
		sum += value * b[d]
	}
	return sum
}
