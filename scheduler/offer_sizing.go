package scheduler

import (
	"iter"
	"slices"

	"joiner.dev/joiner/api"
)

// heldBy reports whether an offer of the host's template has room for its pods and meets their selectors.
func (h *host) heldBy(o *offer) bool {
	t := h.site.template
	s := t.siteOf[o.index]
	return o.machine.allocatable.holds(&s.overhead, &h.load) && s.runsDaemons(o) &&
		!slices.ContainsFunc(h.reaches, func(r *reach) bool { return !r.allows(t, o) }) &&
		h.attached.within(o.machine.VolumeLimits)
}

// resize gives a planned node the cheapest machine of its site that holds its pods.
func (e *engine) resize(h *host) bool {
	for _, o := range h.site.stock {
		if h.heldBy(o) && (o == h.offer || e.inStock(o)) && e.affords(h.site.market, &h.charge, o) {
			// Dearer machines have no more fallbacks than this one.
			return e.settle(h, o)
		}
	}
	return false
}

// settle gives a planned node a machine, if the limits allow it and the fallbacks that minValues asks for.
func (e *engine) settle(h *host, o *offer) bool {
	required, enough := e.requiredChoices(h, o)
	var c charge
	for _, choice := range required {
		c = c.with(choice)
	}
	if _, over := e.overruns(h.site.market, &h.charge, &c); over {
		return e.settleWithFewerChoices(h, o, charge{}.with(o))
	}
	if !enough {
		return e.settleWithFewerChoices(h, o, c)
	}
	e.assign(h, o, c)
	return true
}

// settleWithFewerChoices gives a node a machine short of minValues, if the policy is best effort and the
// node falls short with its first pod already. Further pods alone are no reason: they can have another node.
func (e *engine) settleWithFewerChoices(h *host, o *offer, c charge) bool {
	if !e.options.BestEffortMinValues || len(h.placed) > 1 && !h.fewerChoices {
		return false
	}
	if _, over := e.overruns(h.site.market, &h.charge, &c); over {
		return false
	}
	before := h.fewerChoices
	h.fewerChoices = true
	e.onUndo(func() { h.fewerChoices = before })
	e.assign(h, o, c)
	return true
}

// requiredChoices returns the first choice and the cheapest fallbacks that meet the market's minValues.
func (e *engine) requiredChoices(h *host, first *offer) ([]*offer, bool) {
	chosen := []*offer{first}
	if len(h.site.minValues) == 0 {
		return chosen, true
	}
	v := newVariety(h.site.market)
	v.add(first)
	for o := range e.fallbacks(h) {
		if v.met() {
			break
		}
		if e.affords(h.site.market, &h.charge, o) && v.add(o) {
			chosen = append(chosen, o)
		}
	}
	return chosen, v.met()
}

// fallbacks yields, cheapest first, the offers that hold a node's pods and leave every count as it is.
// Reservations are left out, because each is promised to the nodes whose first choice it is.
func (e *engine) fallbacks(h *host) iter.Seq[*offer] {
	return func(yield func(*offer) bool) {
		t := h.site.template
		alike := map[*site]bool{h.site: true}
		for _, o := range t.offers {
			if o.outage != nil || o.CapacityType == api.Reserved || !h.heldBy(o) {
				continue
			}
			s := t.siteOf[o.index]
			if _, known := alike[s]; !known {
				alike[s] = h.couldBeIn(s)
			}
			if alike[s] && !yield(o) {
				return
			}
		}
	}
}

// couldBeIn reports whether no rule would notice if a planned node were in another site.
func (h *host) couldBeIn(other *site) bool {
	here, there := &h.site.location, &other.location
	if other.foreign || !slices.Equal(h.site.marks, other.marks) || !sameDomains(other.marks, here, there) {
		return false
	}
	var last *kind
	for _, p := range h.placed {
		if p.as == last {
			continue
		}
		last = p.as
		if _, taken := clash(last.shape.ports, other.ports); taken || !sameDomains(last.pinning(h.site.market), here, there) {
			return false
		}
	}
	return true
}

// variety tracks how far some offers meet a market's minValues.
type variety struct {
	market *market
	seen   [][]int32
}

func newVariety(m *market) *variety { return &variety{m, make([][]int32, len(m.minValues))} }

// add reports whether the offer brings a value that was still needed.
func (v *variety) add(o *offer) bool {
	needed := false
	for i, r := range v.market.minValues {
		value := v.market.column(r.Key).of[o.index]
		if len(v.seen[i]) < int(*r.MinValues) && value != noDomain && !slices.Contains(v.seen[i], value) {
			v.seen[i], needed = append(v.seen[i], value), true
		}
	}
	return needed
}

// short returns the index of a requirement that is not met, or -1.
func (v *variety) short() int {
	for i, r := range v.market.minValues {
		if len(v.seen[i]) < int(*r.MinValues) {
			return i
		}
	}
	return -1
}

func (v *variety) met() bool { return v.short() < 0 }

// holdsOne reports whether an empty node from the offer takes a pod of the kind.
func (s *site) holdsOne(o *offer, k *kind) bool {
	return k.reach.allows(s.template, o) && o.machine.allocatable.holds(&s.overhead, &k.shape.requests) &&
		s.runsDaemons(o) && k.tooManyVolumes(o.machine) == ""
}

// runsDaemons looks at CPU and memory alone: a DaemonSet that asks for a device is not meant for
// machines without one.
func (s *site) runsDaemons(o *offer) bool {
	room := &o.machine.allocatable.common
	return s.overhead.common[cpu] <= room[cpu] && s.overhead.common[memory] <= room[memory]
}

// tooManyVolumes returns a driver of which one pod has more volumes than the machine attaches.
func (k *kind) tooManyVolumes(m *machine) string {
	for _, driver := range k.drivers {
		if limit, ok := m.VolumeLimits[driver]; ok && k.volumesOf(driver) > int64(limit) {
			return driver
		}
	}
	return ""
}

func (k *kind) volumesOf(driver string) int64 {
	var count int64
	for _, other := range k.drivers {
		if other == driver {
			count++
		}
	}
	return count
}

// opening is the cheapest new node of a site for one pod.
type opening struct {
	*site
	offer *offer
}

// openings lists the sites in which a node can be bought for a pod of the kind.
func (e *engine) openings(k *kind) []opening {
	var found []opening
	for _, s := range e.sites {
		if !k.reach.offers[s.template.index].Overlaps(s.members) || !s.largest.holds(&s.overhead, &k.shape.requests) {
			continue
		}
		if _, taken := clash(k.shape.ports, s.ports); taken {
			continue
		}
		if s.Paused != "" || e.exhausted(s) {
			continue
		}
		if i := slices.IndexFunc(s.stock, func(o *offer) bool { return s.holdsOne(o, k) && e.buyable(s.market, o) }); i >= 0 {
			found = append(found, opening{s, s.stock[i]})
		}
	}
	return found
}
