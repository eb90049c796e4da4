package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
)

// The checks come in two sets. A host that fails fits goes on failing it as more pods are placed, so a search need not
// look at it again. One that fails meetsSpreadAndAffinity may pass later.

// fits checks room, node constraints, anti-affinity and hostname spread.
func (e *engine) fits(h *host, p *pendingPod, class *podClass) bool {
	return e.hasRoom(h, p, class) && (h.satisfies(class.constraint) || h.closed && h.satisfiedBeforeMove(class.constraint)) && h.hasNoConflict(class) && (h.node == nil || !class.refused.Has(h.node.Name))
}

// hasRoom checks resources, ports, devices and volume limits.
func (e *engine) hasRoom(h *host, p *pendingPod, class *podClass) bool {
	if h.closed && (!p.virtual || !h.node.KeepsVirtual) || h.slotsOnly && h.slots[p.slot] == 0 {
		return false
	}
	if !h.allocatable().holds(&h.used, &class.shape.requests) && h.heldSlots[p.slot] == 0 || h.portTaken(class) || !e.hasDevices(h, class) {
		return false
	}
	if len(class.drivers) == 0 {
		return true
	}
	attached := e.attachments(h)
	if h.group != nil {
		return attached.haveRoomFor(p.attached(), h.offer.instanceType.VolumeLimits)
	}
	return attached.haveRoomFor(p.attached(), h.volumeLimits)
}

func (h *host) allocatable() *resourceVector {
	if h.group != nil {
		return &h.offer.instanceType.allocatable
	}
	return &h.view.allocatable
}

func (h *host) portTaken(class *podClass) bool {
	_, taken := portConflict(class.shape.ports, h.ports)
	return taken
}

func (h *host) satisfies(constraint *nodeConstraint) bool {
	if h.group != nil {
		return constraint.allowsOffer(h.group.labelVariant, h.offer)
	}
	return constraint.allowsNode(h.view)
}

// satisfiedBeforeMove overlooks the taint of a node's move, for the virtual pods that it still holds.
func (h *host) satisfiedBeforeMove(constraint *nodeConstraint) bool {
	view := *h.view
	view.taints = slices.DeleteFunc(slices.Clone(view.taints), func(t corev1.Taint) bool { return t.Key == api.TaintDisrupted })
	return constraint.allowsNode(&view)
}

// hasNoConflict checks anti-affinity and hostname spread.
func (h *host) hasNoConflict(class *podClass) bool {
	return class.brokenAntiAffinity(&h.location) == nil && class.brokenSpread(&h.location, true) == nil
}

// meetsSpreadAndAffinity checks pod affinity, and spread over domains wider than a node.
func (h *host) meetsSpreadAndAffinity(class *podClass) bool {
	return class.brokenSpread(&h.location, false) == nil && class.unmetAffinity(&h.location) == nil &&
		!slices.ContainsFunc(class.startsGroups, func(g *affinityGroup) bool { return !g.leavesRoom(h, class) })
}

// brokenAntiAffinity returns an anti-affinity rule that keeps the class from a location.
func (pc *podClass) brokenAntiAffinity(l *location) *antiAffinityRule {
	for i, rule := range pc.antiAffinity {
		if rule.brokenAt(l) {
			return &pc.antiAffinity[i]
		}
	}
	return nil
}

// brokenSpread returns a spread constraint that one more pod would break. perNode picks those on the hostname, or the others.
func (pc *podClass) brokenSpread(l *location, perNode bool) *spreadRule {
	for i := range pc.spreads {
		s := &pc.spreads[i]
		if s.perNode != perNode {
			continue
		}
		domain := s.domain(l)
		if domain == noDomain || s.podsIn(domain)+pc.selfCount(s.counter)-s.minimum(s.minDomains) > s.maxSkew {
			return s
		}
	}
	return nil
}

// unmetAffinity returns the counter of an affinity term that a location does not meet.
func (pc *podClass) unmetAffinity(l *location) *counter {
	for _, counters := range pc.affinity {
		first := pc.isCountedBy(counters[0]) && !slices.ContainsFunc(counters, func(c *counter) bool { return len(c.counts) > 0 })
		for _, c := range counters {
			if domain := c.domain(l); domain == noDomain || !first && c.counts[domain] == 0 {
				return c
			}
		}
	}
	return nil
}

// skewAt sums, over the spread constraints wider than a node, how far a location's domain is above the minimum.
func (pc *podClass) skewAt(l *location) int32 {
	var sum int32
	for _, s := range pc.spreads {
		if !s.perNode {
			sum += s.podsIn(s.domain(l)) - s.minimum(s.minDomains)
		}
	}
	return sum
}
