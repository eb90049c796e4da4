package scheduler

import (
	"math"
	"slices"

	"joiner.dev/joiner/api"
)

// Solve places the snapshot's pending pods, on the nodes that are there or on their way and on the
// cheapest new ones that it finds.
func Solve(snapshot *Snapshot, options Options) *Plan {
	plan := solve(snapshot, options)
	if options.IgnorePreferences || !plan.preferencesMayStrand(snapshot.Pending) {
		return plan
	}
	options.IgnorePreferences = true
	if plain := solve(snapshot, options); plain.placesMoreThan(plan) {
		return plain
	}
	return plan
}

// preferencesMayStrand reports whether a pod that some node could take has none, while pods have preferences.
func (p *Plan) preferencesMayStrand(pending []*Pod) bool {
	return slices.ContainsFunc(p.Unschedulable, func(r Refusal) bool { return len(r.Obstacles) > 0 }) &&
		slices.ContainsFunc(pending, func(pod *Pod) bool { return len(pod.Shape.preferences) > 0 })
}

// placesMoreThan reports whether the plan places every pod that the other does, and one more.
func (p *Plan) placesMoreThan(other *Plan) bool {
	refused := map[*Pod]bool{}
	for _, r := range other.Unschedulable {
		refused[r.Pod] = true
	}
	return len(p.Unschedulable) < len(other.Unschedulable) &&
		!slices.ContainsFunc(p.Unschedulable, func(r Refusal) bool { return !refused[r.Pod] })
}

func solve(snapshot *Snapshot, options Options) *Plan {
	plan := &Plan{}
	if len(snapshot.Pending) == 0 {
		for _, pool := range snapshot.Pools {
			plan.Warnings = append(plan.Warnings, PoolWarnings(pool)...)
		}
		sortWarnings(plan.Warnings)
		return plan
	}
	e := newEngine(snapshot, snapshot.Pending, options, true)
	for _, pod := range snapshot.Pending {
		if h := e.byName[pod.NodeName]; h != nil && !pod.IsDaemon() && !pod.IsStatic() {
			e.remove(h, pod)
		}
	}
	pods, nominated := e.reserveNominated()
	e.gather(pods)
	start := e.checkpoint()
	for e.placeAll(pods); e.countForeignDomains(start); {
		e.placeAll(pods)
	}
	e.describe(plan, nominated)
	e.refuse(plan, pods)
	for _, m := range e.markets {
		plan.Warnings = append(plan.Warnings, m.warnings()...)
	}
	sortWarnings(plan.Warnings)
	return plan
}

// reserveNominated keeps the places of the pods that are nominated to a node that stays. It returns
// the other pods, and the nominated ones by host.
func (e *engine) reserveNominated() ([]*entry, map[*host][]*Pod) {
	nominated := map[*host][]*Pod{}
	return slices.DeleteFunc(slices.Clone(e.entries), func(p *entry) bool {
		if p.NominatedNodeName == "" || p.NodeName != "" {
			return false
		}
		h := e.byName[p.NominatedNodeName]
		if h == nil || h.closed {
			return false
		}
		e.reserve(h, p)
		nominated[h] = append(nominated[h], p.Pod)
		return true
	}), nominated
}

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
		sweep(e.queues(pods[len(buying):], false), func(q *queue, p *entry) bool { return e.placeOn(e.hosts[:e.firstPlanned], q, p) })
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
	for _, h := range e.hosts[:e.firstPlanned] {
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

// countForeignDomains looks for planned nodes that bring a spread constraint a domain that it did not
// count, as a tainted pool's can. kube-scheduler will count it, so the plan is taken back and
// the domain counted from the start.
func (e *engine) countForeignDomains(start checkpoint) bool {
	var foreign []*site
	for _, h := range e.planned() {
		if h.site.foreign {
			foreign = append(foreign, h.site)
		}
	}
	if len(foreign) == 0 {
		return false
	}
	e.undo(start)
	for _, s := range foreign {
		e.topology.addNode(&s.location, 1)
	}
	e.markForeign()
	return true
}

// describe fills in where the placed pods go.
func (e *engine) describe(plan *Plan, nominated map[*host][]*Pod) {
	for _, h := range e.hosts[:e.firstPlanned] {
		var slotted []*Pod
		others := nominated[h]
		for _, p := range h.placed {
			if p.slotted {
				slotted = append(slotted, p.Pod)
			} else {
				others = append(others, p.Pod)
			}
		}
		if len(slotted) > 0 {
			plan.Slotted = append(plan.Slotted, Placement{h.node, slotted})
		}
		if len(others) > 0 {
			plan.Existing = append(plan.Existing, Placement{h.node, others})
		}
	}
	for _, p := range e.placements(0) {
		plan.Order = append(plan.Order, p.Pod)
	}
	e.spreadReplicas(math.Inf(1))
	plan.Nodes = e.plannedNodes()
}

// placements returns the placements since a checkpoint, in the order in which they were made.
func (e *engine) placements(since checkpoint) []placed {
	all := make([]placed, 0, len(e.journal)-int(since))
	later := map[*host]int{}
	for _, s := range slices.Backward(e.journal[since:]) {
		if s.host != nil {
			later[s.host]++
			all = append(all, s.host.placed[len(s.host.placed)-later[s.host]])
		}
	}
	slices.Reverse(all)
	return all
}
