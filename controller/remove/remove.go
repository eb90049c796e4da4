// Package remove starts the termination of a node, for every part of the controller that decides on one.
package remove

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Func deletes a node's claim, or its Node if it has none. The node workers do the rest.
type Func func(ctx context.Context, node scheduler.NodeInput, reason, message string) error

// New returns a Func that also says and counts why.
func New(writer *write.Writer, recorder *events.Recorder, m *metrics.Metrics) Func {
	return func(ctx context.Context, node scheduler.NodeInput, reason, message string) (err error) {
		if node.Claim != nil {
			err = writer.DeleteClaim(ctx, node.Claim)
		} else {
			err = deleteUnclaimed(ctx, writer, node.Node)
		}
		if err == nil {
			recorder.Decide(events.Node(node), reason, "Removing: "+message)
			m.NodeRemoved(node, reason)
		}
		return err
	}
}

// deleteUnclaimed adds the finalizer first: nothing else would hold the Node for its drain.
func deleteUnclaimed(ctx context.Context, writer *write.Writer, node *corev1.Node) error {
	changes := lifecycle.Changes{Node: lifecycle.Edit{AddFinalizer: node.DeletionTimestamp == nil}}
	if _, err := writer.Node(ctx, node, changes.ApplyToNode(node)); err != nil {
		return err
	}
	return writer.DeleteNode(ctx, node)
}
