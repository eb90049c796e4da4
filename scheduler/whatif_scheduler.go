package scheduler

import (
	"cmp"
	"math"
	"slices"
)

// kube-scheduler places the successors of evicted pods, and it spreads where a plan would pack. Its scores depend on
// more than Joiner knows, so it is simulated once for each of these amounts of random noise.
var scoreNoise = []float64{0, 0.15, 0.5}

// What a PreferNoSchedule taint and the default spread weigh with kube-scheduler, where a full node weighs 1.
const taintScore, spreadScore = 3, 1.5

// maxFeasibleHosts is how many fitting nodes are scored for a pod. kube-scheduler too stops at a sample.
const maxFeasibleHosts = 64

// LargestFirst is the order in which a move evicts: small pods must not take the only room for large ones.
func LargestFirst(a, b *Pod) int {
	// A CPU costs about as much as 8 GiB.
	size := func(p *Pod) int64 { return p.Shape.requests.common[cpu] + p.Shape.requests.common[memory]>>23 }
	if c := cmp.Or(cmp.Compare(len(b.Shape.requests.other), len(a.Shape.requests.other)), cmp.Compare(size(b), size(a)), cmp.Compare(a.slot, b.slot)); c != 0 {
		return c
	}
	return compareAge(a, b)
}

// splitByCertainty simulates kube-scheduler several times. unsure has as many pods of each workload as found no node
// in its worst run, and sure has the rest.
func (t *Trial) splitByCertainty(pods []*pendingPod, q Question) (sure, unsure []*pendingPod) {
	worst := map[slotKey]int{}
	for _, noise := range scoreNoise {
		start, left := t.e.checkpoint(), map[slotKey]int{}
		t.simulateScheduler(pods, noise, false)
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

// feasibleHosts is the hosts that fit a class, among the first seen of Trial.open.
type feasibleHosts struct {
	hosts []*host
	seen  int
}

// simulateScheduler puts each pod on the best-scoring open node that takes it. If strict, preferences are rules.
func (t *Trial) simulateScheduler(pods []*pendingPod, noise float64, strict bool) {
	lists := map[*podClass]*feasibleHosts{}
	for again := true; again; {
		moved, waiting := false, false
		for i, p := range pods {
			if p.host != nil {
				continue
			}
			class := p.class
			if !strict {
				class = class.hard
			}
			if lists[class] == nil {
				lists[class] = &feasibleHosts{}
			}
			if h := t.bestHost(lists[class], p, class, uint32(i), noise); h != nil {
				t.e.place(h, p, class)
				moved = true
			} else {
				waiting = waiting || class.mayFitLater() && len(lists[class].hosts) > 0
			}
		}
		again = moved && waiting
	}
}

func (t *Trial) bestHost(list *feasibleHosts, p *pendingPod, class *podClass, seed uint32, noise float64) (best *host) {
	lowest := math.Inf(1)
	consider := func(h *host) bool {
		if t.work++; !t.e.fits(h, p, class) {
			return false
		}
		if !h.meetsSpreadAndAffinity(class) {
			return true
		}
		seed = seed*1664525 + 1013904223
		score := h.score(&class.shape.requests) + noise*float64(seed)/math.MaxUint32
		if score >= lowest {
			return true // The dearer checks below can only raise it.
		}
		if t.holdsAllOthers(h, p) {
			score += spreadScore
		}
		if class != p.class && (!h.satisfies(p.class.constraint) || !h.hasNoConflict(p.class) || !h.meetsSpreadAndAffinity(p.class)) {
			score += 2
		}
		if score < lowest {
			best, lowest = h, score
		}
		return true
	}
	list.hosts = slices.DeleteFunc(list.hosts, func(h *host) bool { return !consider(h) })
	for ; list.seen < len(t.open) && (best == nil || len(list.hosts) < maxFeasibleHosts); list.seen++ {
		if h := t.open[list.seen]; !h.closed && consider(h) {
			list.hosts = append(list.hosts, h)
		}
	}
	return best
}

// holdsAllOthers reports whether all other replicas of a moved pod's workload are on the host.
func (t *Trial) holdsAllOthers(h *host, p *pendingPod) bool {
	var here int32
	if h.node != nil {
		here = h.node.replicasOf(p.Workload())
	}
	for _, other := range h.placed {
		if other.pendingPod != p && other.Workload() == p.Workload() {
			here++
		}
	}
	return here > 0 && p.NodeName != "" && p.meta.controller().hasReplicas() && here+1 >= t.replicasOf(p.Workload())
}

// endsOnOneNode reports whether the places of some pods put a workload on one node that was on several.
func (t *Trial) endsOnOneNode(pods []*pendingPod) bool {
	return slices.ContainsFunc(pods, func(p *pendingPod) bool {
		return p.host != nil && t.holdsAllOthers(p.host, p) && t.e.byName[p.NodeName].node.replicasOf(p.Workload()) < t.replicasOf(p.Workload())
	})
}

func (t *Trial) replicasOf(workload WorkloadKey) int32 {
	if t.replicas == nil {
		t.replicas = map[WorkloadKey]int32{}
		for _, node := range t.e.snapshot.Nodes {
			for _, pods := range node.bound {
				if !pods.terminating {
					t.replicas[pods.meta.workload] += pods.count
				}
			}
		}
	}
	return t.replicas[workload]
}

func (n *Node) replicasOf(workload WorkloadKey) (count int32) {
	for _, pods := range n.bound {
		if pods.meta.workload == workload && !pods.terminating {
			count += pods.count
		}
	}
	return count
}

// score is lowest for the node that kube-scheduler picks. It is the mean share of its CPU and memory that would be
// taken with one more pod, which a PreferNoSchedule taint outweighs.
func (h *host) score(request *resourceVector) float64 {
	share := func(i int) float64 {
		return float64(h.used.common[i]+request.common[i]) / float64(max(1, h.view.allocatable.common[i]))
	}
	if h.avoided {
		return taintScore + (share(cpu)+share(memory))/2
	}
	return (share(cpu) + share(memory)) / 2
}

func byScore(a, b *host) int {
	return cmp.Compare(a.score(&resourceVector{}), b.score(&resourceVector{}))
}
