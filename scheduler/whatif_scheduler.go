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

// What a PreferNoSchedule taint and the default spread weigh with kube-scheduler, where a full node weighs 1.
const taintScore, spreadScore = 3, 1.5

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
		if t.e.undo(start); q.NoPurchase && len(worst) > 0 {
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
		score := h.score(&k.shape.requests) + chance*float64(seed)/math.MaxUint32
		if t.holdsAllOthers(h, p) {
			score += spreadScore
		}
		if k != p.kind && (!h.within(p.kind.reach) || !h.keepsApart(p.kind) || !h.balanced(p.kind)) {
			score += 2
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

// holdsAllOthers reports whether all other replicas of a moved pod's workload are on the host.
func (t *Trial) holdsAllOthers(h *host, p *entry) bool {
	var here int32
	if h.node != nil {
		here = h.node.replicasOf(p.Workload())
	}
	for _, other := range h.placed {
		if other.entry != p && other.Workload() == p.Workload() {
			here++
		}
	}
	return here > 0 && p.NodeName != "" && p.identity.controller().hasReplicas() && here+1 >= t.replicasOf(p.Workload())
}

// gathers reports whether the places of some pods put a workload on one node that was on several.
func (t *Trial) gathers(pods []*entry) bool {
	return slices.ContainsFunc(pods, func(p *entry) bool {
		return p.host != nil && t.holdsAllOthers(p.host, p) && t.e.byName[p.NodeName].node.replicasOf(p.Workload()) < t.replicasOf(p.Workload())
	})
}

func (t *Trial) replicasOf(workload WorkloadKey) int32 {
	if t.replicas == nil {
		t.replicas = map[WorkloadKey]int32{}
		for _, node := range t.e.snapshot.Nodes {
			for _, r := range node.residents {
				if !r.terminating {
					t.replicas[r.identity.workload] += r.count
				}
			}
		}
	}
	return t.replicas[workload]
}

func (n *Node) replicasOf(workload WorkloadKey) (count int32) {
	for _, r := range n.residents {
		if r.identity.workload == workload && !r.terminating {
			count += r.count
		}
	}
	return count
}

// score is lowest for the node that kube-scheduler picks. It is the mean share of its CPU and memory that would be
// taken with one more pod, which a PreferNoSchedule taint outweighs.
func (h *host) score(request *amounts) float64 {
	share := func(i int) float64 {
		return float64(h.used.common[i]+request.common[i]) / float64(max(1, h.view.allocatable.common[i]))
	}
	if h.avoided {
		return taintScore + (share(cpu)+share(memory))/2
	}
	return (share(cpu) + share(memory)) / 2
}

func preferredFirst(a, b *host) int {
	return cmp.Compare(a.score(&amounts{}), b.score(&amounts{}))
}
