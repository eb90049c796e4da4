package scheduler

import (
	"math"
	"slices"
)

// CostEstimate is a quick guess, in USD per hour, at what a node's pods would cost on new machines. It
// knows their requests and selectors, and none of their other rules.
type CostEstimate struct {
	// Packed is their share of full machines, and Alone the price of one machine for them all, which an unused
	// commitment may cover. Either is infinite if there is no such machine.
	Packed, Alone float64
	// Prepaid is the part of the node's price that would still be paid without it.
	Prepaid float64
}

// EstimateCost guesses at the cost of a node's pods.
func (t *Trial) EstimateCost(node *Node) CostEstimate {
	var load resourceVector
	var constraints []*nodeConstraint
	for _, p := range t.movable[t.e.byName[node.Name]] {
		load.add(&p.Shape.requests, 1)
		if constraint := p.class.hard.constraint; !slices.Contains(constraints, constraint) {
			constraints = append(constraints, constraint)
		}
	}
	cost := CostEstimate{math.Inf(1), math.Inf(1), t.e.coverage.covered()}
	t.e.coverage.addNode(node, -1)
	cost.Prepaid -= t.e.coverage.covered()
	t.e.coverage.addNode(node, 1)
	for _, group := range t.e.groups {
		var last *instanceType
		for _, o := range group.members {
			if o.instanceType == last {
				continue
			}
			share := machinesFilled(&load, &o.instanceType.allocatable, &group.overhead)
			price := o.priceAt(group.overhead.common[cpu] + int64(float64(load.common[cpu])/max(share, 1e-9)))
			single := o.priceAt(group.overhead.common[cpu] + load.common[cpu])
			packed, alone := !o.prepaid && price*share < cost.Packed, share <= 1 && single < cost.Alone
			forbids := func(constraint *nodeConstraint) bool { return !constraint.allowsOffer(group.labelVariant, o) }
			if (packed || alone) && (!t.e.inStock(o) || slices.ContainsFunc(constraints, forbids)) {
				continue
			}
			if !o.prepaid {
				last = o.instanceType
			}
			if packed {
				cost.Packed = price * share
			}
			if alone {
				cost.Alone = single
			}
		}
	}
	return cost
}

// machinesFilled returns how many machines a load fills, going by its scarcest resource.
func machinesFilled(load, allocatable, overhead *resourceVector) (share float64) {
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
