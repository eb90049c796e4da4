package scheduler

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Forecast predicts where kube-scheduler would put the replacements of some pods if those were evicted now. It sees
// only the Nodes that exist. The room that one prediction takes is not available to later ones.
type Forecast struct {
	e     *engine
	byPod map[*Pod]*pendingPod
	// open are the hosts that kube-scheduler can use.
	open []*host
	// binds is whether Joiner itself binds pods to the nodes that still have its taint.
	binds bool
	// lowestPriority is that of the pods which could be preempted first.
	lowestPriority int32
	// inFlight are the pods that kube-scheduler is about to place, in an unknown order. load sums their requests.
	inFlight []inFlightPod
	load     resourceVector
	// kept is the room on each host that is needed by pods which go later.
	kept map[*host]*resourceVector
	// skipped counts, from the end of open, the hosts that have no room to keep for a shape.
	skipped map[*Shape]int
	// withAffinity has the bound pods with required affinity, by node. removed has the pods that are already taken off.
	withAffinity map[string][]*pendingPod
	removed      map[*Pod]bool
}

// inFlightPod is a pod that kube-scheduler is about to place.
type inFlightPod struct {
	// choices is how many nodes fit it, and host is the likeliest. used is that host's usage without the pods in flight.
	choices int
	host    *host
	used    resourceVector
}

// Prediction is a Forecast's answer.
type Prediction struct {
	// Ready is whether the successor has a place now.
	Ready bool
	// Held is set if it has none until Joiner's taint is taken off this node.
	Held *Node
	// Busy is set if it has none until the pods ahead of it have theirs.
	Busy bool
}

// NewForecast prepares for questions about some bound pods. The snapshot's pending pods take their room first.
func NewForecast(snapshot *Snapshot, pods []*Pod, options Options, binds bool) *Forecast {
	e := newEngine(snapshot, slices.Concat(snapshot.Pending, pods), options, false)
	f := &Forecast{
		e: e, byPod: map[*Pod]*pendingPod{}, binds: binds, lowestPriority: math.MaxInt32,
		kept: map[*host]*resourceVector{}, skipped: map[*Shape]int{}, withAffinity: map[string][]*pendingPod{}, removed: map[*Pod]bool{},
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
	slices.SortStableFunc(f.open, byScore)
	pending, _ := e.reserveNominated()
	for _, p := range pending {
		if f.byPod[p.Pod] = p; p.NodeName != "" && len(p.class.hard.affinity) > 0 {
			f.withAffinity[p.NodeName] = append(f.withAffinity[p.NodeName], p)
		}
	}
	f.placePending(snapshot.Pending)
	return f
}

func (f *Forecast) placePending(pods []*Pod) {
	unplaceable := map[*podClass]bool{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), LargestFirst) {
		p := f.byPod[pod]
		if p == nil {
			continue
		}
		if from := f.e.byName[p.NodeName]; from != nil {
			f.e.removeBound(from, pod)
		}
		if h := f.hostWithSlot(p); h != nil {
			f.e.place(h, p, p.class.hard)
		} else if unplaceable[p.class] {
			continue
		} else if h, choices := f.likeliestHost(p); h != nil {
			// A pod that kube-scheduler has refused, or that is yet to be made, is not in its queue.
			if !pod.Unschedulable && pod.NodeName == "" && pod.Bindable() {
				f.addInFlight(p, h, choices)
			}
			f.e.place(h, p, p.class.hard)
		} else {
			unplaceable[p.class] = true
		}
	}
}

// Predict finds the place of a pod's successor. If the pod stays meanwhile, the rules count both.
func (f *Forecast) Predict(pod *Pod, stays bool) Prediction {
	e, p := f.e, f.byPod[pod]
	if p == nil {
		return Prediction{}
	}
	start := e.checkpoint()
	for _, leaving := range append(f.TiedPods(pod), pod) {
		if !stays && !f.removed[leaving] {
			e.removeBound(e.byName[pod.NodeName], leaving)
			e.change(func(delta int32) { f.removed[leaving] = delta > 0 })
		}
	}
	slot, preempts := f.hostWithSlot(p), pod.Priority > f.lowestPriority
	h, choices := f.likeliestHost(p)
	var prediction Prediction
	switch {
	case slot != nil && h == nil && !preempts && f.binds && p.bindable():
		if prediction.Busy = f.mayOvertake(p); !prediction.Busy {
			e.place(slot, p, p.class.hard)
			return Prediction{Ready: true}
		}
	case slot != nil:
		// kube-scheduler sees the successor before Joiner does. It would pick another node, or preempt if none fits.
		prediction.Held = slot.node
	case h == nil:
	case !f.hasSpareRoom(h, p) || !f.allFindNodes(p, h, choices):
		prediction.Busy = true
	default:
		f.addInFlight(p, h, choices)
		e.place(h, p, p.class.hard)
		return Prediction{Ready: true}
	}
	e.undo(start)
	return prediction
}

func (f *Forecast) inFlightTo(h *host, choices int) inFlightPod {
	if i := slices.IndexFunc(f.inFlight, func(other inFlightPod) bool { return other.host == h }); i >= 0 {
		return inFlightPod{choices, h, f.inFlight[i].used}
	}
	return inFlightPod{choices, h, h.used}
}

func (f *Forecast) addInFlight(p *pendingPod, h *host, choices int) {
	f.inFlight = append(f.inFlight, f.inFlightTo(h, choices))
	f.load.add(&p.Shape.requests, 1)
}

// allFindNodes reports whether, with one more pod in flight, each finds a node wherever kube-scheduler puts the
// others. That holds if it fits more nodes than there are other pods, or one with room for them all. A pod that found
// none would wait for a new machine, or preempt.
func (f *Forecast) allFindNodes(p *pendingPod, h *host, choices int) bool {
	load := f.load
	load.add(&p.Shape.requests, 1)
	mayFail := func(pod inFlightPod) bool {
		return pod.choices <= len(f.inFlight) && !pod.host.allocatable().holds(&pod.used, &load)
	}
	return !mayFail(f.inFlightTo(h, choices)) && !slices.ContainsFunc(f.inFlight, mayFail)
}

// mayOvertake reports whether kube-scheduler would have room for a pod if it came to it before one that is in flight.
func (f *Forecast) mayOvertake(p *pendingPod) bool {
	return slices.ContainsFunc(f.inFlight, func(other inFlightPod) bool { return other.host.allocatable().holds(&other.used, &p.Shape.requests) })
}

// TiedPods returns the pods that can leave the pod's node only together with it.
func (f *Forecast) TiedPods(pod *Pod) (tied []*Pod) {
	p := f.byPod[pod]
	for _, other := range f.withAffinity[pod.NodeName] {
		if p != nil && p.tiedTo(other) {
			tied = append(tied, other.Pod)
		}
	}
	return tied
}

// tiedTo reports whether two pods each need the other on their node, for a volume or by affinity.
func (p *pendingPod) tiedTo(other *pendingPod) bool {
	needs := func(a, b *pendingPod) bool {
		return slices.ContainsFunc(slices.Concat(a.class.hard.affinity...), func(c *counter) bool {
			return c.key.name == corev1.LabelHostname && b.class.isCountedBy(c)
		})
	}
	return p != other && needs(p, other) && needs(other, p)
}

// Keep reserves room for a pod that is evicted later, so that no earlier eviction counts on it.
func (f *Forecast) Keep(pod *Pod) {
	p := f.byPod[pod]
	if p == nil {
		return
	}
	keep := func(h *host) bool {
		if !f.hasSpareRoom(h, p) || !f.e.fits(h, p, p.class.hard) {
			return false
		}
		f.kept[h] = cmp.Or(f.kept[h], &resourceVector{})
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
	open := f.open[:len(f.open)-f.skipped[pod.Shape]]
	for len(open) > 0 && !f.hasSpareRoom(open[len(open)-1], p) {
		open = open[:len(open)-1]
	}
	f.skipped[pod.Shape] = len(f.open) - len(open)
	for _, h := range slices.Backward(open) {
		if keep(h) {
			return
		}
	}
}

func (f *Forecast) hasSpareRoom(h *host, p *pendingPod) bool {
	used := h.used
	if kept := f.kept[h]; kept != nil {
		used.add(kept, 1)
	}
	return h.allocatable().holds(&used, &p.Shape.requests)
}

// hostWithSlot returns a running node that still has Joiner's taint and a slot for the pod.
func (f *Forecast) hostWithSlot(p *pendingPod) *host {
	for _, h := range f.e.bySlot[p.slot] {
		if h.slots[p.slot] > 0 && h.node.tainted && h.node.State == Running && f.e.fits(h, p, p.class.hard) && h.meetsSpreadAndAffinity(p.class.hard) {
			return h
		}
	}
	return nil
}

// likeliestHost returns the open node that kube-scheduler would most likely pick, and how many it could pick from.
func (f *Forecast) likeliestHost(p *pendingPod) (best *host, choices int) {
	lowest := math.Inf(1)
	for i := 0; i < len(f.open) && choices < maxFeasibleHosts; i++ {
		h := f.open[i]
		if !f.e.fits(h, p, p.class.hard) || !h.meetsSpreadAndAffinity(p.class.hard) {
			continue
		}
		score := h.score(&p.Shape.requests)
		if choices++; score < lowest {
			best, lowest = h, score
		}
	}
	return best, choices
}
