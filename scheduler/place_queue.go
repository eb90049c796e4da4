package scheduler

import "slices"

// queue is the pods of one kind that are still to be placed, with the state of their searches.
type queue struct {
	kind *kind
	pods []*entry
	rank rank

	// inTurns places one pod at a time, so that others can join it before its node is full.
	inTurns bool

	slots, hosts finder
	// openings is known once searched is set.
	openings []opening
	searched bool
	// growable are planned nodes that may take a pod on a larger machine, out of the first grown.
	growable []*host
	grown    int
}

// queues sorts the pods that have no place yet into queues, those hardest to place first.
func (e *engine) queues(pods []*entry, hardOnly bool) []*queue {
	type id struct {
		kind *kind
		slot slotKey
	}
	var all []*queue
	byID := map[id]*queue{}
	for _, p := range pods {
		if p.host != nil {
			continue
		}
		key := id{kind: p.kind}
		if hardOnly {
			key.kind = p.kind.hard
		}
		if len(e.bySlot[p.slot]) > 0 {
			key.slot = p.slot
		}
		q := byID[key]
		if q == nil {
			q = &queue{kind: key.kind, rank: key.kind.rank(len(all))}
			byID[key], all = q, append(all, q)
		}
		q.pods = append(q.pods, p)
	}
	slices.SortFunc(all, func(a, b *queue) int { return slices.Compare(a.rank[:], b.rank[:]) })
	return all
}

// rank orders queues by priority, then by the fewest offers, the most rules and the largest requests.
type rank [7]int64

func (k *kind) rank(serial int) rank {
	requests := &k.shape.requests
	return rank{
		-int64(k.priority), int64(k.reach.size), -int64(len(k.spreads) + len(k.avoids) + len(k.joins)),
		-int64(len(requests.other)), -requests.common[cpu], -requests.common[memory], int64(serial),
	}
}

// sweep offers each pod to place, and again for as long as other placements may have helped. When
// nothing moves, the pods that are left give up one preference.
func sweep(queues []*queue, place func(*queue, *entry) bool) {
	for len(queues) > 0 {
		moved := false
		queues = slices.DeleteFunc(queues, func(q *queue) bool {
			moved = q.drain(place) || moved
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

// drain places pods until one has to wait, and reports whether any was placed.
func (q *queue) drain(place func(*queue, *entry) bool) bool {
	moved := false
	for len(q.pods) > 0 {
		switch {
		case place(q, q.pods[0]):
			if q.pods, moved = q.pods[1:], true; q.inTurns {
				return true
			}
		case q.kind.waits():
			return moved
		case !q.relax():
			q.pods = nil
		}
	}
	return moved
}

func (q *queue) relax() bool {
	if q.kind.relaxed == nil {
		return false
	}
	*q = queue{kind: q.kind.relaxed, pods: q.pods, inTurns: q.inTurns}
	return true
}

// placeInSlot goes by the hard rules alone: preferences were weighed when the slot was bought.
func (e *engine) placeInSlot(q *queue, p *entry) bool {
	h := q.slots.slot(e, p, q.kind.hard)
	if h != nil {
		e.place(h, p, q.kind.hard)
	}
	return h != nil
}

// placeWithoutBuying puts the queues' pods in slots or on the hosts.
func (e *engine) placeWithoutBuying(queues []*queue, hosts []*host) {
	sweep(queues, func(q *queue, p *entry) bool { return e.placeOn(hosts, q, p) })
}

// placeOn puts a pod in a slot or on one of the hosts, without buying anything.
func (e *engine) placeOn(hosts []*host, q *queue, p *entry) bool {
	if e.placeInSlot(q, p) {
		return true
	}
	h := q.hosts.first(e, hosts, p, q.kind)
	return h != nil && e.placeKeepingChoices(h, p, q.kind)
}

// placeKeepingChoices places a pod unless that leaves a planned node too few fallbacks.
func (e *engine) placeKeepingChoices(h *host, p *entry, k *kind) bool {
	before := e.checkpoint()
	e.place(h, p, k)
	if h.site != nil && len(h.site.minValues) > 0 && !e.settle(h, h.offer) {
		e.undo(before)
		return false
	}
	return true
}
