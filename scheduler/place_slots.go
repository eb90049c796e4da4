package scheduler

import (
	"cmp"
	"maps"
	"slices"
)

// slotOrders is how many orders are tried to fill every slot.
const slotOrders = 6

// placeInSlots fills as many slots as it can. Slots do not record the order in which they were planned, and where
// workloads count each other's pods the wrong order blocks some. So the blocked classes go first in the next try.
func (e *engine) placeInSlots(pods []*pendingPod) {
	start := e.checkpoint()
	try := func(failedIn map[*podClass]int) (blocked map[*podClass]int, total int) {
		e.undo(start)
		queues := e.queues(pods, true)
		slices.SortStableFunc(queues, func(a, b *podQueue) int { return cmp.Compare(failedIn[b.class], failedIn[a.class]) })
		placeQueues(queues, e.placeInSlot)
		blocked = map[*podClass]int{}
		for _, q := range e.queues(pods, true) {
			p := q.pods[0]
			if slices.ContainsFunc(e.bySlot[p.slot], func(h *host) bool { return h.slots[p.slot] > 0 && e.hasRoom(h, p, q.class) }) {
				blocked[q.class]++
			}
			total += len(q.pods)
		}
		return blocked, total
	}
	var best map[*podClass]int
	failedIn, fewest := map[*podClass]int{}, len(pods)+1
	for attempt := range slotOrders {
		blocked, left := try(failedIn)
		if left <= fewest && (len(blocked) == 0 || len(e.classes) == 1) {
			return
		}
		if left < fewest {
			best, fewest = maps.Clone(failedIn), left
		}
		for class := range blocked {
			failedIn[class] = attempt + 1
		}
	}
	try(best)
}

// fillSlots places the pods that have a slot, and keeps the room of those that a rule blocks for now.
func (e *engine) fillSlots(pods []*pendingPod) {
	if len(e.bySlot) == 0 {
		return
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *pendingPod) bool { return len(e.bySlot[p.slot]) == 0 })
	e.placeInSlots(pods)
	for _, q := range e.queues(pods, true) {
		for _, h := range e.bySlot[q.pods[0].slot] {
			for len(q.pods) > 0 {
				p := q.pods[0]
				if h.heldSlots[p.slot] >= h.slots[p.slot] || !e.fits(h, p, q.class) || !h.allocatable().holds(&h.used, &p.Shape.requests) {
					break
				}
				e.holdSlot(h, p, 1)
				q.pods = q.pods[1:]
			}
		}
	}
}
