// Package overlay applies NodeOverlays to instance types.
package overlay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
)

// Sorted returns the valid overlays in the order in which they count: the heaviest first, and of equal ones the later name.
func Sorted(overlays []*api.Overlay) []*api.Overlay {
	valid := slices.DeleteFunc(slices.Clone(overlays), func(o *api.Overlay) bool { return o.Problem != "" })
	slices.SortFunc(valid, func(a, b *api.Overlay) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(b.Name, a.Name))
	})
	return valid
}

// matching returns, for each of a type's offerings, whether an overlay is about it. It returns nil if none is.
func matching(o *api.Overlay, pool *api.Pool, t *cloud.InstanceType) (matched []bool) {
	for i, offering := range t.Offerings {
		unmet := func(r v1.Requirement) bool {
			if value, fixed := poolLabel(pool, r.Key); fixed {
				return !r.Allows(value, true)
			}
			return !r.Allows(t.Label(&offering, r.Key))
		}
		if !slices.ContainsFunc(o.Requirements, unmet) {
			if matched == nil {
				matched = make([]bool, len(t.Offerings))
			}
			matched[i] = true
		}
	}
	return matched
}

// poolLabel returns a label that all of a pool's nodes have, whatever their machines.
func poolLabel(pool *api.Pool, key string) (string, bool) {
	for _, r := range pool.Requirements {
		if chosen := !api.IsCloudLabel(key) || key == api.LabelTenancy || key == api.LabelPartition; chosen && r.Key == key && r.Operator == v1.In && len(r.Values) == 1 {
			return r.Values[0], true
		}
	}
	return pool.FixedLabel(key)
}

// Matches reports whether an overlay is about any of a pool's offerings.
func Matches(o *api.Overlay, pool *api.Pool, types []cloud.InstanceType) bool {
	return slices.ContainsFunc(types, func(t cloud.InstanceType) bool { return matching(o, pool, &t) != nil })
}

// Overlap is two overlays of equal weight that set the same thing. First comes first in Sorted.
type Overlap struct{ First, Second string }

// Overlaps finds those among sorted overlays on one pool's types.
func Overlaps(sorted []*api.Overlay, pool *api.Pool, types []cloud.InstanceType) map[Overlap]bool {
	found := map[Overlap]bool{}
	for i := range types {
		var earlier []*api.Overlay
		var theirs [][]bool
		for _, o := range sorted {
			matched := matching(o, pool, &types[i])
			if matched == nil {
				continue
			}
			for j, other := range earlier {
				if other.Weight == o.Weight && (shareResource(o, other) || o.Price != nil && other.Price != nil && shareOffering(matched, theirs[j])) {
					found[Overlap{other.Name, o.Name}] = true
				}
			}
			earlier, theirs = append(earlier, o), append(theirs, matched)
		}
	}
	return found
}

func shareResource(a, b *api.Overlay) bool {
	for name := range a.Capacity {
		if _, shared := b.Capacity[name]; shared {
			return true
		}
	}
	return false
}

func shareOffering(a, b []bool) bool {
	for i := range a {
		if a[i] && b[i] {
			return true
		}
	}
	return false
}

// InForce drops, whole, each of the sorted overlays that overlaps with an earlier one that is in force. It returns the
// others, and by name the overlay that each dropped one conflicts with.
func InForce(sorted []*api.Overlay, overlaps func(Overlap) bool) (kept []*api.Overlay, conflicts map[string]string) {
	conflicts = map[string]string{}
	for _, o := range sorted {
		if i := slices.IndexFunc(kept, func(first *api.Overlay) bool { return overlaps(Overlap{first.Name, o.Name}) }); i >= 0 {
			conflicts[o.Name] = kept[i].Name
		} else {
			kept = append(kept, o)
		}
	}
	return kept, conflicts
}

// Apply returns a pool's types under the overlays that are in force. The heaviest sets a price or a resource, and
// adjustments do not add up.
func Apply(inForce []*api.Overlay, pool *api.Pool, listed []cloud.InstanceType) []cloud.InstanceType {
	if len(inForce) == 0 {
		return listed
	}
	types := slices.Clone(listed)
	for i := range types {
		t := &types[i]
		given := map[corev1.ResourceName][]bool{}
		for _, o := range slices.Backward(inForce) {
			matched := matching(o, pool, t)
			if matched == nil {
				continue
			}
			if o.Price != nil {
				setPrices(t, matched, *o.Price)
			}
			for name, amount := range o.Capacity {
				if t.Overlaid == nil {
					t.Overlaid = corev1.ResourceList{}
				}
				t.Overlaid[name], given[name] = amount, matched
			}
		}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			markLacking(t, name, given[name])
		}
		*t = WithResources(*t, t.Overlaid)
	}
	return types
}

// markLacking notes the offerings that the overlay which sets a resource is not about.
func markLacking(t *cloud.InstanceType, name corev1.ResourceName, matched []bool) {
	t.Offerings = slices.Clone(t.Offerings)
	for i := range t.Offerings {
		if !matched[i] {
			t.Offerings[i].Lacks = append(slices.Clip(t.Offerings[i].Lacks), name)
		}
	}
}

func setPrices(t *cloud.InstanceType, matched []bool, change api.PriceChange) {
	t.Offerings = slices.Clone(t.Offerings)
	for i := range t.Offerings {
		// A reservation is paid for already, whatever its machines are worth.
		if offering := &t.Offerings[i]; matched[i] && (offering.CapacityType != api.Reserved || change.Factor != 0) {
			listed := offering.Price + t.Price(*offering, 0).Licence
			offering.Overlay = change.Of(listed) - listed
		}
	}
}

// WithResources returns a type whose nodes have some further resources.
func WithResources(t cloud.InstanceType, more corev1.ResourceList) cloud.InstanceType {
	if len(more) == 0 {
		return t
	}
	t.Capacity, t.Allocatable = maps.Clone(t.Capacity), t.Allocatable.DeepCopy()
	for name, amount := range more {
		t.Capacity[name], t.Allocatable[name] = amount, amount
		// A kubelet takes huge pages off the memory that pods can request.
		if memory := t.Allocatable.Memory(); strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			if memory.Sub(amount); memory.Sign() < 0 {
				memory.Set(0)
			}
			t.Allocatable[corev1.ResourceMemory] = *memory
		}
	}
	return t
}
