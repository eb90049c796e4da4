package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
)

// callTimeout bounds one call to the cloud, its retries and its waits for a rate limiter included.
const callTimeout = 2 * time.Minute

// launch makes a new attempt for equal claims.
func (l *Launcher) launch(ctx context.Context, claims []*v1.NodeClaim) error {
	first := claims[0]
	ref, _ := api.Owner(first.Labels)
	order, ordered := api.Stored[api.Order](first.Annotations, api.AnnotationOrder)
	if !ordered || len(order.Choices) == 0 {
		return l.abandon(ctx, claims, "NotPlanned", "Joiner did not plan this claim, so its pods are planned anew")
	}
	pool := l.State.LastResolved(ref)
	if pool == nil {
		return fmt.Errorf("%s is not resolved", ref)
	}
	if err := l.awaitTurn(ctx, len(claims)); err != nil {
		return err
	}
	overlaid := map[string]corev1.ResourceList{}
	for _, choice := range order.Choices {
		if t := pool.Template.Types[choice.InstanceType]; t != nil && t.Overlaid != nil {
			overlaid[t.Name] = t.Overlaid
		}
	}
	request, err := l.Cloud.Prepare(ctx, cloud.LaunchSpec{
		Pool: pool.Spec, Choices: order.Choices, Labels: first.Labels, Requests: first.Spec.Resources.Requests, Overlaid: overlaid,
		Taints: slices.Concat(first.Spec.Taints, first.Spec.StartupTaints, []corev1.Taint{lifecycle.NoSchedule(api.TaintNotReady)}),
	})
	if problem, ok := errors.AsType[*cloud.ConfigError](err); ok {
		l.State.Failed(ref, first.CreationTimestamp.Time, problem.Reason, problem.Message)
		return l.abandon(ctx, claims, string(cloud.Refused), problem.Message)
	} else if err != nil {
		l.warn(claims, err)
		return fmt.Errorf("preparing: %w", err)
	}
	if claims = l.stillWanted(claims); len(claims) == 0 {
		return nil
	}
	last, _ := stored(first)
	launch := api.Launch{
		ID: strings.ToLower(rand.Text()), Attempt: last.Attempt + 1, Started: l.Clock.Now(), Claims: namesOf(claims), Request: request,
	}
	for _, claim := range claims {
		stamped := *claim
		stamped.Annotations = maps.Clone(claim.Annotations)
		stamped.Annotations[api.AnnotationLaunch] = api.Encode(launch)
		if _, err := l.Write.Claim(ctx, claim, &stamped); err != nil {
			l.markAnswered(claims, launch.ID) // No call was made.
			return err
		}
	}
	return l.call(ctx, launch)
}

func (l *Launcher) awaitTurn(ctx context.Context, machines int) error {
	now := l.Clock.Now()
	delay := l.limiter.ReserveN(now, machines).DelayFrom(now)
	if delay == 0 {
		return nil
	}
	timer := l.Clock.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stillWanted returns the latest versions of those claims that have not been deleted or launched.
func (l *Launcher) stillWanted(claims []*v1.NodeClaim) []*v1.NodeClaim {
	var wanted []*v1.NodeClaim
	for _, claim := range claims {
		current := l.Cluster.Claim(claim.Name)
		if current != nil && current.DeletionTimestamp == nil && current.Status.ProviderID == "" &&
			current.Annotations[api.AnnotationLaunch] == claim.Annotations[api.AnnotationLaunch] {
			wanted = append(wanted, current)
		}
	}
	return wanted
}

// resume takes up a launch whose outcome is not known.
func (l *Launcher) resume(ctx context.Context, launch api.Launch) error {
	void := false
	for _, name := range launch.Claims {
		if claim := l.Cluster.Claim(name); claim != nil {
			if err := l.Write.RefreshClaim(ctx, claim); err != nil && !errors.Is(err, write.ErrGone) {
				return err
			}
		}
		if claim := l.Cluster.Claim(name); claim != nil {
			carried, launching := stored(claim)
			void = void || launching && carried.ID != launch.ID || !launching && claim.Status.ProviderID == ""
		}
	}
	if void {
		l.markAnswered(l.waiting(launch), launch.ID)
		return nil
	}
	return l.call(ctx, launch)
}

// waiting returns the claims that still wait for a launch's machines, those being deleted last.
func (l *Launcher) waiting(launch api.Launch) []*v1.NodeClaim {
	var live, deleted []*v1.NodeClaim
	for _, name := range launch.Claims {
		claim := l.Cluster.Claim(name)
		if claim == nil || claim.Status.ProviderID != "" {
			continue
		}
		if carried, _ := stored(claim); carried.ID != launch.ID {
			continue
		}
		if claim.DeletionTimestamp == nil {
			live = append(live, claim)
		} else {
			deleted = append(deleted, claim)
		}
	}
	return append(live, deleted...)
}

func (l *Launcher) call(ctx context.Context, launch api.Launch) error {
	outcome, err := l.outcome(ctx, launch)
	if err != nil {
		l.warn(l.waiting(launch), err)
		return err
	}
	return l.recordOutcome(ctx, launch, outcome)
}

// outcome repeats a launch for as long as its claims can live. After that the cloud may have forgotten
// the ID and nobody wants new machines, so it looks for their tag instead.
func (l *Launcher) outcome(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	now, lastCall := l.Clock.Now(), launch.Started.Add(l.Options.LivenessTimeout)
	// Claims record a launch in order, before it is made. If the last has gone, only a machine shows that all did.
	recorded := len(launch.Claims) > 0 && l.Cluster.Claim(launch.Claims[len(launch.Claims)-1]) != nil
	var machines []cloud.Machine
	if !recorded || !now.Before(lastCall) {
		listed, err := l.Cloud.Machines(ctx)
		if err != nil {
			return cloud.Outcome{}, err
		}
		machines = slices.DeleteFunc(slices.Clone(listed), func(m cloud.Machine) bool { return m.LaunchID != launch.ID })
	}
	if now.Before(lastCall) && (recorded || len(machines) > 0) {
		return l.Cloud.Launch(ctx, launch)
	}
	if sure := lastCall.Add(callTimeout + l.Cloud.Traits().ReadLag); len(machines) < len(launch.Claims) && now.Before(sure) {
		return cloud.Outcome{}, fmt.Errorf("the launch got no answer, and its machines may show until %s", api.EncodeTime(sure))
	}
	return cloud.Outcome{Machines: machines, Failures: []cloud.Failure{{Kind: cloud.Transient, Message: "the launch got no answer"}}}, nil
}

func (l *Launcher) warn(claims []*v1.NodeClaim, err error) {
	for _, claim := range claims {
		if !errors.Is(err, context.Canceled) {
			l.Events.Mention(events.Custom(api.KindNodeClaim, claim), corev1.EventTypeWarning, "LaunchError", err.Error())
		}
	}
}
