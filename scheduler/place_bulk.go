package scheduler

import (
	"slices"

	"joiner.dev/joiner/scheduler/internal/unionfind"
	"joiner.dev/joiner/scheduler/pack"
)

// maxRounds bounds how often pods are packed again after a limit or a reservation ran out.
const maxRounds = 16

// manyTemplates is how many of a pool's templates are packed together at most.
const manyTemplates = 8

// placeInBulk buys nodes for many pods at once. Each round stages the pods, which settles their
// domains and their order; packs those of each domain; and then places them for real in that order,
// with every check. What the packer gets wrong is left over, and never breaks a rule.
func (e *engine) placeInBulk(pods []*entry) {
	for range maxRounds {
		start := e.checkpoint()
		lots, byID := e.stage(pods)
		if len(lots) == 0 {
			return
		}
		sequence := e.placements(start)
		hosts := make([]*host, len(sequence))
		for i, p := range sequence {
			hosts[i] = p.host
		}
		e.undo(start)
		for _, related := range e.relate(lots) {
			assignLoads(related, e.newPacking(related).solve())
		}
		if placed := e.commit(sequence, hosts, byID); placed == 0 || placed == len(sequence) {
			return
		}
	}
}

// lot is the staged pods of one kind that go to the same domains.
type lot struct {
	kind *kind
	// sites are those in which the pods would count as they do where they are staged.
	sites []*site
	count int
	// seats are where the packer put them, in the order in which they are filled.
	seats []seat
}

type lotID struct {
	kind *kind
	site *site
}

// seat is room for some of a lot's pods on a proposed node.
type seat struct {
	node  *proposal
	count int
}

// proposal is a node that the packer asks for. It is opened when its first pod comes.
type proposal struct {
	opening
	parts []pack.Part
	host  *host
}

// stage places each pod on a node that has room, or else on the stand-in of a site.
func (e *engine) stage(pods []*entry) (all []*lot, byID map[lotID]*lot) {
	byID = map[lotID]*lot{}
	queues := slices.DeleteFunc(e.queues(pods, false), func(q *queue) bool { return q.kind.sharesNode })
	sweep(queues, func(q *queue, p *entry) bool {
		if e.placeOn(e.hosts, q, p) {
			return true
		}
		if !q.searched {
			q.searched = true
			q.openings = slices.DeleteFunc(e.openings(q.kind), func(o opening) bool { return !e.stageOf(o.site).keepsApart(q.kind) })
		}
		best := q.bestStage()
		if best == nil {
			return false
		}
		id := lotID{q.kind, best}
		if byID[id] == nil {
			byID[id] = &lot{kind: q.kind, sites: q.sitesLike(best)}
			all = append(all, byID[id])
		}
		byID[id].count++
		e.place(best.stage, p, q.kind)
		return true
	})
	return all, byID
}

// stageOf returns a site's stand-in. It has the site's DaemonSets and no other pod to keep apart from.
func (e *engine) stageOf(s *site) *host {
	if s.stage == nil {
		s.stage = &host{site: s, staging: true, location: e.topology.named(s.location, s.index)}
		for _, c := range s.marks {
			if c.perNode {
				c.promise(c.domain(&s.stage.location), 1)
			}
		}
	}
	return s.stage
}

func (s *site) staged() int {
	if s.stage == nil {
		return 0
	}
	return len(s.stage.placed)
}

func (q *queue) bestStage() *site {
	var best *opening
	for i := range q.openings {
		o := &q.openings[i]
		if o.stage.keepsApart(q.kind) && o.stage.balanced(q.kind) && (best == nil || q.kind.compareOpenings(*o, *best) < 0) {
			best = o
		}
	}
	if best == nil {
		return nil
	}
	return best.site
}

func (q *queue) sitesLike(chosen *site) []*site {
	counters := q.kind.counters()
	var sites []*site
	for _, o := range q.openings {
		// Among many templates, pods that do not care would tie all into one large problem.
		aside := len(o.templates) > manyTemplates && o.template != chosen.template
		if !aside && o.Spec.Weight == chosen.Spec.Weight && sameDomains(counters, &o.location, &chosen.location) {
			sites = append(sites, o.site)
		}
	}
	return sites
}

// relate groups the lots that could share a node, directly or through others.
func (e *engine) relate(lots []*lot) [][]*lot {
	linked := unionfind.New(len(e.sites))
	for _, l := range lots {
		for _, s := range l.sites {
			linked.Join(s.index, l.sites[0].index)
		}
	}
	return unionfind.Group(linked, lots, func(l *lot) int { return l.sites[0].index })
}

func assignLoads(all []*lot, proposals []*proposal) {
	for _, node := range proposals {
		for _, part := range node.parts {
			all[part.Item].seats = append(all[part.Item].seats, seat{node, part.Count})
		}
	}
}

// commit places the pods of a sequence for real, and returns how many passed the checks.
func (e *engine) commit(sequence []placed, hosts []*host, byID map[lotID]*lot) int {
	done := 0
	for i, p := range sequence {
		if h := hosts[i]; h.staging && e.seat(byID[lotID{p.as, h.site}], p) || !h.staging && e.tryPlace(h, p) {
			done++
		}
	}
	return done
}

func (e *engine) tryPlace(h *host, p placed) bool {
	return e.takes(h, p.entry, p.as) && h.balanced(p.as) && e.placeKeepingChoices(h, p.entry, p.as)
}

// seat puts a pod in the next of its lot's seats that can be had.
func (e *engine) seat(l *lot, p placed) bool {
	for len(l.seats) > 0 {
		s := &l.seats[0]
		if s.count == 0 || s.node.host == nil && !e.buyable(s.node.market, s.node.offer) {
			l.seats = l.seats[1:]
			continue
		}
		s.count--
		if s.node.host != nil {
			return e.tryPlace(s.node.host, p)
		}
		before := e.checkpoint()
		h := e.open(s.node.site)
		if e.assign(h, s.node.offer, charge{}.with(s.node.offer)); e.tryPlace(h, p) {
			s.node.host = h
			return true
		}
		e.undo(before)
		break
	}
	return false
}
