package scheduler

import (
	"maps"
	"slices"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler/internal/bitset"
)

// A launch can ask for a tenancy and a partition. The planner treats those labels as custom ones with given values.

// launchLabelsOf returns the longest list that a type has for each key. The others are parts of it.
func launchLabelsOf(types []cloud.InstanceType) map[string][]string {
	all := map[string][]string{}
	for i := range types {
		for _, key := range []string{api.LabelTenancy, api.LabelPartition} {
			if values := types[i].LaunchLabels[key]; len(values) > len(all[key]) {
				all[key] = values
			}
		}
	}
	return all
}

// launchValues lists what a launch label may be. Asking for nothing comes first, so that the cloud spreads its
// machines, unless a pod could then get a value that it rules out.
func (cat *poolCatalog) launchValues(key string, asked []v1.Requirement) (values []labelValue) {
	fixed, isFixed := cat.Spec.FixedLabel(key)
	allowsNone := func(r v1.Requirement) bool { return r.Allows("", false) }
	if !isFixed && cat.custom[key] == nil && !cat.hasLabel(key) && !slices.ContainsFunc(asked, allowsNone) {
		values = append(values, labelValue{})
	}
	for _, value := range cat.launchLabels[key] {
		if !isFixed || value == fixed {
			values = append(values, labelValue{value, true})
		}
	}
	return values
}

// findLaunchable returns the offers whose types can be launched with the variant's labels.
func (lv *labelVariant) findLaunchable() bitset.Set {
	asked := api.LaunchLabels(lv.labels)
	if len(asked) == 0 {
		return bitset.Full(len(lv.offers))
	}
	set := bitset.New(len(lv.offers))
	for i, o := range lv.offers {
		able := !o.prepaid || coverable(offerView{lv, o}.label)
		for key, value := range asked {
			able = able && (lv.launchLabels[key] == nil || slices.Contains(o.instanceType.LaunchLabels[key], value))
		}
		if able {
			set.Add(i)
		}
	}
	return set
}

// spreadPartitions returns each planned node's labels. A node that could be in several partitions, for all that any pod
// asks, goes to the one in which its pool has the fewest.
func (e *engine) spreadPartitions() []map[string]string {
	const key = api.LabelPartition
	type partition struct {
		pool  api.Ref
		value string
	}
	var counts map[partition]int
	var asked []v1.Requirement
	all := make([]map[string]string, len(e.planned()))
	for i, h := range e.planned() {
		all[i] = maps.Clone(h.group.labels)
		first, named := all[i][key]
		if !named || e.topology.hasKey(key) {
			continue
		}
		if counts == nil {
			counts, asked = map[partition]int{}, requirementsOn(e.filters(), key)
			for _, node := range e.snapshot.Nodes {
				counts[partition{node.owner, node.Labels()[key]}]++
			}
		}
		pool := h.group.Spec.Ref
		for _, v := range h.group.launchValues(key, asked) {
			differs := func(r v1.Requirement) bool { return r.Allows(v.value, v.present) != r.Allows(first, true) }
			if v.present && !slices.ContainsFunc(slices.Concat(asked, h.group.custom[key]), differs) && counts[partition{pool, v.value}] < counts[partition{pool, all[i][key]}] {
				all[i][key] = v.value
			}
		}
		counts[partition{pool, all[i][key]}]++
	}
	return all
}
