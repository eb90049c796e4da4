package scheduler

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// affinityGroup is the pending pods, its followers, that one affinity term ties to the domain of the first pod that it
// selects.
type affinityGroup struct {
	*counter
	followers []*podClass
	// allRequests sums the requests of all followers, and oneOfEach those of one pod of each class.
	allRequests, oneOfEach resourceVector
	// domains are those in which every follower can get a node.
	domains sets.Set[int32]
}

// leavesRoom reports whether followers could join a pod of the class on the host. The first pod that the term selects
// must leave room for all of them, and a later one for one of each class.
func (g *affinityGroup) leavesRoom(h *host, class *podClass) bool {
	if !g.perNode {
		return len(g.counts) > 0 || g.domains.Has(g.domain(&h.location))
	}
	need := g.oneOfEach
	if len(g.counts) == 0 {
		need = g.allRequests
	}
	if !slices.Contains(slices.Concat(class.affinity...), g.counter) {
		need.add(&class.shape.requests, 1)
	}
	if h.group == nil {
		return h.view.allocatable.holds(&h.used, &need) &&
			!slices.ContainsFunc(g.followers, func(f *podClass) bool { return !f.constraint.allowsNode(h.view) })
	}
	return (len(h.placed) == 0 || h.group.maxAllocatable.holds(&h.used, &need)) &&
		!slices.ContainsFunc(g.followers, func(f *podClass) bool { return !f.constraint.allowsSomeOf(h.group) })
}

// interleaveAffinity puts each queue whose pods others must share a node with right before those others, and has it
// place one pod at a time. Otherwise unrelated pods would fill the node first.
func interleaveAffinity(queues []*podQueue) []*podQueue {
	followers := map[*counter][]*podQueue{}
	for _, q := range queues {
		for _, c := range slices.Concat(q.class.affinity...) {
			followers[c] = append(followers[c], q)
		}
	}
	if len(followers) == 0 {
		return queues
	}
	var ordered []*podQueue
	done := map[*podQueue]bool{}
	var visit func(q *podQueue)
	visit = func(q *podQueue) {
		if done[q] {
			return
		}
		done[q], ordered = true, append(ordered, q)
		for _, g := range q.class.startsGroups {
			for _, follower := range followers[g.counter] {
				if g.perNode && follower != q {
					q.oneAtATime = true
					visit(follower)
				}
			}
		}
	}
	for _, q := range queues {
		if !q.class.needsSameNode() {
			visit(q)
		}
	}
	for _, q := range queues {
		visit(q)
	}
	return ordered
}

// needsSameNode reports whether the class's pods must share a node with certain others.
func (pc *podClass) needsSameNode() bool {
	return slices.ContainsFunc(slices.Concat(pc.affinity...), func(c *counter) bool { return c.perNode })
}

// planAffinityGroups gives each pod that may start an affinity group one more preference, the last to be given up: to
// go where the followers can run too.
func (e *engine) planAffinityGroups(pods []*pendingPod) {
	groups := e.affinityGroups(pods)
	if len(groups) == 0 {
		return
	}
	for _, top := range e.classes {
		var starts []*affinityGroup
		for _, c := range top.countedBy {
			if g := groups[c]; g != nil {
				starts = append(starts, g)
			}
		}
		shares := slices.ContainsFunc(starts, func(g *affinityGroup) bool { return g.perNode }) || top.needsSameNode()
		hard := *top.hard
		hard.hard, hard.sharesNode = &hard, shares
		for class := top; class != nil && class != &hard; class = class.relaxed {
			class.startsGroups, class.sharesNode = starts, shares
			if len(starts) > 0 {
				class.hard, class.relaxed = &hard, cmp.Or(class.relaxed, &hard)
			}
		}
	}
}

func (e *engine) affinityGroups(pods []*pendingPod) map[*counter]*affinityGroup {
	groups := map[*counter]*affinityGroup{}
	for _, p := range pods {
		for _, counters := range p.class.affinity {
			for _, c := range counters {
				g := groups[c]
				if g == nil {
					g = &affinityGroup{counter: c}
					groups[c] = g
				}
				g.allRequests.add(&p.Shape.requests, 1)
				if class := p.class.hard; !slices.Contains(g.followers, class) {
					g.addFollower(class, e.purchases(class))
				}
			}
		}
	}
	for e.narrowDomains(groups) {
	}
	return groups
}

// narrowDomains handles chains of affinity. If a group's followers start another group, it keeps to that one's
// domains. It reports whether it changed any group.
func (e *engine) narrowDomains(groups map[*counter]*affinityGroup) (changed bool) {
	for _, c := range e.topology.counters {
		g := groups[c]
		if g == nil || g.perNode {
			continue
		}
		for _, follower := range g.followers {
			for _, c := range follower.countedBy {
				if next := groups[c]; next != nil && next.key == g.key && len(next.counts) == 0 {
					changed = g.restrictTo(next.domains) || changed
				}
			}
		}
	}
	return changed
}

// restrictTo drops the other domains, unless that leaves none, and reports whether it dropped any.
func (g *affinityGroup) restrictTo(domains sets.Set[int32]) bool {
	shared := g.domains.Intersection(domains)
	if len(shared) == 0 || len(shared) == len(g.domains) {
		return false
	}
	g.domains = shared
	return true
}

func (g *affinityGroup) addFollower(class *podClass, purchases []purchase) {
	g.oneOfEach.add(&class.shape.requests, 1)
	domains := sets.New[int32]()
	for _, candidate := range purchases {
		if domain := g.domain(&candidate.location); len(g.followers) == 0 || g.domains.Has(domain) {
			domains.Insert(domain)
		}
	}
	g.followers, g.domains = append(g.followers, class), domains
}
