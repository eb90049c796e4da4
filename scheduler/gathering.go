package scheduler

import (
	"cmp"
	"slices"
)

// gathering is pending pods that affinity will tie to wherever the first pod of a group goes.
type gathering struct {
	*counter
	followers []*kind
	// requests is what all followers take.
	requests amounts
	// domains are those in which every follower can get a node.
	domains map[int32]bool
}

// welcomes reports whether the followers could join a first pod on the host.
func (g *gathering) welcomes(h *host) bool {
	switch {
	case len(g.counts) > 0:
		return true
	case !g.perNode:
		return g.domains[g.domain(&h.location)]
	case h.site == nil:
		return h.view.allocatable.holds(&h.used, &g.requests) &&
			!slices.ContainsFunc(g.followers, func(k *kind) bool { return !k.reach.admits(h.view) })
	default:
		return (len(h.placed) == 0 || h.site.largest.holds(&h.used, &g.requests)) &&
			!slices.ContainsFunc(g.followers, func(k *kind) bool { return !k.reach.offers[h.site.template.index].overlaps(h.site.members) })
	}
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
		shares := slices.ContainsFunc(leads, func(g *gathering) bool { return g.perNode }) ||
			slices.ContainsFunc(slices.Concat(top.joins...), func(c *counter) bool { return c.perNode })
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
				g.requests.add(&p.Shape.requests, 1)
				if k := p.kind.hard; !slices.Contains(g.followers, k) {
					g.follow(k, e.openings(k))
				}
			}
		}
	}
	return gatherings
}

func (g *gathering) follow(k *kind, openings []opening) {
	domains := map[int32]bool{}
	for _, o := range openings {
		if domain := g.domain(&o.location); len(g.followers) == 0 || g.domains[domain] {
			domains[domain] = true
		}
	}
	g.followers, g.domains = append(g.followers, k), domains
}
