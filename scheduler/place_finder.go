package scheduler

import (
	"slices"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// finder looks for hosts that take pods of one kind as they are. It passes over each unfit host once,
// so it is good only until something is undone or removed.
type finder struct {
	// seen is how many hosts it has sorted into lanes.
	seen int
	// lanes each hold hosts on which the checks that are not lasting give one answer.
	lanes [][]*host
	index map[string]int
}

// first returns some host for the pod, looking at no more hosts than it must.
func (f *finder) first(e *engine, hosts []*host, p *entry, k *kind) *host {
	for lane := range f.lanes {
		if h := f.head(e, lane, p, k); h != nil && h.balanced(k) {
			return h
		}
	}
	for f.seen < len(hosts) {
		h := hosts[f.seen]
		if f.seen++; e.takes(h, p, k) {
			if f.file(h, k); h.balanced(k) {
				return h
			}
		}
	}
	return nil
}

// slot returns the least crowded host with a slot for the pod. Filling those first never shuts out
// the other slots of a spread.
func (f *finder) slot(e *engine, p *entry, k *kind) *host {
	for hosts := e.bySlot[p.slot]; f.seen < len(hosts); f.seen++ {
		f.file(hosts[f.seen], k)
	}
	var best *host
	for lane := range f.lanes {
		h := f.head(e, lane, p, k)
		for h != nil && h.slots[p.slot] == 0 {
			f.lanes[lane] = f.lanes[lane][1:]
			h = f.head(e, lane, p, k)
		}
		if h != nil && h.balanced(k) && (best == nil || k.crowding(&h.location) < k.crowding(&best.location)) {
			best = h
		}
	}
	return best
}

// head drops the hosts at the front of a lane that no longer take the pod, and returns the next.
func (f *finder) head(e *engine, lane int, p *entry, k *kind) *host {
	for hosts := f.lanes[lane]; len(hosts) > 0; hosts = hosts[1:] {
		if e.takes(hosts[0], p, k) {
			f.lanes[lane] = hosts
			return hosts[0]
		}
	}
	f.lanes[lane] = nil
	return nil
}

func (f *finder) file(h *host, k *kind) {
	id := make(intern.Key, 0, 16)
	for _, s := range k.spreads {
		if !s.perNode {
			id = id.Int(int64(s.domain(&h.location)))
		}
	}
	for _, c := range slices.Concat(k.joins...) {
		id = id.Int(int64(c.domain(&h.location)))
	}
	for _, g := range k.leads {
		id = id.Int(int64(g.domain(&h.location)))
	}
	lane, ok := f.index[string(id)]
	if !ok {
		if f.index == nil {
			f.index = map[string]int{}
		}
		lane, f.lanes = len(f.lanes), append(f.lanes, nil)
		f.index[string(id)] = lane
	}
	f.lanes[lane] = append(f.lanes[lane], h)
}
