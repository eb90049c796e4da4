package savings

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// settleWork bounds the passes of settled. Each counts for the cluster's pods, and passWork more.
const settleWork, passWork = 600_000, 2000

// atRest returns the fleet as it is when the load has stood still for long: no timer runs, no schedule is in the way,
// and no node is due to be replaced. Nodes that are on their way or leaving stay as they are.
func (f *Fleet) atRest(now time.Time) *Fleet {
	next := *f
	next.cluster = new(*f.cluster)
	next.cluster.Pools = slices.Clone(f.cluster.Pools)
	for i := range next.cluster.Pools {
		pool := next.cluster.Pools[i].Spec.Unscheduled(len(f.Nodes), now).DeepCopy()
		for _, wait := range []*time.Duration{pool.EmptyAfter, pool.ConsolidateAfter} {
			if wait != nil {
				*wait = 0
			}
		}
		next.cluster.Pools[i].Spec, pool.ExpireAfter = pool, nil
	}
	next.Nodes = slices.Clone(f.Nodes)
	for i, n := range next.Nodes {
		if n.Pool == nil {
			continue
		}
		if next.Nodes[i].Pool = next.pool(n.Pool.Ref); lifecycle.InService(n.NodeInput) && n.State != scheduler.Leaving {
			input := n.NodeInput
			input.Node, input.Claim = new(*input.Node), nil
			if input.Node.CreationTimestamp = (metav1.Time{}); n.Claim != nil {
				input.Node.Annotations = labels.Merge(n.Claim.Annotations, input.Node.Annotations)
				delete(input.Node.Annotations, api.AnnotationMove)
			}
			next.Nodes[i].Node = scheduler.NewNode(input)
		}
	}
	return &next
}

func (f *Fleet) facts(n Node, snapshot *scheduler.Snapshot, now time.Time) *lifecycle.Facts {
	return &lifecycle.Facts{NodeInput: n.NodeInput, Pool: n.Pool, Cluster: snapshot, Now: now}
}

func (f *Fleet) situation(now time.Time) moves.Situation {
	snapshot, byNode, awaited := f.Snapshot(), make(map[*scheduler.Node]Node, len(f.Nodes)), map[*scheduler.Node]bool{}
	for _, n := range f.Nodes {
		byNode[n.Node] = n
	}
	for _, placement := range f.solve(nil).Existing {
		awaited[placement.Node] = true
	}
	return moves.Situation{
		Snapshot: snapshot, Planner: f.options, Now: now, Halted: func(api.Ref, api.Cause) string { return "" },
		Price:       func(node *scheduler.Node) float64 { return byNode[node].Price },
		PodsChanged: func(string) time.Time { return now },
		Facts: func(node *scheduler.Node) *lifecycle.Facts {
			if byNode[node].Pool == nil || byNode[node].irreplaceable {
				return nil
			}
			facts := f.facts(byNode[node], snapshot, now)
			facts.Awaited = awaited[node]
			return facts
		},
	}
}

// rolledOut returns the fleet once the drifted nodes that nothing protects have been replaced, whatever that costs.
func (f *Fleet) rolledOut(drifted func(Node) bool, now time.Time) *Fleet {
	snapshot, goes := f.Snapshot(), map[string]bool{}
	budgets := lifecycle.NewBudgets(snapshot)
	for _, n := range f.repackable() {
		if !n.Planned && !n.takenOver && drifted(n) && len(f.facts(n, snapshot, now).Protections(budgets)) == 0 {
			allowed, _ := n.Pool.Allowance(api.Drifted.BudgetReason(), len(f.Nodes), now)
			goes[n.Name] = allowed > 0
		}
	}
	return f.Replacing(func(n Node) bool { return goes[n.Name] })
}

// settled makes one pass of the daemon's moves after another, and reports whether they came to an end.
func (f *Fleet) settled(now time.Time) (last *Fleet, ended bool) {
	for work, pods := 0, len(podsOf(f.Nodes)); work < settleWork; work += pods + passWork {
		before := f
		for _, move := range moves.Decide(f.situation(now)).Moves {
			f = f.moved(move)
		}
		if f == before {
			return f, true
		}
	}
	return f, false
}

// moved returns the fleet after a move, or as it is if the pods would not all find their places for less.
func (f *Fleet) moved(move moves.Proposal) *Fleet {
	next := f.Without(func(n Node) bool {
		return slices.ContainsFunc(move.Nodes, func(node *scheduler.Node) bool { return node.Name == n.Name })
	}).With(&scheduler.Plan{Nodes: move.Replacements})
	replaced := map[*scheduler.Pod]bool{}
	for _, planned := range move.Replacements {
		for _, pod := range planned.Pods {
			replaced[pod] = true
		}
	}
	// An earlier move of the same pass may have brought more pods.
	var rest []*scheduler.Pod
	for _, n := range f.Nodes {
		if slices.ContainsFunc(move.Nodes, func(node *scheduler.Node) bool { return node.Name == n.Name }) {
			rest = append(rest, slices.DeleteFunc(lifecycle.Successors(n.Pods), func(pod *scheduler.Pod) bool { return replaced[pod] })...)
		}
	}
	if len(rest) > 0 {
		plan := next.solve(rest)
		if next = next.With(plan); unplaced(plan) > 0 {
			return f
		}
	}
	if next.Price() >= f.Price() {
		return f
	}
	return next
}
