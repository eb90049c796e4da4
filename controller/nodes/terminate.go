package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/launch"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// terminate takes a node that is being deleted through its last steps: cordon, drain, wait for volumes,
// end the machine, drop the finalizers. Each is derived from what is stored, so any may be repeated.
func (r *Reconciler) terminate(ctx context.Context, facts *lifecycle.Facts, m *memory) (time.Time, error) {
	if facts.Claim == nil && !slices.Contains(facts.Node.Finalizers, api.Finalizer) || facts.Claim != nil && launch.OutcomeUnknown(facts.Claim) {
		return time.Time{}, nil
	}
	if err := r.patch(ctx, facts, lifecycle.Evaluate(facts)); err != nil {
		return time.Time{}, err
	}
	if facts.Node != nil && facts.Node.DeletionTimestamp == nil {
		return facts.Now.Add(recheck), r.Write.DeleteNode(ctx, facts.Node)
	}
	if facts.Claim != nil && facts.Claim.DeletionTimestamp == nil {
		return facts.Now.Add(recheck), r.Write.DeleteClaim(ctx, facts.Claim)
	}
	if facts.Node != nil && !m.terminated {
		if next, drained, err := r.drain(ctx, facts); !drained {
			return next, err
		}
		if next, err := r.awaitVolumes(ctx, facts); !next.IsZero() || err != nil {
			return next, err
		}
	}
	if ended, err := r.endMachine(ctx, facts, m); !ended {
		return facts.Now.Add(recheck), err
	}
	return time.Time{}, r.dropFinalizers(ctx, facts)
}

// drain waits for the evictor, and deletes the pods that would otherwise outlast the deadline.
func (r *Reconciler) drain(ctx context.Context, facts *lifecycle.Facts) (next time.Time, drained bool, err error) {
	deadline := facts.Deadline()
	step := lifecycle.Drain(facts.Pods, deadline, facts.Now)
	if facts.NeverRan() && len(step.Protected) == 0 && len(lifecycle.Successors(facts.Pods)) == 0 {
		return time.Time{}, true, nil
	}
	if err := r.deletePods(ctx, facts, step.Delete, deadline); err != nil {
		return step.Next, false, err
	}
	switch overdue := !deadline.IsZero() && !facts.Now.Before(deadline); {
	case !step.Done:
		return step.Next, false, nil
	case !overdue && !r.MayStop(facts.NodeInput):
		return lifecycle.Sooner(step.Next, facts.Now.Add(recheck)), false, nil
	}
	return r.confirmDrained(ctx, facts, deadline)
}

// deletePods deletes pods past their PDBs and protections, giving each what time is left until the deadline.
func (r *Reconciler) deletePods(ctx context.Context, facts *lifecycle.Facts, pods []*scheduler.Pod, deadline time.Time) (err error) {
	for _, pod := range pods {
		switch failure := r.Write.DeletePod(ctx, pod, min(pod.GracePeriod, deadline.Sub(r.Clock.Now()))); {
		case failure == nil:
			r.Metrics.Evictions.WithLabelValues("deleted").Inc()
			r.Events.Evicted(pod, fmt.Sprintf("%s. It must be gone by %s, so no PodDisruptionBudget or annotation could keep the pod",
				lifecycle.WhyDrained(facts.NodeInput, pod.NodeName), api.EncodeTime(deadline)))
		case !errors.Is(failure, write.ErrGone):
			err = failure
		}
	}
	return err
}

// confirmDrained asks the API server, as a pod may have come just before the taint and the watch be late.
func (r *Reconciler) confirmDrained(ctx context.Context, facts *lifecycle.Facts, deadline time.Time) (time.Time, bool, error) {
	live, err := r.Write.LivePods(ctx, facts.Node.Name)
	if err != nil || !lifecycle.Drain(live, deadline, facts.Now).Done {
		return facts.Now.Add(recheck), false, err
	}
	facts.Pods = live
	return time.Time{}, true, nil
}

// awaitVolumes returns until when to wait for volumes to detach, or zero. A machine that ends with one
// attached keeps it from the pod's successor for minutes.
func (r *Reconciler) awaitVolumes(ctx context.Context, facts *lifecycle.Facts) (time.Time, error) {
	if !facts.Detaching() {
		return time.Time{}, nil
	}
	since, stamped := api.StoredTime(facts.Node.Annotations, api.AnnotationDrained)
	if !stamped {
		since = facts.Now
		stamp := lifecycle.Edit{Annotations: map[string]string{api.AnnotationDrained: api.EncodeTime(since)}}
		if err := r.patch(ctx, facts, lifecycle.Changes{Node: stamp}); err != nil {
			return time.Time{}, err
		}
	}
	if until := lifecycle.Sooner(since.Add(facts.VolumeDetachTimeout), facts.Deadline()); facts.Now.Before(until) {
		return until, nil
	}
	r.Events.Warn(events.Node(facts.NodeInput), "VolumeStillAttached", "Terminating the machine although a volume has not detached")
	return time.Time{}, nil
}

// endMachine reports whether the finalizers may go.
func (r *Reconciler) endMachine(ctx context.Context, facts *lifecycle.Facts, m *memory) (bool, error) {
	providerID := lifecycle.ProviderID(facts.NodeInput)
	if providerID == "" || !r.holdsMachine(facts) {
		return true, nil
	}
	var err error
	if facts.Claim == nil || m.terminated {
		// Only the machine's own tags can show that a Node without a claim speaks of one of ours.
		_, err = r.Cloud.Machine(ctx, providerID)
	}
	if err == nil && !m.terminated {
		err = r.Cloud.Terminate(ctx, providerID)
	}
	switch {
	case err == nil:
		m.terminated = true
		return !facts.MayStillRun(), nil
	case errors.Is(err, cloud.ErrTerminated), errors.Is(err, cloud.ErrForeign):
		return true, nil
	case errors.Is(err, cloud.ErrNotFound):
		// Stored times are rounded down to the second.
		lag := r.Cloud.Traits().ReadLag
		return lag == 0 || facts.Now.Sub(launchedAt(facts)) >= lag+time.Second, nil
	default:
		return false, fmt.Errorf("terminating %s: %w", providerID, err)
	}
}

func launchedAt(facts *lifecycle.Facts) time.Time {
	if facts.Claim != nil {
		if at, launched := facts.Claim.Since(v1.Launched); launched {
			return at
		}
	}
	return lifecycle.Born(facts.NodeInput)
}

func (r *Reconciler) dropFinalizers(ctx context.Context, facts *lifecycle.Facts) error {
	without := func(finalizers []string) []string {
		return slices.DeleteFunc(slices.Clone(finalizers), func(name string) bool { return name == api.Finalizer })
	}
	if facts.Node != nil {
		released := *facts.Node
		released.Finalizers = without(released.Finalizers)
		if _, err := r.Write.Node(ctx, facts.Node, &released); err != nil && !errors.Is(err, write.ErrGone) {
			return err
		}
		if slices.Contains(facts.Node.Finalizers, api.Finalizer) {
			r.Metrics.NodeTerminated(facts.NodeInput, facts.Now)
		}
	}
	if facts.Claim == nil {
		return nil
	}
	released := *facts.Claim
	released.Finalizers = without(released.Finalizers)
	_, err := r.Write.Claim(ctx, facts.Claim, &released)
	if err == nil && slices.Contains(facts.Claim.Finalizers, api.Finalizer) {
		r.Metrics.ClaimTerminated(facts.Claim)
	}
	return err
}
