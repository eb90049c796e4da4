package core

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/scheduler"
)

// Evict evicts pods from a node, and returns how many have gone. A PDB's refusal is no error.
func (e *Env) Evict(ctx context.Context, node scheduler.NodeInput, pods []*scheduler.Pod) (gone int, err error) {
	for _, pod := range pods {
		switch failure := e.Write.Evict(ctx, pod); {
		case failure == nil:
			e.Metrics.Evictions.WithLabelValues("evicted").Inc()
			gone++
		case errors.Is(failure, write.ErrGone):
			gone++
		case apierrors.IsTooManyRequests(failure), apierrors.IsInternalError(failure), apierrors.IsForbidden(failure):
			e.Metrics.Evictions.WithLabelValues("refused").Inc()
			e.Events.Warn(events.Node(node), "DrainBlocked", failure.Error())
		default:
			err = failure
		}
	}
	return gone, err
}

// DeletePods deletes pods past their PDBs and protections, giving each what time is left until the deadline.
func (e *Env) DeletePods(ctx context.Context, pods []*scheduler.Pod, deadline time.Time) (err error) {
	for _, pod := range pods {
		switch failure := e.Write.DeletePod(ctx, pod, min(pod.GracePeriod, deadline.Sub(e.Clock.Now()))); {
		case failure == nil:
			e.Metrics.Evictions.WithLabelValues("deleted").Inc()
		case !errors.Is(failure, write.ErrGone):
			err = failure
		}
	}
	return err
}
