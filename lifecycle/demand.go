package lifecycle

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// Demand returns the pods to buy nodes for, given a snapshot whose Pending holds all that have no node:
// those that a scheduler gave up on, equal pods that it has yet to try, the rest of their gangs, and those on nodes
// that are being drained. Pods for which it has chosen a node are among them, so that they keep their room there.
func Demand(snapshot *scheduler.Snapshot, ours func(scheduler.NodeInput) bool) []*scheduler.Pod {
	gangOf := func(pod *scheduler.Pod) string {
		if gang := snapshot.GangOf(pod); gang != nil {
			return gang.String()
		}
		return ""
	}
	refused := sync.OnceValue(func() map[string]bool {
		keys := map[string]bool{}
		for _, pod := range snapshot.Pending {
			if pod.Unschedulable {
				keys[pod.SlotKey()], keys[gangOf(pod)] = true, true
			}
		}
		delete(keys, "")
		return keys
	})
	demand := make([]*scheduler.Pod, 0, len(snapshot.Pending))
	for _, pod := range snapshot.Pending {
		if !pod.IsDaemon() && !pod.ForFargate && (pod.Unschedulable || !pod.Gated() && (refused()[pod.SlotKey()] || refused()[gangOf(pod)] || hasChosenNode(snapshot, pod))) {
			demand = append(demand, pod)
		}
	}
	for _, node := range snapshot.Nodes {
		if BuysForPods(node.NodeInput) && ours(node.NodeInput) {
			demand = append(demand, Successors(node.Pods)...)
		}
	}
	return demand
}

// hasChosenNode reports whether kube-scheduler has picked the pod's node, and waits for a volume or a preemption.
// Before Kubernetes 1.35, only the claim says for which node a volume is being made.
func hasChosenNode(snapshot *scheduler.Snapshot, pod *scheduler.Pod) bool {
	return pod.NominatedNodeName != "" || slices.ContainsFunc(pod.Claims, func(name string) bool {
		claim := snapshot.VolumeClaims[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
		return claim != nil && claim.Spec.VolumeName == "" && claim.Annotations[volume.AnnSelectedNode] != ""
	})
}

// Floor returns the fewest nodes that a pool keeps.
func Floor(p *api.Pool) int {
	if p.Replicas != nil {
		return int(min(*p.Replicas, 1<<20))
	}
	return p.Settings.MinNodes
}

// TopUp returns the empty nodes that add count nodes to a pool. The nodes that are planned
// already count against its limits.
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

// CountOf returns how many of the planned nodes are a pool's.
func CountOf(planned []*scheduler.PlannedNode, pool api.Ref) int {
	count := 0
	for _, node := range planned {
		if node.Pool.Ref == pool {
			count++
		}
	}
	return count
}

// BuysForPods reports whether nodes are bought for the pods of a draining node that find no place. A move that
// is only there to save money is called off instead.
func BuysForPods(node scheduler.NodeInput) bool {
	move, _ := MoveOf(node)
	return Deleting(node) || move.Phase == api.Draining && move.Cause != api.Underutilized && move.Cause != api.Empty
}
