package scheduler

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Forecast says where the successors of some pods would go if those were evicted now. It takes
// kube-scheduler's view of the Nodes that exist, and each answer keeps its room from later questions.
type Forecast struct {
	e       *engine
	entries map[*Pod]*entry
	// open are the hosts that kube-scheduler can use.
	open []*host
	// binds is whether Joiner binds pods to the nodes that it holds.
	binds bool
	// lowestPriority is that of the pods which could be preempted first.
	lowestPriority int32
	// inFlight are the pods that kube-scheduler is about to place, in an order that nobody knows, and load what they take.
	inFlight []flight
	load     amounts
	// kept is the room on each host that is needed by pods which go later.
	kept map[*host]*amounts
	// passed counts, from the end of open, the hosts that have no room to keep for a shape.
	passed map[*Shape]int
	// joining has, by node, the pods that need company there, and removed those that are taken off already.
	joining map[string][]*entry
	removed map[*Pod]bool
}

// flight is a pod on its way to a node.
type flight struct {
	// choices counts the nodes that take it, and host is the likeliest, where used is what no pod in flight takes.
	choices int
	host    *host
	used    amounts
}

// Prediction is a Forecast's answer.
type Prediction struct {
	// Ready is whether the successor has a place now.
	Ready bool
	// Held is set if it has none until this node is open to kube-scheduler.
	Held *Node
	// Busy is set if it has none until the pods ahead of it have theirs.
	Busy bool
}

// NewForecast prepares for questions about some bound pods. The snapshot's pending pods take their room first.
func NewForecast(snapshot *Snapshot, pods []*Pod, options Options, binds bool) *Forecast {
	e := newEngine(snapshot, slices.Concat(snapshot.Pending, pods), options, false)
	f := &Forecast{
		e: e, entries: map[*Pod]*entry{}, binds: binds, lowestPriority: math.MaxInt32,
		kept: map[*host]*amounts{}, passed: map[*Shape]int{}, joining: map[string][]*entry{}, removed: map[*Pod]bool{},
	}
	for _, h := range e.hosts {
		if h.closed = h.closed || notReady(h.node.Node); h.closed {
			continue
		}
		if !h.node.tainted {
			f.open = append(f.open, h)
		}
		for _, pod := range h.node.Pods {
			if !pod.Finished() {
				f.lowestPriority = min(f.lowestPriority, pod.Priority)
			}
		}
	}
	slices.SortStableFunc(f.open, preferredFirst)
	entries, _ := e.reserveNominated()
	for _, p := range entries {
		if f.entries[p.Pod] = p; p.NodeName != "" && len(p.kind.hard.joins) > 0 {
			f.joining[p.NodeName] = append(f.joining[p.NodeName], p)
		}
	}
	f.placePending(snapshot.Pending)
	return f
}

func (f *Forecast) placePending(pods []*Pod) {
	homeless := map[*kind]bool{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), LargestFirst) {
		p := f.entries[pod]
		if p == nil {
			continue
		}
		if from := f.e.byName[p.NodeName]; from != nil {
			f.e.remove(from, pod)
		}
		if h := f.slot(p); h != nil {
			f.e.place(h, p, p.kind.hard)
		} else if homeless[p.kind] {
			continue
		} else if h, choices := f.choice(p); h != nil {
			// A pod that kube-scheduler has refused, or that is yet to be made, is not in its queue.
			if !pod.Unschedulable && pod.NodeName == "" && pod.Bindable() {
				f.depart(p, h, choices)
			}
			f.e.place(h, p, p.kind.hard)
		} else {
			homeless[p.kind] = true
		}
	}
}

// Predict finds the place of a pod's successor. If the pod stays meanwhile, the rules count both.
func (f *Forecast) Predict(pod *Pod, stays bool) Prediction {
	e, p := f.e, f.entries[pod]
	if p == nil {
		return Prediction{}
	}
	start := e.checkpoint()
	for _, leaving := range append(f.TiedPods(pod), pod) {
		if !stays && !f.removed[leaving] {
			e.remove(e.byName[pod.NodeName], leaving)
			e.change(func(delta int32) { f.removed[leaving] = delta > 0 })
		}
	}
	slot, preempts := f.slot(p), pod.Priority > f.lowestPriority
	h, choices := f.choice(p)
	var landing Prediction
	switch {
	case slot != nil && h == nil && !preempts && f.binds && pod.Bindable() && (p.volumes == nil || !p.volumes.unbound):
		e.place(slot, p, p.kind.hard)
		return Prediction{Ready: true}
	case slot != nil:
		// kube-scheduler is the first to see the successor. It would take another node, or preempt for want of one.
		landing.Held = slot.node
	case h == nil:
	case !f.hasSpareRoom(h, p) || !f.allArrive(p, h, choices):
		landing.Busy = true
	default:
		f.depart(p, h, choices)
		e.place(h, p, p.kind.hard)
		return Prediction{Ready: true}
	}
	e.undo(start)
	return landing
}

func (f *Forecast) flightTo(h *host, choices int) flight {
	if i := slices.IndexFunc(f.inFlight, func(other flight) bool { return other.host == h }); i >= 0 {
		return flight{choices, h, f.inFlight[i].used}
	}
	return flight{choices, h, h.used}
}

func (f *Forecast) depart(p *entry, h *host, choices int) {
	f.inFlight = append(f.inFlight, f.flightTo(h, choices))
	f.load.add(&p.Shape.requests, 1)
}

// allArrive reports whether, with one more in flight, every pod finds a node whatever kube-scheduler does with the
// others: it has more nodes to choose from than they can fill, or one with room for them all. One that found none
// would wait for a new machine, or preempt.
func (f *Forecast) allArrive(p *entry, h *host, choices int) bool {
	load := f.load
	load.add(&p.Shape.requests, 1)
	endangered := func(pod flight) bool {
		return pod.choices <= len(f.inFlight) && !pod.host.allocatable().holds(&pod.used, &load)
	}
	return !endangered(f.flightTo(h, choices)) && !slices.ContainsFunc(f.inFlight, endangered)
}

// TiedPods returns the pods that can leave the pod's node only together with it.
func (f *Forecast) TiedPods(pod *Pod) (companions []*Pod) {
	p := f.entries[pod]
	for _, other := range f.joining[pod.NodeName] {
		if p != nil && p.tiedTo(other) {
			companions = append(companions, other.Pod)
		}
	}
	return companions
}

// tiedTo reports whether two pods each need the other on their node, for a volume or by affinity.
func (p *entry) tiedTo(other *entry) bool {
	needs := func(a, b *entry) bool {
		return slices.ContainsFunc(slices.Concat(a.kind.hard.joins...), func(c *counter) bool { return c.key.name == corev1.LabelHostname && b.kind.marked(c) })
	}
	return p != other && needs(p, other) && needs(other, p)
}

// Keep keeps room for a pod that goes later. kube-scheduler would give it to any pod that comes before.
func (f *Forecast) Keep(pod *Pod) {
	p := f.entries[pod]
	if p == nil {
		return
	}
	keep := func(h *host) bool {
		if !f.hasSpareRoom(h, p) || !f.e.takes(h, p, p.kind.hard) {
			return false
		}
		f.kept[h] = cmp.Or(f.kept[h], &amounts{})
		f.kept[h].add(&pod.Shape.requests, 1)
		return true
	}
	for _, h := range f.e.bySlot[p.slot] {
		if h.slots[p.slot] > 0 && !h.closed && !h.node.tainted && keep(h) {
			return
		}
	}
	// The fullest node is the one that other pods are least likely to be given. One that has had no room for a
	// shape is not asked again.
	for ; f.passed[pod.Shape] < len(f.open); f.passed[pod.Shape]++ {
		if f.hasSpareRoom(f.open[len(f.open)-1-f.passed[pod.Shape]], p) {
			break
		}
	}
	for _, h := range slices.Backward(f.open[:len(f.open)-f.passed[pod.Shape]]) {
		if keep(h) {
			return
		}
	}
}

func (f *Forecast) hasSpareRoom(h *host, p *entry) bool {
	used := h.used
	if kept := f.kept[h]; kept != nil {
		used.add(kept, 1)
	}
	return h.allocatable().holds(&used, &p.Shape.requests)
}

// slot returns a node that is up, and is held for the pod.
func (f *Forecast) slot(p *entry) *host {
	for _, h := range f.e.bySlot[p.slot] {
		if h.slots[p.slot] > 0 && h.node.tainted && h.node.State == Running && f.e.takes(h, p, p.kind.hard) && h.balanced(p.kind.hard) {
			return h
		}
	}
	return nil
}

// choice returns the open node that kube-scheduler would most likely pick, and how many it could pick from.
func (f *Forecast) choice(p *entry) (best *host, choices int) {
	lowest := math.Inf(1)
	for i := 0; i < len(f.open) && choices < shortlistSize; i++ {
		h := f.open[i]
		if !f.e.takes(h, p, p.kind.hard) || !h.balanced(p.kind.hard) {
			continue
		}
		score := h.score(&p.Shape.requests)
		if choices++; score < lowest {
			best, lowest = h, score
		}
	}
	return best, choices
}
