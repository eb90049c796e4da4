package plan

import (
	"fmt"
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cli/source"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/savings"
)

// change compares the base with the fleet once the nodes that the manifests empty, make drift or make surplus have gone.
// Drifted nodes are packed anew on both sides, or the manifests would get the credit for waste that was there before.
func change(src *source.Source, preview *state.Preview, fleet *savings.Fleet) (_ *report.Change, notes []string) {
	base := src.Base
	occupied := func(n savings.Node) bool { return len(lifecycle.Workloads(n.Pods)) > 0 }
	goes := map[string]bool{}
	for _, n := range base.Nodes {
		goes[n.Name] = occupied(n)
	}
	kept := map[string]bool{}
	for _, placement := range slices.Concat(preview.Slotted, preview.Existing) {
		kept[placement.Node.Name] = true
	}
	drifts := map[string]bool{}
	for _, n := range fleet.Nodes {
		if src.Edited && !n.Planned && n.Pool != nil && !src.DriftedBefore[informers.KeyOf(n.Node)] {
			facts := src.Facts(n.Node)
			drifts[n.Name] = facts != nil && facts.Drift() != nil
		}
	}
	surplus := newlySurplus(base, fleet)
	after := fleet.Replacing(func(n savings.Node) bool {
		if n.Planned || n.Pool == nil {
			return false
		}
		emptied := goes[n.Name] && !occupied(n) && !kept[n.Name] && n.Pool.EmptyAfter != nil && lifecycle.Floor(n.Pool) == 0
		return emptied || surplus[n.Name] || drifts[n.Name]
	})
	if repacked := base.Replacing(func(n savings.Node) bool { return drifts[n.Name] && n.Pool != nil && n.Pool.Replicas == nil }); after != fleet && repacked.Price() < base.Price() {
		notes = []string{fmt.Sprintf("Both sides count the nodes that the edit replaces as packed anew, so that it gets no credit for old waste. As they are today, the bill is %s.", text.Price(base.Price()))}
		base = repacked
	}
	return report.NewChange(base, after), notes
}

// newlySurplus returns the least used nodes of each static pool, as many more as it has too many than it had in the base.
func newlySurplus(base, fleet *savings.Fleet) map[string]bool {
	tooMany := func(f *savings.Fleet) map[api.Ref][]savings.Node {
		byPool, seen := map[api.Ref][]savings.Node{}, map[api.Ref]int64{}
		for _, n := range slices.SortedStableFunc(slices.Values(f.Nodes), func(a, b savings.Node) int { return len(b.Pods) - len(a.Pods) }) {
			if n.Pool != nil && n.Pool.Replicas != nil {
				if seen[n.Pool.Ref]++; seen[n.Pool.Ref] > *n.Pool.Replicas {
					byPool[n.Pool.Ref] = append(byPool[n.Pool.Ref], n)
				}
			}
		}
		return byPool
	}
	surplus, before := map[string]bool{}, tooMany(base)
	for ref, nodes := range tooMany(fleet) {
		for _, n := range nodes[min(len(nodes), len(before[ref])):] {
			surplus[n.Name] = true
		}
	}
	return surplus
}

// addSavings says what the pools' nodes would cost if repacked, and what Joiner would make of them. Where the pools have
// no nodes yet, it is the other worker nodes that they would take over from. An edit that changes the bill asks another question.
func addSavings(result *report.Report, src *source.Source, fleet *savings.Fleet) {
	if fleet = fleet.TakenOver(); !slices.ContainsFunc(fleet.Nodes, func(n savings.Node) bool { return n.Pool != nil && !n.Planned }) {
		return
	}
	r := fleet.Repacked()
	result.Cluster.Repacked = &report.Repacked{Nodes: r.Nodes, PricePerHour: r.Price, FreshNodes: r.FreshNodes, FreshPricePerHour: r.FreshPrice, Unplaced: r.Unplaced}
	if result.Change.ChangesAnything() || r.Price == 0 {
		return
	}
	drifted := map[string]bool{}
	for _, n := range result.Cluster.Nodes {
		drifted[n.Node.Name] = n.Due == api.Drifted
	}
	if result.Cluster.Savings = report.NewSavings(fleet.Estimate(r, func(n savings.Node) bool { return drifted[n.Name] }, src.Clock.Now())); src.Options.PauseDisruption {
		result.Unchecked = append(result.Unchecked, "Nothing is saved until --pause-disruption is lifted.")
	}
}
