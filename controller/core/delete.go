package core

import (
	"context"
	"errors"
	"time"

	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/scheduler"
)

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
