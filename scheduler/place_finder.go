package scheduler

import (
	"slices"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// hostFinder looks for hosts that fit pods of one class without a change of instance type. It drops a host for good
// once it does not fit, so it is valid only until something is undone or removed.
type hostFinder struct {
	// seen is how many hosts have been looked at.
	seen int
	// buckets has the hosts by their domains, so that meetsSpreadAndAffinity is asked once for each bucket.
	buckets [][]*host
	index   map[string]int
}

// first returns some host for the pod, looking at no more hosts than it must.
func (f *hostFinder) first(e *engine, hosts []*host, p *pendingPod, class *podClass) *host {
	for bucket := range f.buckets {
		if h := f.firstFitting(e, bucket, p, class); h != nil && h.meetsSpreadAndAffinity(class) {
			return h
		}
	}
	for f.seen < len(hosts) {
		h := hosts[f.seen]
		if f.seen++; e.fits(h, p, class) {
			if f.addToBucket(h, class); h.meetsSpreadAndAffinity(class) {
				return h
			}
		}
	}
	return nil
}

// withSlot returns the host with a slot for the pod where the skew is lowest. Filling those first never makes another
// slot break maxSkew.
func (f *hostFinder) withSlot(e *engine, p *pendingPod, class *podClass) *host {
	for hosts := e.bySlot[p.slot]; f.seen < len(hosts); f.seen++ {
		f.addToBucket(hosts[f.seen], class)
	}
	var best *host
	for bucket := range f.buckets {
		h := f.firstFitting(e, bucket, p, class)
		for h != nil && h.slots[p.slot] == 0 {
			f.buckets[bucket] = f.buckets[bucket][1:]
			h = f.firstFitting(e, bucket, p, class)
		}
		if h != nil && h.meetsSpreadAndAffinity(class) && (best == nil || class.skewAt(&h.location) < class.skewAt(&best.location)) {
			best = h
		}
	}
	return best
}

// firstFitting drops the hosts at the front of a bucket that no longer fit the pod, and returns the next.
func (f *hostFinder) firstFitting(e *engine, bucket int, p *pendingPod, class *podClass) *host {
	for hosts := f.buckets[bucket]; len(hosts) > 0; hosts = hosts[1:] {
		if e.fits(hosts[0], p, class) {
			f.buckets[bucket] = hosts
			return hosts[0]
		}
	}
	f.buckets[bucket] = nil
	return nil
}

func (f *hostFinder) addToBucket(h *host, class *podClass) {
	id := make(intern.Key, 0, 16)
	for _, s := range class.spreads {
		if !s.perNode {
			id = id.Int(int64(s.domain(&h.location)))
		}
	}
	for _, c := range slices.Concat(class.affinity...) {
		id = id.Int(int64(c.domain(&h.location)))
	}
	for _, g := range class.startsGroups {
		id = id.Int(int64(g.domain(&h.location)))
	}
	bucket, ok := f.index[string(id)]
	if !ok {
		if f.index == nil {
			f.index = map[string]int{}
		}
		bucket, f.buckets = len(f.buckets), append(f.buckets, nil)
		f.index[string(id)] = bucket
	}
	f.buckets[bucket] = append(f.buckets[bucket], h)
}
