package scheduler

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// priceSlack absorbs the rounding in sums of prices.
const priceSlack = 1e-9

// limitUsage is what a node counts for against limits: the most of any instance type that its launch may pick.
type limitUsage struct {
	nodes    int64
	capacity resourceVector
	price    float64
}

// with returns the usage of a node whose launch may also pick the offer.
func (u limitUsage) with(o *offer) limitUsage {
	u.nodes, u.price = 1, max(u.price, o.highestPrice())
	u.capacity.raise(&o.instanceType.capacity)
	return u
}

// clusterUsage is what the nodes of all pools count for together.
type clusterUsage struct {
	nodes, milliCPU int64
	price           float64
	// reserved counts the machines that are to come from each reservation.
	reserved map[typeInZone]int32
}

func (e *engine) sumUsage() {
	e.totalUsage.reserved = map[typeInZone]int32{}
	e.coverage = newCoverage(e.snapshot, func(node *Node) bool { return node.State != Leaving })
	limited := slices.ContainsFunc(e.catalogs, e.limited)
	for _, node := range e.snapshot.Nodes {
		if !node.owned {
			continue
		}
		if limited {
			usage := limitUsage{nodes: 1, capacity: node.capacity}
			if e.options.MaxPrice > 0 {
				usage.price = e.snapshot.highestPrice(node)
			}
			e.addUsage(e.catalog(node.owner), &usage, 1)
		}
		for _, choice := range node.choices {
			for _, zone := range choice.Zones {
				if choice.CapacityType == api.Reserved {
					e.totalUsage.reserved[typeInZone{choice.InstanceType, zone}]++
				}
			}
		}
	}
}

// addUsage adds a node's usage, or with -1 subtracts it. The catalog is nil if the pool is gone.
func (e *engine) addUsage(catalog *poolCatalog, usage *limitUsage, times int64) {
	e.totalUsage.nodes += usage.nodes * times
	e.totalUsage.milliCPU += usage.capacity.common[cpu] * times
	e.totalUsage.price += usage.price * float64(times)
	if catalog != nil {
		catalog.nodes += usage.nodes * times
		catalog.used.add(&usage.capacity, times)
	}
}

// Limited reports whether any limit, cap, reservation or commitment is set, so that buying one node bears on buying another.
func (s *Snapshot) Limited(options Options) bool {
	return options.MaxNodes > 0 || options.MaxCPU > 0 || options.MaxPrice > 0 || len(s.Commitments) > 0 ||
		slices.ContainsFunc(s.Pools, func(p Pool) bool { return len(p.Spec.Limits) > 0 || p.hasReservations() })
}

func (p Pool) hasReservations() bool {
	return slices.ContainsFunc(p.InstanceTypes, func(t cloud.InstanceType) bool {
		return slices.ContainsFunc(t.Offerings, func(o cloud.Offering) bool { return o.CapacityType == api.Reserved })
	})
}

// limited reports whether a limit or a cap applies to the pool.
func (e *engine) limited(catalog *poolCatalog) bool {
	return len(catalog.limits) > 0 || e.options.MaxNodes > 0 || e.options.MaxCPU > 0 || e.options.MaxPrice > 0
}

// exceededLimit describes a limit that one more node would exceed.
type exceededLimit struct {
	name        corev1.ResourceName
	used, limit float64
	// flag is set for a cap on all pools together.
	flag bool
}

const priceResource corev1.ResourceName = "price"

// exceedsLimit returns a limit that would be exceeded if a node's usage changed from one value to another.
func (e *engine) exceedsLimit(catalog *poolCatalog, from, to *limitUsage) (exceededLimit, bool) {
	for _, limit := range catalog.limits {
		used, more := catalog.nodes, to.nodes-from.nodes
		if limit.name != api.ResourceNodes {
			used, more = catalog.used.get(limit.name), to.capacity.get(limit.name)-from.capacity.get(limit.name)
		}
		if more > 0 && used+more > limit.value {
			return exceededLimit{limit.name, float64(used), float64(limit.value), false}, true
		}
	}
	passes := func(used, more, limit float64) bool { return limit > 0 && more > 0 && used+more > limit+priceSlack }
	switch l, o := &e.totalUsage, &e.options; {
	case passes(float64(l.nodes), float64(to.nodes-from.nodes), float64(o.MaxNodes)):
		return exceededLimit{api.ResourceNodes, float64(l.nodes), float64(o.MaxNodes), true}, true
	case passes(float64(l.milliCPU), float64(to.capacity.common[cpu]-from.capacity.common[cpu]), float64(o.MaxCPU)*1000):
		return exceededLimit{corev1.ResourceCPU, float64(l.milliCPU), float64(o.MaxCPU) * 1000, true}, true
	case passes(l.price, to.price-from.price, o.MaxPrice):
		return exceededLimit{priceResource, l.price, o.MaxPrice, true}, true
	}
	return exceededLimit{}, false
}

func (o exceededLimit) String() string {
	show := func(value float64) string {
		if o.name == priceResource {
			return fmt.Sprintf("%.2f", value)
		}
		return showAmount(o.name, int64(value))
	}
	unit := resourceName(o.name)
	if o.name == priceResource {
		unit = "USD per hour"
	}
	if o.name == priceResource {
		return fmt.Sprintf("another node would pass the cluster's cap of %s %s; raise the cap. A node counts with all the CPU credits that it may need, "+
			"and until its launch as its dearest fallback", show(o.limit), unit)
	}
	if o.flag {
		return fmt.Sprintf("another node would pass the cluster's cap of %s %s (%s in use); raise the cap", show(o.limit), unit, show(o.used))
	}
	return fmt.Sprintf("another node would pass its limit of %s %s (%s in use); raise spec.limits", show(o.limit), unit, show(o.used))
}

func (e *engine) inStock(o *offer) bool {
	switch {
	case o.outage != nil:
		return false
	case o.prepaid:
		return e.coverage.coversAnother(o)
	default:
		return o.CapacityType != api.Reserved || int(e.totalUsage.reserved[o.typeInZone()]) < o.Remaining
	}
}

// runsOut reports whether there is only so much of the offer.
func (o *offer) runsOut() bool { return o.prepaid || o.CapacityType == api.Reserved }

// withinLimits reports whether a node with some usage can change to the offer.
func (e *engine) withinLimits(catalog *poolCatalog, from *limitUsage, o *offer) bool {
	if !e.limited(catalog) {
		return true
	}
	_, over := e.exceedsLimit(catalog, from, &limitUsage{1, o.instanceType.capacity, o.highestPrice()})
	return !over
}

// buyable reports whether a new node can be had from the offer.
func (e *engine) buyable(catalog *poolCatalog, o *offer) bool {
	return catalog.Paused == "" && e.inStock(o) && e.withinLimits(catalog, &limitUsage{}, o)
}

// atLimit reports whether the limits leave no room even for a group's smallest offer.
func (e *engine) atLimit(group *offerGroup) bool {
	_, over := e.exceedsLimit(group.poolCatalog, &limitUsage{}, &group.minUsage)
	return over
}

// setOffer gives a planned node its offer and its usage, without any check.
func (e *engine) setOffer(h *host, o *offer, usage limitUsage) {
	oldOffer, oldUsage, oldPrice := h.offer, h.usage, e.totalUsage.price
	e.replaceOffer(h, o, usage)
	e.onUndo(func() {
		e.replaceOffer(h, oldOffer, oldUsage)
		e.totalUsage.price = oldPrice
	})
}

func (e *engine) replaceOffer(h *host, o *offer, usage limitUsage) {
	add := func(times int32) {
		e.addUsage(h.group.poolCatalog, &h.usage, int64(times))
		e.coverage.addPlanned(h, times)
		if h.offer != nil && h.offer.CapacityType == api.Reserved {
			addCount(e.totalUsage.reserved, h.offer.typeInZone(), times)
		}
	}
	add(-1)
	h.offer, h.usage = o, usage
	add(1)
}
