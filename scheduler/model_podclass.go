package scheduler

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/scheduler/internal/bitset"
)

// pendingPod is a pod that the engine may place.
type pendingPod struct {
	*Pod
	// class has all of the pod's preferences.
	class   *podClass
	volumes *volumeNeeds
	devices *deviceNeeds
	// host is where it is placed now.
	host *host
}

func (p *pendingPod) attached() []attachment {
	if p.volumes == nil {
		return nil
	}
	return p.volumes.attached
}

// podClass is pods that are equal in every rule, so that a check for one holds for all. Its rules include the
// preferences that have not been given up.
type podClass struct {
	shape      *Shape
	priority   int32
	constraint *nodeConstraint
	rules
	// countedBy are the counters that count its pods.
	countedBy []*counter
	// drivers names the CSI driver of each of a pod's volumes.
	drivers []string
	devices []deviceUse
	// startsGroups are the affinity groups whose terms select these pods, so that one of them may decide where the group goes.
	startsGroups []*affinityGroup
	// sharesNode is set if affinity requires its pods to be on the same node as other pending pods.
	sharesNode bool
	// refused names the nodes that kube-scheduler will not give its pods.
	refused sets.Set[string]
	// relaxed is the class with one preference fewer, or nil. hard is the class with none.
	relaxed, hard *podClass
}

// rules are the topology rules that a pod must pass.
type rules struct {
	spreads      []spreadRule
	antiAffinity []antiAffinityRule
	// affinity has a list of counters for each rule. Each must count a pod in the node's domain, unless this pod is the first.
	affinity [][]*counter
}

type spreadRule struct {
	*counter
	maxSkew, minDomains int32
}

func (r rules) with(more rules) rules {
	return rules{slices.Concat(r.spreads, more.spreads), slices.Concat(r.antiAffinity, more.antiAffinity), slices.Concat(r.affinity, more.affinity)}
}

func (pc *podClass) isCountedBy(c *counter) bool { return slices.Contains(pc.countedBy, c) }

// selfCount is what one of the class's pods adds to a counter.
func (pc *podClass) selfCount(c *counter) int32 {
	if pc.isCountedBy(c) {
		return 1
	}
	return 0
}

// mayFitLater reports whether placing other pods can make a host fit that does not now.
func (pc *podClass) mayFitLater() bool {
	return len(pc.affinity) > 0 || slices.ContainsFunc(pc.spreads, func(s spreadRule) bool { return !s.perNode })
}

// allCounters returns every counter that the class reads or changes.
func (pc *podClass) allCounters() []*counter { return slices.Concat(pc.countedBy, pc.readCounters()) }

// pinningCounters returns the counters whose domains a planned node with such a pod must stay in. If the pool has
// minValues, which may need other domains, being counted by another pod's preference is not among them.
func (pc *podClass) pinningCounters(catalog *poolCatalog) []*counter {
	countedBy := slices.DeleteFunc(slices.Clone(pc.countedBy), func(c *counter) bool { return c.preferred && len(catalog.minValues) > 0 })
	return append(countedBy, pc.readCounters()...)
}

// readCounters returns the counters that the class's rules look at.
func (pc *podClass) readCounters() []*counter {
	all := append(appendCounters(nil, pc.antiAffinity), slices.Concat(pc.affinity...)...)
	for _, s := range pc.spreads {
		all = append(all, s.counter)
	}
	return all
}

// nodeConstraint says which nodes a pod's selectors, volumes and tolerations allow.
type nodeConstraint struct {
	filter      nodeFilter
	tolerations tolerations
	// soft keeps the pod from PreferNoSchedule taints too.
	soft bool
	// devices are those of one pod, which an offer's type must have.
	devices []deviceUse
	// offers has the allowed offers of each labelVariant, or nil if there is none. size is their total number.
	offers []bitset.Set
	size   int
}

func (nc *nodeConstraint) allowsNode(v *nodeView) bool {
	return nc.tolerations.pass(v.taints, nc.soft) && nc.filter.matches(v)
}

func (nc *nodeConstraint) allowsOffer(variant *labelVariant, o *offer) bool {
	return nc.offers[variant.index].Has(o.index)
}

func (nc *nodeConstraint) allowsSomeOf(group *offerGroup) bool {
	return nc.offers[group.labelVariant.index].Overlaps(group.memberSet)
}

// compiledRules is a shape's rules as counters.
type compiledRules struct {
	hard rules
	// soft has one element for each of the shape's preferences.
	soft []rules
}

func (t *topology) compile(shape *Shape, preferences bool) *compiledRules {
	c := &compiledRules{}
	t.registerAntiAffinity(shape)
	for _, s := range shape.spreads {
		c.hard.spreads = append(c.hard.spreads, spreadRule{t.spread(shape, s, true), s.maxSkew, s.minDomains})
	}
	for _, term := range shape.antiAffinity {
		c.hard.antiAffinity = append(c.hard.antiAffinity, t.antiAffinity(term, forAntiAffinity))
	}
	if len(shape.affinity) > 0 {
		c.hard.affinity = [][]*counter{t.affinity(shape.affinity...)}
	}
	if !preferences {
		return c
	}
	for _, p := range shape.preferences {
		var r rules
		switch {
		case p.spread != nil:
			r.spreads = []spreadRule{{t.spread(shape, p.spread, false), p.spread.maxSkew, 1}}
		case p.antiAffinity != nil:
			r.antiAffinity = []antiAffinityRule{t.antiAffinity(p.antiAffinity, forAntiAffinity)}
		case p.affinity != nil:
			r.affinity = [][]*counter{t.affinity(p.affinity)}
		}
		c.soft = append(c.soft, r)
	}
	return c
}
