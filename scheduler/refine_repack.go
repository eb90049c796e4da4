package scheduler

import (
	"cmp"
	"slices"

	"joiner.dev/joiner/scheduler/pack"
)

const (
	// These bound the repacking, in items given to the packer. Each run counts for repackWork more.
	leastRepackWork, podsPerRepackWork, repackWork = 400, 40, 10
	// repackPartners is how many other nodes are tried beside a crowded one.
	repackPartners = 2
)

// repack is a way to buy other machines for the pods of some planned nodes.
type repack struct {
	old []*host
	// pods has the pods of each item of the packer, and nodes is its answer.
	pods  [][][]placed
	nodes []*proposal
	// cost is what it adds to the price, and relieved how many replica sets it helps.
	cost     float64
	relieved int
}

// repacker buys other machines where exchanges leave too many of a set's replicas on one node.
type repacker struct {
	*spreader
	// budget is what may still be added to the price, and work what may still be spent.
	budget float64
	work   int
}

// nodeLimit says how many of a set's replicas one node should hold at most.
type nodeLimit func(*replicaSet) int

func allButOne(r *replicaSet) int     { return r.total - 1 }
func threeQuarters(r *replicaSet) int { return r.total - (r.total+3)/4 }
func half(r *replicaSet) int          { return (r.total + 1) / 2 }

// repackCrowded takes workloads off a single node while the plan costs no more than most. What is left goes
// to halving those that have nearly all replicas on one node. It reports whether any node changed.
func (s *spreader) repackCrowded(most float64, pods int) bool {
	r := &repacker{spreader: s, budget: most - priceOf(s.planned()), work: leastRepackWork + pods/podsPerRepackWork}
	before := s.checkpoint()
	for r.relieve(allButOne, allButOne) {
	}
	for r.relieve(threeQuarters, half) {
	}
	if s.checkpoint() == before {
		return false
	}
	hosts := s.hosts
	s.hosts = slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return h.site != nil && len(h.placed) == 0 })
	s.onUndo(func() { s.hosts = hosts })
	return true
}

// relieve brings the sets that pass one limit on a node down to another, the cheapest for each set first.
// It reports whether it repacked any node.
func (r *repacker) relieve(passed, limit nodeLimit) bool {
	var found []*repack
	for _, h := range r.planned() {
		if best := r.bestRepack(h, passed, limit); best != nil {
			found = append(found, best)
		}
	}
	slices.SortStableFunc(found, compareRepacks)
	done := false
	for _, option := range found {
		before := r.checkpoint()
		if slices.ContainsFunc(option.old, func(h *host) bool { return len(h.placed) == 0 }) {
			continue
		}
		r.sets.count(option.old, -1)
		if opened := len(r.hosts); r.apply(option) && option.cost <= r.budget+priceSlack {
			r.sets.count(r.hosts[opened:], 1)
			r.budget, done = r.budget-option.cost, true
		} else {
			r.undo(before)
			r.sets.count(option.old, 1)
		}
	}
	return done
}

func compareRepacks(a, b *repack) int {
	return cmp.Compare(a.cost/float64(a.relieved), b.cost/float64(b.relieved))
}

// bestRepack looks for a way within the budget to help all of the sets that pass a limit on a node, or
// else one of them.
func (r *repacker) bestRepack(h *host, passed, limit nodeLimit) *repack {
	var crowded []*replicaSet
	for i := 0; i < len(h.placed) && r.work > 0; i++ {
		p := h.placed[i]
		if set := r.sets[p.identity]; set != nil && set.onNode[h] > passed(set) && !r.mobility(p.as).pinned && !slices.Contains(crowded, set) {
			crowded = append(crowded, set)
		}
	}
	if len(crowded) == 0 || !replaceable(h) {
		return nil
	}
	best := r.cheapest(h, crowded, limit)
	for i := 0; best == nil && len(crowded) > 1 && i < len(crowded); i++ {
		best = r.cheapest(h, crowded[i:i+1], limit)
	}
	return best
}

// replaceable is false for a node whose DaemonSet pods count in a rule that is wider than a node.
func replaceable(h *host) bool {
	return len(h.placed) > 0 && !slices.ContainsFunc(h.site.marks, func(c *counter) bool { return !c.perNode })
}

// cheapest repacks a node alone and with each of the cheapest others that could take a replica.
func (r *repacker) cheapest(h *host, crowded []*replicaSet, limit nodeLimit) (best *repack) {
	replica := h.placed[slices.IndexFunc(h.placed, func(p placed) bool { return r.sets[p.identity] == crowded[0] })]
	partners := slices.DeleteFunc(slices.Clone(r.planned()), func(other *host) bool {
		return other == h || !replaceable(other) || !r.mobility(replica.as).allows(h.site, other.site) || !other.within(replica.as.reach)
	})
	slices.SortStableFunc(partners, func(a, b *host) int { return cmp.Compare(a.offer.Price, b.offer.Price) })
	options := [][]*host{{h}}
	for _, partner := range partners[:min(len(partners), repackPartners)] {
		options = append(options, []*host{h, partner})
	}
	for _, old := range options {
		if r.work <= 0 || best != nil && best.cost <= priceSlack {
			break
		}
		before := r.checkpoint()
		option := r.propose(old, crowded, limit)
		if r.apply(option) && option.cost <= r.budget+priceSlack && (best == nil || option.cost < best.cost) {
			best = option
		}
		r.undo(before)
	}
	return best
}

// propose packs the pods of some nodes anew. The crowded sets keep to the limit, and no other set passes
// it by more than it does now.
func (r *repacker) propose(old []*host, crowded []*replicaSet, limit nodeLimit) *repack {
	defer r.undo(r.checkpoint())
	option := &repack{old: old, relieved: len(crowded)}
	lots := r.lotsOf(option)
	r.work -= repackWork + len(lots)
	for _, h := range old {
		r.release(h)
	}
	p := r.newPacking(lots)
	p.problem.Quick = true
	tokens := map[*replicaSet]int{}
	for i, units := range option.pods {
		set := r.sets[units[0][0].identity]
		if set == nil || r.mobility(units[0][0].as).pinned {
			continue
		}
		most, present := limit(set), 0
		for _, h := range old {
			if present += set.onNode[h]; !slices.Contains(crowded, set) {
				most = max(most, set.onNode[h])
			}
		}
		if present > most {
			tokens[set] = cmp.Or(tokens[set], len(r.topology.counters)+1+i)
			item := &p.problem.Items[i]
			item.Rules = append(item.Rules, pack.Rule{Token: tokens[set], Adds: 1, Max: most})
		}
	}
	option.nodes = p.solve()
	return option
}

// lotsOf sorts the pods of the old nodes into lots, and notes those of each in the option. The pods that
// affinity ties to a node stay together, as one large pod.
func (r *repacker) lotsOf(option *repack) (lots []*lot) {
	type id struct {
		kind *kind
		set  *replicaSet
		site *site
	}
	index := map[id]int{}
	for _, h := range option.old {
		r.stageOf(h.site)
		var pinned []placed
		for _, p := range h.placed {
			if r.mobility(p.as).pinned {
				pinned = append(pinned, p)
				continue
			}
			sites := r.sitesFor(p.as, h, option.old)
			key := id{p.as, r.sets[p.identity], sites[0]}
			if _, known := index[key]; !known {
				index[key] = len(lots)
				lots, option.pods = append(lots, &lot{kind: p.as, sites: sites}), append(option.pods, nil)
			}
			lots[index[key]].count++
			option.pods[index[key]] = append(option.pods[index[key]], []placed{p})
		}
		if len(pinned) > 0 {
			lots = append(lots, &lot{kind: together(pinned), sites: []*site{h.site}, count: 1})
			option.pods = append(option.pods, [][]placed{pinned})
		}
	}
	return lots
}

// sitesFor returns the sites of the old nodes to which a pod on one of them may go.
func (r *repacker) sitesFor(k *kind, from *host, old []*host) (sites []*site) {
	for _, h := range old {
		if r.mobility(k).allows(from.site, h.site) && !slices.Contains(sites, h.site) {
			sites = append(sites, h.site)
		}
	}
	return sites
}

// together returns a kind that is as large as all of the pods.
func together(pods []placed) *kind {
	sum := &kind{shape: &Shape{}, reach: pods[0].as.reach}
	for _, p := range pods {
		sum.shape.requests.add(&p.as.shape.requests, 1)
		sum.drivers = append(sum.drivers, p.as.drivers...)
	}
	return sum
}

// release gives back what a planned node holds of limits and reservations.
func (r *repacker) release(h *host) { r.assign(h, nil, charge{}) }

// apply moves the pods to the new nodes with every check, and sets the option's cost. If it reports false,
// the caller must undo it.
func (r *repacker) apply(option *repack) bool {
	option.cost = -priceOf(option.old)
	left := 0
	for _, h := range option.old {
		for left += len(h.placed); len(h.placed) > 0; {
			r.lift(h, len(h.placed)-1)
		}
		r.release(h)
	}
	pods := slices.Clone(option.pods)
	for _, node := range option.nodes {
		if !r.buyable(node.market, node.offer) {
			return false
		}
		h := r.open(node.site)
		r.assign(h, node.offer, charge{}.with(node.offer))
		for _, part := range node.parts {
			for _, p := range slices.Concat(pods[part.Item][:part.Count]...) {
				if !r.put(h, p) || len(h.site.minValues) > 0 && !r.settle(h, h.offer) {
					return false
				}
			}
			pods[part.Item] = pods[part.Item][part.Count:]
		}
		if !r.resize(h) {
			return false
		}
		option.cost, left = option.cost+h.offer.Price, left-len(h.placed)
	}
	return left == 0
}
