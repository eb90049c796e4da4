package cli

import (
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// Situation returns what a daemon with the default flags would decide removals from, as far as a snapshot
// tells. It adds the headroom to a copy of the snapshot. Drift is what the claims' conditions say.
func Situation(snapshot *scheduler.Snapshot, planner scheduler.Options, now time.Time) moves.Situation {
	options, with := core.DefaultOptions(), *snapshot
	with.Pending = slices.Concat(snapshot.Pending, scheduler.HeadroomPods(snapshot, scheduler.NewParser(), planner))
	provisioners, templates := map[api.Ref]*api.Provisioner{}, map[api.Ref]*lifecycle.Template{}
	for _, pool := range snapshot.Pools {
		p := pool.Provisioner
		provisioners[p.Ref], templates[p.Ref] = p, &lifecycle.Template{Hash: p.TemplateHash()}
	}
	awaited := map[*scheduler.Node]bool{}
	if len(with.Nodes) > 0 {
		plan := scheduler.Solve(&with, planner)
		for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
			awaited[placement.Node] = true
		}
	}
	facts := func(node *scheduler.Node) *lifecycle.Facts {
		ref, _ := lifecycle.Owner(node.NodeInput)
		scheme, _, _ := strings.Cut(lifecycle.ProviderID(node.NodeInput), "://")
		if !lifecycle.Ours(node.NodeInput, provisioners[ref], scheme) || lifecycle.Disowned(node.NodeInput) {
			return nil
		}
		return &lifecycle.Facts{
			NodeInput: node.NodeInput, Provisioner: provisioners[ref], Template: templates[ref], Surroundings: snapshot,
			Awaited: awaited[node], Now: now, Timing: options.Rules(),
		}
	}
	return moves.Situation{
		Snapshot: &with, Planner: planner, Facts: facts, Price: snapshot.Price, Halted: func(api.Ref, api.Cause) string { return "" },
		MinNodeAge: options.MinNodeAge, CoolDown: options.CoolDown, MinSaving: options.MinSaving, Now: now,
	}
}

// Disruptions returns the moves that would start in a situation.
func Disruptions(situation moves.Situation) []scheduler.Disruption {
	var all []scheduler.Disruption
	for _, proposal := range moves.Decide(situation).Moves {
		all = append(all, scheduler.Disruption(proposal))
	}
	return all
}
