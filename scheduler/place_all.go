package scheduler

import "slices"

// placeAll places pods that are sorted by falling priority. It packs all priorities together, and starts over with one
// priority at a time if that kept out a pod in favour of a lower one.
func (e *engine) placeAll(pods []*pendingPod) {
	empty := e.checkpoint()
	e.fillSlots(pods)
	buying := pods
	if i := slices.IndexFunc(pods, func(p *pendingPod) bool { return p.Priority < e.options.PriorityCutoff }); i >= 0 {
		buying = pods[:i]
	}
	start := e.checkpoint()
	e.placeAndBuy(buying)
	if e.invertsPriority(buying) {
		e.undo(start)
		e.placeByPriority(buying, e.placeAndBuy)
	}
	if e.slotsInvertPriority(buying) {
		e.undo(empty)
		e.placeByPriority(buying, func(equals []*pendingPod) {
			e.fillSlots(equals)
			e.placeAndBuy(equals)
		})
		e.fillSlots(pods[len(buying):])
	}
	for {
		before := e.checkpoint()
		e.placeWithoutBuying(e.queues(pods[len(buying):], false), e.existing())
		if e.checkpoint() == before {
			return
		}
		// A pod below the priority cutoff may be the one that another's affinity was waiting for.
		e.placeOneByOne(buying)
	}
}

// invertsPriority reports whether a pod has no place while one of lower priority took its share of a limit or a
// reservation, or took an existing node ahead of it.
func (e *engine) invertsPriority(pods []*pendingPod) bool {
	last := len(pods) - 1
	for last >= 0 && pods[last].host == nil {
		last--
	}
	ahead := slices.DeleteFunc(slices.Clone(pods), func(p *pendingPod) bool { return !p.class.sharesNode || p.host == nil || p.host.node == nil })
	seen := map[*podClass]bool{}
	return slices.ContainsFunc(pods[:last+1], func(p *pendingPod) bool {
		if p.host != nil || p.Priority == pods[last].Priority || seen[p.class] {
			return false
		}
		seen[p.class] = true
		if slices.ContainsFunc(ahead, func(q *pendingPod) bool { return q.Priority < p.Priority && q.host.satisfies(p.class.hard.constraint) }) {
			return true
		}
		code := e.explain(p.class.hard).Code
		return code == LimitReached || code == OutOfStock && len(e.totalUsage.reserved) > 0
	})
}

// slotsInvertPriority reports whether a pod has no place, and would fit where slots keep room for pods of lower
// priority. Once those were bound it would have to preempt them, which it may not be allowed to.
func (e *engine) slotsInvertPriority(pods []*pendingPod) bool {
	var hosts []*host
	for _, h := range e.existing() {
		if !h.slotsOnly && slices.ContainsFunc(h.placed, func(q placed) bool { return q.slotted }) {
			hosts = append(hosts, h)
		}
	}
	seen := map[*podClass]bool{}
	return slices.ContainsFunc(pods, func(p *pendingPod) bool {
		if p.host != nil || seen[p.class] {
			return false
		}
		seen[p.class] = true
		return slices.ContainsFunc(hosts, func(h *host) bool {
			used, lower := h.used, false
			for _, q := range h.placed {
				if q.Priority < p.Priority {
					used.add(&q.Shape.requests, -1)
					lower = true
				}
			}
			return lower && h.satisfies(p.class.hard.constraint) && h.allocatable().holds(&used, &p.Shape.requests)
		})
	})
}

// placeAndBuy places pods together, whatever their priorities.
func (e *engine) placeAndBuy(pods []*pendingPod) {
	e.placeOneByOne(slices.DeleteFunc(slices.Clone(pods), func(p *pendingPod) bool { return !p.class.sharesNode }))
	e.placeInBulk(pods)
	e.placeOneByOne(pods)
	// A node that was bought for more pods than it got uses up limits that other pods could use.
	for e.shrink() && countUnplaced(pods) > 0 {
		before := countUnplaced(pods)
		if e.placeOneByOne(pods); countUnplaced(pods) == before {
			return
		}
	}
}

// shrink gives each planned node the cheapest machine for its pods, and reports whether a node that
// counts against a limit or a reservation got another.
func (e *engine) shrink() (freed bool) {
	for _, h := range e.planned() {
		before := h.offer
		e.resize(h)
		freed = freed || h.offer != before && (e.limited(h.group.poolCatalog) || before.runsOut())
	}
	return freed
}

func countUnplaced(pods []*pendingPod) (count int) {
	for _, p := range pods {
		if p.host == nil {
			count++
		}
	}
	return count
}

// placeByPriority places all pods of one priority before any of the next, which packs less tightly.
func (e *engine) placeByPriority(pods []*pendingPod, place func([]*pendingPod)) {
	for rest := pods; len(rest) > 0; {
		size := 1
		for size < len(rest) && rest[size].Priority == rest[0].Priority {
			size++
		}
		place(rest[:size])
		rest = rest[size:]
	}
	e.placeOneByOne(pods)
}
