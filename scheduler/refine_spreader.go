package scheduler

import "slices"

const (
	// SpreadPremium is the share of a plan's price that is paid to keep workloads off a single node.
	SpreadPremium = 0.03
	// These bound the search for exchanges, in pod groups looked at.
	leastExchangeWork, exchangeWorkPerPod = 30_000, 20
)

// spreader rearranges the pods of the planned nodes so that replicas do not fail together. Binds bypass
// kube-scheduler's default spread, so the plan has to provide it.
//
// A pod keeps its domain in every rule that is wider than a node, and is checked against the rules within
// its new node. So the order of the plan's placements stays valid.
type spreader struct {
	*engine
	sets  replicaSets
	moves map[*kind]*mobility
}

// spreadReplicas settles the zones of the planned nodes, deals replicas over nodes and zones where that is
// free, and pays up to SpreadPremium to take workloads off a single node. The planned nodes cost no more
// than ceiling afterwards, if they did not before. The order of placements must have been read already.
func (e *engine) spreadReplicas(ceiling float64) {
	e.chooseZones()
	s := &spreader{engine: e, sets: e.countReplicas(), moves: map[*kind]*mobility{}}
	if len(s.sets) == 0 {
		return
	}
	pods := 0
	for _, h := range e.planned() {
		pods += len(h.placed)
	}
	most := min(ceiling, priceOf(e.planned())*(1+SpreadPremium))
	work := leastExchangeWork + exchangeWorkPerPod*pods
	s.exchangePods(work)
	if s.repackCrowded(most, pods) {
		e.chooseZones()
		s.sets = e.countReplicas()
		s.exchangePods(work / 2)
	}
}

func priceOf(hosts []*host) (price float64) {
	for _, h := range hosts {
		price += h.offer.Price
	}
	return price
}

// mobility is what holds a kind's placed pods where they are.
type mobility struct {
	// pinned is set if affinity ties them to other pods of their node.
	pinned bool
	// wide are the counters of domains wider than a node that they read or change.
	wide []*counter
	// local is set if a counter of nodes is among those.
	local bool
}

func (s *spreader) mobility(k *kind) *mobility {
	m := s.moves[k]
	if m == nil {
		m = &mobility{}
		for _, c := range k.counters() {
			if c.perNode {
				m.local, m.pinned = true, m.pinned || c.role == forAffinity
			} else if !slices.Contains(m.wide, c) {
				m.wide = append(m.wide, c)
			}
		}
		s.moves[k] = m
	}
	return m
}

// allows reports whether a pod could go from one site to another without a wide rule or a weight noticing.
func (m *mobility) allows(from, to *site) bool {
	return from == to || from.Spec.Weight == to.Spec.Weight && sameDomains(m.wide, &from.location, &to.location)
}

// lift takes the pod at an index off a planned node.
func (e *engine) lift(h *host, i int) placed {
	p, reaches := h.placed[i], h.reaches
	h.placed, p.host = slices.Delete(h.placed, i, i+1), nil
	e.account(h, p, -1)
	if !slices.ContainsFunc(h.placed, func(other placed) bool { return other.as.reach == p.as.reach }) {
		h.reaches = slices.DeleteFunc(slices.Clone(reaches), func(r *reach) bool { return r == p.as.reach })
	}
	e.onUndo(func() {
		h.placed, h.reaches, p.host = slices.Insert(h.placed, i, p), reaches, h
		e.account(h, p, 1)
	})
	return p
}

// put places a lifted pod on a planned node, if its own rules and those of the pods there allow it.
func (s *spreader) put(h *host, p placed) bool {
	if !s.takes(h, p.entry, p.as) {
		return false
	}
	if s.mobility(p.as).local && slices.ContainsFunc(h.placed, func(other placed) bool { return other.as.minds(p.as, h) }) {
		return false
	}
	s.place(h, p.entry, p.as)
	return true
}

// minds reports whether a pod of this kind on the node would break a rule if the newcomer came before it.
func (k *kind) minds(newcomer *kind, h *host) bool {
	return slices.ContainsFunc(k.avoids, func(r antiAffinityRule) bool { return r.perNode && r.brokenBy(newcomer.marks) }) ||
		slices.ContainsFunc(k.spreads, func(r spreadRule) bool {
			return r.perNode && newcomer.marked(r.counter) && r.crowd(r.domain(&h.location)) >= r.maxSkew
		})
}
