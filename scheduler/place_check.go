package scheduler

import "slices"

// A check is lasting if placing more pods cannot make it pass, so a search need not repeat it.

// takes runs the lasting checks.
func (e *engine) takes(h *host, p *entry, k *kind) bool {
	return e.hasRoom(h, p, k) && h.within(k.reach) && h.keepsApart(k) && (h.node == nil || !k.refused.Has(h.node.Name))
}

// hasRoom checks resources, ports and volume limits.
func (e *engine) hasRoom(h *host, p *entry, k *kind) bool {
	if h.closed || h.slotsOnly && h.slots[p.slot] == 0 {
		return false
	}
	if !h.allocatable().holds(&h.used, &k.shape.requests) && h.held[p.slot] == 0 || h.portTaken(k) {
		return false
	}
	if len(k.drivers) == 0 {
		return true
	}
	attached := e.attachments(h)
	if h.site != nil {
		return attached.admits(p.attached(), h.offer.machine.VolumeLimits)
	}
	return attached.admits(p.attached(), h.volumeLimits)
}

func (h *host) allocatable() *amounts {
	if h.site != nil {
		return &h.offer.machine.allocatable
	}
	return &h.view.allocatable
}

func (h *host) portTaken(k *kind) bool {
	_, taken := clash(k.shape.ports, h.ports)
	return taken
}

func (h *host) within(r *reach) bool {
	if h.site != nil {
		return r.allows(h.site.template, h.offer)
	}
	return r.admits(h.view)
}

// keepsApart checks anti-affinity, and spread over nodes.
func (h *host) keepsApart(k *kind) bool {
	return k.repeller(&h.location) == nil && k.skewed(&h.location, true) == nil
}

// balanced runs the checks that other placements can make pass: spread over domains, and affinity.
func (h *host) balanced(k *kind) bool {
	return k.skewed(&h.location, false) == nil && k.lonely(&h.location) == nil &&
		!slices.ContainsFunc(k.leads, func(g *gathering) bool { return !g.welcomes(h, k) })
}

// repeller returns an anti-affinity rule that keeps the kind from a location.
func (k *kind) repeller(l *location) *antiAffinityRule {
	for i, rule := range k.avoids {
		if rule.brokenAt(l) {
			return &k.avoids[i]
		}
	}
	return nil
}

// skewed returns a spread, over nodes or over wider domains, that one more pod would break.
func (k *kind) skewed(l *location, perNode bool) *spreadRule {
	for i := range k.spreads {
		s := &k.spreads[i]
		if s.perNode != perNode {
			continue
		}
		domain := s.domain(l)
		if domain == noDomain || s.crowd(domain)+k.self(s.counter)-s.minimum(s.minDomains) > s.maxSkew {
			return s
		}
	}
	return nil
}

// lonely returns the counter of an affinity term that a location does not meet.
func (k *kind) lonely(l *location) *counter {
	for _, counters := range k.joins {
		first := k.marked(counters[0]) && !slices.ContainsFunc(counters, func(c *counter) bool { return len(c.counts) > 0 })
		for _, c := range counters {
			if domain := c.domain(l); domain == noDomain || !first && c.counts[domain] == 0 {
				return c
			}
		}
	}
	return nil
}

// crowding is how many pods the kind's spreads count at a location, above their minimum.
func (k *kind) crowding(l *location) int32 {
	var sum int32
	for _, s := range k.spreads {
		if !s.perNode {
			sum += s.crowd(s.domain(l)) - s.minimum(s.minDomains)
		}
	}
	return sum
}
