package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// placeSingly places pods one by one, each where it adds the least to the price. It knows every rule,
// and serves the pods that packing in bulk cannot.
func (e *engine) placeSingly(pods []*entry) {
	for _, h := range e.planned() {
		h.ceiling = nil
	}
	sweep(takeTurns(e.queues(pods, false)), func(q *queue, p *entry) bool {
		if e.placeOn(e.hosts, q, p) {
			return true
		}
		openings := e.openings(q.kind)
		slices.SortStableFunc(openings, q.kind.compareOpenings)
		if len(openings) > 0 && (e.grow(q, p, openings[0].offer.Price) || e.buy(openings, p, q.kind)) {
			return true
		}
		q.growable, q.grown = nil, 0
		return e.grow(q, p, math.Inf(1))
	})
}

// compareOpenings goes by the pools' weights, then by an even spread, then by company to
// share a node with, then by price.
func (k *kind) compareOpenings(a, b opening) int {
	return cmp.Or(
		cmp.Compare(b.Spec.Weight, a.Spec.Weight),
		cmp.Compare(k.crowding(&a.location), k.crowding(&b.location)),
		cmp.Compare(min(1, b.staged()), min(1, a.staged())),
		cmp.Compare(a.offer.Price, b.offer.Price),
	)
}

// buy plans a node for the pod in the first opening that its rules allow.
func (e *engine) buy(openings []opening, p *entry, k *kind) bool {
	before := e.checkpoint()
	for _, o := range openings {
		if h := e.open(o.site); h.keepsApart(k) && h.balanced(k) {
			if e.place(h, p, k); e.settle(h, o.offer) {
				return true
			}
		}
		e.undo(before)
	}
	return false
}

// grow gives a planned node another machine that also holds the pod, if that costs at most budget more.
func (e *engine) grow(q *queue, p *entry, budget float64) bool {
	planned := e.planned()
	q.growable, q.grown = append(q.growable, planned[q.grown:]...), len(planned)
	found := false
	q.growable = slices.DeleteFunc(q.growable, func(h *host) bool {
		if found || !h.balanced(q.kind) {
			return false
		}
		found = e.growHost(h, p, q.kind, budget)
		return !found
	})
	return found
}

func (e *engine) growHost(h *host, p *entry, k *kind, budget float64) bool {
	if !cmp.Or(h.ceiling, &h.site.largest).holds(&h.used, &k.shape.requests) || h.portTaken(k) || !h.keepsApart(k) ||
		!k.reach.offers[h.site.template.index].Overlaps(h.site.members) {
		return false
	}
	before, price := e.checkpoint(), h.offer.Price
	e.place(h, p, k)
	resized := e.resize(h)
	if resized && h.offer.Price <= price+budget+priceSlack {
		return true
	}
	if e.undo(before); !resized {
		e.lowerCeiling(h)
	}
	return false
}

// lowerCeiling notes how far a node can still grow, so that most later tries end at once.
func (e *engine) lowerCeiling(h *host) {
	h.ceiling = &amounts{}
	for _, o := range h.site.stock {
		if h.heldBy(o) && e.affords(h.site.market, &h.charge, o) {
			h.ceiling.raise(&o.machine.allocatable)
		}
	}
}
