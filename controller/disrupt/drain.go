package disrupt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/api"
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
		// A drain overlooks the pods that tolerate its taint.
		if occupied, _ := lifecycle.Occupied(node.Pods, now); occupied && u.Cause == api.Empty {
			return d.callOff(ctx, u, node.Name+" is no longer empty")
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
		if remove {
			failures = append(failures, d.Remove(ctx, node.NodeInput, string(u.Cause), "the node is "+strings.ToLower(string(u.Cause))))
		} else {
			due = append(due, step.Evict...)
		}
	}
	if len(due) > 0 && !now.Before(u.nextEviction) {
		problem, err := d.evict(ctx, u, due)
		if failures = append(failures, err); problem != "" {
			d.halt(u.nodes, u.Cause, problem)
			d.stall(u.staying)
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
