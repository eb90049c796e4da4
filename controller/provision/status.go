package provision

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/write"
)

// Reporter writes what the last plan says of requests and buffers into their status.
type Reporter struct {
	State  *state.State
	Write  *write.Writer
	Events *events.Recorder
}

// Report writes each status that differs. An object that has changed since the plan is left to the next, which its change brings about.
func (r *Reporter) Report(ctx context.Context) (time.Time, error) {
	var failures []error
	note := func(subject events.Subject, stored []v1.Condition, verdict v1.Condition, unmet bool, err error) {
		before := v1.FindCondition(stored, verdict.Type)
		switch {
		case apierrors.IsConflict(err) || errors.Is(err, write.ErrGone):
		case err != nil:
			failures = append(failures, err)
		case before != nil && before.Reason == verdict.Reason && !unmet:
		case unmet || verdict.Type == autoscalingv1.Failed || verdict.Type == autoscalingv1.CapacityRevoked:
			r.Events.Warn(subject, verdict.Reason, verdict.Message)
		default:
			r.Events.Decide(subject, verdict.Reason, verdict.Message)
		}
	}
	wanted := r.State.LastPlan().Wanted
	for _, request := range wanted.Requests {
		err := r.Write.RequestConditions(ctx, request.Request, request.Conditions)
		note(events.Custom(api.KindProvisioningRequest, request), request.Status.Conditions, request.Verdict, request.Unmet, err)
	}
	for _, buffer := range wanted.Buffers {
		err := r.Write.BufferStatus(ctx, buffer.Buffer, buffer.Wanted)
		note(events.Custom(api.KindCapacityBuffer, buffer), buffer.Status.Conditions, buffer.Verdict, buffer.Unmet, err)
	}
	return time.Time{}, errors.Join(failures...)
}
