package scheduler

import (
	"math"
	"slices"
)

// CostEstimate is a quick guess, in USD per hour, at what a node's pods would cost on new machines. It
// knows their requests and selectors, and none of their other rules.
type CostEstimate struct {
	// Packed is their share of full machines, and Alone the price of one machine for them all. Either is
	// infinite if there is no such machine.
	Packed, Alone float64
}

// EstimateCost guesses at the cost of a node's pods.
func (t *Trial) EstimateCost(node *Node) CostEstimate {
	var load amounts
	var reaches []*reach
	for _, p := range t.movers[t.e.byName[node.Name]] {
		load.add(&p.Shape.requests, 1)
		if r := p.kind.hard.reach; !slices.Contains(reaches, r) {
			reaches = append(reaches, r)
		}
	}
	a := CostEstimate{math.Inf(1), math.Inf(1)}
	for _, s := range t.e.sites {
		var last *machine
		for _, o := range s.stock {
			if o.machine == last {
				continue
			}
			share := shareOf(&load, &o.machine.allocatable, &s.overhead)
			packed, alone := o.Price*share < a.Packed, share <= 1 && o.Price < a.Alone
			if (packed || alone) && (!t.e.inStock(o) || slices.ContainsFunc(reaches, func(r *reach) bool { return !r.allows(s.template, o) })) {
				continue
			}
			if last = o.machine; packed {
				a.Packed = o.Price * share
			}
			if alone {
				a.Alone = o.Price
			}
		}
	}
	return a
}

// shareOf returns how many machines a load fills, going by its scarcest resource.
func shareOf(load, allocatable, overhead *amounts) (share float64) {
	for i, value := range load.common {
		if value > 0 {
			share = max(share, float64(value)/float64(max(0, allocatable.common[i]-overhead.common[i])))
		}
	}
	for _, other := range load.other {
		if other.value > 0 {
			share = max(share, float64(other.value)/float64(allocatable.getOther(other.name)))
		}
	}
	return share
}
