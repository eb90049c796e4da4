package scheduler

import (
	"cmp"
	"maps"
	"slices"
)

// slotOrders is how many orders are tried to fill every slot.
const slotOrders = 6

// placeInSlots fills as many slots as it can. Slots do not record the order in which they were planned,
// and where workloads count each other's pods the wrong order shuts some out. So those go first in the
// next try.
func (e *engine) placeInSlots(pods []*entry) {
	start := e.checkpoint()
	try := func(setbacks map[*kind]int) (shutOut map[*kind]int, total int) {
		e.undo(start)
		queues := e.queues(pods, true)
		slices.SortStableFunc(queues, func(a, b *queue) int { return cmp.Compare(setbacks[b.kind], setbacks[a.kind]) })
		sweep(queues, e.placeInSlot)
		shutOut = map[*kind]int{}
		for _, q := range e.queues(pods, true) {
			p := q.pods[0]
			if slices.ContainsFunc(e.bySlot[p.slot], func(h *host) bool { return h.slots[p.slot] > 0 && e.hasRoom(h, p, q.kind) }) {
				shutOut[q.kind]++
			}
			total += len(q.pods)
		}
		return shutOut, total
	}
	var best map[*kind]int
	setbacks, fewest := map[*kind]int{}, len(pods)+1
	for attempt := range slotOrders {
		shutOut, left := try(setbacks)
		if left <= fewest && (len(shutOut) == 0 || len(e.kinds) == 1) {
			return
		}
		if left < fewest {
			best, fewest = maps.Clone(setbacks), left
		}
		for k := range shutOut {
			setbacks[k] = attempt + 1
		}
	}
	try(best)
}

// fillSlots places the pods that have a slot, and keeps the room of those that a rule blocks for now.
func (e *engine) fillSlots(pods []*entry) {
	if len(e.bySlot) == 0 {
		return
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *entry) bool { return len(e.bySlot[p.slot]) == 0 })
	e.placeInSlots(pods)
	for _, q := range e.queues(pods, true) {
		for _, h := range e.bySlot[q.pods[0].slot] {
			for len(q.pods) > 0 {
				p := q.pods[0]
				if h.held[p.slot] >= h.slots[p.slot] || !e.takes(h, p, q.kind) || !h.allocatable().holds(&h.used, &p.Shape.requests) {
					break
				}
				e.hold(h, p, 1)
				q.pods = q.pods[1:]
			}
		}
	}
}
