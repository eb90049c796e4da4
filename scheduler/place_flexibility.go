package scheduler

import (
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sizing"
	"joiner.dev/joiner/scheduler/pack"
)

const (
	// similarPrice is how much dearer a spot type may be and still count as an alternative.
	similarPrice = 1.3
	// similarRoom is the least share of a type's room that an alternative has.
	similarRoom = 0.9
	// inflexibleSurcharge is added to the price that the packer sees for a spot node that only one type holds.
	inflexibleSurcharge = 0.1
)

// withAlternatives changes a list of bins so that packed nodes have fallbacks. It drops bins that cannot meet
// minValues when full, and favours spot sizes that several types have.
func (p *packProblem) withAlternatives(group *offerGroup, bins []offerBin) []offerBin {
	var kept []offerBin
	allowed := p.allowedByMinValues(group, bins)
	for i, b := range bins {
		if !allowed[i] {
			continue
		}
		wanted := p.options.SpotFlexibility - 1
		if b.offer.CapacityType != api.Spot || wanted < 1 {
			kept = append(kept, b)
			continue
		}
		if slices.ContainsFunc(bins[:i], func(other offerBin) bool {
			return other.offer.instanceType == b.offer.instanceType && other.offer.index < b.offer.index
		}) {
			continue
		}
		for _, share := range []float64{1, similarRoom} {
			room, found := alternatives(b, bins, share, wanted)
			price := b.Price * (1 + inflexibleSurcharge*float64(wanted-found)/float64(wanted))
			if kept = append(kept, offerBin{pack.Bin{Price: price, Room: room}, b.offer}); found == wanted {
				break
			}
		}
	}
	return kept
}

// allowedByMinValues says of each bin whether it meets minValues when full. With best effort, a bin is also
// allowed if it holds an item that none of those does.
func (p *packProblem) allowedByMinValues(group *offerGroup, bins []offerBin) []bool {
	allowed := make([]bool, len(bins))
	var meeting []offerBin
	for i, b := range bins {
		if allowed[i] = len(group.minValues) == 0 || meetsMinValues(group, b, bins); allowed[i] && p.options.BestEffortMinValues {
			meeting = append(meeting, b)
		}
	}
	if !p.options.BestEffortMinValues || len(meeting) == len(bins) {
		return allowed
	}
	for _, item := range p.problem.Items {
		holds := func(b offerBin) bool { return hasRoomShare(b.Room, item.Size, 1) }
		if !slices.ContainsFunc(meeting, holds) {
			for i, b := range bins {
				allowed[i] = allowed[i] || holds(b)
			}
		}
	}
	return allowed
}

// alternatives looks for other spot types of a similar price that have a share of a type's room. It
// returns the room that they all have, and their number.
func alternatives(b offerBin, bins []offerBin, share float64, wanted int) ([]float64, int) {
	room, instanceTypes := slices.Clone(b.Room), []*instanceType{b.offer.instanceType}
	for _, other := range bins {
		if other.Price > b.Price*similarPrice || len(instanceTypes) > wanted {
			break
		}
		if hasRoomShare(other.Room, b.Room, share) && other.offer.CapacityType == api.Spot &&
			!slices.Contains(instanceTypes, other.offer.instanceType) && other.offer.standsInFor(b.offer) {
			instanceTypes = append(instanceTypes, other.offer.instanceType)
			for d := range room {
				room[d] = min(room[d], other.Room[d])
			}
		}
	}
	return room, len(instanceTypes) - 1
}

// standsInFor reports whether a spot offer may be a fallback for another. Metal and GPU types are none for a plain one.
func (o *offer) standsInFor(first *offer) bool {
	return !sizing.Specialised(o.instanceType.Labels) || sizing.Specialised(first.instanceType.Labels)
}

func hasRoomShare(room, of []float64, share float64) bool {
	for d := range room {
		if room[d] < of[d]*share {
			return false
		}
	}
	return true
}

// meetsMinValues reports whether enough of the bins are as large as b. It counts their offers in every group, since a
// node may be free to change its group.
func meetsMinValues(group *offerGroup, b offerBin, bins []offerBin) bool {
	tracker := newMinValuesTracker(group.poolCatalog)
	for _, other := range bins {
		if hasRoomShare(other.Room, b.Room, 1) {
			for _, o := range other.offer.instanceType.offers {
				tracker.add(o)
			}
			if tracker.met() {
				return true
			}
		}
	}
	return false
}

// spotAlternatives returns the other types of a similar price that hold a spot node's pods, as many as are
// wanted at most.
func (e *engine) spotAlternatives(h *host) (found []*offer) {
	if h.offer.CapacityType != api.Spot {
		return nil
	}
	for o := range e.fallbacks(h) {
		if len(found) >= e.options.SpotFlexibility-1 || o.priceAt(h.used.common[cpu]) > h.price()*similarPrice {
			break
		}
		sameType := func(other *offer) bool { return other.instanceType == o.instanceType }
		if o.CapacityType == api.Spot && !sameType(h.offer) && !slices.ContainsFunc(found, sameType) && o.standsInFor(h.offer) {
			found = append(found, o)
		}
	}
	return found
}
