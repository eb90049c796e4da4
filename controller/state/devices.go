package state

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// maxDevicesRecord is the most bytes of learned devices that are stored. A ConfigMap holds 1 MiB in all.
const maxDevicesRecord = 400 << 10

// learnDevices returns what is known once some nodes' slices are added to it, and whether that is news. Of each pool,
// type and driver it takes the node with the most devices, and remembers those when the last such node has gone.
func learnDevices(known api.LearnedDevices, nodes []*scheduler.Node) (learned api.LearnedDevices, changed bool) {
	type id struct{ pool, instanceType, driver string }
	type report struct {
		api.Devices
		node string
	}
	best := map[id]report{}
	for _, node := range nodes {
		for _, devices := range node.Devices {
			key := id{instanceType: node.Labels()[corev1.LabelInstanceTypeStable], driver: devices.Driver}
			if ref, owned := lifecycle.Owner(node.NodeInput); owned {
				key.pool = ref.String()
			}
			if other := best[key]; key.instanceType != "" && cmp.Or(len(devices.Devices)-len(other.Devices.Devices), cmp.Compare(other.node, node.Name)) > 0 {
				best[key] = report{devices, node.Name}
			}
		}
	}
	for key, r := range best {
		before := known[key.pool][key.instanceType]
		i, found := slices.BinarySearchFunc(before, key.driver, func(d api.Devices, driver string) int { return cmp.Compare(d.Driver, driver) })
		if found && reflect.DeepEqual(before[i], r.Devices) {
			continue
		}
		after := slices.Clone(before)
		if found {
			after[i] = r.Devices
		} else {
			after = slices.Insert(after, i, r.Devices)
		}
		// Snapshots share the maps, so they are replaced.
		byType := map[string][]api.Devices{}
		maps.Copy(byType, known[key.pool])
		known, changed = maps.Clone(known), true
		byType[key.instanceType], known[key.pool] = after, byType
	}
	return known, changed
}

// devicesRecord keeps the pools that exist, and as many types as the ConfigMap has room for.
func devicesRecord(learned api.LearnedDevices, live map[string]bool) api.LearnedDevices {
	record, room := api.LearnedDevices{}, maxDevicesRecord
	for _, pool := range slices.Sorted(maps.Keys(learned)) {
		for _, instanceType := range slices.Sorted(maps.Keys(learned[pool])) {
			one := api.LearnedDevices{pool: {instanceType: learned[pool][instanceType]}}
			if size := len(api.Encode(one)); size <= room && (pool == "" || live[pool]) {
				if room -= size; record[pool] == nil {
					record[pool] = map[string][]api.Devices{}
				}
				maps.Copy(record[pool], one[pool])
			}
		}
	}
	return record
}
