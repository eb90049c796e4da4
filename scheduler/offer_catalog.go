package scheduler

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler/internal/allocation"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// poolCatalog is what one pool can buy: the offerings that meet its requirements.
type poolCatalog struct {
	Pool
	// offers meet the pool's requirements, and come cheapest first.
	offers        []*offer
	instanceTypes []*instanceType
	variants      []*labelVariant
	// custom holds the requirements on labels whose value Joiner chooses, by key.
	custom map[string][]v1.Requirement
	// launchLabels are the values for which a launch of some type can ask, by key.
	launchLabels map[string][]string
	minValues    []v1.Requirement
	limits       []resourceAmount
	// used and nodes count against the limits.
	used  resourceVector
	nodes int64

	// byDevices has the cheapest offer of each set of devices, the cheapest first.
	byDevices []*offer

	columns map[string]*labelColumn
	matched map[string]bitset.Set
	scratch []purchase
}

// instanceType is a cloud.InstanceType with its resources as vectors.
type instanceType struct {
	*cloud.InstanceType
	index                 int
	allocatable, capacity resourceVector
	offers                []*offer
	// devices is nil unless a pod may need some allocated.
	devices *allocation.Set
}

// offer is one instance type in one zone, with one capacity type and price.
type offer struct {
	*cloud.Offering
	instanceType *instanceType
	index        int
	outage       *cloud.Failure
	// idlePrice is what it is compared by without credits, in USD per hour.
	idlePrice float64
	// prepaid is set for the copy of an on-demand offer that stands for a commitment.
	prepaid bool
}

// labelColumn is one label's value on each of a catalog's offers.
type labelColumn struct {
	values []string
	// of indexes values by offer, with noDomain for an offer that lacks the label.
	of []int32
}

func newPoolCatalog(pool Pool, outages []cloud.Failure, commitments ...cloud.Commitment) *poolCatalog {
	catalog := &poolCatalog{Pool: pool, custom: map[string][]v1.Requirement{}, columns: map[string]*labelColumn{}, matched: map[string]bitset.Set{}}
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		catalog.limits = append(catalog.limits, resourceAmount{name, toValue(name, pool.Spec.Limits[name], maxSum)})
	}
	catalog.launchLabels = launchLabelsOf(pool.InstanceTypes)
	required := catalog.splitRequirements()
	outages = slices.DeleteFunc(slices.Clone(outages), func(f cloud.Failure) bool {
		return f.Pool != api.Ref{} && f.Pool != pool.Spec.Ref
	})
	for i := range pool.InstanceTypes {
		catalog.addOffers(&pool.InstanceTypes[i], required, outages)
	}
	if len(commitments) > 0 {
		catalog.addPrepaidOffers(commitments)
	}
	slices.SortFunc(catalog.offers, compareOffers)
	for i, o := range catalog.offers {
		o.index = i
	}
	return catalog
}

func compareOffers(a, b *offer) int {
	switch {
	case a.idlePrice != b.idlePrice:
		return cmp.Compare(a.idlePrice, b.idlePrice)
	case a.instanceType.Name != b.instanceType.Name:
		return cmp.Compare(a.instanceType.Name, b.instanceType.Name)
	default:
		return cmp.Or(cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.Zone, b.Zone))
	}
}

// splitRequirements stores the requirements on custom labels, and returns those that instance types and offerings must meet.
func (cat *poolCatalog) splitRequirements() nodeTerm {
	var required nodeTerm
	for _, r := range cat.Spec.Requirements {
		if !cat.isInstanceLabel(r.Key) {
			cat.custom[r.Key] = append(cat.custom[r.Key], r)
			continue
		}
		required = append(required, r)
		if r.MinValues != nil && *r.MinValues > 1 {
			cat.minValues = append(cat.minValues, r)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(cat.Spec.Labels)) {
		if cat.hasLabel(api.CanonicalLabel(key)) && cat.launchLabels[key] == nil {
			required = append(required, v1.Requirement{Key: api.CanonicalLabel(key), Operator: v1.In, Values: []string{cat.Spec.Labels[key]}})
		}
	}
	return required
}

func (cat *poolCatalog) isInstanceLabel(key string) bool {
	_, fixed := cat.Spec.Labels[key]
	return cat.launchLabels[key] == nil && (cat.hasLabel(key) || api.IsCloudLabel(key) && !fixed)
}

// hasLabel reports whether some machine comes with the label.
func (cat *poolCatalog) hasLabel(key string) bool {
	for i := range cat.InstanceTypes {
		if t := &cat.InstanceTypes[i]; len(t.Offerings) > 0 {
			if _, ok := t.Label(&t.Offerings[0], key); ok {
				return true
			}
		}
	}
	return false
}

func (cat *poolCatalog) addOffers(t *cloud.InstanceType, required nodeTerm, outages []cloud.Failure) {
	typeAllows := make([]bool, len(required))
	for i, r := range required {
		typeAllows[i] = r.Allows(t.OwnLabel(r.Key))
	}
	allows := func(o *cloud.Offering) bool {
		for i, r := range required {
			if value, own := o.Label(r.Key); own && !r.Allows(value, true) || !own && !typeAllows[i] {
				return false
			}
		}
		return true
	}
	// Offerings that lack an overlay's resources are of a smaller machine.
	var machine *instanceType
	var lacks []corev1.ResourceName
	var offers []offer
	for i := range t.Offerings {
		o := &t.Offerings[i]
		if !allows(o) {
			continue
		}
		if machine == nil {
			offers = make([]offer, 0, len(t.Offerings)-i)
		}
		if machine == nil || !slices.Equal(lacks, o.Lacks) {
			sized := t.Without(o.Lacks)
			machine, lacks = &instanceType{sized, len(cat.instanceTypes), toVector(sized.Allocatable, maxRoom), toVector(sized.Capacity, maxRoom), nil, nil}, o.Lacks
			cat.instanceTypes = append(cat.instanceTypes, machine)
		}
		offers = append(offers, offer{Offering: o, instanceType: machine, idlePrice: t.Price(*o, 0).BeforeCommitments()})
		added := &offers[len(offers)-1]
		if j := slices.IndexFunc(outages, func(f cloud.Failure) bool { return f.Covers(t.Name, *o) }); j >= 0 {
			added.outage = &outages[j]
		} else if o.Suspended != "" {
			added.outage = &cloud.Failure{Kind: cloud.OutOfStock, Zone: o.Zone, Message: o.Suspended}
		}
		cat.offers, machine.offers = append(cat.offers, added), append(machine.offers, added)
	}
}

// whyClosed says why the pool never launches for pending pods, if so.
func (cat *poolCatalog) whyClosed() string {
	switch p := cat.Spec; {
	case p.Problem != "":
		return "is not valid: " + p.Problem
	case p.Deleting:
		return "is being deleted"
	case p.Replicas != nil:
		return "has a fixed number of replicas, and none has room for the pod or suits it; change the number or the requirements"
	default:
		return ""
	}
}

// column returns a label's value on each offer. The key must be canonical.
func (cat *poolCatalog) column(key string) *labelColumn {
	if c, ok := cat.columns[key]; ok {
		return c
	}
	c, ids := &labelColumn{of: make([]int32, len(cat.offers))}, map[string]int32{}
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
	byType := make([]int32, len(cat.instanceTypes))
	for i, machine := range cat.instanceTypes {
		byType[i] = valueID(machine.OwnLabel(key))
	}
	for i, o := range cat.offers {
		if c.of[i] = valueID(o.Label(key)); c.of[i] == noDomain {
			c.of[i] = byType[o.instanceType.index]
		}
	}
	cat.columns[key] = c
	return c
}

// match returns the offers whose machines meet a requirement. The result is shared.
func (cat *poolCatalog) match(r v1.Requirement) bitset.Set {
	id := describe(r)
	if set, ok := cat.matched[id]; ok {
		return set
	}
	c := cat.column(api.CanonicalLabel(r.Key))
	allowed := []bool{r.Allows("", false)}
	for _, value := range c.values {
		allowed = append(allowed, r.Allows(value, true))
	}
	set := bitset.New(len(cat.offers))
	for i, value := range c.of {
		if allowed[value-noDomain] {
			set.Add(i)
		}
	}
	cat.matched[id] = set
	return set
}
