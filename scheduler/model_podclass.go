package scheduler

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/scheduler/internal/bitset"
)

// entry is a pod that the engine may place.
type entry struct {
	*Pod
	// kind has all of the pod's preferences.
	kind    *kind
	volumes *volumes
	// host is where it is placed now.
	host *host
}

func (p *entry) attached() []attachment {
	if p.volumes == nil {
		return nil
	}
	return p.volumes.attached
}

// kind is pods that no rule can tell apart, with some of their preferences taken as rules.
type kind struct {
	shape    *Shape
	priority int32
	reach    *reach
	rules
	// marks are the counters that count its pods.
	marks []*counter
	// drivers names the CSI driver of each of a pod's volumes.
	drivers []string
	// leads are the groups that wait for a first pod, which one of this kind would be.
	leads []*gathering
	// sharesNode is set for a kind that affinity ties to the very node of other pending pods.
	sharesNode bool
	// refused names the nodes that kube-scheduler will not give its pods.
	refused sets.Set[string]
	// relaxed has one preference fewer, and hard has none.
	relaxed, hard *kind
}

// rules are the topology rules that a pod must pass.
type rules struct {
	spreads []spreadRule
	avoids  []antiAffinityRule
	// joins each need a pod in all of their counters' domains, unless this pod is the first.
	joins [][]*counter
}

type spreadRule struct {
	*counter
	maxSkew, minDomains int32
}

func (r rules) with(more rules) rules {
	return rules{slices.Concat(r.spreads, more.spreads), slices.Concat(r.avoids, more.avoids), slices.Concat(r.joins, more.joins)}
}

func (k *kind) marked(c *counter) bool { return slices.Contains(k.marks, c) }

// self is what one of the kind's pods adds to a counter.
func (k *kind) self(c *counter) int32 {
	if k.marked(c) {
		return 1
	}
	return 0
}

// waits reports whether placing other pods can give this kind a place.
func (k *kind) waits() bool {
	return len(k.joins) > 0 || slices.ContainsFunc(k.spreads, func(s spreadRule) bool { return !s.perNode })
}

// counters returns every counter that the kind reads or changes.
func (k *kind) counters() []*counter { return slices.Concat(k.marks, k.reads()) }

// pinning returns the counters that keep a planned node with such a pod in its domains. Where a pool's
// minValues needs other domains, being counted by a preference does not.
func (k *kind) pinning(m *market) []*counter {
	marks := slices.DeleteFunc(slices.Clone(k.marks), func(c *counter) bool { return c.preferred && len(m.minValues) > 0 })
	return append(marks, k.reads()...)
}

// reads returns the counters that the kind's rules look at.
func (k *kind) reads() []*counter {
	all := append(appendCounters(nil, k.avoids), slices.Concat(k.joins...)...)
	for _, s := range k.spreads {
		all = append(all, s.counter)
	}
	return all
}

// reach is the nodes that a pod's selectors and tolerations allow.
type reach struct {
	filter      nodeFilter
	tolerations tolerations
	// soft keeps the pod from PreferNoSchedule taints too.
	soft bool
	// offers is indexed by template, and nil for one that has nothing for the pod.
	offers []bitset.Set
	size   int
}

func (r *reach) admits(v *view) bool {
	return r.tolerations.pass(v.taints, r.soft) && r.filter.matches(v)
}

func (r *reach) allows(t *template, o *offer) bool { return r.offers[t.index].Has(o.index) }

// compiled is a shape's rules as counters.
type compiled struct {
	hard rules
	// soft has one element for each of the shape's preferences.
	soft []rules
}

func (t *topology) compile(shape *Shape, preferences bool) *compiled {
	c := &compiled{}
	t.carry(shape)
	for _, s := range shape.spreads {
		c.hard.spreads = append(c.hard.spreads, spreadRule{t.spread(shape, s, true), s.maxSkew, s.minDomains})
	}
	for _, term := range shape.antiAffinity {
		c.hard.avoids = append(c.hard.avoids, t.antiAffinity(term, forAntiAffinity))
	}
	if len(shape.affinity) > 0 {
		c.hard.joins = [][]*counter{t.affinity(shape.affinity...)}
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
			r.avoids = []antiAffinityRule{t.antiAffinity(p.antiAffinity, forAntiAffinity)}
		case p.affinity != nil:
			r.joins = [][]*counter{t.affinity(p.affinity)}
		}
		c.soft = append(c.soft, r)
	}
	return c
}
