package pools

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/queue"
)

const conditionValid = "ValidationSucceeded"

// ApplyOverlays puts the NodeOverlays into force, and writes their status.
func (r *Resolver) ApplyOverlays(ctx context.Context) (time.Time, error) {
	overlays := r.Cluster.NodeOverlays()
	changed, conflicts := r.State.ApplyOverlays()
	for _, ref := range changed {
		r.PoolChanged(ref)
	}
	var failures []error
	for _, o := range overlays {
		var reason, message string
		if o.Spec.Problem != "" {
			reason, message = "RuntimeValidation", o.Spec.Problem
		} else if winner := conflicts[o.Name]; winner != "" {
			reason, message = "Conflict", api.OverlayConflict(winner)
		}
		var status v1alpha1.NodeOverlayStatus
		for _, kind := range []string{conditionValid, v1.Ready} {
			condition := v1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: o.Generation}
			if reason != "" {
				condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, reason, message
			}
			status.Conditions = append(status.Conditions, *v1.FindCondition(v1.WithCondition(o.Status.Conditions, condition, r.Clock.Now()), kind))
		}
		if reason != "" {
			r.Events.Warn(events.Custom(api.KindNodeOverlay, o), reason, message)
		}
		if err := r.Write.OverlayStatus(ctx, o, status); !errors.Is(err, queue.ErrDone) {
			failures = append(failures, err)
		}
	}
	return time.Time{}, errors.Join(failures...)
}
