package scheduler

import (
	"slices"
	"unique"

	"joiner.dev/joiner/api"
)

// site is the offers of a template that topology rules and DaemonSets cannot tell apart. A planned
// node stays in its site, and so can change its machine without changing any count.
type site struct {
	*template
	index int
	// stock comes cheapest first, and members is the same as a set.
	stock    []*offer
	members  bitset
	location location
	// largest is the most of each resource that one of its machines has.
	largest amounts
	// smallest is no more than any of its machines is charged.
	smallest charge

	daemons  []*daemon
	overhead amounts
	ports    []hostPort
	// marks are the counters that count its DaemonSets' pods.
	marks []*counter
	// foreign is set if a node here would bring a spread constraint a domain that was not counted.
	foreign bool
	// stage stands for all the nodes that are yet to be packed here.
	stage *host
}

// divide splits a template's offers into sites.
func (e *engine) divide(t *template) {
	parts := partition{of: make([]int32, len(t.offers)), count: 1}
	for _, key := range e.topology.keys {
		if _, fixed := t.fixedLabel(key.name); !fixed {
			c := t.column(api.CanonicalLabel(key.name))
			parts.refine(len(c.values)+1, func(i int) int32 { return c.of[i] - noDomain })
		}
	}
	inScope := make([]bitset, len(e.topology.scopes))
	for i, s := range e.topology.scopes {
		if s.tolerates(t.Spec.Taints) {
			inScope[i] = t.matching(s.filter)
			parts.split(inScope[i])
		}
	}
	runs := make([]bitset, len(e.daemons))
	for i, d := range e.daemons {
		if d.pod.Shape.tolerations.pass(t.Spec.Taints, false) {
			runs[i] = t.matching(d.pod.Shape.nodes)
			parts.split(runs[i])
			if sizes := d.sizesIn(t.Spec.Ref); len(sizes) > 1 {
				parts.refine(len(sizes), func(i int) int32 { return int32(sizes.index(t.offers[i].machine.capacity.common[cpu])) })
			}
		}
	}
	sites := make([]*site, parts.count)
	t.siteOf = make([]*site, len(t.offers))
	for i, o := range t.offers {
		s := sites[parts.of[i]]
		if s == nil {
			s = e.newSite(t, o, inScope, runs)
			sites[parts.of[i]] = s
		}
		s.stock, t.siteOf[i] = append(s.stock, o), s
		s.members.set(i)
		s.largest.raise(&o.machine.allocatable)
		for r, capacity := range o.machine.capacity.common {
			s.smallest.capacity.common[r] = min(s.smallest.capacity.common[r], capacity)
		}
	}
}

func (e *engine) newSite(t *template, first *offer, inScope, runs []bitset) *site {
	s := &site{template: t, index: len(e.sites), members: newBitset(len(t.offers))}
	s.smallest = charge{1, amounts{common: first.machine.capacity.common}, first.Price}
	s.location = e.topology.locate(offerView{t, first}.domain, func(i int) bool { return inScope[i].has(first.index) })
	for i, d := range e.daemons {
		if runs[i].has(first.index) {
			s.daemons = append(s.daemons, d)
			s.overhead.add(d.requestsOn(t.Spec.Ref, first.machine.capacity.common[cpu]), 1)
			s.ports = append(s.ports, d.pod.Shape.ports...)
			s.marks = append(s.marks, e.topology.marks(d.pod.identity, d.pod.Shape)...)
		}
	}
	s.ports = slices.Clip(s.ports)
	t.sites, e.sites = append(t.sites, s), append(e.sites, s)
	return s
}

// offerView is the node that an offer would become.
type offerView struct {
	template *template
	offer    *offer
}

func (v offerView) domain(key string) unique.Handle[string] { return internLabel(v.label(key)) }

func (v offerView) label(key string) (string, bool) {
	if value, ok := v.template.fixedLabel(key); ok {
		return value, true
	}
	return machineLabel(v.offer.machine.InstanceType, v.offer.Offering, api.CanonicalLabel(key))
}

// partition numbers the parts into which offers fall.
type partition struct {
	of    []int32
	count int
}

// refine splits each part by a value below size.
func (p *partition) refine(size int, value func(i int) int32) {
	renamed := make([]int32, p.count*size)
	p.count = 0
	for i, part := range p.of {
		slot := &renamed[int(part)*size+int(value(i))]
		if *slot == 0 {
			p.count++
			*slot = int32(p.count)
		}
		p.of[i] = *slot - 1
	}
}

func (p *partition) split(set bitset) {
	if count := set.count(); count == 0 || count == len(p.of) {
		return
	}
	p.refine(2, func(i int) int32 {
		if set.has(i) {
			return 1
		}
		return 0
	})
}
