package scheduler

import (
	"slices"

	"joiner.dev/joiner/api"
)

// placeAll takes pods by falling priority.
func (e *engine) placeAll(pods []*entry) {
	empty := e.checkpoint()
	e.fillSlots(pods)
	buying := pods
	if i := slices.IndexFunc(pods, func(p *entry) bool { return p.Priority < e.options.PriorityCutoff }); i >= 0 {
		buying = pods[:i]
	}
	start := e.checkpoint()
	e.provision(buying)
	if e.outranked(buying) {
		e.undo(start)
		e.provisionByPriority(buying, e.provision)
	}
	if e.outrankedBySlots(buying) {
		e.undo(empty)
		e.provisionByPriority(buying, func(equals []*entry) {
			e.fillSlots(equals)
			e.provision(equals)
		})
		e.fillSlots(pods[len(buying):])
	}
	for {
		before := e.checkpoint()
		e.placeWithoutBuying(e.queues(pods[len(buying):], false), e.existing())
		if e.checkpoint() == before {
			return
		}
		// A pod that buys nothing may be the one that another was waiting for.
		e.placeSingly(buying)
	}
}

// outranked reports whether a limit or a used-up reservation keeps a pod out while one of lower priority
// got a place, or whether one of lower priority went ahead of it to a node that is there.
func (e *engine) outranked(pods []*entry) bool {
	last := len(pods) - 1
	for last >= 0 && pods[last].host == nil {
		last--
	}
	ahead := slices.DeleteFunc(slices.Clone(pods), func(p *entry) bool { return !p.kind.sharesNode || p.host == nil || p.host.node == nil })
	seen := map[*kind]bool{}
	return slices.ContainsFunc(pods[:last+1], func(p *entry) bool {
		if p.host != nil || p.Priority == pods[last].Priority || seen[p.kind] {
			return false
		}
		seen[p.kind] = true
		if slices.ContainsFunc(ahead, func(q *entry) bool { return q.Priority < p.Priority && q.host.within(p.kind.hard.reach) }) {
			return true
		}
		code := e.explain(p.kind.hard).Code
		return code == LimitReached || code == OutOfStock && len(e.ledger.reserved) > 0
	})
}

// outrankedBySlots reports whether a pod has no place, and would fit where slots keep room for pods of lower
// priority. Once those were bound it would have to preempt them, which it may not be allowed to.
func (e *engine) outrankedBySlots(pods []*entry) bool {
	var hosts []*host
	for _, h := range e.existing() {
		if !h.slotsOnly && slices.ContainsFunc(h.placed, func(q placed) bool { return q.slotted }) {
			hosts = append(hosts, h)
		}
	}
	seen := map[*kind]bool{}
	return slices.ContainsFunc(pods, func(p *entry) bool {
		if p.host != nil || seen[p.kind] {
			return false
		}
		seen[p.kind] = true
		return slices.ContainsFunc(hosts, func(h *host) bool {
			used, lower := h.used, false
			for _, q := range h.placed {
				if q.Priority < p.Priority {
					used.add(&q.Shape.requests, -1)
					lower = true
				}
			}
			return lower && h.within(p.kind.hard.reach) && h.allocatable().holds(&used, &p.Shape.requests)
		})
	})
}

// provision places pods together, whatever their priorities.
func (e *engine) provision(pods []*entry) {
	e.placeSingly(slices.DeleteFunc(slices.Clone(pods), func(p *entry) bool { return !p.kind.sharesNode }))
	e.placeInBulk(pods)
	e.placeSingly(pods)
	// A node that was bought for more pods than it got holds a share of the limits that others can use.
	for e.shrink() && waiting(pods) > 0 {
		before := waiting(pods)
		if e.placeSingly(pods); waiting(pods) == before {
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
		freed = freed || h.offer != before && (e.limited(h.site.market) || before.CapacityType == api.Reserved)
	}
	return freed
}

func waiting(pods []*entry) (count int) {
	for _, p := range pods {
		if p.host == nil {
			count++
		}
	}
	return count
}

// provisionByPriority costs more than provision, but serves each priority in full before the next.
func (e *engine) provisionByPriority(pods []*entry, provision func([]*entry)) {
	for rest := pods; len(rest) > 0; {
		size := 1
		for size < len(rest) && rest[size].Priority == rest[0].Priority {
			size++
		}
		provision(rest[:size])
		rest = rest[size:]
	}
	e.placeSingly(pods)
}
