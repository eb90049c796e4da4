package state

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// Preview is what the daemon would do now to a cluster that was read once. It takes the daemon's steps in the
// daemon's order, and stores their results in the cluster's copy alone.
type Preview struct {
	*Purchases
	// Failed are the nodes that go at once and without a move, such as those that never came up.
	Failed map[informers.Key]*lifecycle.Removal

	state *State
}

// Preview removes the nodes that have failed, and then decides what to launch.
func (s *State) Preview() *Preview {
	p := &Preview{Failed: map[informers.Key]*lifecycle.Removal{}, state: s}
	for _, node := range s.Cluster.Nodes() {
		facts := s.Facts(node)
		if facts == nil || s.MayLackNode(node) {
			continue
		}
		if removal := lifecycle.Evaluate(facts).Removal; removal != nil {
			p.Failed[informers.KeyOf(node)] = removal
			var deleted metav1.Object = node.Claim.DeepCopy()
			if node.Claim == nil {
				deleted = node.Node.DeepCopy()
			}
			deleted.SetDeletionTimestamp(new(metav1.NewTime(facts.Now)))
			s.Cluster.Apply(deleted)
		}
	}
	p.Purchases = s.Purchases()
	// Until its launch an order counts against the limits as its largest fallback, so the daemon's next plan may buy more.
	for launched := 0; len(p.Shortfalls) > 0 && launched < len(p.Nodes); {
		launched, p.Shortfalls = len(p.Nodes), nil
		p.topUp(true, launched, s.Options.Planner)
		p.topUp(false, launched, s.Options.Planner)
	}
	return p
}

// Situation drafts the claims, applies the rules to every node, and returns what moves are then decided from.
// It is called at most once.
func (p *Preview) Situation() moves.Situation {
	p.state.Commit(p.Purchases, len(p.Nodes))
	for _, node := range p.Demand.Nodes {
		p.state.DryRun(informers.KeyOf(node))
	}
	return p.state.Situation()
}

// MayLackNode reports whether a claim's Node, which has registered, may merely have been left out of the files.
func (s *State) MayLackNode(node *scheduler.Node) bool {
	return s.FilesOnly && node.Node == nil && node.Claim.Is(v1.Registered)
}
