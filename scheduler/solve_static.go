package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// PlanStatic plans up to count empty nodes for a pool: each the cheapest that runs its
// DaemonSets, in the zone where the pool has the fewest nodes, and within the limits.
func PlanStatic(snapshot *Snapshot, pool api.Ref, count int, options Options) []*PlannedNode {
	e := newEngine(snapshot, nil, options, true)
	catalog := e.catalog(pool)
	if catalog == nil || catalog.Spec.Problem != "" || catalog.Spec.Deleting {
		return nil
	}
	if len(catalog.variants) == 0 {
		e.addVariants(catalog, nil)
	}
	if len(catalog.variants) == 0 {
		return nil
	}
	variant, counts := catalog.variants[0], e.nodesByZone()
	for range count {
		candidates := e.cheapestByZone(variant)
		slices.SortStableFunc(candidates, func(a, b *offer) int {
			return cmp.Compare(counts[poolZone{pool, a.Zone}], counts[poolZone{pool, b.Zone}])
		})
		i := slices.IndexFunc(candidates, func(o *offer) bool { return e.buyEmpty(variant, o) })
		if i < 0 {
			break
		}
		counts[poolZone{pool, candidates[i].Zone}]++
	}
	e.chooseZones()
	return e.plannedNodes()
}

func (e *engine) cheapestByZone(variant *labelVariant) []*offer {
	var cheapest []*offer
	for _, o := range variant.offers {
		if !slices.ContainsFunc(cheapest, func(other *offer) bool { return other.Zone == o.Zone }) &&
			variant.launchable.Has(o.index) && e.buyable(variant.poolCatalog, o) && variant.groupOf[o.index].fitsDaemons(o) {
			cheapest = append(cheapest, o)
		}
	}
	return cheapest
}

// buyEmpty plans a node whose fallbacks stay in the offer's zone, unless minValues asks for zones.
func (e *engine) buyEmpty(variant *labelVariant, o *offer) bool {
	zoneFree := slices.ContainsFunc(variant.minValues, func(r v1.Requirement) bool { return r.Key == corev1.LabelTopologyZone })
	allowed := &nodeConstraint{offers: make([]bitset.Set, len(e.variants))}
	allowed.offers[variant.index] = bitset.New(len(variant.offers))
	for i, other := range variant.offers {
		if (zoneFree || other.Zone == o.Zone) && variant.launchable.Has(i) && variant.groupOf[i].fitsDaemons(other) {
			allowed.offers[variant.index].Add(i)
		}
	}
	before := e.checkpoint()
	h := e.addPlanned(variant.groupOf[o.index])
	if h.constraints = []*nodeConstraint{allowed}; e.trySetOffer(h, o) {
		return true
	}
	e.undo(before)
	return false
}
