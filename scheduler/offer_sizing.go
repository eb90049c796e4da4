package scheduler

import (
	"iter"
	"slices"
)

// fitsOn reports whether a planned node's pods would fit on another offer of its labelVariant, and allow it.
func (h *host) fitsOn(o *offer) bool {
	variant := h.group.labelVariant
	group := variant.groupOf[o.index]
	return o.instanceType.allocatable.holds(&group.overhead, &h.load) && group.fitsDaemons(o) &&
		!slices.ContainsFunc(h.constraints, func(constraint *nodeConstraint) bool { return !constraint.allowsOffer(variant, o) }) &&
		h.attached.within(o.instanceType.VolumeLimits) && o.instanceType.holds(h.devices)
}

// resize gives a planned node the cheapest offer of its group that holds its pods.
func (e *engine) resize(h *host) bool {
	o := cheapest(h.group.members, h.used.common[cpu], func(o *offer) bool {
		return h.fitsOn(o) && (o == h.offer || e.inStock(o)) && e.withinLimits(h.group.poolCatalog, &h.usage, o)
	})
	// If this offer has too few fallbacks, so have all dearer ones.
	return o != nil && e.trySetOffer(h, o)
}

// trySetOffer gives a planned node an offer, if the limits allow that and there are enough fallbacks for minValues.
func (e *engine) trySetOffer(h *host, o *offer) bool {
	required, enough := e.requiredChoices(h, o)
	var usage limitUsage
	for _, choice := range required {
		usage = usage.with(choice)
	}
	if _, over := e.exceedsLimit(h.group.poolCatalog, &h.usage, &usage); over {
		return e.trySetOfferBelowMinValues(h, o, limitUsage{}.with(o))
	}
	if !enough {
		return e.trySetOfferBelowMinValues(h, o, usage)
	}
	e.setOffer(h, o, usage)
	return true
}

// trySetOfferBelowMinValues gives a node an offer that does not meet minValues. That needs the best-effort policy, and
// a node that fell short with its first pod already: further pods can go to another node instead.
func (e *engine) trySetOfferBelowMinValues(h *host, o *offer, usage limitUsage) bool {
	if !e.options.BestEffortMinValues || len(h.placed) > 1 && !h.belowMinValues {
		return false
	}
	if _, over := e.exceedsLimit(h.group.poolCatalog, &h.usage, &usage); over {
		return false
	}
	before := h.belowMinValues
	h.belowMinValues = true
	e.onUndo(func() { h.belowMinValues = before })
	e.setOffer(h, o, usage)
	return true
}

// requiredChoices returns the first choice and the cheapest fallbacks that meet the catalog's minValues.
func (e *engine) requiredChoices(h *host, first *offer) ([]*offer, bool) {
	chosen := []*offer{first}
	if len(h.group.minValues) == 0 {
		return chosen, true
	}
	tracker := newMinValuesTracker(h.group.poolCatalog)
	tracker.add(first)
	for o := range e.fallbacks(h) {
		if tracker.met() {
			break
		}
		if e.withinLimits(h.group.poolCatalog, &h.usage, o) && tracker.add(o) {
			chosen = append(chosen, o)
		}
	}
	return chosen, tracker.met()
}

// fallbacks yields, cheapest first, the offers that hold a node's pods and change no counter. Reservations and
// commitments are left out, because each is kept for the nodes whose first choice it is.
func (e *engine) fallbacks(h *host) iter.Seq[*offer] {
	variant := h.group.labelVariant
	alike := map[*offerGroup]bool{h.group: true}
	return cheapestFirst(variant.offers, h.used.common[cpu], func(o *offer) bool {
		if o.outage != nil || o.runsOut() || !h.fitsOn(o) {
			return false
		}
		group := variant.groupOf[o.index]
		if _, known := alike[group]; !known {
			alike[group] = h.canMoveTo(group)
		}
		return alike[group]
	})
}

// canMoveTo reports whether a planned node could be in another offer group without changing a counter or a port conflict.
func (h *host) canMoveTo(other *offerGroup) bool {
	here, there := &h.group.location, &other.location
	if other.addsDomain || !slices.Equal(h.group.devices, other.devices) || !slices.Equal(h.group.countedBy, other.countedBy) || !sameDomains(other.countedBy, here, there) {
		return false
	}
	var last *podClass
	for _, p := range h.placed {
		if p.placedAs == last {
			continue
		}
		last = p.placedAs
		if _, taken := portConflict(last.shape.ports, other.ports); taken || !sameDomains(last.pinningCounters(h.group.poolCatalog), here, there) {
			return false
		}
	}
	return true
}

// minValuesTracker tracks how far some offers meet a catalog's minValues.
type minValuesTracker struct {
	catalog *poolCatalog
	seen    [][]int32
}

func newMinValuesTracker(catalog *poolCatalog) *minValuesTracker {
	return &minValuesTracker{catalog, make([][]int32, len(catalog.minValues))}
}

// add reports whether the offer brings a value that was still needed.
func (t *minValuesTracker) add(o *offer) bool {
	needed := false
	for i, r := range t.catalog.minValues {
		value := t.catalog.column(r.Key).of[o.index]
		if len(t.seen[i]) < int(*r.MinValues) && value != noDomain && !slices.Contains(t.seen[i], value) {
			t.seen[i], needed = append(t.seen[i], value), true
		}
	}
	return needed
}

// firstUnmet returns the index of a requirement that is not met, or -1.
func (t *minValuesTracker) firstUnmet() int {
	for i, r := range t.catalog.minValues {
		if len(t.seen[i]) < int(*r.MinValues) {
			return i
		}
	}
	return -1
}

func (t *minValuesTracker) met() bool { return t.firstUnmet() < 0 }

// fitsOnePod reports whether an empty node from the offer takes a pod of the class.
func (g *offerGroup) fitsOnePod(o *offer, class *podClass) bool {
	return class.constraint.allowsOffer(g.labelVariant, o) && o.instanceType.allocatable.holds(&g.overhead, &class.shape.requests) &&
		g.fitsDaemons(o) && class.tooManyVolumes(o.instanceType) == "" &&
		(len(class.devices) == 0 || allocate(o.instanceType.devices, g.devices, class.devices) != nil)
}

// fitsDaemons looks at CPU and memory alone: a DaemonSet that asks for a device is not meant for
// machines without one.
func (g *offerGroup) fitsDaemons(o *offer) bool {
	room := &o.instanceType.allocatable.common
	return g.overhead.common[cpu] <= room[cpu] && g.overhead.common[memory] <= room[memory]
}

// tooManyVolumes returns a driver of which one pod has more volumes than the machine attaches.
func (pc *podClass) tooManyVolumes(t *instanceType) string {
	for _, driver := range pc.drivers {
		if limit, ok := t.VolumeLimits[driver]; ok && pc.volumesOf(driver) > int64(limit) {
			return driver
		}
	}
	return ""
}

func (pc *podClass) volumesOf(driver string) int64 {
	var count int64
	for _, other := range pc.drivers {
		if other == driver {
			count++
		}
	}
	return count
}

// purchase is an offer with the group in which it would be bought.
type purchase struct {
	*offerGroup
	offer *offer
}

// milliCPU is what a new node of the group has requested with one pod of the class.
func (g *offerGroup) milliCPU(class *podClass) int64 {
	return g.overhead.common[cpu] + class.shape.requests.common[cpu]
}

// priceFor returns the purchase's price with one pod of the class.
func (p purchase) priceFor(class *podClass) float64 { return p.offer.priceAt(p.milliCPU(class)) }

// purchases returns, for each offer group, the cheapest offer that can be bought for one pod of the class.
func (e *engine) purchases(class *podClass) []purchase {
	var found []purchase
	for _, group := range e.groups {
		if !class.constraint.allowsSomeOf(group) || !group.maxAllocatable.holds(&group.overhead, &class.shape.requests) {
			continue
		}
		if _, taken := portConflict(class.shape.ports, group.ports); taken {
			continue
		}
		if group.Paused != "" || e.atLimit(group) {
			continue
		}
		usable := func(o *offer) bool { return group.fitsOnePod(o, class) && e.buyable(group.poolCatalog, o) }
		if o := cheapest(group.members, group.milliCPU(class), usable); o != nil {
			found = append(found, purchase{group, o})
		}
	}
	return found
}
