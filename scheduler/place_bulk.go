package scheduler

import (
	"slices"

	"joiner.dev/joiner/scheduler/internal/unionfind"
	"joiner.dev/joiner/scheduler/pack"
)

// maxRounds bounds how often pods are packed again after a limit or a reservation ran out.
const maxRounds = 16

// maxVariantsPacked is how many of a pool's variants are packed together at most.
const maxVariantsPacked = 8

// placeInBulk buys nodes for many pods at once. Each round places the pods on placeholders, which decides their
// topology domains and their order, and undoes that. It then packs the pods of each domain, and places them on the
// packed nodes in the same order, with every check. A pod that fails a check stays pending.
func (e *engine) placeInBulk(pods []*pendingPod) {
	for range maxRounds {
		start := e.checkpoint()
		batches, byID := e.chooseDomains(pods)
		if len(batches) == 0 {
			return
		}
		sequence := e.placements(start)
		hosts := make([]*host, len(sequence))
		for i, p := range sequence {
			hosts[i] = p.host
		}
		e.undo(start)
		for _, related := range e.connectedBatches(batches) {
			assignToBatches(related, e.newPackProblem(related).solve())
		}
		if placed := e.placePacked(sequence, hosts, byID); placed == 0 || placed == len(sequence) {
			return
		}
	}
}

// podBatch is pods of one class that were put on the same placeholder. It is one item for the packer.
type podBatch struct {
	class *podClass
	// groups are the offer groups that have the same domains as the placeholder, for the counters of these pods.
	groups []*offerGroup
	count  int
	// assignments are where the packer put them, in the order in which they are filled.
	assignments []assignment
}

type batchID struct {
	class *podClass
	group *offerGroup
}

// assignment is how many pods of a batch the packer put on one node.
type assignment struct {
	node  *packedNode
	count int
}

// packedNode is a node in the packer's result. Its host is added when its first pod is placed.
type packedNode struct {
	purchase
	parts []pack.Part
	host  *host
}

// chooseDomains places each pod on a host that has room, or else on the placeholder of the best offer group. It
// returns the latter pods in batches.
func (e *engine) chooseDomains(pods []*pendingPod) (all []*podBatch, byID map[batchID]*podBatch) {
	byID = map[batchID]*podBatch{}
	queues := slices.DeleteFunc(e.queues(pods, false), func(q *podQueue) bool { return q.class.sharesNode })
	placeQueues(queues, func(q *podQueue, p *pendingPod) bool {
		if e.placeOn(e.hosts, q, p) {
			return true
		}
		if !q.purchasesKnown {
			q.purchasesKnown = true
			q.purchases = slices.DeleteFunc(e.purchases(q.class), func(candidate purchase) bool {
				return !e.placeholderOf(candidate.offerGroup).hasNoConflict(q.class)
			})
		}
		best := q.bestGroup()
		if best == nil {
			return false
		}
		id := batchID{q.class, best}
		if byID[id] == nil {
			byID[id] = &podBatch{class: q.class, groups: q.equivalentGroups(best)}
			all = append(all, byID[id])
		}
		byID[id].count++
		e.place(best.placeholder, p, q.class)
		return true
	})
	return all, byID
}

// placeholderOf returns a group's placeholder. Its hostname counters count only the group's DaemonSets.
func (e *engine) placeholderOf(group *offerGroup) *host {
	if group.placeholder == nil {
		group.placeholder = &host{group: group, isPlaceholder: true, location: e.topology.withHostname(group.location, group.index)}
		for _, c := range group.countedBy {
			if c.perNode {
				c.addExpected(c.domain(&group.placeholder.location), 1)
			}
		}
	}
	return group.placeholder
}

func (g *offerGroup) podsOnPlaceholder() int {
	if g.placeholder == nil {
		return 0
	}
	return len(g.placeholder.placed)
}

func (q *podQueue) bestGroup() *offerGroup {
	var best *purchase
	for i := range q.purchases {
		candidate := &q.purchases[i]
		if candidate.placeholder.hasNoConflict(q.class) && candidate.placeholder.meetsSpreadAndAffinity(q.class) &&
			(best == nil || q.class.comparePurchases(*candidate, *best) < 0) {
			best = candidate
		}
	}
	if best == nil {
		return nil
	}
	return best.offerGroup
}

func (q *podQueue) equivalentGroups(chosen *offerGroup) []*offerGroup {
	counters := q.class.allCounters()
	var groups []*offerGroup
	for _, candidate := range q.purchases {
		// With many variants, pods that accept any of them would connect all batches into one large problem.
		otherVariant := len(candidate.variants) > maxVariantsPacked && candidate.labelVariant != chosen.labelVariant
		if !otherVariant && candidate.Spec.Weight == chosen.Spec.Weight && sameDomains(counters, &candidate.location, &chosen.location) {
			groups = append(groups, candidate.offerGroup)
		}
	}
	return groups
}

// connectedBatches groups the batches that could share a node, directly or through others.
func (e *engine) connectedBatches(batches []*podBatch) [][]*podBatch {
	linked := unionfind.New(len(e.groups))
	for _, batch := range batches {
		for _, group := range batch.groups {
			linked.Join(group.index, batch.groups[0].index)
		}
	}
	return unionfind.Group(linked, batches, func(batch *podBatch) int { return batch.groups[0].index })
}

func assignToBatches(all []*podBatch, nodes []*packedNode) {
	for _, node := range nodes {
		for _, part := range node.parts {
			all[part.Item].assignments = append(all[part.Item].assignments, assignment{node, part.Count})
		}
	}
}

// placePacked repeats the placements of chooseDomains, with packed nodes in place of placeholders. It returns how many
// passed the checks.
func (e *engine) placePacked(sequence []placed, hosts []*host, byID map[batchID]*podBatch) int {
	done := 0
	for i, p := range sequence {
		if h := hosts[i]; h.isPlaceholder && e.placeAsAssigned(byID[batchID{p.placedAs, h.group}], p) || !h.isPlaceholder && e.tryPlace(h, p) {
			done++
		}
	}
	return done
}

func (e *engine) tryPlace(h *host, p placed) bool {
	return e.fits(h, p.pendingPod, p.placedAs) && h.meetsSpreadAndAffinity(p.placedAs) && e.placeKeepingChoices(h, p.pendingPod, p.placedAs)
}

// placeAsAssigned places a pod on the next node that the packer assigned to its batch and that can still be bought.
func (e *engine) placeAsAssigned(batch *podBatch, p placed) bool {
	for len(batch.assignments) > 0 {
		a := &batch.assignments[0]
		if a.count == 0 || a.node.host == nil && !e.buyable(a.node.poolCatalog, a.node.offer) {
			batch.assignments = batch.assignments[1:]
			continue
		}
		a.count--
		if a.node.host != nil {
			return e.tryPlace(a.node.host, p)
		}
		before := e.checkpoint()
		h := e.addPlanned(a.node.offerGroup)
		if e.setOffer(h, a.node.offer, limitUsage{}.with(a.node.offer)); e.tryPlace(h, p) {
			a.node.host = h
			return true
		}
		e.undo(before)
		break
	}
	return false
}
