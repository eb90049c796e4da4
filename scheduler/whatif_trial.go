package scheduler

import (
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// Trial answers what would become of the pods if some nodes were removed. It builds the model once, and undoes the
// changes of each question, so a question costs only what it touches.
type Trial struct {
	e *engine
	// movable has each node's pods that may be asked about. rejected has one of its pods that no other node can take.
	movable  map[*host][]*pendingPod
	rejected map[*host]*Pod
	// expected are the pending pods, which take room first, and virtual those that must still fit afterwards.
	expected, virtual []*pendingPod
	// withAffinity are bound pods whose required affinity is met.
	withAffinity []*pendingPod
	// open are the hosts that kube-scheduler can use, in the order in which it prefers them.
	open []*host
	// replicas counts each workload's pods, once a question needs that.
	replicas map[WorkloadKey]int32
	work     int
}

// Question names the nodes to remove.
type Question struct {
	Leaving []*Node
	// NoPurchase allows no replacement.
	NoPurchase bool
	// Optional is set if the nodes could also stay, as in a consolidation. Their pods then do not go to a pool of lower
	// weight, and Options.NoSpotToSpot holds.
	Optional bool
}

// Answer is what would become of the pods.
type Answer struct {
	// Price is what they would cost, in USD per hour, unless one is stranded: their replacements, the credits that they
	// need on other nodes, and the commitments that the leaving nodes' price leaves out and that would lie idle.
	Price float64
	// Idle is the last of these. It is negative if more of the commitments would be used.
	Idle float64
	// Bought counts the replacements of each pool.
	Bought map[api.Ref]int
	// EndsOnOneNode is set if a workload that is on several nodes would end on one.
	EndsOnOneNode bool
	// Stranded is a pod that would have no place, or that another pod needs beside it.
	Stranded *Pod
	// Separated is set if it has none once kube-scheduler has placed a moved pod that it must be beside.
	Separated bool
	// Demoted is set if its only place is a new node in a pool of lower weight than the one that it leaves.
	Demoted bool
}

// NewTrial prepares for questions about the nodes to which some pods are bound. The snapshot's pending
// pods keep their claim to room.
func NewTrial(snapshot *Snapshot, movable []*Pod, options Options) *Trial {
	const (
		pending = iota + 1
		moves
	)
	roles := make(map[*Pod]int, len(movable)+len(snapshot.Pending))
	for _, pod := range movable {
		roles[pod] = moves
	}
	for _, pod := range snapshot.Pending {
		roles[pod] = pending
	}
	pods := slices.Concat(snapshot.Pending, movable)
	for _, node := range snapshot.Nodes {
		for _, pod := range node.Pods {
			if len(pod.Shape.affinity) > 0 && roles[pod] == 0 && pod.DeletionTimestamp == nil {
				pods = append(pods, pod)
			}
		}
	}
	e := newEngine(snapshot, pods, options, true)
	t := &Trial{e: e, movable: map[*host][]*pendingPod{}, rejected: map[*host]*Pod{}}
	for _, refusal := range e.rejected {
		if roles[refusal.Pod] == moves {
			t.rejected[e.byName[refusal.Pod.NodeName]] = refusal.Pod
		}
	}
	all, _ := e.reserveNominated()
	for _, p := range all {
		switch h, role := e.byName[p.NodeName], roles[p.Pod]; {
		case p.IsVirtual():
			t.virtual = append(t.virtual, p)
		case role == pending:
			if t.expected = append(t.expected, p); h != nil {
				e.removeBound(h, p.Pod)
			}
		case h != nil:
			if role == moves {
				t.movable[h] = append(t.movable[h], p)
			}
			if len(p.class.hard.affinity) > 0 && p.class.hard.unmetAffinity(&h.location) == nil {
				t.withAffinity = append(t.withAffinity, p)
			}
		}
	}
	t.findOpen()
	t.shunEndingOffers()
	return t
}

// shunEndingOffers keeps moves from sending pods where they would soon be evicted again.
func (t *Trial) shunEndingOffers() {
	for _, catalog := range t.e.catalogs {
		for _, o := range catalog.offers {
			if o.EndsSoon {
				o.outage = &cloud.Failure{Kind: cloud.OutOfStock}
			}
		}
	}
}

func (t *Trial) findOpen() {
	for _, h := range t.e.hosts {
		if h.node.State == Running && !h.node.isUnfilledReplacement() {
			t.open = append(t.open, h)
		}
	}
	slices.SortStableFunc(t.open, byScore)
}

// Work grows with the effort spent on questions, by about one for each check of a pod against a node.
func (t *Trial) Work() int { return t.work }

// Ask answers a question.
func (t *Trial) Ask(q Question) Answer {
	defer t.e.undo(t.e.checkpoint())
	return t.simulate(q)
}

// Plan answers a question and describes the replacements. Whichever of their fallbacks are launched,
// they cost no more than ceiling together. It reports false if that cannot be had.
func (t *Trial) Plan(q Question, ceiling float64) (Answer, []*PlannedNode, bool) {
	e := t.e
	defer e.undo(e.checkpoint())
	answer := t.simulate(q)
	if answer.Stranded != nil || answer.Price > ceiling {
		return answer, nil, false
	}
	e.spreadReplicas(priceOf(e.planned()) + ceiling - answer.Price)
	answer = t.outcome(q)
	nodes, whole := e.plannedNodes(), t.replacementsPrice()
	for i, h := range e.planned() {
		// Each node gets its share of what is left below the ceiling.
		own, share := h.ownPrice(h.offer), 1/float64(len(nodes))
		if own > 0 {
			share = own / whole
		}
		most := own + max(0, ceiling-answer.Price)*share
		tooExpensive := func(o *offer) bool { return h.ownPrice(o) > most+priceSlack }
		if required, _ := e.requiredChoices(h, h.offer); slices.ContainsFunc(required, tooExpensive) {
			return answer, nil, false
		}
		order := orderOf(slices.DeleteFunc(e.choices(h), tooExpensive), nodes[i].Labels)
		nodes[i].order = func() api.Order { return order }
	}
	return answer, nodes, true
}

// Commit makes later questions assume that some nodes are removed, and that their pods need room.
func (t *Trial) Commit(leaving []*Node) {
	t.expected = append(t.expected, t.vacate(leaving)...)
}

// Avoid makes later questions assume that kube-scheduler avoids exactly these nodes.
func (t *Trial) Avoid(nodes map[*Node]bool) {
	for _, h := range t.open {
		h.avoided = nodes[h.node]
	}
	slices.SortStableFunc(t.open, byScore)
}

func (t *Trial) hostsOf(nodes []*Node) []*host {
	hosts := make([]*host, len(nodes))
	for i, node := range nodes {
		hosts[i] = t.e.byName[node.Name]
	}
	return hosts
}

// vacate closes nodes and takes their pods off.
func (t *Trial) vacate(nodes []*Node) (pods []*pendingPod) {
	for _, h := range t.hostsOf(nodes) {
		if !h.closed {
			t.e.change(func(delta int32) { h.closed = delta > 0 })
		}
		if t.e.coverage != nil && h.node.State != Leaving {
			t.e.change(func(delta int32) { t.e.coverage.addNode(h.node, -delta) })
		}
		for _, p := range t.movable[h] {
			t.e.removeBound(h, p.Pod)
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, func(a, b *pendingPod) int { return LargestFirst(a.Pod, b.Pod) })
	return pods
}

func (t *Trial) simulate(q Question) Answer {
	e, leaving := t.e, t.hostsOf(q.Leaving)
	for _, h := range leaving {
		if pod := t.rejected[h]; pod != nil {
			return Answer{Stranded: pod}
		}
		for _, p := range t.movable[h] {
			// Pods that must share a node would all be down at once, which no saving is worth.
			if q.Optional && len(p.class.hard.affinity) > 0 && slices.ContainsFunc(t.movable[h], p.tiedTo) {
				return Answer{Stranded: p.Pod}
			}
		}
		// On-demand replacements are ruled out too, because the next consolidation would turn those into spot.
		q.NoPurchase = q.NoPurchase || q.Optional && e.options.NoSpotToSpot && h.node.Labels()[api.LabelCapacityType] == api.Spot
	}
	pods := t.vacate(q.Leaving)
	if needed := t.affinityTarget(leaving, pods); needed != nil {
		return Answer{Stranded: needed}
	}
	// No machine is bought for a pod below the priority cutoff, so none is kept for it either.
	pods = slices.DeleteFunc(pods, func(p *pendingPod) bool { return p.Priority < e.options.PriorityCutoff })
	e.fillSlots(t.expected)
	t.simulateScheduler(t.expected, 0, false)
	sure, unsure := t.splitByCertainty(pods, q)
	if q.NoPurchase && len(unsure) > 0 {
		return Answer{Stranded: unsure[0].Pod}
	}
	t.simulateScheduler(sure, 0, true)
	if q.NoPurchase {
		e.placeWithoutBuying(e.queues(t.virtual, false), e.hosts)
	} else {
		t.buy(sure, unsure)
	}
	for _, p := range slices.Concat(pods, t.virtual) {
		if p.host == nil {
			return Answer{Stranded: p.Pod, Separated: slices.ContainsFunc(sure, p.hasAffinityTo)}
		}
		if t.maySeparate(p, pods) {
			return Answer{Stranded: p.Pod, Separated: true}
		}
		if q.Optional && t.movesToLowerWeight(p) {
			return Answer{Stranded: p.Pod, Demoted: true}
		}
	}
	return t.outcome(q)
}

// outcome sums up a question whose pods all have their places.
func (t *Trial) outcome(q Question) Answer {
	answer := Answer{Bought: map[api.Ref]int{}}
	var moved []*pendingPod
	for _, h := range t.hostsOf(q.Leaving) {
		answer.EndsOnOneNode = answer.EndsOnOneNode || t.endsOnOneNode(t.movable[h])
		moved = append(moved, t.movable[h]...)
	}
	answer.Idle = t.e.lostCoverage(q.Leaving)
	answer.Price = t.replacementsPrice() + t.e.addedCredits(moved) + answer.Idle
	for _, h := range t.e.planned() {
		answer.Bought[h.group.Spec.Ref]++
	}
	return answer
}

func (t *Trial) replacementsPrice() (price float64) {
	for _, h := range t.e.planned() {
		price += h.ownPrice(h.offer)
	}
	return price
}

// movesToLowerWeight reports whether a node is bought for the pod in a pool of lower weight than its own, although its
// own suits it. That happens at a pool's limit, against which the leaving nodes still count.
func (t *Trial) movesToLowerWeight(p *pendingPod) bool {
	from := t.e.byName[p.NodeName]
	if from == nil || p.host.group == nil {
		return false
	}
	own := t.e.catalog(from.node.owner)
	return own != nil && own.Spec.Weight > p.host.group.Spec.Weight &&
		slices.ContainsFunc(own.variants, func(variant *labelVariant) bool { return p.class.hard.constraint.offers[variant.index] != nil })
}

// hasAffinityTo reports whether the pod's required affinity selects another that has been put on an existing node.
func (p *pendingPod) hasAffinityTo(other *pendingPod) bool {
	return other.host != nil && other.host.node != nil && slices.ContainsFunc(slices.Concat(p.class.hard.affinity...), other.class.isCountedBy)
}

// affinityTarget returns one of the evicted pods that a staying pod's required affinity depends on. Nothing makes
// kube-scheduler put its successor back beside that pod.
func (t *Trial) affinityTarget(leaving []*host, pods []*pendingPod) *Pod {
	for _, follower := range t.withAffinity {
		h := t.e.byName[follower.NodeName]
		c := follower.class.hard.unmetAffinity(&h.location)
		if c == nil || slices.Contains(leaving, h) {
			continue
		}
		for _, p := range pods {
			if p.class.isCountedBy(c) && c.domain(&t.e.byName[p.NodeName].location) == c.domain(&h.location) {
				return p.Pod
			}
		}
	}
	return nil
}

// purchaseWork is what packing one pod counts for in Work.
const purchaseWork = 2000

// buy plans replacement nodes. The unsure pods get new nodes even if existing ones seem to have room. The sure pods
// get them only if no existing node meets their preferences.
func (t *Trial) buy(sure, unsure []*pendingPod) {
	e := t.e
	place := func(pods []*pendingPod) {
		pods = slices.DeleteFunc(slices.Clone(pods), func(p *pendingPod) bool { return p.host != nil })
		if len(pods) > 0 {
			t.work += purchaseWork * (len(pods) + 20)
			e.placeAndBuy(pods)
		}
	}
	place(sure)
	open := slices.DeleteFunc(slices.Clone(e.existing()), func(h *host) bool { return h.closed })
	for _, h := range open {
		h.closed = true
	}
	place(unsure)
	for _, h := range open {
		h.closed = false
	}
	place(t.virtual)
}
