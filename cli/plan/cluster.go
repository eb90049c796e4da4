package plan

import (
	"cmp"
	"slices"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/source"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// survey describes the nodes that are there.
func survey(situation source.Situation, plan *scheduler.Plan, decision moves.Decision) *report.Cluster {
	kept := map[*scheduler.Node]string{}
	for _, blocked := range decision.Blocked {
		kept[blocked.Node] = blocked.Why
	}
	cluster := &report.Cluster{Repacked: repacked(situation.Situation, plan)}
	for _, node := range situation.Snapshot.Nodes {
		surveyed := report.SurveyedNode{Node: node, Price: situation.Price(node), Edited: situation.Edited[node], Kept: kept[node]}
		if facts := situation.Facts(node); facts != nil {
			surveyed.Due = lifecycle.Due(facts)
			if surveyed.Edited || surveyed.Due == api.Drifted {
				surveyed.Due, surveyed.Why = api.Drifted, v1.FindCondition(facts.Claim.Status.Conditions, v1.ConditionDrifted).Message
			}
		}
		cluster.Nodes = append(cluster.Nodes, surveyed)
	}
	slices.SortFunc(cluster.Nodes, func(a, b report.SurveyedNode) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
	return cluster
}
