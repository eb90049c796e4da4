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
	// pods has, for each of the packer's items, the pods of each of its units. nodes is the packer's result.
	pods  [][][]placed
	nodes []*packedNode
	// cost is what it adds to the price, and helped is how many workloads it spreads.
	cost   float64
	helped int
}

// repacker buys other machines where exchanges leave too many of a workload's replicas on one node.
type repacker struct {
	*replicaSpreader
	// budget is what may still be added to the price, and work what may still be spent.
	budget float64
	work   int
}

// nodeLimit says how many of a workload's replicas one node should hold at most.
type nodeLimit func(*replicaCounts) int

func allButOne(r *replicaCounts) int     { return r.total - 1 }
func threeQuarters(r *replicaCounts) int { return r.total - (r.total+3)/4 }
func half(r *replicaCounts) int          { return (r.total + 1) / 2 }

// repackCrowded takes workloads off a single node while the plan costs no more than most. What is left goes
// to halving those that have nearly all replicas on one node. It reports whether any node changed.
func (s *replicaSpreader) repackCrowded(most float64, pods int) bool {
	r := &repacker{replicaSpreader: s, budget: most - priceOf(s.planned()), work: leastRepackWork + pods/podsPerRepackWork}
	before := s.checkpoint()
	for r.spreadOut(allButOne, allButOne) {
	}
	for r.spreadOut(threeQuarters, half) {
	}
	if s.checkpoint() == before {
		return false
	}
	hosts := s.hosts
	s.hosts = slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return h.group != nil && len(h.placed) == 0 })
	s.onUndo(func() { s.hosts = hosts })
	return true
}

// spreadOut finds the workloads with more replicas on a node than passed allows, and brings them down to limit, the
// cheapest first. It reports whether it repacked any node.
func (r *repacker) spreadOut(passed, limit nodeLimit) bool {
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
		r.replicas.count(option.old, -1)
		if opened := len(r.hosts); r.apply(option) && option.cost <= r.budget+priceSlack {
			r.replicas.count(r.hosts[opened:], 1)
			r.budget, done = r.budget-option.cost, true
		} else {
			r.undo(before)
			r.replicas.count(option.old, 1)
		}
	}
	return done
}

func compareRepacks(a, b *repack) int {
	return cmp.Compare(a.cost/float64(a.helped), b.cost/float64(b.helped))
}

// bestRepack looks for a repack within the budget that spreads all crowded workloads of a node, or else one of them.
func (r *repacker) bestRepack(h *host, passed, limit nodeLimit) *repack {
	var crowded []*replicaCounts
	for i := 0; i < len(h.placed) && r.work > 0; i++ {
		p := h.placed[i]
		replicas := r.replicas[p.meta]
		if replicas != nil && replicas.onNode[h] > passed(replicas) && !r.moveLimits(p.placedAs).pinned && !slices.Contains(crowded, replicas) {
			crowded = append(crowded, replicas)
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
	return len(h.placed) > 0 && !slices.ContainsFunc(h.group.countedBy, func(c *counter) bool { return !c.perNode })
}

// cheapest repacks a node alone and with each of the cheapest others that could take a replica.
func (r *repacker) cheapest(h *host, crowded []*replicaCounts, limit nodeLimit) (best *repack) {
	replica := h.placed[slices.IndexFunc(h.placed, func(p placed) bool { return r.replicas[p.meta] == crowded[0] })]
	partners := slices.DeleteFunc(slices.Clone(r.planned()), func(other *host) bool {
		return other == h || !replaceable(other) || !r.moveLimits(replica.placedAs).allows(h.group, other.group) ||
			!other.satisfies(replica.placedAs.constraint)
	})
	slices.SortStableFunc(partners, func(a, b *host) int { return cmp.Compare(a.price(), b.price()) })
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

// propose packs the pods of some nodes again. The crowded workloads keep to the limit, and no other exceeds it by more
// than it does now.
func (r *repacker) propose(old []*host, crowded []*replicaCounts, limit nodeLimit) *repack {
	defer r.undo(r.checkpoint())
	option := &repack{old: old, helped: len(crowded)}
	batches := r.batchesOf(option)
	r.work -= repackWork + len(batches)
	for _, h := range old {
		r.release(h)
	}
	p := r.newPackProblem(batches)
	p.problem.Quick = true
	tokens := map[*replicaCounts]int{}
	for i, units := range option.pods {
		replicas := r.replicas[units[0][0].meta]
		if replicas == nil || r.moveLimits(units[0][0].placedAs).pinned {
			continue
		}
		most, present := limit(replicas), 0
		for _, h := range old {
			if present += replicas.onNode[h]; !slices.Contains(crowded, replicas) {
				most = max(most, replicas.onNode[h])
			}
		}
		if present > most {
			tokens[replicas] = cmp.Or(tokens[replicas], len(r.topology.counters)+1+i)
			item := &p.problem.Items[i]
			item.Rules = append(item.Rules, pack.Rule{Token: tokens[replicas], Adds: 1, Max: most})
		}
	}
	option.nodes = p.solve()
	return option
}

// batchesOf sorts the pods of the old nodes into batches, and notes those of each in the option. The pods that
// affinity ties to a node stay together, as one large pod.
func (r *repacker) batchesOf(option *repack) (batches []*podBatch) {
	type id struct {
		class *podClass
		set   *replicaCounts
		group *offerGroup
	}
	index := map[id]int{}
	for _, h := range option.old {
		r.placeholderOf(h.group)
		var pinned []placed
		for _, p := range h.placed {
			if r.moveLimits(p.placedAs).pinned {
				pinned = append(pinned, p)
				continue
			}
			groups := r.groupsFor(p.placedAs, h, option.old)
			key := id{p.placedAs, r.replicas[p.meta], groups[0]}
			if _, known := index[key]; !known {
				index[key] = len(batches)
				batches, option.pods = append(batches, &podBatch{class: p.placedAs, groups: groups}), append(option.pods, nil)
			}
			batches[index[key]].count++
			option.pods[index[key]] = append(option.pods[index[key]], []placed{p})
		}
		if len(pinned) > 0 {
			batches = append(batches, &podBatch{class: mergedClass(pinned), groups: []*offerGroup{h.group}, count: 1})
			option.pods = append(option.pods, [][]placed{pinned})
		}
	}
	return batches
}

// groupsFor returns the groups of the old nodes to which a pod on one of them may go.
func (r *repacker) groupsFor(class *podClass, from *host, old []*host) (groups []*offerGroup) {
	for _, h := range old {
		if r.moveLimits(class).allows(from.group, h.group) && !slices.Contains(groups, h.group) {
			groups = append(groups, h.group)
		}
	}
	return groups
}

// mergedClass returns a class that is as large as all of the pods.
func mergedClass(pods []placed) *podClass {
	sum := &podClass{shape: &Shape{}, constraint: pods[0].placedAs.constraint}
	for _, p := range pods {
		sum.shape.requests.add(&p.placedAs.shape.requests, 1)
		sum.drivers = append(sum.drivers, p.placedAs.drivers...)
		for _, use := range p.placedAs.devices {
			if use.shared == "" || !slices.Contains(sum.devices, use) {
				sum.devices = append(sum.devices, use)
			}
		}
	}
	return sum
}

// release subtracts a planned node from limits and reservations.
func (r *repacker) release(h *host) { r.setOffer(h, nil, limitUsage{}) }

// apply moves the pods to the new nodes with every check, and sets the option's cost. If it reports false,
// the caller must undo it.
func (r *repacker) apply(option *repack) bool {
	option.cost = -priceOf(option.old)
	left := 0
	for _, h := range option.old {
		for left += len(h.placed); len(h.placed) > 0; {
			r.takeOff(h, len(h.placed)-1)
		}
		r.release(h)
	}
	pods := slices.Clone(option.pods)
	for _, node := range option.nodes {
		if !r.buyable(node.poolCatalog, node.offer) {
			return false
		}
		h := r.addPlanned(node.offerGroup)
		r.setOffer(h, node.offer, limitUsage{}.with(node.offer))
		for _, part := range node.parts {
			for _, p := range slices.Concat(pods[part.Item][:part.Count]...) {
				if !r.tryPut(h, p) || len(h.group.minValues) > 0 && !r.trySetOffer(h, h.offer) {
					return false
				}
			}
			pods[part.Item] = pods[part.Item][part.Count:]
		}
		if !r.resize(h) {
			return false
		}
		option.cost, left = option.cost+h.price(), left-len(h.placed)
	}
	return left == 0
}
