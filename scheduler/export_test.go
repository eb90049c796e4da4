package scheduler

import (
	"fmt"
	"maps"
)

// StatesAroundATrial removes every bound pod, places the pending ones and takes it all back. It
// returns the engine's state before, in between and after.
func StatesAroundATrial(snapshot *Snapshot, options Options) (before, during, after []string) {
	e := newEngine(snapshot, snapshot.Pending, options, true)
	before, start := e.state(), e.checkpoint()
	for _, h := range e.hosts {
		for _, pod := range h.node.Pods {
			e.removeBound(h, pod)
		}
	}
	e.placeAll(e.pending)
	during = e.state()
	e.undo(start)
	return before, during, e.state()
}

func (e *engine) state() []string {
	lines := []string{fmt.Sprint(e.totalUsage, len(e.undoLog))}
	for _, catalog := range e.catalogs {
		lines = append(lines, fmt.Sprint(catalog.nodes, catalog.used.list()))
	}
	for _, h := range e.hosts {
		ports, volumes := map[hostPort]int{}, map[string]int32{}
		for _, port := range h.ports {
			ports[port]++
		}
		for _, ids := range e.attachments(h) {
			maps.Copy(volumes, ids)
		}
		lines = append(lines, fmt.Sprint(h.used.list(), ports, volumes, h.slots, h.heldSlots, len(h.placed)))
	}
	for _, c := range e.topology.counters {
		lines = append(lines, fmt.Sprint(c.counts, c.minimum(1)))
	}
	for _, eligible := range e.topology.eligible {
		lines = append(lines, fmt.Sprint(eligible.nodeCounts))
	}
	for _, p := range e.pending {
		lines = append(lines, fmt.Sprint(p.Name, p.host != nil))
	}
	return lines
}
