package scheduler

import (
	"maps"
	"slices"

	"joiner.dev/joiner/scheduler/internal/allocation"
)

// mostPerMachine bounds the count of equal claims that one machine holds, which shared devices need not.
const mostPerMachine = 256

// deviceDimensions tell the packer about claims. Each driver's devices are one dimension. A need that this count
// does not describe, because it selects among them or shares them, is another. Where a mix of needs still does not
// fit, its pods fail their checks and are packed again.
type deviceDimensions struct {
	drivers []string
	needs   []*allocation.Need
	// taken has the fewest whole devices that each need takes on any type, by driver.
	taken map[*allocation.Need]map[string]int
}

func (e *engine) newDeviceDimensions(batches []*podBatch) (d deviceDimensions) {
	for _, batch := range batches {
		for _, use := range batch.class.devices {
			if _, known := d.taken[use.need]; !known {
				d.add(use.need, e.devices.byContent)
			}
		}
	}
	return d
}

func (d *deviceDimensions) add(need *allocation.Need, sets map[string]*allocation.Set) {
	var fewest map[string]int
	for _, set := range sets {
		state := set.Start.Allocate(need)
		if state == nil || len(state.Taken) == 0 {
			continue
		}
		if fewest == nil {
			fewest = maps.Clone(state.Taken)
		}
		for driver, count := range fewest {
			fewest[driver] = min(count, state.Taken[driver])
		}
	}
	maps.DeleteFunc(fewest, func(_ string, count int) bool { return count == 0 })
	if d.taken == nil {
		d.taken = map[*allocation.Need]map[string]int{}
	}
	d.taken[need] = fewest
	for _, driver := range slices.Sorted(maps.Keys(fewest)) {
		if !slices.Contains(d.drivers, driver) {
			d.drivers = append(d.drivers, driver)
		}
	}
	for _, set := range sets {
		byCount := mostPerMachine
		for driver, count := range fewest {
			byCount = min(byCount, set.Start.Free(driver)/count)
		}
		if held := timesHeld(set.Start, need); held > 0 && held < byCount {
			d.needs = append(d.needs, need)
			return
		}
	}
}

func timesHeld(start *allocation.State, need *allocation.Need) (count int) {
	for state := start.Allocate(need); state != nil && count < mostPerMachine; state = state.Allocate(need) {
		if count++; len(state.Taken) == 0 {
			return mostPerMachine
		}
	}
	return count
}

func (d *deviceDimensions) appendSize(size []float64, uses []deviceUse) []float64 {
	for _, driver := range d.drivers {
		var count int
		for _, use := range uses {
			count += d.taken[use.need][driver]
		}
		size = append(size, float64(count))
	}
	for _, need := range d.needs {
		size = append(size, float64(len(slices.DeleteFunc(slices.Clone(uses), func(use deviceUse) bool { return use.need != need }))))
	}
	return size
}

// appendRoom adds what a type has left beside its DaemonSets.
func (d *deviceDimensions) appendRoom(room []float64, t *instanceType, daemons []deviceUse) []float64 {
	for _, driver := range d.drivers {
		room = append(room, float64(allocate(t.devices, daemons).Free(driver)))
	}
	for _, need := range d.needs {
		room = append(room, float64(timesHeld(allocate(t.devices, daemons), need)))
	}
	return room
}
