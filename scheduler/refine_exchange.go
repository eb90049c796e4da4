package scheduler

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// maxExchange is the most pods that change places to make room for one.
	maxExchange = 12
	// maxPartners is the most nodes with which an exchange is tried for one pod.
	maxPartners = 12
	// leastGain absorbs the rounding in sums of risks.
	leastGain = 1e-9
)

// exchanger spreads replicas at no cost: pods change places between planned nodes that keep their machines.
type exchanger struct {
	*replicaSpreader
	nodes     []*exchangeNode
	resources []corev1.ResourceName
	classes   map[replicaClassID]*replicaClass
	// next is the node that is offered the next replica, so that all get their turn.
	next int
	// zones is how many the nodes are in.
	zones int
	work  int
	// These are scratch space of one exchange.
	weights    []float64
	candidates []transfer
}

// exchangeNode is a planned node with its pods counted by replicaClass.
type exchangeNode struct {
	*host
	classes []classPods
	// needed are the offers that must go on holding its pods, and free is the room that they all have left.
	needed []*offer
	free   []int64
}

// replicaClass is the pods of one podClass and one controller.
type replicaClass struct {
	replicaClassID
	*moveLimits
	// size is what one pod takes of each resource.
	size []int64
}

type replicaClassID struct {
	class *podClass
	// replicas is nil if the controller has no other replica.
	replicas *replicaCounts
}

// classPods counts the pods of a replicaClass on one node.
type classPods struct {
	*replicaClass
	count int
	// stuck is set once no node would take one of them.
	stuck bool
}

// transfer moves one pod of a replicaClass to another node.
type transfer struct {
	classPods
	from, to *exchangeNode
}

// exchangePods lowers the replicas' risk until no exchange does, or the work is spent.
func (s *replicaSpreader) exchangePods(work int) {
	x := &exchanger{replicaSpreader: s, classes: map[replicaClassID]*replicaClass{}, work: work}
	for _, h := range s.planned() {
		for name := range h.load.all {
			if !slices.Contains(x.resources, name) {
				x.resources = append(x.resources, name)
			}
		}
	}
	x.weights = make([]float64, len(x.resources))
	for _, h := range s.planned() {
		n := &exchangeNode{host: h}
		for _, p := range h.placed {
			n.podsOf(x.replicaClassOf(p)).count++
		}
		x.nodes = append(x.nodes, n)
	}
	for improved := true; improved && x.work > 0; {
		improved = false
		zones := map[string]bool{}
		for _, n := range x.nodes {
			improved = x.changeZone(n) || improved
			zones[n.offer.Zone] = true
		}
		x.zones = len(zones)
		for _, t := range x.crowded() {
			improved = x.spreadOut(t) || improved
		}
	}
}

// crowded lists the pods that share a node or a zone with other replicas, those at most risk first.
func (x *exchanger) crowded() []transfer {
	type ranked struct {
		transfer
		risk float64
	}
	var all []ranked
	for _, n := range x.nodes {
		x.work -= 1 + len(n.classes)/4
		for _, pods := range n.classes {
			if pods.replicas == nil || pods.pinned || pods.stuck || pods.count == 0 {
				continue
			}
			inZone := 0
			if len(pods.wide) == 0 && pods.replicas.inZone[n.offer.Zone] > (pods.replicas.total+x.zones-1)/x.zones {
				inZone = pods.replicas.inZone[n.offer.Zone]
			}
			if risk := pods.replicas.risk(pods.replicas.onNode[n.host], inZone); risk > 0 {
				all = append(all, ranked{transfer{classPods: pods, from: n}, risk})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(b.risk, a.risk) })
	transfers := make([]transfer, len(all))
	for i, r := range all {
		transfers[i] = r.transfer
	}
	return transfers
}

// spreadOut tries to move the transfer's pod to each other node in turn, and reports whether one took it.
func (x *exchanger) spreadOut(t transfer) bool {
	if t.from.podsOf(t.replicaClass).count == 0 {
		return false
	}
	for seen, tried := 0, 0; seen < len(x.nodes) && tried < maxPartners && x.work > 0; seen++ {
		x.work, x.next = x.work-1, (x.next+1)%len(x.nodes)
		if t.to = x.nodes[x.next]; t.to == t.from || !t.allowed() || t.replicas.riskOfMove(t.from.host, t.to.host) > -leastGain {
			continue
		}
		if tried++; x.exchange(t) {
			return true
		}
	}
	// A workload that is still on a single node is tried again in the next round.
	t.from.podsOf(t.replicaClass).stuck = t.replicas.onNode[t.from.host] < t.replicas.total
	return false
}

func (t *transfer) allowed() bool {
	return !t.pinned && t.allows(t.from.group, t.to.group) && t.to.satisfies(t.class.constraint) && (!t.local || t.to.hasNoConflict(t.class))
}

// exchange makes a transfer, and more between the same two nodes until both hold their pods. It takes
// them back unless the risk has fallen.
func (x *exchanger) exchange(first transfer) bool {
	a, b := first.from, first.to
	x.computeFree(a)
	x.computeFree(b)
	x.listCandidates(first)
	made, risk := []transfer{first}, first.record(1)
	for x.overflow(a, b, nil) > 0 && len(made) <= maxExchange {
		t, found := x.bestCandidate(-risk)
		if !found {
			break
		}
		made, risk, x.work = append(made, t), risk+t.record(1), x.work-4
	}
	if risk < -leastGain && x.overflow(a, b, nil) == 0 && x.apply(made) {
		for _, t := range made {
			t.from.podsOf(t.replicaClass).count--
			t.to.podsOf(t.replicaClass).count++
		}
		return true
	}
	for _, t := range made {
		t.record(-1)
	}
	return false
}

// record counts the transfer in the free room and the replica counts, or with -1 takes it out again. It returns the
// change in risk.
func (t transfer) record(sign int64) float64 {
	for d, size := range t.size {
		t.from.free[d] += sign * size
		t.to.free[d] -= sign * size
	}
	if sign < 0 {
		return t.replicas.move(t.to.host, t.from.host)
	}
	return t.replicas.move(t.from.host, t.to.host)
}

// listCandidates finds the other pods that could go between the two nodes of a transfer.
func (x *exchanger) listCandidates(first transfer) {
	x.candidates = x.candidates[:0]
	for _, way := range [][2]*exchangeNode{{first.to, first.from}, {first.from, first.to}} {
		x.work -= len(way[0].classes)
		for _, pods := range way[0].classes {
			if t := (transfer{classPods: pods, from: way[0], to: way[1]}); pods.count > 0 && pods.replicas != first.replicas && t.allowed() {
				x.candidates = append(x.candidates, t)
			}
		}
	}
	for d, name := range x.resources {
		x.weights[d] = 1 / float64(1+first.from.allocatable().get(name)+first.to.allocatable().get(name))
	}
}

// bestCandidate picks the transfer that leaves the least overflow, among those that add less than mostRisk.
func (x *exchanger) bestCandidate(mostRisk float64) (transfer, bool) {
	best, least, leastRisk := -1, math.Inf(1), 0.0
	x.work -= len(x.candidates)
	for i := range x.candidates {
		t := &x.candidates[i]
		if t.count == 0 || !t.freesShortResource() {
			continue
		}
		over := x.overflow(t.from, t.to, t.size)
		if over > least {
			continue
		}
		if risk := t.replicas.riskOfMove(t.from.host, t.to.host); risk < mostRisk-leastGain && (over < least || risk < leastRisk) {
			best, least, leastRisk = i, over, risk
		}
	}
	if best < 0 {
		return transfer{}, false
	}
	x.candidates[best].count--
	return x.candidates[best], true
}

// freesShortResource reports whether the pod takes something of which its node has too little.
func (t *transfer) freesShortResource() bool {
	for d, size := range t.size {
		if size > 0 && t.from.free[d] < 0 {
			return true
		}
	}
	return false
}

// overflow returns the weighted resources that two nodes would lack after a pod of the size, which may be nil, moved.
func (x *exchanger) overflow(from, to *exchangeNode, size []int64) (sum float64) {
	for d, weight := range x.weights {
		var moved int64
		if size != nil {
			moved = size[d]
		}
		sum += weight * float64(max(0, -from.free[d]-moved)+max(0, moved-to.free[d]))
	}
	return sum
}

// apply moves the pods with every check, or none of them.
func (x *exchanger) apply(transfers []transfer) bool {
	before, pods := x.checkpoint(), make([]placed, len(transfers))
	for i, t := range transfers {
		x.work -= len(t.from.placed) / 8
		ofClass := func(p placed) bool { return p.placedAs == t.class && x.replicas[p.meta] == t.replicas }
		pods[i] = x.takeOff(t.from.host, slices.IndexFunc(t.from.placed, ofClass))
	}
	valid := true
	for i, t := range transfers {
		valid = valid && x.tryPut(t.to.host, pods[i])
	}
	if valid = valid && transfers[0].from.keepsChoices() && transfers[0].to.keepsChoices(); !valid {
		x.undo(before)
	}
	return valid
}

func (n *exchangeNode) keepsChoices() bool {
	return len(n.placed) > 0 && !slices.ContainsFunc(n.needed, func(o *offer) bool {
		group := n.group.groupOf[o.index]
		return !n.fitsOn(o) || group != n.group && !n.canMoveTo(group)
	})
}

// podsOf returns the node's pods of a class, which may be none.
func (n *exchangeNode) podsOf(class *replicaClass) *classPods {
	for i := range slices.Backward(n.classes) {
		if n.classes[i].replicaClass == class {
			return &n.classes[i]
		}
	}
	n.classes = append(n.classes, classPods{replicaClass: class})
	return &n.classes[len(n.classes)-1]
}

// computeFree works out a node's free room on first use.
func (x *exchanger) computeFree(n *exchangeNode) {
	if n.free != nil {
		return
	}
	n.needed, _ = x.requiredChoices(n.host, n.offer)
	n.needed = append(n.needed, x.spotAlternatives(n.host)...)
	n.free = make([]int64, len(x.resources))
	for d, name := range x.resources {
		room := int64(math.MaxInt64)
		for _, o := range n.needed {
			room = min(room, o.instanceType.allocatable.get(name)-n.group.groupOf[o.index].overhead.get(name))
		}
		n.free[d] = max(0, room-n.load.get(name))
	}
}

func (x *exchanger) replicaClassOf(p placed) *replicaClass {
	id := replicaClassID{p.placedAs, x.replicas[p.meta]}
	class := x.classes[id]
	if class == nil {
		class = &replicaClass{id, x.moveLimits(p.placedAs), make([]int64, len(x.resources))}
		for d, name := range x.resources {
			class.size[d] = p.placedAs.shape.requests.get(name)
		}
		x.classes[id] = class
	}
	return class
}

// changeZone moves a node to a zone with the same price in which its pods have fewer replicas, and reports whether
// there was one.
func (x *exchanger) changeZone(n *exchangeNode) bool {
	shift := func(from, to string) (risk float64) {
		x.work -= len(n.classes) / 2
		for _, pods := range n.classes {
			risk += pods.replicas.addToZone(from, -pods.count) + pods.replicas.addToZone(to, pods.count)
		}
		return risk
	}
	if !slices.ContainsFunc(n.classes, func(pods classPods) bool {
		return pods.replicas != nil && pods.replicas.inZone[n.offer.Zone] > pods.count
	}) {
		return false
	}
	changed := false
	for _, o := range n.group.zoneAlternatives(n.offer) {
		zone := n.offer.Zone
		if o == n.offer || o.outage != nil || !n.fitsOn(o) || !n.canMoveTo(n.group.groupOf[o.index]) {
			continue
		}
		if shift(zone, o.Zone) < -leastGain && x.trySetOffer(n.host, o) {
			x.followOffer(n.host)
			n.free, changed = nil, true
		} else {
			shift(o.Zone, zone)
		}
	}
	return changed
}
