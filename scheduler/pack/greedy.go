package pack

import (
	"cmp"
	"math"
	"slices"
)

const (
	// tailRows is how many classes the greedy method leaves to the linear program.
	tailRows = 24
	// tailEffort is the most work that those get.
	tailEffort = 4_000_000
	// bestBins is how many of the bins with the most room for their price are tried for each load.
	bestBins = 4
)

// greedy packs many classes. It prices each dimension by what the demand would cost as a fluid, and
// fills the bins that give the most for their price.
type greedy struct {
	*model
	demand  []int
	shelves []*shelf
	// prices are by dimension, and ranked holds the bins by room for their price.
	prices []float64
	ranked []*bin
	// turn rotates one more bin into the trials, and winner stays in them.
	turn   int
	winner *bin
}

// fillGreedily takes patterns out of demand until few classes are left.
func (m *model) fillGreedily(demand []int) []*pattern {
	g := &greedy{model: m, demand: demand, ranked: slices.Clone(m.bins)}
	g.reprice()
	g.shelves = g.shelve()
	bySize := make([]int, len(m.classes))
	for i := range bySize {
		bySize[i] = i
	}
	slices.SortStableFunc(bySize, func(a, b int) int { return cmp.Compare(g.value(b), g.value(a)) })
	var patterns []*pattern
	left := len(m.classes)
	for pricedAt := left; left > tailRows; {
		for demand[bySize[0]] == 0 {
			bySize = bySize[1:]
		}
		p := g.bestAround(bySize[0])
		times := p.times(demand)
		p.take(demand, times)
		patterns = append(patterns, slices.Repeat([]*pattern{p}, times)...)
		for _, part := range p.parts {
			if demand[part.class] == 0 {
				left--
			}
		}
		if left < pricedAt*9/10 {
			g.reprice()
			g.shelves, pricedAt = g.shelve(), left
		}
	}
	return patterns
}

func (g *greedy) value(class int) float64 { return dot(g.classes[class].size, g.prices) }

func (g *greedy) reprice() {
	g.prices = g.fluidPrices(g.demand)
	slices.SortStableFunc(g.ranked, func(a, b *bin) int {
		return cmp.Compare(dot(b.Room, g.prices)/b.Price, dot(a.Room, g.prices)/a.Price)
	})
}

// bestAround fills a few bins, each starting with one item of a class, and returns the best value for money.
func (g *greedy) bestAround(seed int) *pattern {
	c := g.classes[seed]
	var able []*bin
	for _, b := range g.ranked {
		if b.admits[c.audience] && covers(b.Room, c.size) {
			able = append(able, b)
		}
	}
	trials := slices.Clone(able[:min(bestBins, len(able))])
	g.turn++
	for _, b := range []*bin{able[g.turn%len(able)], g.winner} {
		if slices.Contains(able, b) && !slices.Contains(trials, b) {
			trials = append(trials, b)
		}
	}
	var best *pattern
	bestRatio := math.Inf(-1)
	for _, b := range trials {
		p := g.cheapest(g.fillAround(b, seed))
		var worth float64
		for _, part := range p.parts {
			worth += g.value(part.class) * float64(part.count)
		}
		if worth/p.bin.Price > bestRatio {
			best, bestRatio = p, worth/p.bin.Price
		}
	}
	g.winner = best.bin
	return best
}

// fillAround adds, again and again, the large item that is best aligned with the room that is left.
func (g *greedy) fillAround(b *bin, seed int) []part {
	l := &loading{greedy: g, free: slices.Clone(b.Room), taken: map[int]int{}}
	shelves := slices.DeleteFunc(slices.Clone(g.shelves), func(s *shelf) bool { return !b.admits[s.audience] })
	for next := seed; next >= 0; {
		l.add(next)
		next = -1
		var best float64
		shelves = slices.DeleteFunc(shelves, func(s *shelf) bool {
			class := s.largest(l)
			if class < 0 {
				return true
			}
			if score := l.score(b, class); score >= best {
				next, best = class, score
			}
			return false
		})
	}
	for _, p := range l.parts {
		g.demand[p.class] += p.count
	}
	return l.parts
}

// loading is a bin being filled. Its items are out of the demand for the time being.
type loading struct {
	*greedy
	free  []float64
	parts []part
	// taken indexes parts by class.
	taken map[int]int
	held  tokens
}

// room is how many of a class can still be added.
func (l *loading) room(class int) int {
	c := l.classes[class]
	if l.demand[class] == 0 || !covers(l.free, c.size) {
		return 0
	}
	most := c.most
	if most != Unbounded {
		if i, ok := l.taken[class]; ok {
			most -= l.parts[i].count
		}
	}
	return min(l.demand[class], most, l.held.room(c.rules))
}

func (l *loading) add(class int) {
	c := l.classes[class]
	count := max(1, min(l.room(class), fits(l.free, c.size, Unbounded)/4))
	if _, ok := l.taken[class]; !ok {
		l.taken[class], l.parts = len(l.parts), append(l.parts, part{class, 0})
	}
	l.parts[l.taken[class]].count += count
	l.demand[class] -= count
	l.held.add(c.rules, count)
	addTo(l.free, c.size, -float64(count))
}

// score is an item's value times a high power of the cosine between it and the free room, with each
// dimension measured in bins and weighted by its price.
func (l *loading) score(b *bin, class int) float64 {
	var both, item, free, value float64
	for d, size := range l.classes[class].size {
		weight := l.prices[d] / max(b.Room[d], 1)
		both += weight * size * l.free[d]
		item += weight * size * size
		free += weight * l.free[d] * l.free[d]
		value += size * l.prices[d]
	}
	aligned := both * both / (item * free)
	aligned *= aligned
	aligned *= aligned
	return value * aligned * aligned
}
