package plan

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/source"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// describe puts what the daemon would do into a report.
func describe(src *source.Source, preview *state.Preview) report.Report {
	result := report.Report{Plan: visiblePlan(preview.Purchases), Purpose: map[string]string{}, Prices: src.Prices, Unchecked: src.Unchecked, InputWarnings: src.Warnings}
	result.Groups = report.GroupsOf(preview.Purchases)
	for _, node := range preview.Nodes {
		result.Purpose[node.Name] = preview.Purpose(node)
	}
	if left := slices.DeleteFunc(src.Cluster.Snapshot().Pending, func(pod *scheduler.Pod) bool { return !pod.ForFargate }); len(left) > 0 {
		result.Unchecked = append(result.Unchecked, "Left to Fargate: "+quantity.Count(len(left), "pod")+".")
	}
	nodes := slices.SortedFunc(slices.Values(preview.Demand.Nodes), func(a, b *scheduler.Node) int { return cmp.Compare(a.Name, b.Name) })
	if len(nodes) == 0 && src.Base == nil {
		return result
	}
	fleet := src.Fleet(preview.Demand).With(preview.Plan)
	if len(nodes) == 0 {
		result.Change = report.NewChange(src.Base, fleet)
		return result
	}
	price := src.Price
	for _, node := range nodes {
		if removal := preview.Failed[informers.KeyOf(node)]; removal != nil {
			result.Plan.Disruptions = append(result.Plan.Disruptions, scheduler.Disruption{
				Cause: api.Cause(removal.Reason), Nodes: []*scheduler.Node{node}, Saving: price(node),
			})
		}
	}
	decision := moves.Decide(preview.Situation())
	for _, move := range decision.Moves {
		move.Pods, move.Replacements = withoutVirtual(move.Pods), visibleNodes(move.Replacements)
		result.Plan.Disruptions = append(result.Plan.Disruptions, scheduler.Disruption(move))
	}
	result.Cluster = &report.Cluster{Nodes: survey(src, nodes, price, decision), Prepaid: preview.Demand.Prepaid()}
	if src.Base != nil {
		var notes []string
		result.Change, notes = change(src, preview, fleet)
		result.Unchecked = append(notes, result.Unchecked...)
	}
	addSavings(&result, src, fleet)
	return result
}

// visiblePlan leaves out the virtual pods, and warns of what a pool asks for and does not get.
func visiblePlan(purchases *state.Purchases) *scheduler.Plan {
	plan := &scheduler.Plan{Nodes: visibleNodes(purchases.Nodes), Warnings: slices.Concat(purchases.Warnings, purchases.Shortfalls)}
	if len(purchases.Demand.Pending) == 0 {
		for _, pool := range purchases.Demand.Pools {
			plan.Warnings = append(plan.Warnings, scheduler.PoolWarnings(pool)...)
		}
	}
	for _, placement := range slices.Concat(purchases.Slotted, purchases.Existing) {
		if placement.Pods = withoutVirtual(placement.Pods); len(placement.Pods) > 0 {
			plan.Existing = append(plan.Existing, placement)
		}
	}
	for _, refusal := range purchases.Unschedulable {
		if !refusal.Pod.IsVirtual() {
			plan.Unschedulable = append(plan.Unschedulable, refusal)
		}
	}
	return plan
}

func visibleNodes(planned []*scheduler.PlannedNode) []*scheduler.PlannedNode {
	nodes := make([]*scheduler.PlannedNode, len(planned))
	for i, node := range planned {
		nodes[i] = new(*node)
		nodes[i].Pods = withoutVirtual(node.Pods)
	}
	return nodes
}

func withoutVirtual(pods []*scheduler.Pod) []*scheduler.Pod {
	return slices.DeleteFunc(slices.Clone(pods), (*scheduler.Pod).IsVirtual)
}

// survey says what is to become of the nodes that are there.
func survey(src *source.Source, nodes []*scheduler.Node, price func(*scheduler.Node) float64, decision moves.Decision) (surveyed []report.SurveyedNode) {
	kept := map[*scheduler.Node]string{}
	for _, blocked := range decision.Blocked {
		kept[blocked.Node] = blocked.Why
	}
	for _, node := range nodes {
		n := report.SurveyedNode{Node: node, Price: price(node), Kept: kept[node]}
		if facts := src.Facts(node); facts != nil {
			drift := facts.Drift()
			n.Due, n.Edited = lifecycle.Due(facts), drift != nil && src.Edited && !src.DriftedBefore[informers.KeyOf(node)]
			if drift != nil && (n.Edited || n.Due == "" || n.Due == api.Drifted) {
				if n.Due, n.Why = api.Drifted, drift.Message; drift.Status == metav1.ConditionUnknown {
					n.Kept = "the DaemonSet's pod first gets time to make room by preemption"
				}
			}
		}
		surveyed = append(surveyed, n)
	}
	return surveyed
}
