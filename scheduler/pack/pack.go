// Package pack fills priced bins with items at a low total price. It knows nothing of Kubernetes.
// Every search is bounded by work done, so the same problem always gives the same loads.
package pack

import (
	"math"
	"slices"
)

// Problem is what to pack, and into what. Any number of each bin can be had.
type Problem struct {
	Bins  []Bin
	Items []Item
	// BinSets are sets of bins, each with one flag for every bin. An item may go only into the bins of its BinSet.
	BinSets [][]bool
	// NearTie is the largest share of the price that is paid to get fewer bins.
	NearTie float64
	// Quick spends a fraction of the usual work, for a problem that is one of many tries.
	Quick bool
}

// Bin is a kind of container. Its room has as many dimensions as each item's size.
type Bin struct {
	Price float64
	Room  []float64
}

// Item is a number of equal things. Sizes are whole numbers, and at least one is positive.
type Item struct {
	Size   []float64
	Count  int
	BinSet int
	Rules  []Rule
}

// Rule keeps items apart. A Token names a count that each bin has. Each unit of the item raises that count by Adds,
// and may be in a bin only if the count, with its own share, is at most Max.
type Rule struct {
	Token, Adds, Max int
}

// Unbounded is the Max of an item that only adds tokens.
const Unbounded = math.MaxInt32

// Load is one filled bin.
type Load struct {
	Bin   int
	Parts []Part
}

// Part is how many of an item a load holds.
type Part struct {
	Item, Count int
}

// Solve packs every item that fits a bin.
func Solve(problem Problem) []Load {
	var loads []Load
	for _, m := range models(problem) {
		loads = append(loads, m.loads(m.solve())...)
	}
	return loads
}

const (
	// maxRows is the most classes that the linear program takes on.
	maxRows = 320
	// nearBound is the ratio to the lower bound at which the greedy method's result is good enough.
	nearBound = 1.008
)

// solve packs greedily where classes are many, by linear programming where they are few, and both ways
// in between, since either can win.
func (m *model) solve() []*pattern {
	demand, items := make([]int, len(m.classes)), 0
	for i, c := range m.classes {
		demand[i], items = c.demand, items+c.demand
	}
	effort, values := m.effort(items), m.newSearchState(demand).smoothedDuals
	var bound float64
	for i, count := range demand {
		bound += values[i] * float64(count)
	}
	var best []*pattern
	if len(m.classes) > tailClasses {
		rest := slices.Clone(demand)
		best = m.fillGreedily(rest)
		tail, _ := m.packByLP(rest, min(effort/4, tailEffort))
		best = append(best, tail...)
	}
	if best == nil || len(m.classes) <= maxRows && priceOf(best) > bound*nearBound {
		if patterns, duals := m.packByLP(demand, effort); best == nil || priceOf(patterns) < priceOf(best) {
			best, values = patterns, duals
		}
	}
	if m.quick {
		return m.merge(best)
	}
	return m.merge(m.improve(best, values, min(effort/4, tailEffort)))
}

// effort is the work, in steps of an inner loop, that so many items deserve. It grows a little slower
// than their number.
func (m *model) effort(items int) int {
	const least, perItem, most = 400e3, 12e3, 120e6
	if m.quick {
		return int(m.share * least / 10)
	}
	return int(m.share * min(most, least+perItem*math.Pow(float64(items)/m.share, 0.85)))
}
