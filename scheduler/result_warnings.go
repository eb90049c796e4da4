package scheduler

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// PoolWarnings returns what a pool's author probably did not mean.
func PoolWarnings(pool Pool) []Warning { return newPoolCatalog(pool, nil).warnings() }

// Unsatisfiable says why a pool's requirements and labels leave none of its instance types, or
// returns "". Stock and limits play no part in that.
func Unsatisfiable(pool Pool) string {
	// One offer is proof enough, and is mostly found long before the last type.
	for some := range slices.Chunk(pool.InstanceTypes, 32) {
		if catalog := newPoolCatalog(Pool{Spec: pool.Spec, InstanceTypes: some}, nil); len(catalog.offers) > 0 {
			return catalog.unsatisfiable()
		}
	}
	return newPoolCatalog(pool, nil).unsatisfiable()
}

func (cat *poolCatalog) warnings() []Warning {
	if cat.Spec.Problem != "" || len(cat.InstanceTypes) == 0 {
		return nil
	}
	var warnings []Warning
	warn := func(message string) { warnings = append(warnings, Warning{cat.Spec.Ref, message}) }
	if problem := cat.unsatisfiable(); problem != "" {
		warn(problem)
		return warnings
	}
	for _, r := range cat.Spec.Requirements {
		if r.Operator != v1.In || r.Key != corev1.LabelTopologyZone && r.Key != corev1.LabelInstanceTypeStable {
			continue
		}
		missing := slices.DeleteFunc(slices.Clone(r.Values), func(value string) bool { return slices.Contains(cat.column(r.Key).values, value) })
		if len(missing) > 0 {
			warn(fmt.Sprintf("its requirement on %s names %s, for which it has no offering", r.Key, showList(missing)))
		}
	}
	var all []purchase
	for _, o := range cat.offers {
		all = append(all, purchase{offer: o})
	}
	if problem := cat.tooFewChoices(all); problem != "" {
		warn(problem)
	}
	return warnings
}

// unsatisfiable says why the pool's own requirements allow no node, if so.
func (cat *poolCatalog) unsatisfiable() string {
	for _, key := range slices.Sorted(maps.Keys(cat.custom)) {
		if len(cat.labelValues(key, nil, false)) == 0 {
			return fmt.Sprintf("no value of %s meets its requirements and labels", key)
		}
	}
	switch {
	case len(cat.offers) > 0:
		return ""
	case len(cat.InstanceTypes) == 0:
		return "it has no instance types; check its node class"
	}
	all := newPoolCatalog(Pool{Spec: &api.Pool{}, InstanceTypes: cat.InstanceTypes}, nil)
	left := bitset.Full(len(all.offers))
	for _, r := range cat.Spec.Requirements {
		if cat.custom[r.Key] != nil {
			continue
		}
		if left.Intersect(all.match(r)); left.Count() == 0 {
			return fmt.Sprintf("its requirement %s leaves no instance type; loosen it", describe(r))
		}
	}
	return "no instance type meets its requirements and labels"
}

// tooFewChoices says which minValues the offers fall short of, if any.
func (cat *poolCatalog) tooFewChoices(purchases []purchase) string {
	tracker := newMinValuesTracker(cat)
	for i := 0; i < len(purchases) && !tracker.met(); i++ {
		tracker.add(purchases[i].offer)
	}
	i := tracker.firstUnmet()
	if i < 0 {
		return ""
	}
	r := cat.minValues[i]
	return fmt.Sprintf("minValues asks for %d values of %s, and %d would do; lower it or allow more types", *r.MinValues, r.Key, len(tracker.seen[i]))
}
