package evict

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/pacing"
	"joiner.dev/joiner/scheduler"
)

// longestRetry bounds the pause after refusals, which doubles from --eviction-retry.
const longestRetry = time.Minute

// refusal is the API server's latest no to a pod's eviction or release.
type refusal struct {
	why   string
	pause time.Duration
	until time.Time
}

// refused returns why each pod that is not to be tried yet was refused.
func (e *Evictor) refused(now time.Time) map[types.UID]string {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	maps.DeleteFunc(e.refusals, func(_ types.UID, r refusal) bool { return now.Sub(r.until) > e.Options.DrainTimeout })
	pausing := map[types.UID]string{}
	for uid, r := range e.refusals {
		if now.Before(r.until) {
			pausing[uid] = r.why
		}
	}
	return pausing
}

// act sends a round's requests, and takes the pods that did not go out of it.
func (e *Evictor) act(ctx context.Context, round *pacing.Round) error {
	type request struct {
		pod  *scheduler.Pod
		send func(context.Context, *scheduler.Pod) error
	}
	var requests []request
	add := func(pods []*scheduler.Pod, send func(context.Context, *scheduler.Pod) error) {
		for _, pod := range pods {
			requests = append(requests, request{pod, send})
		}
	}
	add(round.Restore, e.Write.Restore)
	add(round.Release, func(ctx context.Context, pod *scheduler.Pod) error { return e.Write.Release(ctx, pod, e.Clock.Now()) })
	add(round.Evict, e.evict)
	failures := make([]error, len(requests))
	workqueue.ParallelizeUntil(ctx, e.Options.Workers, len(requests), func(i int) {
		failures[i] = e.note(requests[i].pod, requests[i].send(ctx, requests[i].pod))
	})
	for _, list := range []*[]*scheduler.Pod{&round.Evict, &round.Release} {
		*list = e.withoutRefused(round, *list)
	}
	return errors.Join(failures...)
}

// withoutRefused turns the pods whose request was just refused into waits.
func (e *Evictor) withoutRefused(round *pacing.Round, pods []*scheduler.Pod) (sent []*scheduler.Pod) {
	refused := e.refused(e.Clock.Now())
	for _, pod := range pods {
		if why, ok := refused[pod.UID]; ok {
			others := slices.DeleteFunc(round.Waits[pod.NodeName], func(wait pacing.Wait) bool { return wait.Pod == pod })
			round.Waits[pod.NodeName] = append(others, pacing.Wait{Pod: pod, For: pacing.Permission, Why: why})
		} else {
			sent = append(sent, pod)
		}
	}
	return sent
}

// evict reads the pod first, as it may have turned Ready or gained a protection. A precondition on its version
// cannot do that: an eviction that fails one has already spent the PodDisruptionBudget.
func (e *Evictor) evict(ctx context.Context, pod *scheduler.Pod) error {
	if err := e.Write.RefreshPod(ctx, pod); err != nil {
		return err
	}
	current := e.Cluster.Pod(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	if current == nil || current.DeletionTimestamp != nil || current.Ready && !pod.Ready || current.Released() != pod.Released() ||
		current.Protection(e.Clock.Now()).Holds() {
		return nil
	}
	err := e.Write.Evict(ctx, pod)
	if err == nil {
		e.Metrics.Evictions.WithLabelValues("evicted").Inc()
		var node scheduler.NodeInput
		if found := e.Cluster.NodeNamed(pod.NodeName); found != nil {
			node = found.NodeInput
		}
		e.Events.Evicted(pod, lifecycle.WhyDrained(node, pod.NodeName))
	} else if isRefusal(err) {
		e.Metrics.Evictions.WithLabelValues("refused").Inc()
	}
	return err
}

func isRefusal(err error) bool {
	return apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err) || write.Refused(err) && !apierrors.IsConflict(err)
}

// note remembers a request's failure, and returns it if the round is to be repeated for it.
func (e *Evictor) note(pod *scheduler.Pod, err error) error {
	if err == nil || errors.Is(err, write.ErrGone) {
		return nil
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if !apierrors.IsTooManyRequests(err) && !write.Refused(err) {
		e.unanswered = append(e.unanswered, pod)
	}
	if !isRefusal(err) {
		return err
	}
	pause := max(e.Options.EvictionRetry, min(2*e.refusals[pod.UID].pause, longestRetry))
	e.refusals[pod.UID] = refusal{err.Error(), pause, e.Clock.Now().Add(pause)}
	return nil
}

// refreshUnanswered must succeed before a round, which could otherwise count on a pod that has gone.
func (e *Evictor) refreshUnanswered(ctx context.Context) error {
	for ; len(e.unanswered) > 0; e.unanswered = e.unanswered[1:] {
		if err := e.Write.RefreshPod(ctx, e.unanswered[0]); err != nil && !errors.Is(err, write.ErrGone) {
			return err
		}
	}
	return nil
}
