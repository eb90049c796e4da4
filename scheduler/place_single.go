package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// placeOneByOne places pods one by one, each where it adds the least to the price. It knows every rule,
// and serves the pods that packing in bulk cannot.
func (e *engine) placeOneByOne(pods []*pendingPod) {
	for _, h := range e.planned() {
		h.maxAllocatable = nil
	}
	placeQueues(interleaveAffinity(e.queues(pods, false)), func(q *podQueue, p *pendingPod) bool {
		if e.placeOn(e.hosts, q, p) {
			return true
		}
		purchases := e.purchases(q.class)
		slices.SortStableFunc(purchases, q.class.comparePurchases)
		if len(purchases) > 0 && (e.grow(q, p, purchases[0].priceFor(q.class)) || e.buy(purchases, p, q.class)) {
			return true
		}
		q.growable, q.growableSeen = nil, 0
		return e.grow(q, p, math.Inf(1))
	})
}

// comparePurchases prefers the pool of higher weight, then the lower skew, then a group that already has pods to share
// nodes with, then the lower price.
func (pc *podClass) comparePurchases(a, b purchase) int {
	return cmp.Or(
		cmp.Compare(b.Spec.Weight, a.Spec.Weight),
		cmp.Compare(pc.skewAt(&a.location), pc.skewAt(&b.location)),
		cmp.Compare(min(1, b.podsOnPlaceholder()), min(1, a.podsOnPlaceholder())),
		cmp.Compare(a.priceFor(pc), b.priceFor(pc)),
	)
}

// buy plans a node for the pod with the first purchase that its rules allow.
func (e *engine) buy(purchases []purchase, p *pendingPod, class *podClass) bool {
	before := e.checkpoint()
	for _, candidate := range purchases {
		if h := e.addPlanned(candidate.offerGroup); h.hasNoConflict(class) && h.meetsSpreadAndAffinity(class) {
			if e.place(h, p, class); e.trySetOffer(h, candidate.offer) {
				return true
			}
		}
		e.undo(before)
	}
	return false
}

// grow gives a planned node another machine that also holds the pod, if that costs at most budget more.
func (e *engine) grow(q *podQueue, p *pendingPod, budget float64) bool {
	planned := e.planned()
	q.growable, q.growableSeen = append(q.growable, planned[q.growableSeen:]...), len(planned)
	found := false
	q.growable = slices.DeleteFunc(q.growable, func(h *host) bool {
		if found || !h.meetsSpreadAndAffinity(q.class) {
			return false
		}
		found = e.growHost(h, p, q.class, budget)
		return !found
	})
	return found
}

func (e *engine) growHost(h *host, p *pendingPod, class *podClass, budget float64) bool {
	if !cmp.Or(h.maxAllocatable, &h.group.maxAllocatable).holds(&h.used, &class.shape.requests) || h.portTaken(class) || !h.hasNoConflict(class) ||
		!class.constraint.allowsSomeOf(h.group) || len(class.devices) > 0 && !h.mayGetDevices(class, h.price()+budget+priceSlack) {
		return false
	}
	before, price := e.checkpoint(), h.price()
	e.place(h, p, class)
	resized := e.resize(h)
	if resized && h.price() <= price+budget+priceSlack {
		return true
	}
	if e.undo(before); !resized {
		e.updateMaxAllocatable(h)
	}
	return false
}

// updateMaxAllocatable notes how far a node can still grow, so that most later tries end at once.
func (e *engine) updateMaxAllocatable(h *host) {
	h.maxAllocatable = &resourceVector{}
	for _, o := range h.group.members {
		if h.fitsOn(o) && e.withinLimits(h.group.poolCatalog, &h.usage, o) {
			h.maxAllocatable.raise(&o.instanceType.allocatable)
		}
	}
}
