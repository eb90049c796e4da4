package scheduler

import (
	"math"
	"slices"

	"joiner.dev/joiner/api"
)

// Trial answers what would become of the pods if some nodes went. It reads the cluster once, and each
// question costs what it touches and is taken back.
type Trial struct {
	e *engine
	// movers are the pods of each node that may be asked about, and barred one that no node can take.
	movers map[*host][]*entry
	barred map[*host]*Pod
	// expected are other pods that are about to take room, and headroom those that only stand for it.
	expected, headroom []*entry
	// followers are bound pods whose required affinity is met.
	followers []*entry
	// open are the hosts that kube-scheduler can use, in the order in which it prefers them.
	open []*host
	// replicas counts each workload's pods, once a question needs that.
	replicas map[WorkloadKey]int32
	work     int
}

// Question names the nodes that go.
type Question struct {
	Leaving []*Node
	// NoPurchase allows no replacement.
	NoPurchase bool
	// Optional is for nodes that may as well stay. Their pods then do not go to a pool of lower weight,
	// and Options.NoSpotToSpot holds.
	Optional bool
}

// Answer is what the replacements cost, in USD per hour, unless a pod is stranded.
type Answer struct {
	Price float64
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
	t := &Trial{e: e, movers: map[*host][]*entry{}, barred: map[*host]*Pod{}}
	for _, refusal := range e.barred {
		if roles[refusal.Pod] == moves {
			t.barred[e.byName[refusal.Pod.NodeName]] = refusal.Pod
		}
	}
	entries, _ := e.reserveNominated()
	for _, p := range entries {
		switch h, role := e.byName[p.NodeName], roles[p.Pod]; {
		case p.IsHeadroom():
			t.headroom = append(t.headroom, p)
		case role == pending:
			if t.expected = append(t.expected, p); h != nil {
				e.remove(h, p.Pod)
			}
		case h != nil:
			if role == moves {
				t.movers[h] = append(t.movers[h], p)
			}
			if len(p.kind.hard.joins) > 0 && p.kind.hard.lonely(&h.location) == nil {
				t.followers = append(t.followers, p)
			}
		}
	}
	t.findOpen()
	return t
}

func (t *Trial) findOpen() {
	for _, h := range t.e.hosts {
		if h.node.State == Running && !h.node.awaitsMove() {
			t.open = append(t.open, h)
		}
	}
	slices.SortStableFunc(t.open, preferredFirst)
}

// Work grows with the effort spent on questions, by about one for each check of a pod against a node.
func (t *Trial) Work() int { return t.work }

// Ask answers a question.
func (t *Trial) Ask(q Question) Answer {
	defer t.e.undo(t.e.checkpoint())
	return t.play(q)
}

// Plan answers a question and describes the replacements. Whichever of their fallbacks are launched,
// they cost no more than ceiling together. It reports false if that cannot be had.
func (t *Trial) Plan(q Question, ceiling float64) (Answer, []*PlannedNode, bool) {
	e := t.e
	defer e.undo(e.checkpoint())
	answer := t.play(q)
	if answer.Stranded != nil || answer.Price > ceiling {
		return answer, nil, false
	}
	e.spreadReplicas(ceiling)
	answer = t.outcome(q)
	nodes := e.plannedNodes()
	for i, h := range e.planned() {
		// Reservations cost nothing, and their fallbacks do.
		most := ceiling / float64(len(nodes))
		if answer.Price > 0 && !math.IsInf(ceiling, 1) {
			most = h.offer.Price * ceiling / answer.Price
		}
		dear := func(o *offer) bool { return o.Price > most+priceSlack }
		if required, _ := e.requiredChoices(h, h.offer); slices.ContainsFunc(required, dear) {
			return answer, nil, false
		}
		order := h.order(slices.DeleteFunc(e.choices(h), dear))
		nodes[i].order = func() api.Order { return order }
	}
	return answer, nodes, true
}

// Commit makes later questions take it that some nodes go, and that their pods need room.
func (t *Trial) Commit(leaving []*Node) {
	t.expected = append(t.expected, t.vacate(leaving)...)
}

// Avoid makes later questions take it that kube-scheduler avoids just these nodes.
func (t *Trial) Avoid(nodes map[*Node]bool) {
	for _, h := range t.open {
		h.avoided = nodes[h.node]
	}
	slices.SortStableFunc(t.open, preferredFirst)
}

func (t *Trial) hostsOf(nodes []*Node) []*host {
	hosts := make([]*host, len(nodes))
	for i, node := range nodes {
		hosts[i] = t.e.byName[node.Name]
	}
	return hosts
}

func (t *Trial) close(hosts []*host) {
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return h.closed })
	t.e.change(func(delta int32) {
		for _, h := range hosts {
			h.closed = delta > 0
		}
	})
}

// vacate closes nodes and takes their pods off.
func (t *Trial) vacate(nodes []*Node) (pods []*entry) {
	hosts := t.hostsOf(nodes)
	t.close(hosts)
	for _, h := range hosts {
		for _, p := range t.movers[h] {
			t.e.remove(h, p.Pod)
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, func(a, b *entry) int { return LargestFirst(a.Pod, b.Pod) })
	return pods
}

func (t *Trial) play(q Question) Answer {
	e, leaving := t.e, t.hostsOf(q.Leaving)
	for _, h := range leaving {
		if pod := t.barred[h]; pod != nil {
			return Answer{Stranded: pod}
		}
		for _, p := range t.movers[h] {
			// Such pods are all down at once, which no saving is worth.
			if q.Optional && len(p.kind.hard.joins) > 0 && slices.ContainsFunc(t.movers[h], p.tiedTo) {
				return Answer{Stranded: p.Pod}
			}
		}
		// On-demand replacements are barred too, because the next consolidation would turn those into spot.
		q.NoPurchase = q.NoPurchase || q.Optional && e.options.NoSpotToSpot && h.node.Labels()[api.LabelCapacityType] == api.Spot
	}
	pods := t.vacate(q.Leaving)
	if needed := t.needed(leaving, pods); needed != nil {
		return Answer{Stranded: needed}
	}
	// No machine is bought for a pod below the priority cutoff, so none is kept for it either.
	pods = slices.DeleteFunc(pods, func(p *entry) bool { return p.Priority < e.options.PriorityCutoff })
	e.fillSlots(t.expected)
	t.scatter(t.expected, 0, false)
	sure, unsure := t.rehearse(pods, q)
	if q.NoPurchase && len(unsure) > 0 {
		return Answer{Stranded: unsure[0].Pod}
	}
	t.scatter(sure, 0, true)
	if q.NoPurchase {
		e.placeWithoutBuying(e.queues(t.headroom, false), e.hosts)
	} else {
		t.buy(sure, unsure)
	}
	for _, p := range slices.Concat(pods, t.headroom) {
		if p.host == nil {
			return Answer{Stranded: p.Pod, Separated: slices.ContainsFunc(sure, p.follows)}
		}
		if t.mayPart(p, pods) {
			return Answer{Stranded: p.Pod, Separated: true}
		}
		if q.Optional && t.demoted(p) {
			return Answer{Stranded: p.Pod, Demoted: true}
		}
	}
	return t.outcome(q)
}

// outcome sums up a question whose pods all have their places.
func (t *Trial) outcome(q Question) Answer {
	answer := Answer{Bought: map[api.Ref]int{}}
	for _, h := range t.hostsOf(q.Leaving) {
		answer.EndsOnOneNode = answer.EndsOnOneNode || t.gathers(t.movers[h])
	}
	for _, h := range t.e.planned() {
		answer.Price += h.offer.Price
		answer.Bought[h.site.Spec.Ref]++
	}
	return answer
}

// demoted reports whether a node is bought for the pod in a pool of lower weight than its own, although that
// one suits it. So it goes when its pool is at a limit, against which the leaving nodes still count.
func (t *Trial) demoted(p *entry) bool {
	from := t.e.byName[p.NodeName]
	if from == nil || p.host.site == nil {
		return false
	}
	own := t.e.market(from.node.owner)
	return own != nil && own.Spec.Weight > p.host.site.Spec.Weight &&
		slices.ContainsFunc(own.templates, func(template *template) bool { return p.kind.hard.reach.offers[template.index] != nil })
}

// follows reports whether the pod's required affinity selects another that has been put on an existing node.
func (p *entry) follows(other *entry) bool {
	return other.host != nil && other.host.node != nil && slices.ContainsFunc(slices.Concat(p.kind.hard.joins...), other.kind.marked)
}

// needed returns a pod that has been taken off, and without which a staying pod's affinity is not met.
// Nothing makes kube-scheduler put it back beside that one.
func (t *Trial) needed(leaving []*host, pods []*entry) *Pod {
	for _, follower := range t.followers {
		h := t.e.byName[follower.NodeName]
		c := follower.kind.hard.lonely(&h.location)
		if c == nil || slices.Contains(leaving, h) {
			continue
		}
		for _, p := range pods {
			if p.kind.marked(c) && c.domain(&t.e.byName[p.NodeName].location) == c.domain(&h.location) {
				return p.Pod
			}
		}
	}
	return nil
}

// purchaseWork is what packing one pod counts for in Work.
const purchaseWork = 2000

// buy plans replacements as a launch would: for the unsure pods whatever room there seems to be, and
// for the sure ones whose preferences no node meets.
func (t *Trial) buy(sure, unsure []*entry) {
	e := t.e
	provision := func(pods []*entry) {
		pods = slices.DeleteFunc(slices.Clone(pods), func(p *entry) bool { return p.host != nil })
		if len(pods) > 0 {
			t.work += purchaseWork * (len(pods) + 20)
			e.provision(pods)
		}
	}
	provision(sure)
	open := slices.DeleteFunc(slices.Clone(e.existing()), func(h *host) bool { return h.closed })
	for _, h := range open {
		h.closed = true
	}
	provision(unsure)
	for _, h := range open {
		h.closed = false
	}
	provision(t.headroom)
}
