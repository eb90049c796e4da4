package scheduler

import (
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler/pack"
)

const (
	// similarPrice is how much dearer a spot type may be and still count as an alternative.
	similarPrice = 1.3
	// similarRoom is the least share of a type's room that an alternative has.
	similarRoom = 0.9
	// rigidity is the surcharge, in the packer's eyes, on a spot node that only one type holds.
	rigidity = 0.1
)

// flexible adapts a shelf so that the packer leaves launches a choice. It drops what cannot meet
// minValues when full, and steers spot nodes to sizes that several types have.
func (p *packing) flexible(s *site, shelf []sized) []sized {
	var bins []sized
	allowed := p.allowedByMinValues(s, shelf)
	for i, b := range shelf {
		if !allowed[i] {
			continue
		}
		wanted := p.options.SpotFlexibility - 1
		if b.offer.CapacityType != api.Spot || wanted < 1 {
			bins = append(bins, b)
			continue
		}
		if slices.ContainsFunc(shelf[:i], func(other sized) bool { return other.offer.machine == b.offer.machine }) {
			continue
		}
		for _, share := range []float64{1, similarRoom} {
			room, found := alternatives(b, shelf, share, wanted)
			price := b.Price * (1 + rigidity*float64(wanted-found)/float64(wanted))
			if bins = append(bins, sized{pack.Bin{Price: price, Room: room}, b.offer}); found == wanted {
				break
			}
		}
	}
	return bins
}

// allowedByMinValues says of each bin whether it meets minValues when full. With best effort, a bin is also
// allowed if it holds an item that none of those does.
func (p *packing) allowedByMinValues(s *site, shelf []sized) []bool {
	allowed := make([]bool, len(shelf))
	var meeting []sized
	for i, b := range shelf {
		if allowed[i] = len(s.minValues) == 0 || meetsMinValues(s, b, shelf); allowed[i] && p.options.BestEffortMinValues {
			meeting = append(meeting, b)
		}
	}
	if !p.options.BestEffortMinValues || len(meeting) == len(shelf) {
		return allowed
	}
	for _, item := range p.problem.Items {
		holds := func(b sized) bool { return hasShare(b.Room, item.Size, 1) }
		if !slices.ContainsFunc(meeting, holds) {
			for i, b := range shelf {
				allowed[i] = allowed[i] || holds(b)
			}
		}
	}
	return allowed
}

// alternatives looks for other spot types of a similar price that have a share of a type's room. It
// returns the room that they all have, and their number.
func alternatives(b sized, shelf []sized, share float64, wanted int) ([]float64, int) {
	room, machines := slices.Clone(b.Room), []*machine{b.offer.machine}
	for _, other := range shelf {
		if other.Price > b.Price*similarPrice || len(machines) > wanted {
			break
		}
		if hasShare(other.Room, b.Room, share) && other.offer.CapacityType == api.Spot && !slices.Contains(machines, other.offer.machine) {
			machines = append(machines, other.offer.machine)
			for d := range room {
				room[d] = min(room[d], other.Room[d])
			}
		}
	}
	return room, len(machines) - 1
}

func hasShare(room, of []float64, share float64) bool {
	for d := range room {
		if room[d] < of[d]*share {
			return false
		}
	}
	return true
}

// meetsMinValues counts the offers of the shelf's machines in every site, since a node may be free to move.
func meetsMinValues(s *site, b sized, shelf []sized) bool {
	v := newVariety(s.market)
	for _, other := range shelf {
		if hasShare(other.Room, b.Room, 1) {
			for _, o := range other.offer.machine.offers {
				v.add(o)
			}
			if v.met() {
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
		if len(found) >= e.options.SpotFlexibility-1 || o.Price > h.offer.Price*similarPrice {
			break
		}
		sameType := func(other *offer) bool { return other.machine == o.machine }
		if o.CapacityType == api.Spot && !sameType(h.offer) && !slices.ContainsFunc(found, sameType) {
			found = append(found, o)
		}
	}
	return found
}
