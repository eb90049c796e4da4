package collect

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/lifecycle"
)

// HandleNotice removes the node whose machine the cloud is about to take. Its pods count as pending
// from then on, so their new node is launched while this one drains.
func (c *Collector) HandleNotice(ctx context.Context, notice cloud.Notice) error {
	// A notice that fails comes again, but a spot warning has no time for that.
	const conflicts = 3
	for try := 0; ; try++ {
		err := c.handle(ctx, notice)
		if errors.Is(err, queue.ErrDone) {
			return nil
		}
		if !apierrors.IsConflict(err) || try == conflicts {
			return err
		}
	}
}

func (c *Collector) handle(ctx context.Context, notice cloud.Notice) error {
	node := c.Cluster.NodeOfMachine(c.Cluster.ProviderID(notice.MachineID))
	if node == nil || !c.State.Ours(node.NodeInput) || lifecycle.Disowned(node.NodeInput) {
		return nil
	}
	if labels := node.Labels(); notice.Kind == cloud.SpotInterruption && labels[corev1.LabelInstanceTypeStable] != "" {
		c.State.Outage(cloud.Failure{
			Kind: cloud.OutOfStock, InstanceType: labels[corev1.LabelInstanceTypeStable], Zone: labels[corev1.LabelTopologyZone],
			CapacityType: api.Spot, Message: "the cloud is taking such spot machines back",
		})
	}
	deadline := notice.Deadline
	if notice.Kind == cloud.Stopping && deadline.IsZero() {
		deadline = c.Clock.Now()
	}
	message := "the cloud has announced that the machine will go"
	if notice.Kind == cloud.Impaired {
		message = "the machine fails the cloud's status checks"
	}
	err := c.removeBy(ctx, node, deadline, string(notice.Kind), message)
	if err == nil && !lifecycle.Deleting(node.NodeInput) {
		c.Metrics.NoticeHandled(notice.Kind)
	}
	return err
}
