package disrupt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// drain evicts the workloads' pods, and deletes each node that has none left. A Node cannot be undeleted,
// so that comes last: up to then a blocked drain can still be called off.
func (d *Disruptor) drain(ctx context.Context, u *underway) (time.Time, error) {
	now := d.Clock.Now()
	d.beginDrain(u)
	var failures []error
	var due []*scheduler.Pod
	for _, node := range u.staying {
		facts := d.facts(node)
		if facts == nil {
			continue
		}
		step := lifecycle.Drain(node.Pods, time.Time{}, now)
		remove := step.WorkloadsGone
		if !remove && moves.Forced(facts, u.Cause) {
			// The node's termination does the evicting, up to its deadline.
			waiting, err := d.surgeAll(ctx, u, step.Evict)
			if failures = append(failures, err); waiting && now.Sub(u.Since) < d.Options.SurgeWait {
				continue
			}
			remove = true
		}
		switch {
		case remove:
			failures = append(failures, d.Remove(ctx, node.NodeInput, string(u.Cause), "the node is "+strings.ToLower(string(u.Cause))))
		case u.Cause == api.Empty:
			return d.callOff(ctx, u, node.Name+" is no longer empty")
		default:
			due = append(due, step.Evict...)
		}
	}
	if len(due) > 0 && !now.Before(u.nextEviction) {
		problem, err := d.evict(ctx, u, due)
		if failures = append(failures, err); problem != "" {
			d.halt(u.nodes, u.Cause, problem)
			return d.callOff(ctx, u, problem)
		}
	}
	return now.Add(min(poll, d.Options.EvictionRetry)), errors.Join(failures...)
}

func (d *Disruptor) beginDrain(u *underway) {
	if u.draining != nil {
		return
	}
	u.draining, u.pools, u.lastEviction = new(u.Move), poolsOf(u.nodes), d.Clock.Now()
	if len(u.Moved) > 0 || u.Cause == api.Underutilized {
		d.follow(u.ID, func(f *followUp) { f.Move, f.pools = u.Move, u.pools })
	}
}

// surgeAll begins the surges that some pods ask for, and reports whether any is still worth waiting for.
func (d *Disruptor) surgeAll(ctx context.Context, u *underway, pods []*scheduler.Pod) (waiting bool, err error) {
	if now := d.Clock.Now(); !slices.ContainsFunc(pods, lifecycle.WantsSurge) || now.Sub(u.Since) >= d.Options.SurgeWait {
		return false, nil
	}
	for _, pod := range pods {
		free, problem, failure := d.surge(ctx, pod)
		waiting, err = waiting || !free && problem == "", errors.Join(err, failure)
	}
	return waiting, err
}

// evict asks for pods to go, in the order in which the move was rehearsed. It returns why the move must
// be called off, or "".
func (d *Disruptor) evict(ctx context.Context, u *underway, pods []*scheduler.Pod) (problem string, err error) {
	slices.SortFunc(pods, scheduler.LargestFirst)
	left := len(pods)
	for _, pod := range pods {
		free, problem, failure := d.surge(ctx, pod)
		if err = errors.Join(err, failure); problem != "" {
			return problem, err
		}
		node := d.Cluster.NodeNamed(pod.NodeName)
		if !free || node == nil {
			continue
		}
		gone, failure := d.Evict(ctx, node.NodeInput, []*scheduler.Pod{pod})
		if left, err = left-gone, errors.Join(err, failure); gone > 0 && lifecycle.WantsSurge(pod) {
			err = errors.Join(err, d.endSurges(ctx))
		}
	}
	now := d.Clock.Now()
	if left < len(pods) {
		u.lastEviction = now
	}
	if left > 0 {
		u.nextEviction = now.Add(d.Options.EvictionRetry)
	}
	if now.Sub(u.lastEviction) >= d.Options.DrainTimeout {
		problem = fmt.Sprintf("no pod could be evicted for %s", d.Options.DrainTimeout)
	}
	return problem, err
}

// finish opens the replacements once the successors that they wait for exist: kube-scheduler would spread
// those over them. It is also the last step of a move that was called off.
func (d *Disruptor) finish(ctx context.Context, u *underway) (time.Time, error) {
	now := d.Clock.Now()
	if u.Phase == api.Draining {
		d.beginDrain(u)
	}
	if u.draining != nil && len(u.draining.Moved) > 0 && u.calledOff == "" && !u.ended {
		if u.drained.IsZero() {
			u.drained = now
			d.follow(u.ID, func(f *followUp) { f.drained = true })
		}
		c := count(*u.draining, d.Cluster.Snapshot())
		if err := d.coolDown(ctx, c); err != nil {
			return time.Time{}, err
		}
		occupied := slices.ContainsFunc(u.nodes, func(node *scheduler.Node) bool {
			occupied, _ := lifecycle.Occupied(node.Pods, now)
			return occupied
		})
		if waited := now.Sub(u.drained); c.unmade > 0 && len(u.replacements) > 0 &&
			(waited < d.Options.BindHold || occupied && waited < d.Options.DrainTimeout) {
			return now.Add(successorPoll), nil
		}
	}
	for _, node := range u.replacements {
		if informers.IsDraft(node.Claim) {
			return now.Add(poll), nil
		}
		changes := lifecycle.Changes{Claim: lifecycle.Edit{DropAnnotations: []string{api.AnnotationMove}}}
		if _, err := d.Write.Claim(ctx, node.Claim, changes.ApplyToClaim(&lifecycle.Facts{NodeInput: node.NodeInput})); err != nil {
			return time.Time{}, err
		}
	}
	d.end(u)
	return time.Time{}, nil
}

// successorPoll is short, as a successor without a slot must find the replacements open before a batch closes.
const successorPoll = 250 * time.Millisecond

func (d *Disruptor) end(u *underway) {
	if len(u.nodes) > 0 && u.draining != nil {
		// Its nodes wake the move until they have gone, and it must not end twice.
		d.Queues.Moves.AddAfter(u.ID, d.Options.DisruptionInterval)
	} else {
		d.setProgress(u.ID, nil)
	}
	if u.draining == nil || u.ended {
		return
	}
	u.ended = true
	d.mutex.Lock()
	if f, followed := d.followUps[u.ID]; followed {
		f.ended, f.finished = d.Clock.Now(), u.calledOff == ""
		d.followUps[u.ID] = f
	}
	d.mutex.Unlock()
	if cause := u.draining.Cause; u.calledOff == "" {
		d.Metrics.Moves.WithLabelValues(string(cause), "finished").Inc()
		// A consolidation has yet to be judged.
		if cause != api.Underutilized {
			d.resume(u.pools, cause)
		}
	}
	d.Queues.Disrupt.KickAfter(poll)
}

// callOff deletes the replacements that no pod has come to, and lifts the taints.
func (d *Disruptor) callOff(ctx context.Context, u *underway, why string) (time.Time, error) {
	if u.calledOff == "" {
		u.calledOff = why
		d.Metrics.Moves.WithLabelValues(string(u.Cause), "called_off").Inc()
		d.Events.Warn(events.Node(u.staying[0].NodeInput), "DisruptionCalledOff", fmt.Sprintf("Keeping %s: %s", strings.Join(u.Nodes, ", "), why))
	}
	for _, node := range u.replacements {
		if informers.IsDraft(node.Claim) {
			return d.Clock.Now().Add(poll), nil
		}
		occupied, _ := lifecycle.Occupied(node.Pods, d.Clock.Now())
		if occupied || lifecycle.Deleting(node.NodeInput) || d.evictedSome(u) {
			continue
		}
		if err := d.Remove(ctx, node.NodeInput, "CalledOff", "the move that it was bought for is called off"); err != nil && !errors.Is(err, write.ErrGone) {
			return time.Time{}, err
		}
	}
	lift := lifecycle.Changes{RemoveTaints: []string{api.TaintDisrupted}, Node: lifecycle.Edit{DropAnnotations: []string{api.AnnotationMove}}}
	for _, node := range u.staying {
		if err := d.patch(ctx, node, lift); err != nil {
			return time.Time{}, err
		}
	}
	d.Queues.Disrupt.KickAfter(poll)
	return d.Clock.Now(), nil
}

// evictedSome reports whether one of the move's nodes is gone or going, so that its pods need the replacements.
func (d *Disruptor) evictedSome(u *underway) bool {
	return len(u.staying) < len(u.Nodes) && u.Phase == api.Draining
}
