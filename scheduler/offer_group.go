package scheduler

import (
	"cmp"
	"slices"
	"unique"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// offerGroup is the offers of a labelVariant that have the same topology domains and DaemonSets. So a planned node can
// change to another offer of its group without changing any counter.
type offerGroup struct {
	*labelVariant
	index int
	// members is sorted by price, and memberSet has their indexes.
	members   []*offer
	memberSet bitset.Set
	location  location
	// maxAllocatable is the most of each resource that one of its machines has.
	maxAllocatable resourceVector
	// minUsage is a lower bound on what any of its offers counts for against limits.
	minUsage limitUsage

	daemons  []*daemon
	overhead resourceVector
	devices  []deviceUse
	ports    []hostPort
	// countedBy are the counters that count its DaemonSets' pods.
	countedBy []*counter
	// addsDomain is set if a node here would add a domain that a hard spread constraint has not counted.
	addsDomain bool
	// placeholder is a host that stands for all new nodes of the group while pods are given their domains.
	placeholder *host
}

func (e *engine) buildCatalogs() {
	commitments := e.snapshot.Commitments
	if e.options.noPrepaidOffers {
		commitments = nil
	}
	for _, pool := range e.snapshot.Pools {
		e.catalogs = append(e.catalogs, newPoolCatalog(e.options.usable(pool), e.snapshot.Outages, commitments...))
	}
	slices.SortFunc(e.catalogs, func(a, b *poolCatalog) int {
		p, q := a.Spec, b.Spec
		return cmp.Or(cmp.Compare(q.Weight, p.Weight), cmp.Compare(p.Name, q.Name), cmp.Compare(p.Kind, q.Kind))
	})
}

// groupOffers makes the label variants and offer groups, and finds the offers that each node constraint allows.
func (e *engine) groupOffers() {
	filters := e.filters()
	for _, catalog := range e.catalogs {
		if catalog.whyClosed() == "" {
			e.addVariants(catalog, filters)
		}
	}
	for _, constraint := range e.constraints {
		constraint.offers = make([]bitset.Set, len(e.variants))
		for i, variant := range e.variants {
			if !constraint.tolerations.pass(variant.Spec.Taints, constraint.soft) {
				continue
			}
			set := variant.matching(constraint.filter)
			if len(constraint.devices) > 0 {
				set.Intersect(variant.withDevices(constraint.devices))
			}
			if set.Intersect(variant.launchable); set.Count() > 0 {
				constraint.offers[i], constraint.size = set, constraint.size+set.Count()
			}
		}
	}
}

// filters returns what the pods to be placed ask of nodes.
func (e *engine) filters() []nodeFilter {
	filters := make([]nodeFilter, len(e.constraints))
	for i, constraint := range e.constraints {
		filters[i] = constraint.filter
	}
	return filters
}

func (e *engine) addVariants(catalog *poolCatalog, filters []nodeFilter) {
	for _, labels := range catalog.labelSets(filters, e.topology.hasKey) {
		variant := &labelVariant{poolCatalog: catalog, index: len(e.variants), labels: labels}
		variant.launchable = variant.findLaunchable()
		catalog.variants, e.variants = append(catalog.variants, variant), append(e.variants, variant)
		e.splitIntoGroups(variant)
	}
}

func (e *engine) catalog(ref api.Ref) *poolCatalog {
	if i := slices.IndexFunc(e.catalogs, func(catalog *poolCatalog) bool { return catalog.Spec.Ref == ref }); i >= 0 {
		return e.catalogs[i]
	}
	return nil
}

// splitIntoGroups splits a variant's offers into groups.
func (e *engine) splitIntoGroups(variant *labelVariant) {
	parts := partition{of: make([]int32, len(variant.offers)), count: 1}
	for _, key := range e.topology.keys {
		if _, fixed := variant.fixedLabel(key.name); !fixed {
			c := variant.column(api.CanonicalLabel(key.name))
			parts.refine(len(c.values)+1, func(i int) int32 { return c.of[i] - noDomain })
		}
	}
	inScope := make([]bitset.Set, len(e.topology.scopes))
	for i, s := range e.topology.scopes {
		if s.tolerates(variant.Spec.Taints) {
			inScope[i] = variant.matching(s.filter)
			parts.split(inScope[i])
		}
	}
	runs := make([]bitset.Set, len(e.daemons))
	for i, d := range e.daemons {
		if d.pod.Shape.tolerations.pass(variant.Spec.Taints, false) {
			runs[i] = variant.matching(d.pod.Shape.nodes)
			parts.split(runs[i])
			if sizes := d.sizesIn(variant.Spec.Ref); len(sizes) > 1 {
				parts.refine(len(sizes), func(i int) int32 { return int32(sizes.index(variant.offers[i].instanceType.capacity.common[cpu])) })
			}
		}
	}
	groups := make([]*offerGroup, parts.count)
	variant.groupOf = make([]*offerGroup, len(variant.offers))
	for i, o := range variant.offers {
		group := groups[parts.of[i]]
		if group == nil {
			group = e.newGroup(variant, o, inScope, runs)
			groups[parts.of[i]] = group
		}
		if variant.groupOf[i] = group; !variant.launchable.Has(i) {
			continue
		}
		group.members = append(group.members, o)
		group.memberSet.Add(i)
		group.maxAllocatable.raise(&o.instanceType.allocatable)
		group.minUsage.price = min(group.minUsage.price, o.highestPrice())
		for r, capacity := range o.instanceType.capacity.common {
			group.minUsage.capacity.common[r] = min(group.minUsage.capacity.common[r], capacity)
		}
	}
}

func (e *engine) newGroup(variant *labelVariant, first *offer, inScope, runs []bitset.Set) *offerGroup {
	group := &offerGroup{labelVariant: variant, index: len(e.groups), memberSet: bitset.New(len(variant.offers))}
	group.minUsage = limitUsage{1, resourceVector{common: first.instanceType.capacity.common}, first.highestPrice()}
	group.location = e.topology.locate(offerView{variant, first}.domain, func(i int) bool { return inScope[i].Has(first.index) })
	for i, d := range e.daemons {
		if runs[i].Has(first.index) {
			group.daemons = append(group.daemons, d)
			group.overhead.add(d.requestsOn(variant.Spec.Ref, first.instanceType.capacity.common[cpu]), 1)
			group.ports, group.devices = append(group.ports, d.pod.Shape.ports...), append(group.devices, d.devices...)
			group.countedBy = append(group.countedBy, e.topology.countedBy(d.pod.meta, d.pod.Shape)...)
		}
	}
	group.ports = slices.Clip(group.ports)
	variant.groups, e.groups = append(variant.groups, group), append(e.groups, group)
	return group
}

// offerView is the node that an offer would become.
type offerView struct {
	variant *labelVariant
	offer   *offer
}

func (v offerView) domain(key string) unique.Handle[string] { return internLabel(v.label(key)) }

func (v offerView) label(key string) (string, bool) {
	if value, ok := v.variant.fixedLabel(key); ok {
		return value, true
	}
	return v.offer.instanceType.Label(v.offer.Offering, api.CanonicalLabel(key))
}

// partition has a part number for each offer.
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
