package scheduler

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// priceSlack absorbs the rounding in sums of prices.
const priceSlack = 1e-9

// charge is what a node counts for against limits: the most of any machine that it may become.
type charge struct {
	nodes    int64
	capacity amounts
	price    float64
}

// with returns the charge of a node that may also become the offer.
func (c charge) with(o *offer) charge {
	c.nodes, c.price = 1, max(c.price, o.Price)
	c.capacity.raise(&o.machine.capacity)
	return c
}

// ledger is what the nodes of all pools count for together.
type ledger struct {
	nodes, milliCPU int64
	price           float64
	// reserved counts the machines that are to come from each reservation.
	reserved map[reservation]int32
}

type reservation struct{ instanceType, zone string }

func (o *offer) reservation() reservation { return reservation{o.machine.Name, o.Zone} }

func (e *engine) openLedger() {
	e.ledger.reserved = map[reservation]int32{}
	limited := slices.ContainsFunc(e.markets, e.limited)
	for _, node := range e.snapshot.Nodes {
		if !node.owned {
			continue
		}
		if limited {
			c := charge{nodes: 1, capacity: node.capacity}
			if e.options.MaxPrice > 0 {
				c.price = e.snapshot.Price(node)
			}
			e.book(e.market(node.owner), &c, 1)
		}
		for _, choice := range node.choices {
			for _, zone := range choice.Zones {
				if choice.CapacityType == api.Reserved {
					e.ledger.reserved[reservation{choice.InstanceType, zone}]++
				}
			}
		}
	}
}

// Price returns what a node costs in USD per hour, or the most that it may if it has no machine yet.
func (s *Snapshot) Price(node *Node) float64 {
	choices := node.choices
	if len(choices) == 0 {
		if node.Claim != nil {
			if price, err := strconv.ParseFloat(node.Claim.Annotations[api.AnnotationPrice], 64); err == nil && price >= 0 {
				return price
			}
		}
		labels := node.Labels()
		choices = []api.Choice{{
			InstanceType: labels[corev1.LabelInstanceTypeStable], CapacityType: labels[api.LabelCapacityType],
			Zones: []string{labels[corev1.LabelTopologyZone]},
		}}
	}
	var most float64
	for _, choice := range choices {
		if t := s.instanceType(node, choice.InstanceType); t != nil {
			for _, zone := range choice.Zones {
				offering, _ := t.Offering(zone, choice.CapacityType)
				most = max(most, offering.Price)
			}
		}
	}
	return most
}

// book adds a charge, or with -1 takes it off. The market is nil if the pool is gone.
func (e *engine) book(m *market, c *charge, times int64) {
	e.ledger.nodes += c.nodes * times
	e.ledger.milliCPU += c.capacity.common[cpu] * times
	e.ledger.price += c.price * float64(times)
	if m != nil {
		m.nodes += c.nodes * times
		m.used.add(&c.capacity, times)
	}
}

// Limited reports whether one purchase can stand in the way of another.
func (s *Snapshot) Limited(options Options) bool {
	return options.MaxNodes > 0 || options.MaxCPU > 0 || options.MaxPrice > 0 ||
		slices.ContainsFunc(s.Pools, func(p Pool) bool { return len(p.Spec.Limits) > 0 || p.hasReservations() })
}

func (p Pool) hasReservations() bool {
	return slices.ContainsFunc(p.InstanceTypes, func(t cloud.InstanceType) bool {
		return slices.ContainsFunc(t.Offerings, func(o cloud.Offering) bool { return o.CapacityType == api.Reserved })
	})
}

// limited reports whether anything bounds what a market's nodes may become.
func (e *engine) limited(m *market) bool {
	return len(m.limits) > 0 || e.options.MaxNodes > 0 || e.options.MaxCPU > 0 || e.options.MaxPrice > 0
}

// overrun is a limit that would be passed.
type overrun struct {
	name        corev1.ResourceName
	used, limit float64
	// flag is set for a cap on all pools together.
	flag bool
}

const priceResource corev1.ResourceName = "price"

// overruns returns a limit that a node would pass by going from one charge to another.
func (e *engine) overruns(m *market, from, to *charge) (overrun, bool) {
	for _, limit := range m.limits {
		used, more := m.nodes, to.nodes-from.nodes
		if limit.name != api.ResourceNodes {
			used, more = m.used.get(limit.name), to.capacity.get(limit.name)-from.capacity.get(limit.name)
		}
		if more > 0 && used+more > limit.value {
			return overrun{limit.name, float64(used), float64(limit.value), false}, true
		}
	}
	passes := func(used, more, limit float64) bool { return limit > 0 && more > 0 && used+more > limit+priceSlack }
	switch l, o := &e.ledger, &e.options; {
	case passes(float64(l.nodes), float64(to.nodes-from.nodes), float64(o.MaxNodes)):
		return overrun{api.ResourceNodes, float64(l.nodes), float64(o.MaxNodes), true}, true
	case passes(float64(l.milliCPU), float64(to.capacity.common[cpu]-from.capacity.common[cpu]), float64(o.MaxCPU)*1000):
		return overrun{corev1.ResourceCPU, float64(l.milliCPU), float64(o.MaxCPU) * 1000, true}, true
	case passes(l.price, to.price-from.price, o.MaxPrice):
		return overrun{priceResource, l.price, o.MaxPrice, true}, true
	}
	return overrun{}, false
}

func (o overrun) String() string {
	show := func(value float64) string {
		if o.name == priceResource {
			return fmt.Sprintf("%.2f", value)
		}
		return showAmount(o.name, int64(value))
	}
	unit := resourceName(o.name)
	if o.name == priceResource {
		unit = "USD per hour"
	}
	if o.flag {
		return fmt.Sprintf("another node would pass the cluster's cap of %s %s (%s in use); raise the cap", show(o.limit), unit, show(o.used))
	}
	return fmt.Sprintf("another node would pass its limit of %s %s (%s in use); raise spec.limits", show(o.limit), unit, show(o.used))
}

func (e *engine) inStock(o *offer) bool {
	return o.outage == nil && (o.CapacityType != api.Reserved || int(e.ledger.reserved[o.reservation()]) < o.Remaining)
}

// affords reports whether a node with some charge can become the offer.
func (e *engine) affords(m *market, from *charge, o *offer) bool {
	if !e.limited(m) {
		return true
	}
	_, over := e.overruns(m, from, &charge{1, o.machine.capacity, o.Price})
	return !over
}

// buyable reports whether a new node can be had from the offer.
func (e *engine) buyable(m *market, o *offer) bool {
	return m.Paused == "" && e.inStock(o) && e.affords(m, &charge{}, o)
}

// exhausted reports whether the limits leave no room even for the least of a site's machines.
func (e *engine) exhausted(s *site) bool {
	_, over := e.overruns(s.market, &charge{}, &s.smallest)
	return over
}

// assign gives a planned node its machine and its charge.
func (e *engine) assign(h *host, o *offer, c charge) {
	oldOffer, oldCharge, oldPrice := h.offer, h.charge, e.ledger.price
	e.reassign(h, o, c)
	e.onUndo(func() {
		e.reassign(h, oldOffer, oldCharge)
		e.ledger.price = oldPrice
	})
}

func (e *engine) reassign(h *host, o *offer, c charge) {
	book := func(times int32) {
		e.book(h.site.market, &h.charge, int64(times))
		if h.offer != nil && h.offer.CapacityType == api.Reserved {
			bump(e.ledger.reserved, h.offer.reservation(), times)
		}
	}
	book(-1)
	h.offer, h.charge = o, c
	book(1)
}
