package source

import (
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// Situation is what the daemon would decide removals from.
type Situation struct {
	moves.Situation
	// Edited holds the nodes that drift because of the manifests.
	Edited map[*scheduler.Node]bool
}

// Situation adds the headroom to a copy of the snapshot. Without a cluster, drift is what the claims'
// conditions say.
func (w *World) Situation(now time.Time) Situation {
	with := *w.Snapshot
	with.Pending = slices.Concat(with.Pending, scheduler.HeadroomPods(w.Snapshot, scheduler.NewParser(), w.Planner))
	pools, templates := map[api.Ref]*api.Pool{}, map[api.Ref]*lifecycle.Template{}
	for _, pool := range with.Pools {
		p := pool.Spec
		pools[p.Ref], templates[p.Ref] = p, &lifecycle.Template{Hash: p.TemplateHash()}
	}
	awaited := map[*scheduler.Node]bool{}
	plan := scheduler.Solve(&with, w.Planner)
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		awaited[placement.Node] = true
	}

	known, edited := map[*scheduler.Node]*lifecycle.Facts{}, map[*scheduler.Node]bool{}
	for _, node := range with.Nodes {
		ref, _ := lifecycle.Owner(node.NodeInput)
		scheme, _, _ := strings.Cut(lifecycle.ProviderID(node.NodeInput), "://")
		if !lifecycle.Ours(node.NodeInput, pools[ref], scheme) || lifecycle.Disowned(node.NodeInput) {
			continue
		}
		known[node] = &lifecycle.Facts{
			NodeInput: node.NodeInput, Pool: pools[ref], Template: templates[ref], Surroundings: w.Snapshot,
			Awaited: awaited[node], Now: now, Timing: w.daemon.Rules(),
		}
		if w.Live() {
			edited[node] = w.rehearse(known[node])
		}
	}
	return Situation{Edited: edited, Situation: moves.Situation{
		Snapshot: &with, Planner: w.Planner, Facts: func(node *scheduler.Node) *lifecycle.Facts { return known[node] }, Price: w.Price,
		Halted: func(api.Ref, api.Cause) string { return "" }, Steer: w.daemon.Steer,
		Evictions: w.evictions, ReadyTimeout: w.daemon.SurgeWait, Now: now,
	}}
}
