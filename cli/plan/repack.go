package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// repacked compares the pools' nodes with a fresh plan. Where they have none yet, it is the other
// worker nodes that they would take over from. It returns nil if there is nothing to compare.
func repacked(situation moves.Situation, plan *scheduler.Plan) *report.Repacked {
	if !ownsNodes(situation) {
		situation = takenOver(situation)
	}
	if !ownsNodes(situation) {
		return nil
	}
	r := moves.Repacked(carriedOut(situation, plan))
	return &report.Repacked{Nodes: r.Nodes, PricePerHour: r.Price, FreshNodes: r.FreshNodes, FreshPricePerHour: r.FreshPrice, Unplaced: r.Unplaced}
}

func ownsNodes(situation moves.Situation) bool {
	return slices.ContainsFunc(situation.Snapshot.Nodes, func(node *scheduler.Node) bool {
		facts := situation.Facts(node)
		return facts != nil && facts.Pool != nil
	})
}

// carriedOut adds the plan's nodes, and puts the pending pods in their places. Otherwise the room that
// waits for them would count as a saving.
func carriedOut(situation moves.Situation, plan *scheduler.Plan) moves.Situation {
	arriving := map[string][]*scheduler.Pod{}
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		arriving[placement.Node.Name] = append(arriving[placement.Node.Name], placement.Pods...)
	}
	snapshot, facts, prices := *situation.Snapshot, map[*scheduler.Node]*lifecycle.Facts{}, map[*scheduler.Node]float64{}
	snapshot.Nodes = nil
	add := func(input scheduler.NodeInput, pods []*scheduler.Pod, known *lifecycle.Facts, price float64) {
		// A pod that has a node is about to leave it, and is counted there.
		pending := slices.DeleteFunc(slices.Clone(pods), func(pod *scheduler.Pod) bool { return pod.NodeName != "" })
		input.Pods = slices.Concat(input.Pods, pending)
		node := scheduler.NewNode(input)
		snapshot.Nodes, facts[node], prices[node] = append(snapshot.Nodes, node), known, price
	}
	for _, node := range situation.Snapshot.Nodes {
		add(node.NodeInput, arriving[node.Name], situation.Facts(node), situation.Price(node))
	}
	for _, planned := range plan.Nodes {
		input := scheduler.NodeInput{Claim: lifecycle.NewClaim(planned, "planned:"+planned.Name, "", situation.Now)}
		add(input, planned.Pods, &lifecycle.Facts{NodeInput: input, Pool: planned.Pool, Cluster: &snapshot, Now: situation.Now}, planned.Price.BeforeCommitments())
	}
	situation.Snapshot = &snapshot
	situation.Facts = func(node *scheduler.Node) *lifecycle.Facts { return facts[node] }
	situation.Price = func(node *scheduler.Node) float64 { return prices[node] }
	return situation
}

// takenOver hands every worker node with a known price to a pool. Which one makes no difference,
// since the pods are planned against all.
func takenOver(situation moves.Situation) moves.Situation {
	i := slices.IndexFunc(situation.Snapshot.Pools, func(pool scheduler.Pool) bool { return pool.Spec.Replicas == nil })
	if i < 0 {
		return situation
	}
	heir, snapshot, prices := situation.Snapshot.Pools[i].Spec, *situation.Snapshot, map[*scheduler.Node]float64{}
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
		return &lifecycle.Facts{NodeInput: node.NodeInput, Pool: heir, Cluster: &snapshot, Now: situation.Now}
	}
	return situation
}
