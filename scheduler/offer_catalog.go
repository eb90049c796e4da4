package scheduler

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// market is what one pool can buy.
type market struct {
	Pool
	// offers meet the pool's requirements, and come cheapest first.
	offers    []*offer
	machines  []*machine
	templates []*template
	// custom holds the requirements on labels whose value Joiner chooses, by key.
	custom    map[string][]v1.Requirement
	minValues []v1.Requirement
	limits    []amount
	// used and nodes count against the limits.
	used  amounts
	nodes int64

	columns map[string]*column
	matched map[string]bitset.Set
	scratch []opening
}

// machine is an instance type with its resources as vectors.
type machine struct {
	*cloud.InstanceType
	index                 int
	allocatable, capacity amounts
	offers                []*offer
}

// offer is one machine in one zone at one price.
type offer struct {
	*cloud.Offering
	machine *machine
	index   int
	outage  *cloud.Failure
}

// column is one label's value on each of a market's offers.
type column struct {
	values []string
	// of indexes values by offer, with noDomain for an offer that lacks the label.
	of []int32
}

func newMarket(pool Pool, outages []cloud.Failure) *market {
	m := &market{Pool: pool, custom: map[string][]v1.Requirement{}, columns: map[string]*column{}, matched: map[string]bitset.Set{}}
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		m.limits = append(m.limits, amount{name, toValue(name, pool.Spec.Limits[name], maxSum)})
	}
	required := m.sortRequirements()
	outages = slices.DeleteFunc(slices.Clone(outages), func(f cloud.Failure) bool {
		return f.Pool != api.Ref{} && f.Pool != pool.Spec.Ref
	})
	for i := range pool.InstanceTypes {
		m.addOffers(&pool.InstanceTypes[i], required, outages)
	}
	slices.SortFunc(m.offers, compareOffers)
	for i, o := range m.offers {
		o.index = i
	}
	return m
}

func compareOffers(a, b *offer) int {
	switch {
	case a.Price != b.Price:
		return cmp.Compare(a.Price, b.Price)
	case a.machine != b.machine:
		return cmp.Compare(a.machine.Name, b.machine.Name)
	default:
		return cmp.Or(cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.Zone, b.Zone))
	}
}

// sortRequirements files those on custom labels, and returns those that machines must meet.
func (m *market) sortRequirements() nodeTerm {
	var required nodeTerm
	for _, r := range m.Spec.Requirements {
		if !m.machineDecides(r.Key) {
			m.custom[r.Key] = append(m.custom[r.Key], r)
			continue
		}
		required = append(required, r)
		if r.MinValues != nil && *r.MinValues > 1 {
			m.minValues = append(m.minValues, r)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.Spec.Labels)) {
		if m.hasLabel(api.CanonicalLabel(key)) {
			required = append(required, v1.Requirement{Key: api.CanonicalLabel(key), Operator: v1.In, Values: []string{m.Spec.Labels[key]}})
		}
	}
	return required
}

func (m *market) machineDecides(key string) bool {
	_, fixed := m.Spec.Labels[key]
	return m.hasLabel(key) || api.IsCloudLabel(key) && !fixed
}

// hasLabel reports whether some machine comes with the label.
func (m *market) hasLabel(key string) bool {
	for i := range m.InstanceTypes {
		if t := &m.InstanceTypes[i]; len(t.Offerings) > 0 {
			if _, ok := machineLabel(t, &t.Offerings[0], key); ok {
				return true
			}
		}
	}
	return false
}

func machineLabel(t *cloud.InstanceType, o *cloud.Offering, key string) (string, bool) {
	if value, ok := offeringLabel(o, key); ok {
		return value, true
	}
	return typeLabel(t, key)
}

func offeringLabel(o *cloud.Offering, key string) (string, bool) {
	switch key {
	case corev1.LabelTopologyZone:
		return o.Zone, true
	case api.LabelCapacityType:
		return o.CapacityType, true
	}
	value, ok := o.Labels[key]
	return value, ok
}

func typeLabel(t *cloud.InstanceType, key string) (string, bool) {
	if key == corev1.LabelInstanceTypeStable {
		return t.Name, true
	}
	value, ok := t.Labels[key]
	return value, ok
}

func (m *market) addOffers(t *cloud.InstanceType, required nodeTerm, outages []cloud.Failure) {
	typeAllows := make([]bool, len(required))
	for i, r := range required {
		typeAllows[i] = r.Allows(typeLabel(t, r.Key))
	}
	allows := func(o *cloud.Offering) bool {
		for i, r := range required {
			if value, own := offeringLabel(o, r.Key); own && !r.Allows(value, true) || !own && !typeAllows[i] {
				return false
			}
		}
		return true
	}
	var kind *machine
	var offers []offer
	for i := range t.Offerings {
		o := &t.Offerings[i]
		if !allows(o) {
			continue
		}
		if kind == nil {
			kind = &machine{t, len(m.machines), toAmounts(t.Allocatable, maxRoom), toAmounts(t.Capacity, maxRoom), nil}
			m.machines = append(m.machines, kind)
			offers = make([]offer, 0, len(t.Offerings)-i)
		}
		offers = append(offers, offer{Offering: o, machine: kind})
		added := &offers[len(offers)-1]
		if j := slices.IndexFunc(outages, func(f cloud.Failure) bool { return f.Covers(t.Name, *o) }); j >= 0 {
			added.outage = &outages[j]
		}
		m.offers, kind.offers = append(m.offers, added), append(kind.offers, added)
	}
}

// closed says why the pool never launches for pending pods, if so.
func (m *market) closed() string {
	switch p := m.Spec; {
	case p.Problem != "":
		return "is not valid: " + p.Problem
	case p.Deleting:
		return "is being deleted"
	case p.Replicas != nil:
		return "has a fixed number of replicas, which pending pods do not change"
	default:
		return ""
	}
}

// column takes a canonical key.
func (m *market) column(key string) *column {
	if c, ok := m.columns[key]; ok {
		return c
	}
	c, ids := &column{of: make([]int32, len(m.offers))}, map[string]int32{}
	valueID := func(value string, present bool) int32 {
		if !present {
			return noDomain
		}
		id, ok := ids[value]
		if !ok {
			id = int32(len(c.values))
			ids[value], c.values = id, append(c.values, value)
		}
		return id
	}
	byMachine := make([]int32, len(m.machines))
	for i, kind := range m.machines {
		byMachine[i] = valueID(typeLabel(kind.InstanceType, key))
	}
	for i, o := range m.offers {
		if c.of[i] = valueID(offeringLabel(o.Offering, key)); c.of[i] == noDomain {
			c.of[i] = byMachine[o.machine.index]
		}
	}
	m.columns[key] = c
	return c
}

// match returns the offers whose machines meet a requirement. The result is shared.
func (m *market) match(r v1.Requirement) bitset.Set {
	id := describe(r)
	if set, ok := m.matched[id]; ok {
		return set
	}
	c := m.column(api.CanonicalLabel(r.Key))
	allowed := []bool{r.Allows("", false)}
	for _, value := range c.values {
		allowed = append(allowed, r.Allows(value, true))
	}
	set := bitset.New(len(m.offers))
	for i, value := range c.of {
		if allowed[value-noDomain] {
			set.Add(i)
		}
	}
	m.matched[id] = set
	return set
}
