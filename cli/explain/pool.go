package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/api/suggest"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
)

func (a *answer) findPool(name string) (*informers.Pool, error) {
	var names []string
	for _, pool := range a.Cluster.Pools() {
		if names = append(names, pool.Name); pool.Name == name && (!strings.HasPrefix(a.kind, "provisioner") || pool.Spec.Kind == api.KindProvisioner) {
			return pool, nil
		}
	}
	return nil, cli.Usagef("there is no NodePool or Provisioner %q%s", name, suggest.Hint(name, names))
}

// rollout counts a pool's nodes. drifted is as in the pool's status, and outdated has all that are to be replaced.
type rollout struct{ all, drifted, expired, outdated, starting, leaving int }

func (a *answer) pool(ctx context.Context, name string) error {
	pool, err := a.findPool(name)
	if err != nil {
		return err
	}
	ref, decision := pool.Spec.Ref, moves.Decide(a.preview.Situation())
	var r rollout
	var price float64
	causes := newGrouping()
	for _, node := range a.nodesByName() {
		facts := a.Facts(node)
		if owner, _ := lifecycle.Owner(node.NodeInput); owner != ref || facts == nil {
			continue
		}
		price += a.Price(node)
		r.all++
		var cause string
		if facts.Claim != nil && facts.Claim.Is(v1.ConditionDrifted) {
			r.drifted++
			cause = v1.FindCondition(facts.Claim.Status.Conditions, v1.ConditionDrifted).Message
		} else if lifecycle.Due(facts) == api.Expired {
			r.expired++
			cause = "past expireAfter"
		} else if drift := facts.Drift(); drift != nil {
			cause = drift.Message
		}
		if cause != "" {
			r.outdated++
			causes.add(cause, node.Name)
		}
		if _, moving := lifecycle.MoveOf(node.NodeInput); moving || lifecycle.Deleting(node.NodeInput) {
			r.leaving++
		} else if !lifecycle.InService(node.NodeInput) {
			r.starting++
		}
	}
	if notReady := a.PoolStatus(pool.Spec).NotReady; notReady != nil {
		a.headline(text.Bad, fmt.Sprintf("%s launches nothing for now: %s.", ref, notReady.Message))
	} else if r.outdated > 0 {
		a.headline(text.Caution, fmt.Sprintf("%s is replacing its nodes, with %d still to go.", ref, r.outdated))
	} else {
		a.headline(text.Good, fmt.Sprintf("%s is Ready, and no node waits to be replaced.", ref))
	}
	a.item("Nodes", fmt.Sprintf("%d drifted, %d current; among them %d expired, %d starting, %d being removed",
		r.drifted, r.all-r.drifted, r.expired, r.starting, r.leaving))
	a.item("Price", text.Price(price))
	if len(pool.Spec.Limits) > 0 {
		a.item("Limits", amounts(pool.Spec.Limits))
	}
	causes.each(func(cause string, nodes []string) { a.item("Outdated", quantity.Count(len(nodes), "node")+": "+cause) })
	a.nextMoves(ref, decision)
	if events := a.events(ctx, pool); len(events) > 0 {
		a.item("Daemon", a.quote(events[0]))
	}
	return nil
}

// nextMoves gives a pool's moves that would start now, and what holds the nodes that are due.
func (a *answer) nextMoves(ref api.Ref, decision moves.Decision) {
	for _, move := range decision.Moves {
		if owner, _ := lifecycle.Owner(move.Nodes[0].NodeInput); owner == ref {
			a.item("Next", move.String())
		}
	}
	held := newGrouping()
	blocked := slices.SortedStableFunc(slices.Values(decision.Blocked), func(x, y moves.Blocked) int { return cmp.Compare(x.Node.Name, y.Node.Name) })
	for _, b := range blocked {
		if b.Pool == ref {
			held.add(b.Why, b.Node.Name)
		}
	}
	const named = 3
	held.each(func(why string, nodes []string) { a.item("Held", text.List(nodes, named)+": "+why) })
}

// grouping gathers names under sentences, in the order in which the sentences first come.
type grouping struct {
	sentences []string
	names     map[string][]string
}

func newGrouping() *grouping { return &grouping{names: map[string][]string{}} }

func (g *grouping) add(sentence, name string) {
	if g.names[sentence] = append(g.names[sentence], name); len(g.names[sentence]) == 1 {
		g.sentences = append(g.sentences, sentence)
	}
}

func (g *grouping) each(visit func(sentence string, names []string)) {
	for _, sentence := range g.sentences {
		visit(sentence, g.names[sentence])
	}
}
