package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// The successors of evicted pods are placed by kube-scheduler, which spreads where a plan would pack. A
// rehearsal does as it does. Its scores depend on more than Joiner knows, so each rehearsal adds some
// more chance to them.
var chances = []float64{0, 0.15, 0.5}

// shortlistSize is how many fitting nodes are scored for a pod. kube-scheduler too stops at a sample.
const shortlistSize = 64

// LargestFirst is the order in which a move evicts: small pods must not take the only room for large ones.
func LargestFirst(a, b *Pod) int {
	// A CPU costs about as much as 8 GiB.
	size := func(p *Pod) int64 { return p.Shape.requests.common[cpu] + p.Shape.requests.common[memory]>>23 }
	if c := cmp.Or(cmp.Compare(len(b.Shape.requests.other), len(a.Shape.requests.other)), cmp.Compare(size(b), size(a)), cmp.Compare(a.slot, b.slot)); c != 0 {
		return c
	}
	return compareAge(a, b)
}

// rehearse divides pods into as many of each workload as found a node every time, and the rest.
func (t *Trial) rehearse(pods []*entry, q Question) (sure, unsure []*entry) {
	worst := map[slotKey]int{}
	for _, chance := range chances {
		start, left := t.e.checkpoint(), map[slotKey]int{}
		t.scatter(pods, chance, false)
		for _, p := range pods {
			if p.host == nil {
				left[p.slot]++
				worst[p.slot] = max(worst[p.slot], left[p.slot])
			}
		}
		// Over many moves, the spare room that one buys is used by the next.
		if t.e.undo(start); q.Gradual || q.NoPurchase && len(worst) > 0 {
			break
		}
	}
	for _, p := range pods {
		if worst[p.slot] > 0 {
			worst[p.slot]--
			unsure = append(unsure, p)
		} else {
			sure = append(sure, p)
		}
	}
	return sure, unsure
}

// shortlist is the hosts that take a kind, out of the first seen.
type shortlist struct {
	hosts []*host
	seen  int
}

// scatter puts each pod on the best-scoring open node that takes it. If strict, preferences are rules.
func (t *Trial) scatter(pods []*entry, chance float64, strict bool) {
	lists := map[*kind]*shortlist{}
	for again := true; again; {
		moved, waiting := false, false
		for i, p := range pods {
			if p.host != nil {
				continue
			}
			k := p.kind
			if !strict {
				k = k.hard
			}
			if lists[k] == nil {
				lists[k] = &shortlist{}
			}
			if h := t.favourite(lists[k], p, k, uint32(i), chance); h != nil {
				t.e.place(h, p, k)
				moved = true
			} else {
				waiting = waiting || k.waits() && len(lists[k].hosts) > 0
			}
		}
		again = moved && waiting
	}
}

func (t *Trial) favourite(list *shortlist, p *entry, k *kind, seed uint32, chance float64) (best *host) {
	lowest := math.Inf(1)
	consider := func(h *host) bool {
		if t.work++; !t.e.takes(h, p, k) {
			return false
		}
		if !h.balanced(k) {
			return true
		}
		seed = seed*1664525 + 1013904223
		score := h.fullness(&k.shape.requests) + chance*float64(seed)/math.MaxUint32
		if k != p.kind && (!h.within(p.kind.reach) || !h.keepsApart(p.kind) || !h.balanced(p.kind)) {
			score++
		}
		if score < lowest {
			best, lowest = h, score
		}
		return true
	}
	list.hosts = slices.DeleteFunc(list.hosts, func(h *host) bool { return !consider(h) })
	for ; list.seen < len(t.open) && (best == nil || len(list.hosts) < shortlistSize); list.seen++ {
		if h := t.open[list.seen]; !h.closed && consider(h) {
			list.hosts = append(list.hosts, h)
		}
	}
	return best
}

// fullness is the mean share of a node's CPU and memory that would be taken with one more pod.
func (h *host) fullness(request *amounts) float64 {
	share := func(i int) float64 {
		return float64(h.used.common[i]+request.common[i]) / float64(max(1, h.view.allocatable.common[i]))
	}
	return (share(cpu) + share(memory)) / 2
}
