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
	*spreader
	nodes     []*exchangeNode
	resources []corev1.ResourceName
	classes   map[classID]*podClass
	// next is the node that is offered the next replica, so that all get their turn.
	next int
	// zones is how many the nodes are in.
	zones int
	work  int
	// These are scratch space of one exchange.
	weights    []float64
	candidates []transfer
}

// exchangeNode is a planned node with its pods in groups.
type exchangeNode struct {
	*host
	groups []podGroup
	// needed are the offers that must go on holding its pods, and free is the room that they all have left.
	needed []*offer
	free   []int64
}

// podClass is the pods of one kind and one replica set.
type podClass struct {
	classID
	*mobility
	// size is what one pod takes of each resource.
	size []int64
}

type classID struct {
	kind *kind
	// set is nil for pods without siblings.
	set *replicaSet
}

// podGroup is the pods of a class on one node.
type podGroup struct {
	*podClass
	count int
	// stuck is set once no node would take one of them.
	stuck bool
}

// transfer takes one pod of a group to another node.
type transfer struct {
	podGroup
	from, to *exchangeNode
}

// exchangePods lowers the replica sets' risk until no exchange does, or the work is spent.
func (s *spreader) exchangePods(work int) {
	x := &exchanger{spreader: s, classes: map[classID]*podClass{}, work: work}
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
			n.group(x.classOf(p)).count++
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
			improved = x.relieve(t) || improved
		}
	}
}

// crowded lists the groups whose pods share a node or a zone with siblings, those at most risk first.
func (x *exchanger) crowded() []transfer {
	type ranked struct {
		transfer
		risk float64
	}
	var all []ranked
	for _, n := range x.nodes {
		x.work -= 1 + len(n.groups)/4
		for _, g := range n.groups {
			if g.set == nil || g.pinned || g.stuck || g.count == 0 {
				continue
			}
			inZone := 0
			if len(g.wide) == 0 && g.set.inZone[n.offer.Zone] > (g.set.total+x.zones-1)/x.zones {
				inZone = g.set.inZone[n.offer.Zone]
			}
			if risk := g.set.risk(g.set.onNode[n.host], inZone); risk > 0 {
				all = append(all, ranked{transfer{podGroup: g, from: n}, risk})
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

// relieve offers the other nodes a pod of a group, and reports whether one took it.
func (x *exchanger) relieve(t transfer) bool {
	if t.from.group(t.podClass).count == 0 {
		return false
	}
	for seen, tried := 0, 0; seen < len(x.nodes) && tried < maxPartners && x.work > 0; seen++ {
		x.work, x.next = x.work-1, (x.next+1)%len(x.nodes)
		if t.to = x.nodes[x.next]; t.to == t.from || !t.allowed() || t.set.riskOfMove(t.from.host, t.to.host) > -leastGain {
			continue
		}
		if tried++; x.exchange(t) {
			return true
		}
	}
	// A set on a single node is worth another round.
	t.from.group(t.podClass).stuck = t.set.onNode[t.from.host] < t.set.total
	return false
}

func (t *transfer) allowed() bool {
	return !t.pinned && t.allows(t.from.site, t.to.site) && t.to.within(t.kind.reach) && (!t.local || t.to.keepsApart(t.kind))
}

// exchange makes a transfer, and more between the same two nodes until both hold their pods. It takes
// them back unless the risk has fallen.
func (x *exchanger) exchange(first transfer) bool {
	a, b := first.from, first.to
	x.measure(a)
	x.measure(b)
	x.listCandidates(first)
	made, risk := []transfer{first}, first.enter(1)
	for x.overflow(a, b, nil) > 0 && len(made) <= maxExchange {
		t, found := x.bestCandidate(-risk)
		if !found {
			break
		}
		made, risk, x.work = append(made, t), risk+t.enter(1), x.work-4
	}
	if risk < -leastGain && x.overflow(a, b, nil) == 0 && x.carryOut(made) {
		for _, t := range made {
			t.from.group(t.podClass).count--
			t.to.group(t.podClass).count++
		}
		return true
	}
	for _, t := range made {
		t.enter(-1)
	}
	return false
}

// enter counts the transfer in the free room and the replica sets, or with -1 takes it out again. It
// returns the change in risk.
func (t transfer) enter(sign int64) float64 {
	for d, size := range t.size {
		t.from.free[d] += sign * size
		t.to.free[d] -= sign * size
	}
	if sign < 0 {
		return t.set.move(t.to.host, t.from.host)
	}
	return t.set.move(t.from.host, t.to.host)
}

// listCandidates finds the other pods that could go between the two nodes of a transfer.
func (x *exchanger) listCandidates(first transfer) {
	x.candidates = x.candidates[:0]
	for _, way := range [][2]*exchangeNode{{first.to, first.from}, {first.from, first.to}} {
		x.work -= len(way[0].groups)
		for _, g := range way[0].groups {
			if t := (transfer{podGroup: g, from: way[0], to: way[1]}); g.count > 0 && g.set != first.set && t.allowed() {
				x.candidates = append(x.candidates, t)
			}
		}
	}
	for d, name := range x.resources {
		x.weights[d] = 1 / float64(1+first.from.allocatable().get(name)+first.to.allocatable().get(name))
	}
}

// bestCandidate picks the pod that an overfull node best gives up, among those that add less than some risk.
func (x *exchanger) bestCandidate(mostRisk float64) (transfer, bool) {
	best, least, leastRisk := -1, math.Inf(1), 0.0
	x.work -= len(x.candidates)
	for i := range x.candidates {
		t := &x.candidates[i]
		if t.count == 0 || !t.relieves() {
			continue
		}
		over := x.overflow(t.from, t.to, t.size)
		if over > least {
			continue
		}
		if risk := t.set.riskOfMove(t.from.host, t.to.host); risk < mostRisk-leastGain && (over < least || risk < leastRisk) {
			best, least, leastRisk = i, over, risk
		}
	}
	if best < 0 {
		return transfer{}, false
	}
	x.candidates[best].count--
	return x.candidates[best], true
}

// relieves reports whether the pod takes something of which its node has too little.
func (t *transfer) relieves() bool {
	for d, size := range t.size {
		if size > 0 && t.from.free[d] < 0 {
			return true
		}
	}
	return false
}

// overflow weighs what two nodes would lack if a pod of some size, or none, went from one to the other.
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

// carryOut moves the pods with every check, or none of them.
func (x *exchanger) carryOut(transfers []transfer) bool {
	before, pods := x.checkpoint(), make([]placed, len(transfers))
	for i, t := range transfers {
		x.work -= len(t.from.placed) / 8
		pods[i] = x.lift(t.from.host, slices.IndexFunc(t.from.placed, func(p placed) bool { return p.as == t.kind && x.sets[p.identity] == t.set }))
	}
	valid := true
	for i, t := range transfers {
		valid = valid && x.put(t.to.host, pods[i])
	}
	if valid = valid && transfers[0].from.keepsChoices() && transfers[0].to.keepsChoices(); !valid {
		x.undo(before)
	}
	return valid
}

func (n *exchangeNode) keepsChoices() bool {
	return len(n.placed) > 0 && !slices.ContainsFunc(n.needed, func(o *offer) bool {
		s := n.site.siteOf[o.index]
		return !n.heldBy(o) || s != n.site && !n.couldBeIn(s)
	})
}

// group returns the node's pods of a class, which may be none.
func (n *exchangeNode) group(class *podClass) *podGroup {
	for i := range slices.Backward(n.groups) {
		if n.groups[i].podClass == class {
			return &n.groups[i]
		}
	}
	n.groups = append(n.groups, podGroup{podClass: class})
	return &n.groups[len(n.groups)-1]
}

// measure works out a node's free room on first use.
func (x *exchanger) measure(n *exchangeNode) {
	if n.free != nil {
		return
	}
	n.needed, _ = x.requiredChoices(n.host, n.offer)
	n.needed = append(n.needed, x.spotAlternatives(n.host)...)
	n.free = make([]int64, len(x.resources))
	for d, name := range x.resources {
		room := int64(math.MaxInt64)
		for _, o := range n.needed {
			room = min(room, o.machine.allocatable.get(name)-n.site.siteOf[o.index].overhead.get(name))
		}
		n.free[d] = max(0, room-n.load.get(name))
	}
}

func (x *exchanger) classOf(p placed) *podClass {
	id := classID{p.as, x.sets[p.identity]}
	class := x.classes[id]
	if class == nil {
		class = &podClass{id, x.mobility(p.as), make([]int64, len(x.resources))}
		for d, name := range x.resources {
			class.size[d] = p.as.shape.requests.get(name)
		}
		x.classes[id] = class
	}
	return class
}

// changeZone takes a node to a zone with the same price in which its pods have fewer siblings, and reports
// whether there was one.
func (x *exchanger) changeZone(n *exchangeNode) bool {
	shift := func(from, to string) (risk float64) {
		x.work -= len(n.groups) / 2
		for _, g := range n.groups {
			risk += g.set.addToZone(from, -g.count) + g.set.addToZone(to, g.count)
		}
		return risk
	}
	if !slices.ContainsFunc(n.groups, func(g podGroup) bool { return g.set != nil && g.set.inZone[n.offer.Zone] > g.count }) {
		return false
	}
	changed := false
	for _, o := range n.site.neighbours(n.offer) {
		zone := n.offer.Zone
		if o == n.offer || o.outage != nil || !n.heldBy(o) || !n.couldBeIn(n.site.siteOf[o.index]) {
			continue
		}
		if shift(zone, o.Zone) < -leastGain && x.settle(n.host, o) {
			x.followOffer(n.host)
			n.free, changed = nil, true
		} else {
			shift(o.Zone, zone)
		}
	}
	return changed
}
