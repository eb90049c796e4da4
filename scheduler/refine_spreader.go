package scheduler

import "slices"

const (
	// SpreadPremium is the share of a plan's price that is paid to keep workloads off a single node.
	SpreadPremium = 0.03
	// These bound the search for exchanges, in classPods looked at.
	leastExchangeWork, exchangeWorkPerPod = 30_000, 20
)

// replicaSpreader rearranges the pods of the planned nodes so that replicas do not fail together. Binds bypass
// kube-scheduler's default spread, so the plan has to provide it.
//
// A pod keeps its domain in every rule that is wider than a node, and is checked against the rules within
// its new node. So the order of the plan's placements stays valid.
type replicaSpreader struct {
	*engine
	replicas      countsByMeta
	limitsByClass map[*podClass]*moveLimits
}

// spreadReplicas chooses the zones of the planned nodes, spreads replicas over nodes and zones where that is free, and
// pays up to SpreadPremium to take workloads off a single node. The planned nodes cost no more than ceiling
// afterwards, if they did not before. It invalidates placements, so the caller must read those first.
func (e *engine) spreadReplicas(ceiling float64) {
	e.chooseZones()
	s := &replicaSpreader{engine: e, replicas: e.countReplicas(), limitsByClass: map[*podClass]*moveLimits{}}
	if len(s.replicas) == 0 {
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
		s.replicas = e.countReplicas()
		s.exchangePods(work / 2)
	}
}

// moveLimits says what keeps a class's placed pods from moving to another node.
type moveLimits struct {
	// pinned is set if affinity ties them to other pods of their node.
	pinned bool
	// wide are the counters of domains wider than a node that they read or change.
	wide []*counter
	// local is set if they read or change a hostname counter.
	local bool
}

func (s *replicaSpreader) moveLimits(class *podClass) *moveLimits {
	limits := s.limitsByClass[class]
	if limits == nil {
		limits = &moveLimits{}
		for _, c := range class.allCounters() {
			if c.perNode {
				limits.local, limits.pinned = true, limits.pinned || c.role == forAffinity
			} else if !slices.Contains(limits.wide, c) {
				limits.wide = append(limits.wide, c)
			}
		}
		s.limitsByClass[class] = limits
	}
	return limits
}

// allows reports whether a pod can move between two offer groups without changing a wide counter or its pool's weight.
func (m *moveLimits) allows(from, to *offerGroup) bool {
	return from == to || from.Spec.Weight == to.Spec.Weight && sameDomains(m.wide, &from.location, &to.location)
}

// takeOff takes the pod at an index off a planned node.
func (e *engine) takeOff(h *host, i int) placed {
	p, constraints := h.placed[i], h.constraints
	h.placed, p.host = slices.Delete(h.placed, i, i+1), nil
	e.addToCounts(h, p, -1)
	if !slices.ContainsFunc(h.placed, func(other placed) bool { return other.placedAs.constraint == p.placedAs.constraint }) {
		h.constraints = slices.DeleteFunc(slices.Clone(constraints), func(constraint *nodeConstraint) bool { return constraint == p.placedAs.constraint })
	}
	e.onUndo(func() {
		h.placed, h.constraints, p.host = slices.Insert(h.placed, i, p), constraints, h
		e.addToCounts(h, p, 1)
	})
	return p
}

// tryPut places a pod that was taken off on a planned node, if its own rules and those of the pods there allow it.
func (s *replicaSpreader) tryPut(h *host, p placed) bool {
	if !s.fits(h, p.pendingPod, p.placedAs) {
		return false
	}
	if s.moveLimits(p.placedAs).local && slices.ContainsFunc(h.placed, func(other placed) bool { return other.placedAs.conflictsWith(p.placedAs, h) }) {
		return false
	}
	s.place(h, p.pendingPod, p.placedAs)
	return true
}

// conflictsWith reports whether a pod of this class on the node would break a rule if the newcomer came before it.
func (pc *podClass) conflictsWith(newcomer *podClass, h *host) bool {
	return slices.ContainsFunc(pc.antiAffinity, func(r antiAffinityRule) bool { return r.perNode && r.brokenBy(newcomer.countedBy) }) ||
		slices.ContainsFunc(pc.spreads, func(r spreadRule) bool {
			return r.perNode && newcomer.isCountedBy(r.counter) && r.podsIn(r.domain(&h.location)) >= r.maxSkew
		})
}
