package pack

import (
	"cmp"
	"math"
	"slices"
)

const (
	// tailClasses is how many classes the greedy method leaves to the linear program.
	tailClasses = 24
	// tailEffort is the most work that those get.
	tailEffort = 4_000_000
	// bestBins is how many of the bins with the most room for their price are tried for each load.
	bestBins = 4
)

// greedy packs many classes. It gives each dimension a price, and fills the bins that have the most room for their price.
type greedy struct {
	*model
	demand  []int
	buckets []*bucket
	// prices are by dimension, and ranked holds the bins by room for their price.
	prices []float64
	ranked []*bin
	// turn rotates one more bin into those that are tried. lastBest is always among them.
	turn     int
	lastBest *bin
}

// fillGreedily takes patterns out of demand until few classes are left.
func (m *model) fillGreedily(demand []int) []*pattern {
	g := &greedy{model: m, demand: demand, ranked: slices.Clone(m.bins)}
	g.reprice()
	g.buckets = g.makeBuckets()
	bySize := make([]int, len(m.classes))
	for i := range bySize {
		bySize[i] = i
	}
	slices.SortStableFunc(bySize, func(a, b int) int { return cmp.Compare(g.value(b), g.value(a)) })
	var patterns []*pattern
	left := len(m.classes)
	for pricedAt := left; left > tailClasses; {
		for demand[bySize[0]] == 0 {
			bySize = bySize[1:]
		}
		p := g.bestPatternWith(bySize[0])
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
			g.buckets, pricedAt = g.makeBuckets(), left
		}
	}
	return patterns
}

func (g *greedy) value(class int) float64 { return dot(g.classes[class].size, g.prices) }

func (g *greedy) reprice() {
	g.prices = g.dimensionPrices(g.demand)
	slices.SortStableFunc(g.ranked, func(a, b *bin) int {
		return cmp.Compare(dot(b.Room, g.prices)/b.Price, dot(a.Room, g.prices)/a.Price)
	})
}

// bestPatternWith fills a few bins, each starting with one item of a class, and returns the best value for money.
func (g *greedy) bestPatternWith(seed int) *pattern {
	c := g.classes[seed]
	var fitting []*bin
	for _, b := range g.ranked {
		if b.inSet[c.binSet] && covers(b.Room, c.size) {
			fitting = append(fitting, b)
		}
	}
	trials := slices.Clone(fitting[:min(bestBins, len(fitting))])
	g.turn++
	for _, b := range []*bin{fitting[g.turn%len(fitting)], g.lastBest} {
		if slices.Contains(fitting, b) && !slices.Contains(trials, b) {
			trials = append(trials, b)
		}
	}
	var best *pattern
	bestRatio := math.Inf(-1)
	for _, b := range trials {
		p := g.cheapest(g.fillFrom(b, seed))
		var worth float64
		for _, part := range p.parts {
			worth += g.value(part.class) * float64(part.count)
		}
		if worth/p.bin.Price > bestRatio {
			best, bestRatio = p, worth/p.bin.Price
		}
	}
	g.lastBest = best.bin
	return best
}

// fillFrom adds, again and again, the large item that is best aligned with the room that is left.
func (g *greedy) fillFrom(b *bin, seed int) []part {
	open := &openBin{greedy: g, free: slices.Clone(b.Room), taken: map[int]int{}}
	buckets := slices.DeleteFunc(slices.Clone(g.buckets), func(bk *bucket) bool { return !b.inSet[bk.binSet] })
	for next := seed; next >= 0; {
		open.add(next)
		next = -1
		var best float64
		buckets = slices.DeleteFunc(buckets, func(bk *bucket) bool {
			class := bk.largest(open)
			if class < 0 {
				return true
			}
			if score := open.score(b, class); score >= best {
				next, best = class, score
			}
			return false
		})
	}
	for _, p := range open.parts {
		g.demand[p.class] += p.count
	}
	return open.parts
}

// openBin is a bin being filled. Its items are out of the demand for the time being.
type openBin struct {
	*greedy
	free  []float64
	parts []part
	// taken indexes parts by class.
	taken map[int]int
	held  tokens
}

// room is how many of a class can still be added.
func (o *openBin) room(class int) int {
	c := o.classes[class]
	if o.demand[class] == 0 || !covers(o.free, c.size) {
		return 0
	}
	most := c.maxPerBin
	if most != Unbounded {
		if i, ok := o.taken[class]; ok {
			most -= o.parts[i].count
		}
	}
	return min(o.demand[class], most, o.held.room(c.rules))
}

func (o *openBin) add(class int) {
	c := o.classes[class]
	count := max(1, min(o.room(class), fits(o.free, c.size, Unbounded)/4))
	if _, ok := o.taken[class]; !ok {
		o.taken[class], o.parts = len(o.parts), append(o.parts, part{class, 0})
	}
	o.parts[o.taken[class]].count += count
	o.demand[class] -= count
	o.held.add(c.rules, count)
	addTo(o.free, c.size, -float64(count))
}

// score is an item's value times a high power of the cosine between it and the free room, with each
// dimension measured in bins and weighted by its price.
func (o *openBin) score(b *bin, class int) float64 {
	var both, item, free, value float64
	for d, size := range o.classes[class].size {
		weight := o.prices[d] / max(b.Room[d], 1)
		both += weight * size * o.free[d]
		item += weight * size * size
		free += weight * o.free[d] * o.free[d]
		value += size * o.prices[d]
	}
	aligned := both * both / (item * free)
	aligned *= aligned
	aligned *= aligned
	return value * aligned * aligned
}
