package moves

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Receive returns the receipt of a node whose newest moved pod was made at a time, and whether the stored
// one is out of date.
func Receive(node *scheduler.Node, newest time.Time) (receipt api.Receipt, outdated bool) {
	stored, _ := receiptOf(node)
	receipt = api.Receipt{At: stored.At, Load: loadOf(node)}
	if newest.After(stored.At) {
		receipt.At = newest.UTC()
		return receipt, true
	}
	return receipt, !covers(stored.Load, receipt.Load, 1)
}

func receiptOf(node *scheduler.Node) (api.Receipt, bool) {
	return api.Stored[api.Receipt](node.Node.Annotations, api.AnnotationReceived)
}

// loadOf leaves out the pods that are ending, as some still are when a move follows a scale-down.
func loadOf(node *scheduler.Node) corev1.ResourceList {
	load := scheduler.RequestsOf(lifecycle.Workloads(node.Pods))
	delete(load, corev1.ResourcePods)
	return load
}

// asMoved reports whether a node took moved pods and has lost next to no load since. kube-scheduler sends
// moved pods to the emptiest nodes, which they must not keep alive.
func asMoved(node *scheduler.Node) bool {
	const keptShare, nearlyEmpty = 0.95, 0.25
	receipt, ok := receiptOf(node)
	if !ok {
		return false
	}
	// Unlike loadOf this counts pods, by which a node may be full.
	load, used := scheduler.RequestsOf(lifecycle.Workloads(node.Pods)), asBought(node)
	for name, amount := range load {
		room := node.Node.Status.Allocatable[name]
		used = used || amount.AsApproximateFloat64() > nearlyEmpty*room.AsApproximateFloat64()
	}
	return used && covers(load, receipt.Load, keptShare)
}

// asBought reports whether a node still runs all that it was bought for.
func asBought(node *scheduler.Node) bool {
	if node.Claim == nil || len(node.Claim.Spec.Resources.Requests) == 0 {
		return false
	}
	bought, requests := node.Claim.Spec.Resources.Requests, node.Requests()
	return requests.Cpu().Cmp(*bought.Cpu()) >= 0 && requests.Memory().Cmp(*bought.Memory()) >= 0
}

// covers reports whether a load has a share of each resource of another.
func covers(load, other corev1.ResourceList, share float64) bool {
	for name, wanted := range other {
		if has := load[name]; float64(has.MilliValue()) < share*float64(wanted.MilliValue()) {
			return false
		}
	}
	return true
}
