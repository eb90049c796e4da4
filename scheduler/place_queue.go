package scheduler

import "slices"

// podQueue is the pods of one class that are still to be placed, with the state of their searches.
type podQueue struct {
	class *podClass
	pods  []*pendingPod
	rank  rank

	// oneAtATime places one pod at a time, so that others can join it before its node is full.
	oneAtATime bool

	slots, hosts hostFinder
	// purchases caches engine.purchases once purchasesKnown is set.
	purchases      []purchase
	purchasesKnown bool
	// growable are the planned nodes that may take a pod on a larger type, among the first growableSeen.
	growable     []*host
	growableSeen int
}

// queues sorts the pods that have no place yet into queues, those hardest to place first.
func (e *engine) queues(pods []*pendingPod, hardOnly bool) []*podQueue {
	type id struct {
		class *podClass
		slot  slotKey
	}
	var all []*podQueue
	byID := map[id]*podQueue{}
	for _, p := range pods {
		if p.host != nil {
			continue
		}
		key := id{class: p.class}
		if hardOnly {
			key.class = p.class.hard
		}
		if len(e.bySlot[p.slot]) > 0 {
			key.slot = p.slot
		}
		q := byID[key]
		if q == nil {
			q = &podQueue{class: key.class, rank: key.class.rank(len(all))}
			byID[key], all = q, append(all, q)
		}
		q.pods = append(q.pods, p)
	}
	slices.SortFunc(all, func(a, b *podQueue) int { return slices.Compare(a.rank[:], b.rank[:]) })
	return all
}

// rank orders queues by priority, then by the fewest offers, the most rules and the largest requests.
type rank [7]int64

func (pc *podClass) rank(serial int) rank {
	requests := &pc.shape.requests
	return rank{
		-int64(pc.priority), int64(pc.constraint.size), -int64(len(pc.spreads) + len(pc.antiAffinity) + len(pc.affinity)),
		-int64(len(requests.other)), -requests.common[cpu], -requests.common[memory], int64(serial),
	}
}

// placeQueues calls place for each pod, and repeats that for blocked queues as long as any pod is placed. When none
// is, each remaining queue gives up one preference.
func placeQueues(queues []*podQueue, place func(*podQueue, *pendingPod) bool) {
	for len(queues) > 0 {
		moved := false
		queues = slices.DeleteFunc(queues, func(q *podQueue) bool {
			moved = q.placeUntilBlocked(place) || moved
			return len(q.pods) == 0
		})
		if !moved {
			relaxed := false
			for _, q := range queues {
				relaxed = q.relax() || relaxed
			}
			if !relaxed {
				return
			}
		}
	}
}

// placeUntilBlocked places pods until one has to wait, and reports whether any was placed.
func (q *podQueue) placeUntilBlocked(place func(*podQueue, *pendingPod) bool) bool {
	moved := false
	for len(q.pods) > 0 {
		switch {
		case place(q, q.pods[0]):
			if q.pods, moved = q.pods[1:], true; q.oneAtATime {
				return true
			}
		case q.class.mayFitLater():
			return moved
		case !q.relax():
			q.pods = nil
		}
	}
	return moved
}

func (q *podQueue) relax() bool {
	if q.class.relaxed == nil {
		return false
	}
	*q = podQueue{class: q.class.relaxed, pods: q.pods, oneAtATime: q.oneAtATime}
	return true
}

// placeInSlot goes by the hard rules alone: preferences were weighed when the slot was bought.
func (e *engine) placeInSlot(q *podQueue, p *pendingPod) bool {
	h := q.slots.withSlot(e, p, q.class.hard)
	if h != nil {
		e.place(h, p, q.class.hard)
	}
	return h != nil
}

// placeWithoutBuying puts the queues' pods in slots or on the hosts.
func (e *engine) placeWithoutBuying(queues []*podQueue, hosts []*host) {
	placeQueues(queues, func(q *podQueue, p *pendingPod) bool { return e.placeOn(hosts, q, p) })
}

// placeOn puts a pod in a slot or on one of the hosts, without buying anything.
func (e *engine) placeOn(hosts []*host, q *podQueue, p *pendingPod) bool {
	if e.placeInSlot(q, p) {
		return true
	}
	h := q.hosts.first(e, hosts, p, q.class)
	return h != nil && e.placeKeepingChoices(h, p, q.class)
}

// placeKeepingChoices places a pod unless that leaves a planned node too few fallbacks.
func (e *engine) placeKeepingChoices(h *host, p *pendingPod, class *podClass) bool {
	before := e.checkpoint()
	e.place(h, p, class)
	if h.group != nil && len(h.group.minValues) > 0 && !e.trySetOffer(h, h.offer) {
		e.undo(before)
		return false
	}
	return true
}
