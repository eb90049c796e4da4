package scheduler

import (
	"cmp"
	"slices"
	"unique"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// site is the offers of a template that topology rules and DaemonSets cannot tell apart. A planned
// node stays in its site, and so can change its machine without changing any count.
type site struct {
	*template
	index int
	// stock comes cheapest first, and members is the same as a set.
	stock    []*offer
	members  bitset.Set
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

func (e *engine) openMarkets() {
	for _, pool := range e.snapshot.Pools {
		e.markets = append(e.markets, newMarket(e.options.usable(pool), e.snapshot.Outages))
	}
	slices.SortFunc(e.markets, func(a, b *market) int {
		p, q := a.Spec, b.Spec
		return cmp.Or(cmp.Compare(q.Weight, p.Weight), cmp.Compare(p.Name, q.Name), cmp.Compare(p.Kind, q.Kind))
	})
}

// divideMarkets makes the templates and sites that the pods' rules call for.
func (e *engine) divideMarkets() {
	filters := make([]nodeFilter, len(e.reaches))
	for i, r := range e.reaches {
		filters[i] = r.filter
	}
	for _, m := range e.markets {
		if m.closed() == "" {
			e.addTemplates(m, filters)
		}
	}
	for _, r := range e.reaches {
		r.offers = make([]bitset.Set, len(e.templates))
		for i, t := range e.templates {
			if !r.tolerations.pass(t.Spec.Taints, r.soft) {
				continue
			}
			if set := t.matching(r.filter); set.Count() > 0 {
				r.offers[i], r.size = set, r.size+set.Count()
			}
		}
	}
}

func (e *engine) addTemplates(m *market, filters []nodeFilter) {
	for _, labels := range m.labelings(filters, e.topology.hasKey) {
		t := &template{market: m, index: len(e.templates), labels: labels}
		m.templates, e.templates = append(m.templates, t), append(e.templates, t)
		e.divide(t)
	}
}

func (e *engine) market(ref api.Ref) *market {
	if i := slices.IndexFunc(e.markets, func(m *market) bool { return m.Spec.Ref == ref }); i >= 0 {
		return e.markets[i]
	}
	return nil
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
	inScope := make([]bitset.Set, len(e.topology.scopes))
	for i, s := range e.topology.scopes {
		if s.tolerates(t.Spec.Taints) {
			inScope[i] = t.matching(s.filter)
			parts.split(inScope[i])
		}
	}
	runs := make([]bitset.Set, len(e.daemons))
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
		s.members.Add(i)
		s.largest.raise(&o.machine.allocatable)
		for r, capacity := range o.machine.capacity.common {
			s.smallest.capacity.common[r] = min(s.smallest.capacity.common[r], capacity)
		}
	}
}

func (e *engine) newSite(t *template, first *offer, inScope, runs []bitset.Set) *site {
	s := &site{template: t, index: len(e.sites), members: bitset.New(len(t.offers))}
	s.smallest = charge{1, amounts{common: first.machine.capacity.common}, first.Price}
	s.location = e.topology.locate(offerView{t, first}.domain, func(i int) bool { return inScope[i].Has(first.index) })
	for i, d := range e.daemons {
		if runs[i].Has(first.index) {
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

func (p *partition) split(set bitset.Set) {
	if count := set.Count(); count == 0 || count == len(p.of) {
		return
	}
	p.refine(2, func(i int) int32 {
		if set.Has(i) {
			return 1
		}
		return 0
	})
}
