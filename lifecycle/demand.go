package lifecycle

import (
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// Demand returns the pods to buy nodes for, given a snapshot whose Pending holds all that have no node:
// those that a scheduler gave up on, their twins that it has yet to try, and those on nodes that are
// being deleted.
func Demand(snapshot *scheduler.Snapshot, ours func(scheduler.NodeInput) bool) []*scheduler.Pod {
	refused := map[string]bool{}
	for _, pod := range snapshot.Pending {
		if pod.Unschedulable {
			refused[pod.SlotKey()] = true
		}
	}
	var demand []*scheduler.Pod
	for _, pod := range snapshot.Pending {
		if !pod.IsDaemon() && !pod.Gated() && (pod.Unschedulable || refused[pod.SlotKey()]) {
			demand = append(demand, pod)
		}
	}
	for _, node := range snapshot.Nodes {
		if Deleting(node.NodeInput) && ours(node.NodeInput) {
			demand = append(demand, Successors(node.Pods)...)
		}
	}
	return demand
}

// Floor returns the fewest nodes that a provisioner keeps.
func Floor(p *api.Provisioner) int {
	if p.Replicas != nil {
		return int(min(*p.Replicas, 1<<20))
	}
	return p.Settings.MinNodes
}

// TopUp returns the empty nodes that bring a provisioner's up by count, given that others are planned
// already and count against its limits.
func TopUp(snapshot *scheduler.Snapshot, planned []*scheduler.PlannedNode, pool api.Ref, count int, options scheduler.Options) []*scheduler.PlannedNode {
	if count <= 0 {
		return nil
	}
	with := *snapshot
	with.Nodes = slices.Clone(snapshot.Nodes)
	for _, node := range planned {
		claim := NewClaim(node, "planned:"+node.Name, "", time.Time{})
		with.Nodes = append(with.Nodes, scheduler.NewNode(scheduler.NodeInput{Claim: claim}))
	}
	return scheduler.PlanStatic(&with, pool, count, options)
}

// CountOf returns how many of the planned nodes are a provisioner's.
func CountOf(planned []*scheduler.PlannedNode, pool api.Ref) int {
	count := 0
	for _, node := range planned {
		if node.Provisioner.Ref == pool {
			count++
		}
	}
	return count
}
