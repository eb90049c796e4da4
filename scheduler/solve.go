package scheduler

import "slices"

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
