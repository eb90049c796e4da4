package scheduler

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/scheduler/internal/unionfind"
)

// Bindings returns the pending pods that can be bound now into the slots of the named nodes. It goes
// by kube-scheduler's rules on the Nodes that exist, and leaves out the pods that only
// kube-scheduler may bind.
func Bindings(snapshot *Snapshot, nodeNames []string) BindRound {
	named, wanted := sets.New(nodeNames...), map[slotKey]bool{}
	for _, node := range snapshot.Nodes {
		if named.Has(node.Name) {
			for key := range node.slots {
				wanted[key] = true
			}
		}
	}
	pods := slices.DeleteFunc(slices.Clone(snapshot.Pending), func(p *Pod) bool {
		return p.NodeName != "" || p.NominatedNodeName == "" && (!wanted[p.slot] || !p.Bindable())
	})
	round := BindRound{Waiting: map[string]int{}}
	if len(pods) == 0 {
		return round
	}
	e := newEngine(snapshot, pods, Options{}, false)
	pending, _ := e.reserveNominated()
	pending = slices.DeleteFunc(pending, func(p *pendingPod) bool { return !p.bindable() })
	for key, hosts := range e.bySlot {
		e.bySlot[key] = slices.DeleteFunc(hosts, func(h *host) bool { return !named.Has(h.node.Name) })
	}
	e.placeInSlots(pending)
	placements := e.placements(0)
	for i, group := range bindGroups(placements) {
		round.Binds = append(round.Binds, Binding{placements[i].Pod, placements[i].host.node, group})
	}
	e.countWaiting(pending, round.Waiting)
	return round
}

// bindable reports whether the pod needs nothing more than a bind.
func (p *pendingPod) bindable() bool {
	return p.Bindable() && (p.volumes == nil || !p.volumes.unbound) && p.devices == nil
}

// countWaiting counts, by node, the free slots that have room for a pod that is still pending. A slot without room
// will never be filled, and is not worth waiting for.
func (e *engine) countWaiting(pending []*pendingPod, waiting map[string]int) {
	left, example := map[slotKey]int{}, map[slotKey]*pendingPod{}
	for _, p := range pending {
		if p.host == nil {
			left[p.slot]++
			example[p.slot] = p
		}
	}
	for key, p := range example {
		for _, h := range e.bySlot[key] {
			if h.slots[key] > 0 && e.hasRoom(h, p, p.class) {
				waiting[h.node.Name] += min(left[key], int(h.slots[key]))
			}
		}
	}
}

// bindGroups numbers placements so that those whose order matters share a number. Only spread and affinity
// depend on order: room and anti-affinity hold for any subset of a valid round.
func bindGroups(placements []placed) []int {
	linked := unionfind.New(len(placements))
	readers := map[*counter]int{}
	for i, p := range placements {
		for _, s := range p.placedAs.spreads {
			readers[s.counter] = i
		}
		for _, c := range slices.Concat(p.placedAs.affinity...) {
			readers[c] = i
		}
	}
	for i, p := range placements {
		for _, c := range p.placedAs.allCounters() {
			if reader, read := readers[c]; read {
				linked.Join(i, reader)
			}
		}
	}
	numbers, byRoot := make([]int, len(placements)), map[int]int{}
	for i := range numbers {
		root := linked.Root(i)
		if _, known := byRoot[root]; !known {
			byRoot[root] = len(byRoot)
		}
		numbers[i] = byRoot[root]
	}
	return numbers
}
