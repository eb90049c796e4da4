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
	m := e.market(pool)
	if m == nil || m.Spec.Problem != "" || m.Spec.Deleting {
		return nil
	}
	if len(m.templates) == 0 {
		e.addTemplates(m, nil)
	}
	if len(m.templates) == 0 {
		return nil
	}
	t, counts := m.templates[0], e.nodesByZone()
	for range count {
		candidates := e.cheapestByZone(t)
		slices.SortStableFunc(candidates, func(a, b *offer) int {
			return cmp.Compare(counts[poolZone{pool, a.Zone}], counts[poolZone{pool, b.Zone}])
		})
		i := slices.IndexFunc(candidates, func(o *offer) bool { return e.buyEmpty(t, o) })
		if i < 0 {
			break
		}
		counts[poolZone{pool, candidates[i].Zone}]++
	}
	e.chooseZones()
	return e.plannedNodes()
}

func (e *engine) cheapestByZone(t *template) []*offer {
	var cheapest []*offer
	for _, o := range t.offers {
		if !slices.ContainsFunc(cheapest, func(other *offer) bool { return other.Zone == o.Zone }) &&
			e.buyable(t.market, o) && t.siteOf[o.index].runsDaemons(o) {
			cheapest = append(cheapest, o)
		}
	}
	return cheapest
}

// buyEmpty plans a node whose fallbacks stay in the offer's zone, unless minValues asks for zones.
func (e *engine) buyEmpty(t *template, o *offer) bool {
	zoneFree := slices.ContainsFunc(t.minValues, func(r v1.Requirement) bool { return r.Key == corev1.LabelTopologyZone })
	allowed := &reach{offers: make([]bitset.Set, len(e.templates))}
	allowed.offers[t.index] = bitset.New(len(t.offers))
	for i, other := range t.offers {
		if (zoneFree || other.Zone == o.Zone) && t.siteOf[i].runsDaemons(other) {
			allowed.offers[t.index].Add(i)
		}
	}
	before := e.checkpoint()
	h := e.open(t.siteOf[o.index])
	if h.reaches = []*reach{allowed}; e.settle(h, o) {
		return true
	}
	e.undo(before)
	return false
}
