// Package remove starts the termination of a node, for every part of the controller that decides on one.
package remove

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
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
			recorder.Decide(events.Node(node), reason, "Removing: "+message+origin(node))
			if node.Node != nil && node.Claim != nil {
				recorder.Mention(events.Custom(api.KindNodeClaim, node.Claim), corev1.EventTypeNormal, reason, "Removing its Node "+node.Node.Name+": "+message)
			}
			m.NodeRemoved(node, reason)
		}
		return err
	}
}

// origin says where a Node came from, since its claim will soon be gone and its launch's event may be already.
func origin(node scheduler.NodeInput) string {
	if node.Node == nil || node.Claim == nil {
		return ""
	}
	labels := node.Claim.Labels
	return strings.TrimSpace(fmt.Sprintf(". It is the NodeClaim %s, %s (%s, %s), bought at %s %s", node.Claim.Name,
		labels[corev1.LabelInstanceTypeStable], labels[api.LabelCapacityType], labels[corev1.LabelTopologyZone], api.EncodeTime(node.Claim.CreationTimestamp.Time), node.Claim.Annotations[api.AnnotationPurpose]))
}

// deleteUnclaimed adds the finalizer first: nothing else would hold the Node for its drain.
func deleteUnclaimed(ctx context.Context, writer *write.Writer, node *corev1.Node) error {
	changes := lifecycle.Changes{Node: lifecycle.Edit{AddFinalizer: node.DeletionTimestamp == nil}}
	if _, err := writer.Node(ctx, node, changes.ApplyToNode(node)); err != nil {
		return err
	}
	return writer.DeleteNode(ctx, node)
}
