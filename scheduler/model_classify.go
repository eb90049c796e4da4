package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// classifier sorts pods into classes.
type classifier struct {
	*topology
	preferences bool
	// softTaints is whether anything has a PreferNoSchedule taint.
	softTaints bool
	// anyNodeMatches reports whether a node that passes a filter is there or on offer.
	anyNodeMatches func(nodeFilter) bool

	compiled map[*Shape]*compiledRules
	// claimUsers counts the pods of each claim whose volume is yet to be made.
	claimUsers     map[string]int
	shared         sharedVolumes
	snapshot       *Snapshot
	profiles       map[*podMeta]*labelProfile
	profileByID    map[string]*labelProfile
	classByID      map[classID]*podClass
	constraintByID map[constraintID]*nodeConstraint
	classes        []*podClass
	constraints    []*nodeConstraint
}

// labelProfile is the counters that match a pod's labels. Pods whose labels differ can share a class if these are equal.
type labelProfile struct {
	selectedBy           []*counter
	existingAntiAffinity []antiAffinityRule
}

type classID struct {
	shape    *Shape
	profile  *labelProfile
	priority int32
	volumes  string
	devices  string
	together *counter
	// refused is zero unless some nodes are refused to the pod.
	refused slotKey
}

type constraintID struct {
	placement, extra, devices string
	soft                      bool
}

// classify registers the pending pods' rules and gives each pod its class. The rules of bound pods must be registered first.
func (e *engine) classify() {
	c := &classifier{
		topology: e.topology, shared: e.shared, snapshot: e.snapshot,
		preferences: e.topology.planning && !e.options.IgnorePreferences,
		compiled:    map[*Shape]*compiledRules{}, claimUsers: map[string]int{}, profiles: map[*podMeta]*labelProfile{},
		profileByID: map[string]*labelProfile{}, classByID: map[classID]*podClass{}, constraintByID: map[constraintID]*nodeConstraint{},
	}
	c.anyNodeMatches = e.nodeAvailability()
	c.softTaints = c.preferences && hasSoftTaints(e.snapshot)
	for _, p := range e.pending {
		if c.compiled[p.Shape] == nil {
			c.compiled[p.Shape] = c.compile(p.Shape, c.preferences)
		}
		if p.volumes != nil {
			for _, claim := range p.volumes.toProvision {
				c.claimUsers[claim]++
			}
		}
	}
	for _, p := range e.pending {
		p.class = c.classOf(p)
		e.hasGangTopology = e.hasGangTopology || c.togetherCounter(e.snapshot.GangOf(p.Pod)) != nil
	}
	e.classes, e.constraints = c.classes, c.constraints
	c.markPreferred()
}

// markPreferred finds the counters that no hard rule reads.
func (c *classifier) markPreferred() {
	for _, class := range c.classes {
		for _, read := range class.readCounters() {
			read.preferred = true
		}
	}
	for _, class := range c.classes {
		for _, read := range class.hard.readCounters() {
			read.preferred = false
		}
	}
}

func (e *engine) nodeAvailability() func(nodeFilter) bool {
	known := map[string]bool{}
	return func(filter nodeFilter) bool {
		id := filter.String()
		if _, ok := known[id]; !ok {
			known[id] = slices.ContainsFunc(e.catalogs, func(catalog *poolCatalog) bool { return catalog.whyClosed() == "" && catalog.mayOffer(filter) }) ||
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

func (c *classifier) profileOf(pod *podMeta) *labelProfile {
	if known, ok := c.profiles[pod]; ok {
		return known
	}
	p := &labelProfile{c.countersSelecting(pod), c.matching(&c.byExistingAntiAffinity, pod)}
	var id intern.Key
	for _, found := range appendCounters(p.selectedBy, p.existingAntiAffinity) {
		id = id.Int(int64(found.index))
	}
	if known, ok := c.profileByID[string(id)]; ok {
		p = known
	}
	c.profileByID[string(id)], c.profiles[pod] = p, p
	return p
}

func (c *classifier) classOf(p *pendingPod) *podClass {
	id := classID{shape: p.Shape, profile: c.profileOf(p.meta), priority: p.Priority}
	var filter nodeFilter
	var drivers []string
	var shared []*counter
	if v := p.volumes; v != nil {
		for _, a := range v.attached {
			drivers = append(drivers, a.driver)
		}
		filter, shared = v.filter, c.shared.of(p)
		for _, claim := range v.toProvision {
			if c.claimUsers[claim] > 1 {
				shared = append(shared, c.claimCounter(claim, corev1.LabelTopologyZone))
			}
		}
		key := intern.Key(filter.String()).Strings(drivers...)
		for _, users := range shared {
			key = key.Int(int64(users.index))
		}
		id.volumes = string(key)
	}
	var devices deviceNeeds
	if p.devices != nil {
		devices = *p.devices
		filter, id.devices = slices.Concat(filter, devices.filter), devices.filter.String()+devices.id+devices.sharing
		for _, use := range devices.uses {
			if use.shared != "" {
				shared = append(shared, c.claimCounter("ResourceClaim/"+use.shared, corev1.LabelHostname))
			}
		}
	}
	if id.together = c.togetherCounter(c.snapshot.GangOf(p.Pod)); id.together != nil {
		shared = append(shared, id.together)
	}
	var refused sets.Set[string]
	if len(c.snapshot.Refused) > 0 {
		if refused = c.snapshot.Refused[p.SlotKey()]; refused != nil {
			id.refused = p.slot
		}
	}
	if known, ok := c.classByID[id]; ok {
		return known
	}
	class := &podClass{
		shape: p.Shape, priority: p.Priority, drivers: drivers, devices: devices.uses, refused: refused, constraint: c.constraint(p.Shape, filter, &devices, false),
		countedBy: c.countedBy(p.meta, p.Shape), rules: c.compiled[p.Shape].hard.with(rules{antiAffinity: id.profile.existingAntiAffinity}),
	}
	for _, users := range shared {
		class.countedBy, class.affinity = append(slices.Clip(class.countedBy), users), append(class.affinity, []*counter{users})
	}
	class.hard = class
	class = c.withPreferences(class, filter, &devices)
	c.classByID[id], c.classes = class, append(c.classes, class)
	return class
}

// withPreferences returns the class that treats all preferences as rules. Following relaxed from it drops them one by
// one, lightest first. A preference for nodes that do not exist and cannot be bought is skipped, because the pod would
// give up all lighter preferences before it.
func (c *classifier) withPreferences(class *podClass, filter nodeFilter, devices *deviceNeeds) *podClass {
	stack := func(more rules, soft bool) {
		stricter := *class
		stricter.relaxed, stricter.rules, stricter.constraint = class, class.with(more), c.constraint(class.shape, filter, devices, soft)
		class = &stricter
	}
	if c.softTaints {
		stack(rules{}, true)
	}
	for i, more := range slices.Backward(c.compiled[class.shape].soft) {
		if nodes := class.shape.preferences[i].nodes; nodes != nil {
			if !c.anyNodeMatches(slices.Concat(class.constraint.filter, nodeFilter{*nodes})) {
				continue
			}
			filter = append(slices.Clip(filter), *nodes)
		}
		stack(more, c.softTaints)
	}
	return class
}

func (c *classifier) constraint(shape *Shape, extra nodeFilter, devices *deviceNeeds, soft bool) *nodeConstraint {
	id := constraintID{shape.placementID, extra.String(), devices.id, soft}
	constraint, ok := c.constraintByID[id]
	if !ok {
		constraint = &nodeConstraint{filter: slices.Concat(shape.nodes, shape.system, extra), tolerations: shape.tolerations, soft: soft, devices: devices.uses}
		c.constraintByID[id], c.constraints = constraint, append(c.constraints, constraint)
	}
	return constraint
}
