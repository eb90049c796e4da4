package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli/source"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/scheduler/report"
)

// survey describes the nodes that are there.
func survey(situation source.Situation, decision moves.Decision) *report.Cluster {
	kept := map[*scheduler.Node]string{}
	for _, blocked := range decision.Blocked {
		kept[blocked.Node] = blocked.Why
	}
	cluster := &report.Cluster{Repacked: repacked(situation.Situation)}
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

// repacked compares the provisioners' nodes with a fresh plan. Where they have none yet, it is the other
// worker nodes that they would take over from. It returns nil if there is nothing to compare.
func repacked(situation moves.Situation) *report.Repacked {
	r := moves.Repacked(situation)
	if r.Nodes == 0 {
		r = moves.Repacked(takenOver(situation))
	}
	if r.Nodes == 0 {
		return nil
	}
	return &report.Repacked{Nodes: r.Nodes, PricePerHour: r.Price, FreshNodes: r.FreshNodes, FreshPricePerHour: r.FreshPrice, Unplaced: r.Unplaced}
}

// takenOver hands every worker node with a known price to a provisioner. Which one makes no difference,
// since the pods are planned against all.
func takenOver(situation moves.Situation) moves.Situation {
	i := slices.IndexFunc(situation.Snapshot.Pools, func(pool scheduler.Pool) bool { return pool.Provisioner.Replicas == nil })
	if i < 0 {
		return situation
	}
	heir, snapshot, prices := situation.Snapshot.Pools[i].Provisioner, *situation.Snapshot, map[*scheduler.Node]float64{}
	snapshot.Nodes = slices.Clone(snapshot.Nodes)
	for i, node := range snapshot.Nodes {
		_, controlPlane := node.Labels()["node-role.kubernetes.io/control-plane"]
		if price := situation.Price(node); price > 0 && node.Node != nil && !controlPlane {
			relabelled := *node.Node
			relabelled.Labels = labels.Merge(relabelled.Labels, nil)
			delete(relabelled.Labels, api.LabelNodePool)
			relabelled.Labels[heir.Label()] = heir.Name
			snapshot.Nodes[i] = scheduler.NewNode(scheduler.NodeInput{Node: &relabelled, Pods: node.Pods})
			prices[snapshot.Nodes[i]] = price
		}
	}
	situation.Snapshot, situation.Price = &snapshot, func(node *scheduler.Node) float64 { return prices[node] }
	situation.Facts = func(node *scheduler.Node) *lifecycle.Facts {
		if prices[node] == 0 {
			return nil
		}
		return &lifecycle.Facts{NodeInput: node.NodeInput, Provisioner: heir, Surroundings: &snapshot, Now: situation.Now}
	}
	return situation
}
