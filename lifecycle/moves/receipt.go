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
	return receipt, !covers(stored.Load, receipt.Load)
}

func receiptOf(node *scheduler.Node) (api.Receipt, bool) {
	return api.Stored[api.Receipt](node.Node.Annotations, api.AnnotationReceived)
}

// loadOf leaves out the pods that are ending, as some still are when a move follows a scale-down.
func loadOf(node *scheduler.Node) corev1.ResourceList {
	requests := scheduler.RequestsOf(lifecycle.Workloads(node.Pods))
	return corev1.ResourceList{corev1.ResourceCPU: *requests.Cpu(), corev1.ResourceMemory: *requests.Memory()}
}

// asMoved reports whether a node took moved pods and has lost no load since.
func asMoved(node *scheduler.Node) bool {
	receipt, ok := receiptOf(node)
	return ok && covers(loadOf(node), receipt.Load)
}

// asBought reports whether a node still runs all that it was bought for.
func asBought(node *scheduler.Node) bool {
	return node.Claim != nil && len(node.Claim.Spec.Resources.Requests) > 0 && covers(node.Requests(), node.Claim.Spec.Resources.Requests)
}

func covers(load, other corev1.ResourceList) bool {
	return load.Cpu().Cmp(*other.Cpu()) >= 0 && load.Memory().Cmp(*other.Memory()) >= 0
}
