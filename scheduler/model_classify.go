package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// classifier sorts pods into kinds.
type classifier struct {
	*topology
	preferences bool
	// softTaints is whether anything has a PreferNoSchedule taint.
	softTaints bool
	// possible reports whether a node that passes a filter is there or on offer.
	possible func(nodeFilter) bool

	compiled map[*Shape]*compiled
	// claimUsers counts the pods of each claim whose volume is yet to be made.
	claimUsers map[string]int
	shared     sharedVolumes
	refused    map[string]sets.Set[string]
	profiles   map[*identity]*profile
	profileIDs map[string]*profile
	kindIDs    map[kindID]*kind
	reachIDs   map[reachID]*reach
	kinds      []*kind
	reaches    []*reach
}

// profile is a pod's labels as far as counters see them.
type profile struct {
	selectedBy []*counter
	repelledBy []antiAffinityRule
}

type kindID struct {
	shape    *Shape
	profile  *profile
	priority int32
	volumes  string
	// refused is zero unless some nodes are refused to the pod.
	refused slotKey
}

type reachID struct {
	placement, extra string
	soft             bool
}

// classify registers the pods' rules and gives each pod its kind. All other rules must be registered.
func (e *engine) classify() {
	c := &classifier{
		topology: e.topology, shared: e.shared, refused: e.snapshot.Refused,
		preferences: e.topology.planning && !e.options.IgnorePreferences,
		compiled:    map[*Shape]*compiled{}, claimUsers: map[string]int{}, profiles: map[*identity]*profile{},
		profileIDs: map[string]*profile{}, kindIDs: map[kindID]*kind{}, reachIDs: map[reachID]*reach{},
	}
	c.possible = e.possibility()
	c.softTaints = c.preferences && hasSoftTaints(e.snapshot)
	for _, p := range e.entries {
		if c.compiled[p.Shape] == nil {
			c.compiled[p.Shape] = c.compile(p.Shape, c.preferences)
		}
		if p.volumes != nil {
			for _, claim := range p.volumes.unmade {
				c.claimUsers[claim]++
			}
		}
	}
	for _, p := range e.entries {
		p.kind = c.kindOf(p)
	}
	e.kinds, e.reaches = c.kinds, c.reaches
	c.markPreferred()
}

// markPreferred finds the counters that no hard rule reads.
func (c *classifier) markPreferred() {
	for _, k := range c.kinds {
		for _, read := range k.reads() {
			read.preferred = true
		}
	}
	for _, k := range c.kinds {
		for _, read := range k.hard.reads() {
			read.preferred = false
		}
	}
}

func (e *engine) possibility() func(nodeFilter) bool {
	known := map[string]bool{}
	return func(filter nodeFilter) bool {
		id := filter.String()
		if _, ok := known[id]; !ok {
			known[id] = slices.ContainsFunc(e.markets, func(m *market) bool { return m.closed() == "" && m.mayOffer(filter) }) ||
				slices.ContainsFunc(e.snapshot.Nodes, func(n *Node) bool { return filter.matches(&n.expected) })
		}
		return known[id]
	}
}

func hasSoftTaints(s *Snapshot) bool {
	soft := func(taints []corev1.Taint) bool {
		return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	}
	return slices.ContainsFunc(s.Pools, func(p Pool) bool { return soft(p.Spec.Taints) }) ||
		slices.ContainsFunc(s.Nodes, func(n *Node) bool { return soft(n.expected.taints) })
}

func (c *classifier) profileOf(pod *identity) *profile {
	if known, ok := c.profiles[pod]; ok {
		return known
	}
	p := &profile{c.selectors(pod), c.matching(&c.repelling, pod)}
	var id intern.Key
	for _, found := range appendCounters(p.selectedBy, p.repelledBy) {
		id = id.Int(int64(found.index))
	}
	if known, ok := c.profileIDs[string(id)]; ok {
		p = known
	}
	c.profileIDs[string(id)], c.profiles[pod] = p, p
	return p
}

func (c *classifier) kindOf(p *entry) *kind {
	id := kindID{shape: p.Shape, profile: c.profileOf(p.identity), priority: p.Priority}
	var filter nodeFilter
	var drivers []string
	var shared []*counter
	if v := p.volumes; v != nil {
		for _, a := range v.attached {
			drivers = append(drivers, a.driver)
		}
		filter, shared = v.filter, c.shared.of(p)
		for _, claim := range v.unmade {
			if c.claimUsers[claim] > 1 {
				shared = append(shared, c.sharers(claim, corev1.LabelTopologyZone))
			}
		}
		key := intern.Key(filter.String()).Strings(drivers...)
		for _, sharers := range shared {
			key = key.Int(int64(sharers.index))
		}
		id.volumes = string(key)
	}
	var refused sets.Set[string]
	if len(c.refused) > 0 {
		if refused = c.refused[p.SlotKey()]; refused != nil {
			id.refused = p.slot
		}
	}
	if known, ok := c.kindIDs[id]; ok {
		return known
	}
	k := &kind{
		shape: p.Shape, priority: p.Priority, drivers: drivers, refused: refused, reach: c.reach(p.Shape, filter, false),
		marks: c.marks(p.identity, p.Shape), rules: c.compiled[p.Shape].hard.with(rules{avoids: id.profile.repelledBy}),
	}
	for _, sharers := range shared {
		k.marks, k.joins = append(slices.Clip(k.marks), sharers), append(k.joins, []*counter{sharers})
	}
	k.hard = k
	k = c.withPreferences(k, filter)
	c.kindIDs[id], c.kinds = k, append(c.kinds, k)
	return k
}

// withPreferences stacks a kind for each preference on the hard one, the weightiest first. It
// leaves out a wish for nodes that cannot be had, which would cost the pod all its lighter wishes.
func (c *classifier) withPreferences(k *kind, filter nodeFilter) *kind {
	stack := func(more rules, soft bool) {
		stricter := *k
		stricter.relaxed, stricter.rules, stricter.reach = k, k.with(more), c.reach(k.shape, filter, soft)
		k = &stricter
	}
	if c.softTaints {
		stack(rules{}, true)
	}
	for i, more := range slices.Backward(c.compiled[k.shape].soft) {
		if nodes := k.shape.preferences[i].nodes; nodes != nil {
			if !c.possible(slices.Concat(k.reach.filter, nodeFilter{*nodes})) {
				continue
			}
			filter = append(slices.Clip(filter), *nodes)
		}
		stack(more, c.softTaints)
	}
	return k
}

func (c *classifier) reach(shape *Shape, extra nodeFilter, soft bool) *reach {
	id := reachID{shape.placementID, extra.String(), soft}
	r, ok := c.reachIDs[id]
	if !ok {
		r = &reach{filter: slices.Concat(shape.nodes, shape.system, extra), tolerations: shape.tolerations, soft: soft}
		c.reachIDs[id], c.reaches = r, append(c.reaches, r)
	}
	return r
}
