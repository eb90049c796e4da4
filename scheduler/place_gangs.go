package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"joiner.dev/joiner/api/quantity"
)

// maxDomainsTried bounds the search for a gang's topology domain.
const maxDomainsTried = 64

// pendingGang is a gang with its pods that are to be placed.
type pendingGang struct {
	*Gang
	pods []*pendingPod
	// rejected are those that no node can take, and settled counts those that have a node and keep it.
	rejected []Refusal
	settled  int
	// together counts its pods by the domains of its topology key. It is nil without one.
	together *counter
	// withoutSlots is set once the nodes that were bought for it have not led to a whole.
	withoutSlots bool
	// refusal is why the gang has no place, or has no reason if it has one.
	refusal Refusal
}

// togetherCounter returns the counter that ties a pod to the domain of its gang, or nil.
func (t *topology) togetherCounter(gang *Gang) *counter {
	if gang == nil || gang.TopologyKey == "" {
		return nil
	}
	return t.claimCounter(gang.String(), gang.TopologyKey)
}

// countGangMembers counts a node's pods in the domains of their gangs.
func (e *engine) countGangMembers(h *host, pods []*Pod, delta int32) {
	if !e.hasGangTopology {
		return
	}
	for _, pod := range pods {
		if gang := e.snapshot.GangOf(pod); gang != nil && !pod.Finished() && pod.DeletionTimestamp == nil {
			if c := e.topology.counterByID[counterID{forAffinity, gang.String(), gang.TopologyKey}]; c != nil {
				c.add(c.domain(&h.location), delta)
			}
		}
	}
}

// findGangs returns the gangs in the order in which they get room, and the pods that belong to none.
func (e *engine) findGangs(pods []*pendingPod) (gangs []*pendingGang, others []*pendingPod) {
	byGang := map[*Gang]*pendingGang{}
	find := func(pod *Pod) *pendingGang {
		gang := e.snapshot.GangOf(pod)
		if gang != nil && byGang[gang] == nil {
			byGang[gang] = &pendingGang{Gang: gang, together: e.topology.counterByID[counterID{forAffinity, gang.String(), gang.TopologyKey}]}
			gangs = append(gangs, byGang[gang])
		}
		return byGang[gang]
	}
	others = slices.DeleteFunc(pods, func(p *pendingPod) bool {
		g := find(p.Pod)
		if g != nil {
			g.pods = append(g.pods, p)
		}
		return g != nil
	})
	for _, refusal := range e.rejected {
		if g := find(refusal.Pod); g != nil {
			g.rejected = append(g.rejected, refusal)
		}
	}
	if len(gangs) > 0 {
		e.countSettled(byGang)
	}
	// They come sorted by priority and then by their oldest pod.
	slices.SortStableFunc(gangs, func(a, b *pendingGang) int { return cmp.Compare(b.precedence(), a.precedence()) })
	return gangs, others
}

func (g *pendingGang) precedence() int64 {
	switch {
	case g.Booked:
		return math.MaxInt64
	case len(g.pods) == 0:
		return math.MinInt64
	default:
		return int64(g.pods[0].Priority)
	}
}

func (e *engine) countSettled(byGang map[*Gang]*pendingGang) {
	count := func(pod *podMeta, n int) {
		if g := byGang[e.snapshot.gangOf(pod)]; g != nil {
			g.settled += n
		}
	}
	for _, node := range e.snapshot.Nodes {
		for _, pods := range node.bound {
			if pods.meta.podGroup != "" && !pods.terminating {
				count(pods.meta, int(pods.count))
			}
		}
	}
	for _, pod := range e.snapshot.Pending {
		if pod.NodeName != "" {
			count(pod.meta, -1)
		} else if h := e.byName[pod.NominatedNodeName]; h != nil && !h.closed {
			count(pod.meta, 1)
		}
	}
}

// placeWithGangs places each gang whole or not at all, after the other pods of higher priority and before the rest.
// Slots are filled first, so that nobody takes the room that was bought for another. If a gang then fails, all starts
// over without its slots: it may fit elsewhere, and otherwise its nodes must not count as awaited.
func (e *engine) placeWithGangs(gangs []*pendingGang, others []*pendingPod) {
	if len(gangs) == 0 {
		e.placeAll(others)
		return
	}
	for start, again := e.checkpoint(), true; again; {
		e.undo(start)
		slotted := slices.Clone(others)
		for _, g := range gangs {
			if !g.withoutSlots {
				slotted = append(slotted, g.pods...)
			}
		}
		e.fillSlots(slotted)
		rest := others
		again = false
		for _, g := range gangs {
			ahead := 0
			for ahead < len(rest) && int64(rest[ahead].Priority) > g.precedence() {
				ahead++
			}
			e.placeAll(rest[:ahead])
			if rest = rest[ahead:]; !e.placeGang(g) && countUnplaced(g.pods) < len(g.pods) {
				g.withoutSlots, again = true, true
			}
		}
		if !again {
			e.placeAll(others)
		}
	}
}

// placeGang places as many of a gang's pods as it can, or none if those are too few.
func (e *engine) placeGang(g *pendingGang) bool {
	if present := g.settled + len(g.pods); present < g.MinCount {
		g.refusal = Refusal{Code: IncompleteGang, reason: fmt.Sprintf("only %d of its %d pods exist", present, g.MinCount)}
		if len(g.rejected) > 0 {
			g.refusal = Refusal{Code: g.rejected[0].Code, reason: "one of its pods can go nowhere: " + g.rejected[0].reason}
		}
		return false
	}
	start := e.checkpoint()
	domain := e.bestDomain(g)
	e.placeGangIn(g, domain, g.pods)
	if needed := g.MinCount - g.settled; len(g.pods)-countUnplaced(g.pods) < needed && needed < len(g.pods) {
		// Large pods that it can do without may have taken the room.
		e.undo(start)
		e.placeGangIn(g, domain, slices.SortedFunc(slices.Values(g.pods), func(a, b *pendingPod) int { return LargestFirst(b.Pod, a.Pod) })[:needed])
		e.placeGangIn(g, noDomain, g.pods)
	}
	placed := len(g.pods) - countUnplaced(g.pods)
	if g.settled+placed >= g.MinCount {
		g.refusal = Refusal{}
		return true
	}
	if g.refusal = (Refusal{Code: IncompleteGang, reason: "its class buys no node"}); !g.NoPurchase {
		g.refusal = e.explain(g.pods[slices.IndexFunc(g.pods, func(p *pendingPod) bool { return p.host == nil })].class.hard)
	}
	g.refusal.reason = fmt.Sprintf("there is room for %d of its %s: %s", g.settled+placed, quantity.Count(g.MinCount, "pod"), g.refusal.reason)
	e.undo(start)
	return false
}

// placeGangIn takes noDomain for a gang that has no choice of domain.
func (e *engine) placeGangIn(g *pendingGang, domain int32, pods []*pendingPod) {
	pods = slices.SortedStableFunc(slices.Values(pods), func(a, b *pendingPod) int { return cmp.Compare(b.Priority, a.Priority) })
	if domain != noDomain {
		e.change(func(delta int32) { g.together.add(domain, delta) })
	}
	if g.NoPurchase {
		e.placeWithoutBuying(e.queues(pods, false), e.existing())
	} else {
		e.placeAll(pods)
	}
}

// bestDomain returns the domain in which most of a gang's pods find a place, at the lowest price.
func (e *engine) bestDomain(g *pendingGang) int32 {
	if g.together == nil || g.together.perNode || len(g.together.counts) > 0 || len(g.pods) == 0 {
		return noDomain
	}
	// The domains in which nodes can be bought come first, and then those with the most nodes that fit.
	hosts := map[int32]int{}
	for _, h := range e.existing() {
		if p := g.pods[0]; e.fits(h, p, p.class.hard) {
			hosts[g.together.domain(&h.location)]++
		}
	}
	for _, group := range e.groups {
		hosts[g.together.domain(&group.location)] = math.MaxInt
	}
	delete(hosts, noDomain)
	domains := slices.SortedFunc(maps.Keys(hosts), func(a, b int32) int { return cmp.Or(cmp.Compare(hosts[b], hosts[a]), cmp.Compare(a, b)) })
	best, fewest, lowest := noDomain, len(g.pods)+1, 0.0
	for _, domain := range domains[:min(len(domains), maxDomainsTried)] {
		start := e.checkpoint()
		e.placeGangIn(g, domain, g.pods)
		if left, price := countUnplaced(g.pods), priceOf(e.planned()); left < fewest || left == fewest && price < lowest-priceSlack {
			best, fewest, lowest = domain, left, price
		}
		e.undo(start)
	}
	return best
}

// describeGangs fills in what becomes of each gang, and refuses the pods of those that have no place. It returns the
// pods of the others.
func (e *engine) describeGangs(plan *Plan, gangs []*pendingGang) (pods []*pendingPod) {
	for _, g := range gangs {
		outcome := GangOutcome{Gang: g.Gang, Pods: len(g.pods) + len(g.rejected), Code: g.refusal.Code, Reason: g.refusal.reason}
		seen := map[*host]bool{}
		for _, p := range g.pods {
			switch {
			case outcome.Reason != "":
				plan.Unschedulable = append(plan.Unschedulable, Refusal{p.Pod, outcome.Code, g.refusal.Obstacles,
					fmt.Sprintf("the %s %s gets all of its nodes or none, and %s", g.Kind, g.Name, outcome.Reason)})
			case p.host == nil:
				pods = append(pods, p)
			case seen[p.host]:
			case p.host.node == nil:
				outcome.NewNodes++
			case p.host.node.State != Running:
				outcome.StartingNodes++
			}
			seen[p.host] = true
		}
		plan.Gangs = append(plan.Gangs, outcome)
	}
	return pods
}
