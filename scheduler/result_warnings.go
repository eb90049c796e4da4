package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// PoolWarnings returns what a pool's author probably did not mean.
func PoolWarnings(pool Pool) []Warning { return newMarket(pool, nil).warnings() }

// Unsatisfiable says why a pool's requirements and labels leave none of its instance types, or
// returns "". Stock and limits play no part in that.
func Unsatisfiable(pool Pool) string { return newMarket(pool, nil).unsatisfiable() }

func sortWarnings(warnings []Warning) {
	slices.SortStableFunc(warnings, func(a, b Warning) int { return cmp.Compare(a.Pool.String(), b.Pool.String()) })
}

func (m *market) warnings() []Warning {
	if m.Spec.Problem != "" || len(m.InstanceTypes) == 0 {
		return nil
	}
	var warnings []Warning
	warn := func(message string) { warnings = append(warnings, Warning{m.Spec.Ref, message}) }
	if problem := m.unsatisfiable(); problem != "" {
		warn(problem)
		return warnings
	}
	for _, r := range m.Spec.Requirements {
		if r.Operator != v1.In || r.Key != corev1.LabelTopologyZone && r.Key != corev1.LabelInstanceTypeStable {
			continue
		}
		missing := slices.DeleteFunc(slices.Clone(r.Values), func(value string) bool { return slices.Contains(m.column(r.Key).values, value) })
		if len(missing) > 0 {
			warn(fmt.Sprintf("its requirement on %s names %s, for which it has no offering", r.Key, showList(missing)))
		}
	}
	var all []opening
	for _, o := range m.offers {
		all = append(all, opening{offer: o})
	}
	if problem := m.tooFewChoices(all); problem != "" {
		warn(problem)
	}
	return warnings
}

// unsatisfiable says why the pool's own requirements allow no node, if so.
func (m *market) unsatisfiable() string {
	for _, key := range slices.Sorted(maps.Keys(m.custom)) {
		if len(m.candidates(key, nil, false)) == 0 {
			return fmt.Sprintf("no value of %s meets its requirements and labels", key)
		}
	}
	switch {
	case len(m.offers) > 0:
		return ""
	case len(m.InstanceTypes) == 0:
		return "it has no instance types; check its node class"
	}
	all := newMarket(Pool{Spec: &api.Pool{}, InstanceTypes: m.InstanceTypes}, nil)
	left := bitset.Full(len(all.offers))
	for _, r := range m.Spec.Requirements {
		if m.custom[r.Key] != nil {
			continue
		}
		if left.Intersect(all.match(r)); left.Count() == 0 {
			return fmt.Sprintf("its requirement %s leaves no instance type; loosen it", describe(r))
		}
	}
	return "no instance type meets its requirements and labels"
}

// tooFewChoices says which minValues the offers fall short of, if any.
func (m *market) tooFewChoices(openings []opening) string {
	v := newVariety(m)
	for i := 0; i < len(openings) && !v.met(); i++ {
		v.add(openings[i].offer)
	}
	i := v.short()
	if i < 0 {
		return ""
	}
	r := m.minValues[i]
	return fmt.Sprintf("minValues asks for %d values of %s, and %d would do; lower it or allow more types", *r.MinValues, r.Key, len(v.seen[i]))
}
