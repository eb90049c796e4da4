package scheduler

import (
	"slices"
	"unique"

	"joiner.dev/joiner/api"
)

// chooseZones moves each planned node to the site and zone that suit it best, if no rule would notice.
func (e *engine) chooseZones() {
	e.takeCheaperFallbacks()
	e.evenOutZones()
	for _, h := range e.planned() {
		e.followOffer(h)
	}
}

// followOffer moves a planned node to the site of its offer, so that checks of further pods see it there.
func (e *engine) followOffer(h *host) {
	to := h.site.siteOf[h.offer.index]
	if to == h.site {
		return
	}
	site, location, used, ports := h.site, h.location, h.used, h.ports
	e.onUndo(func() { h.site, h.location, h.used, h.ports = site, location, used, ports })
	h.site, h.location, h.used, h.ports = to, to.location, to.overhead, to.ports
	if hostname := e.topology.hostname; hostname != nil {
		h.location.domains = slices.Clone(to.location.domains)
		h.location.domains[hostname.index] = location.domains[hostname.index]
	}
	h.used.add(&h.load, 1)
	for _, p := range h.placed {
		h.ports = append(h.ports, p.as.shape.ports...)
	}
}

// takeCheaperFallbacks lets each planned node leave its site for a lower price, if no rule would notice.
func (e *engine) takeCheaperFallbacks() {
	for _, h := range e.planned() {
		if len(h.site.sites) == 1 && !e.limited(h.site.market) {
			continue // It has the cheapest machine of its site already.
		}
		for o := range e.fallbacks(h) {
			if o.Price >= h.offer.Price || e.settle(h, o) {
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
		ref, best := h.site.Spec.Ref, h.offer
		for _, o := range h.site.neighbours(h.offer) {
			if counts[poolZone{ref, o.Zone}] < counts[poolZone{ref, best.Zone}] && o.outage == nil && h.heldBy(o) &&
				h.couldBeIn(h.site.siteOf[o.index]) {
				best = o
			}
		}
		if best != h.offer {
			e.settle(h, best)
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

// neighbours returns the offers that differ from one in their zone alone.
func (m *market) neighbours(o *offer) []*offer {
	same := func(i int) bool {
		return i >= 0 && i < len(m.offers) && m.offers[i].machine == o.machine && m.offers[i].Price == o.Price &&
			m.offers[i].CapacityType == o.CapacityType && o.CapacityType != api.Reserved
	}
	from, to := o.index, o.index+1
	for same(from - 1) {
		from--
	}
	for same(to) {
		to++
	}
	return m.offers[from:to]
}
