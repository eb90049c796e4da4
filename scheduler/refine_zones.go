package scheduler

import (
	"slices"
	"unique"

	"joiner.dev/joiner/api"
)

// chooseZones moves each planned node to the cheapest and least used zone that changes no counter.
func (e *engine) chooseZones() {
	e.takeCheaperFallbacks()
	e.evenOutZones()
	for _, h := range e.planned() {
		e.followOffer(h)
	}
}

// followOffer moves a planned node to the group of its offer, so that checks of further pods see it there.
func (e *engine) followOffer(h *host) {
	to := h.group.groupOf[h.offer.index]
	if to == h.group {
		return
	}
	group, location, used, ports := h.group, h.location, h.used, h.ports
	e.onUndo(func() { h.group, h.location, h.used, h.ports = group, location, used, ports })
	h.group, h.location, h.used, h.ports = to, to.location, to.overhead, to.ports
	if hostname := e.topology.hostname; hostname != nil {
		h.location.domains = slices.Clone(to.location.domains)
		h.location.domains[hostname.index] = location.domains[hostname.index]
	}
	h.used.add(&h.load, 1)
	for _, p := range h.placed {
		h.ports = append(h.ports, p.placedAs.shape.ports...)
	}
}

// takeCheaperFallbacks gives each planned node a cheaper offer of another group, if that changes no counter.
func (e *engine) takeCheaperFallbacks() {
	for _, h := range e.planned() {
		if len(h.group.groups) == 1 && !e.limited(h.group.poolCatalog) {
			continue // It has the cheapest offer of its group already.
		}
		for o := range e.fallbacks(h) {
			if o.priceAt(h.used.common[cpu]) >= h.price() || e.trySetOffer(h, o) {
				break
			}
		}
	}
}

// evenOutZones moves each planned node that could be in several zones at one price to the zone in which
// its pool has the fewest.
func (e *engine) evenOutZones() {
	counts := e.nodesByZone()
	for _, h := range e.planned() {
		ref, best := h.group.Spec.Ref, h.offer
		for _, o := range h.group.zoneAlternatives(h.offer) {
			if counts[poolZone{ref, o.Zone}] < counts[poolZone{ref, best.Zone}] && o.outage == nil && h.fitsOn(o) &&
				h.canMoveTo(h.group.groupOf[o.index]) && (!o.prepaid || e.coverage.sharedBy(h.offer, o)) {
				best = o
			}
		}
		if best != h.offer {
			e.trySetOffer(h, best)
		}
		counts[poolZone{ref, h.offer.Zone}]++
	}
}

type poolZone struct {
	pool api.Ref
	zone string
}

func (e *engine) nodesByZone() map[poolZone]int {
	byHandle := map[unique.Handle[poolZone]]int{}
	for _, node := range e.snapshot.Nodes {
		if node.owned && node.State != Leaving {
			byHandle[node.poolZone]++
		}
	}
	counts := map[poolZone]int{}
	for handle, count := range byHandle {
		counts[handle.Value()] = count
	}
	return counts
}

// zoneAlternatives returns the offers that differ from one in their zone alone.
func (cat *poolCatalog) zoneAlternatives(o *offer) []*offer {
	same := func(i int) bool {
		return i >= 0 && i < len(cat.offers) && cat.offers[i].instanceType == o.instanceType && cat.offers[i].idlePrice == o.idlePrice &&
			cat.offers[i].CapacityType == o.CapacityType && o.CapacityType != api.Reserved
	}
	from, to := o.index, o.index+1
	for same(from - 1) {
		from--
	}
	for same(to) {
		to++
	}
	return cat.offers[from:to]
}
