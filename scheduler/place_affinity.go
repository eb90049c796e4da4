package scheduler

import (
	"cmp"
	"maps"
	"slices"
)

// gathering is pending pods that affinity will tie to wherever the first pod of a group goes.
type gathering struct {
	*counter
	followers []*kind
	// all is what all of their pods take, and some what one pod of each kind does.
	all, some amounts
	// domains are those in which every follower can get a node.
	domains map[int32]bool
}

// welcomes reports whether followers could join a pod of the kind on the host: all of them if it is the
// first of its group, and else some.
func (g *gathering) welcomes(h *host, k *kind) bool {
	if !g.perNode {
		return len(g.counts) > 0 || g.domains[g.domain(&h.location)]
	}
	need := g.some
	if len(g.counts) == 0 {
		need = g.all
	}
	if !slices.Contains(slices.Concat(k.joins...), g.counter) {
		need.add(&k.shape.requests, 1)
	}
	if h.site == nil {
		return h.view.allocatable.holds(&h.used, &need) &&
			!slices.ContainsFunc(g.followers, func(f *kind) bool { return !f.reach.admits(h.view) })
	}
	return (len(h.placed) == 0 || h.site.largest.holds(&h.used, &need)) &&
		!slices.ContainsFunc(g.followers, func(f *kind) bool { return !f.reach.offers[h.site.template.index].Overlaps(h.site.members) })
}

// takeTurns has pods that others must share a node with go one at a time, with those others right
// behind them, before anything else fills the node.
func takeTurns(queues []*queue) []*queue {
	followers := map[*counter][]*queue{}
	for _, q := range queues {
		for _, c := range slices.Concat(q.kind.joins...) {
			followers[c] = append(followers[c], q)
		}
	}
	if len(followers) == 0 {
		return queues
	}
	var ordered []*queue
	done := map[*queue]bool{}
	var visit func(q *queue)
	visit = func(q *queue) {
		if done[q] {
			return
		}
		done[q], ordered = true, append(ordered, q)
		for _, g := range q.kind.leads {
			for _, follower := range followers[g.counter] {
				if g.perNode && follower != q {
					q.inTurns = true
					visit(follower)
				}
			}
		}
	}
	for _, q := range queues {
		if !q.kind.needsCompany() {
			visit(q)
		}
	}
	for _, q := range queues {
		visit(q)
	}
	return ordered
}

// needsCompany reports whether the kind's pods must share a node with certain others.
func (k *kind) needsCompany() bool {
	return slices.ContainsFunc(slices.Concat(k.joins...), func(c *counter) bool { return c.perNode })
}

// gather makes it the weightiest preference of each pod that may be the first of a group to go where
// the rest can follow.
func (e *engine) gather(pods []*entry) {
	gatherings := e.gatherings(pods)
	if len(gatherings) == 0 {
		return
	}
	for _, top := range e.kinds {
		var leads []*gathering
		for _, c := range top.marks {
			if g := gatherings[c]; g != nil {
				leads = append(leads, g)
			}
		}
		shares := slices.ContainsFunc(leads, func(g *gathering) bool { return g.perNode }) || top.needsCompany()
		hard := *top.hard
		hard.hard, hard.sharesNode = &hard, shares
		for k := top; k != nil && k != &hard; k = k.relaxed {
			k.leads, k.sharesNode = leads, shares
			if len(leads) > 0 {
				k.hard, k.relaxed = &hard, cmp.Or(k.relaxed, &hard)
			}
		}
	}
}

func (e *engine) gatherings(pods []*entry) map[*counter]*gathering {
	gatherings := map[*counter]*gathering{}
	for _, p := range pods {
		for _, counters := range p.kind.joins {
			for _, c := range counters {
				g := gatherings[c]
				if g == nil {
					g = &gathering{counter: c}
					gatherings[c] = g
				}
				g.all.add(&p.Shape.requests, 1)
				if k := p.kind.hard; !slices.Contains(g.followers, k) {
					g.follow(k, e.openings(k))
				}
			}
		}
	}
	for e.narrow(gatherings) {
	}
	return gatherings
}

// narrow keeps each group to the domains of the groups that its followers lead in turn, and reports
// whether it changed any.
func (e *engine) narrow(gatherings map[*counter]*gathering) (changed bool) {
	for _, c := range e.topology.counters {
		g := gatherings[c]
		if g == nil || g.perNode {
			continue
		}
		for _, follower := range g.followers {
			for _, mark := range follower.marks {
				if next := gatherings[mark]; next != nil && next.key == g.key && len(next.counts) == 0 {
					changed = g.keepTo(next.domains) || changed
				}
			}
		}
	}
	return changed
}

// keepTo drops the other domains, unless that leaves none, and reports whether it dropped any.
func (g *gathering) keepTo(domains map[int32]bool) bool {
	shared := maps.Clone(g.domains)
	maps.DeleteFunc(shared, func(domain int32, _ bool) bool { return !domains[domain] })
	if len(shared) == 0 || len(shared) == len(g.domains) {
		return false
	}
	g.domains = shared
	return true
}

func (g *gathering) follow(k *kind, openings []opening) {
	g.some.add(&k.shape.requests, 1)
	domains := map[int32]bool{}
	for _, o := range openings {
		if domain := g.domain(&o.location); len(g.followers) == 0 || g.domains[domain] {
			domains[domain] = true
		}
	}
	g.followers, g.domains = append(g.followers, k), domains
}
