package scheduler

import (
	"cmp"
	"slices"
)

// Solve places the snapshot's pending pods, on the nodes that are there or on their way and on the
// cheapest new ones that it finds.
func Solve(snapshot *Snapshot, options Options) *Plan {
	plan := solve(snapshot, options)
	if !options.IgnorePreferences && plan.preferencesMayBlock(snapshot.Pending) {
		options.IgnorePreferences = true
		if plain := solve(snapshot, options); plain.placesMoreThan(plan) {
			plan = plain
		}
	}
	// Filling commitments first can leave a rest that packs badly, or that a limit has no room for.
	if len(snapshot.Commitments) > 0 && len(plan.Nodes) > 0 {
		options.noPrepaidOffers = true
		if plain := solve(snapshot, options); plain.placesMoreThan(plan) || len(plain.Unschedulable) <= len(plan.Unschedulable) && plain.Price() < plan.Price()-priceSlack {
			plan = plain
		}
	}
	slices.SortStableFunc(plan.Warnings, func(a, b Warning) int { return cmp.Compare(a.Pool.String(), b.Pool.String()) })
	return plan
}

// preferencesMayBlock reports whether a pool refused some pod while pods have preferences, which may be the cause.
func (p *Plan) preferencesMayBlock(pending []*Pod) bool {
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
		return plan
	}
	e := newEngine(snapshot, snapshot.Pending, options, true)
	for _, pod := range snapshot.Pending {
		if h := e.byName[pod.NodeName]; h != nil && !pod.IsDaemon() && !pod.IsStatic() {
			e.removeBound(h, pod)
		}
	}
	pods, nominated := e.reserveNominated()
	e.planAffinityGroups(pods)
	gangs, pods := e.findGangs(pods)
	start := e.checkpoint()
	for e.placeWithGangs(gangs, pods); e.countAddedDomains(start); {
		e.placeWithGangs(gangs, pods)
	}
	e.describePlacements(plan, nominated)
	pods = append(pods, e.describeGangs(plan, gangs)...)
	e.refuse(plan, pods)
	if options.askLast = e.wastedPortable(plan); options.askLast != nil && options.retries < maxRounds {
		options.retries++
		return solve(snapshot, options)
	}
	for _, catalog := range e.catalogs {
		plan.Warnings = append(plan.Warnings, catalog.warnings()...)
	}
	return plan
}

// reserveNominated keeps the places of the pods that are nominated to a node that stays. It returns
// the other pods, and the nominated ones by host.
func (e *engine) reserveNominated() ([]*pendingPod, map[*host][]*Pod) {
	nominated := map[*host][]*Pod{}
	return slices.DeleteFunc(slices.Clone(e.pending), func(p *pendingPod) bool {
		if p.NominatedNodeName == "" || p.NodeName != "" {
			return false
		}
		h := e.byName[p.NominatedNodeName]
		if h == nil || h.closed {
			return false
		}
		e.reserveForNominated(h, p)
		nominated[h] = append(nominated[h], p.Pod)
		return true
	}), nominated
}

// countAddedDomains looks for planned nodes that bring a spread constraint a domain that it did not
// count, as a tainted pool's can. kube-scheduler will count it, so the plan is taken back and
// the domain counted from the start.
func (e *engine) countAddedDomains(start checkpoint) bool {
	var adding []*offerGroup
	for _, h := range e.planned() {
		if h.group.addsDomain {
			adding = append(adding, h.group)
		}
	}
	if len(adding) == 0 {
		return false
	}
	e.undo(start)
	for _, group := range adding {
		e.topology.addNode(&group.location, 1)
	}
	e.markGroupsAddingDomains()
	return true
}
