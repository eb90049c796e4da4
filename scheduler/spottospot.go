package scheduler

import (
	"slices"

	"joiner.dev/joiner/api"
)

// consolidating applies NoSpotToSpot to a question about a consolidation. It bars on-demand replacements
// too, because the next consolidation would turn those into spot.
func (o *Options) consolidating(q Question) Question {
	spot := func(node *Node) bool { return node.Labels()[api.LabelCapacityType] == api.Spot }
	q.NoPurchase = q.NoPurchase || o.NoSpotToSpot && slices.ContainsFunc(q.Leaving, spot)
	return q
}
