package scheduler

import (
	"maps"
	"slices"
	"strconv"
	"unique"

	"joiner.dev/joiner/api"
)

// plannedNodes describes the planned nodes. Nothing may be placed afterwards, because their fallbacks
// are given what is left of the limits.
func (e *engine) plannedNodes() []*PlannedNode {
	planned := e.planned()
	nodes := make([]*PlannedNode, len(planned))
	serials := map[string]int{}
	for i, h := range planned {
		pool := h.site.Spec
		serials[pool.Name]++
		requests := h.load
		requests.add(&h.site.siteOf[h.offer.index].overhead, 1)
		n := &PlannedNode{
			Name: pool.Name + "-" + strconv.Itoa(serials[pool.Name]), Pool: pool,
			InstanceType: h.offer.machine.InstanceType, Offering: *h.offer.Offering,
			Labels: maps.Clone(h.site.labels), Requests: requests.list(), Pods: make([]*Pod, len(h.placed)),
		}
		for j, p := range h.placed {
			n.Pods[j] = p.Pod
		}
		if e.limited(h.site.market) {
			choices := e.choices(h)
			n.order = func() api.Order { return h.order(choices) }
		} else {
			n.order = func() api.Order { return h.order(e.choices(h)) }
		}
		nodes[i] = n
	}
	return nodes
}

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

// choices returns what a node's launch may pick from, with its first choice first. Where there are
// limits, it charges the node for the largest.
func (e *engine) choices(h *host) []*offer {
	m, limited := h.site.market, e.limited(h.site.market)
	required := []*offer{h.offer}
	if !h.fewerChoices || !limited {
		// Otherwise the node may not have been charged for them.
		required, _ = e.requiredChoices(h, h.offer)
	}
	machines := map[*machine]bool{}
	for _, o := range required {
		machines[o.machine] = true
	}
	chosen, most := slices.Clone(required), h.charge
	for o := range e.fallbacks(h) {
		full := e.options.MaxInstanceTypes > 0 && len(machines) >= e.options.MaxInstanceTypes
		if o.Price < h.offer.Price || full && !machines[o.machine] || slices.Contains(required, o) {
			continue
		}
		if limited {
			more := most.with(o)
			if _, over := e.overruns(m, &h.charge, &more); over {
				continue
			}
			most = more
		}
		machines[o.machine], chosen = true, append(chosen, o)
	}
	if limited {
		e.assign(h, h.offer, most)
	}
	slices.SortFunc(chosen[1:], func(a, b *offer) int { return a.index - b.index })
	return chosen
}

func (h *host) order(choices []*offer) api.Order {
	type id struct {
		machine      *machine
		capacityType string
	}
	first := choices[0]
	order := api.Order{Labels: first.machine.NodeLabels(*first.Offering), Allocatable: first.machine.Allocatable.DeepCopy()}
	maps.Copy(order.Labels, h.site.labels)
	var most charge
	index := map[id]int{}
	for _, o := range choices {
		i, ok := index[id{o.machine, o.CapacityType}]
		if !ok {
			i, most = len(order.Choices), most.with(o)
			index[id{o.machine, o.CapacityType}] = i
			order.Choices = append(order.Choices, api.Choice{InstanceType: o.machine.Name, CapacityType: o.CapacityType})
		}
		order.Choices[i].Zones = append(order.Choices[i].Zones, o.Zone)
	}
	order.Capacity = most.capacity.list()
	return order
}
