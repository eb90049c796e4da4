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
	if u.draining == nil {
		u.draining, u.pools, u.lastEviction = &u.Move, poolsOf(u.nodes), now
	}
	var failures []error
	refused := false
	for _, node := range u.staying {
		facts := d.facts(node)
		if facts == nil {
			continue
		}
		step := lifecycle.Drain(node.Pods, time.Time{}, now)
		if step.WorkloadsGone || moves.Forced(facts, u.Cause) {
			failures = append(failures, d.Remove(ctx, node.NodeInput, string(u.Cause), "the node is "+strings.ToLower(string(u.Cause))))
			continue
		}
		if u.Cause == api.Empty {
			return d.callOff(ctx, u, node.Name+" is no longer empty")
		}
		if refused = refused || len(step.Evict) > 0; !now.Before(u.nextEviction) {
			gone, err := d.Evict(ctx, node.NodeInput, step.Evict)
			if failures = append(failures, err); gone > 0 {
				u.lastEviction = now
			}
		}
	}
	if refused && now.Sub(u.lastEviction) >= d.Options.DrainTimeout {
		why := fmt.Sprintf("no pod could be evicted for %s", d.Options.DrainTimeout)
		d.halt(u.nodes, u.Cause, why)
		return d.callOff(ctx, u, why)
	}
	if refused && !now.Before(u.nextEviction) {
		u.nextEviction = now.Add(d.Options.EvictionRetry)
	}
	return now.Add(min(poll, d.Options.EvictionRetry)), errors.Join(failures...)
}

// finish opens the replacements once the pods that they wait for have left the old nodes. It is also the
// last step of a move that was called off.
func (d *Disruptor) finish(ctx context.Context, u *underway) (time.Time, error) {
	now := d.Clock.Now()
	occupied := slices.ContainsFunc(u.nodes, func(node *scheduler.Node) bool {
		occupied, _ := lifecycle.Occupied(node.Pods, now)
		return occupied
	})
	if occupied && len(u.replacements) > 0 && now.Sub(u.Since) < d.Options.DrainTimeout {
		return now.Add(poll), nil
	}
	if u.draining != nil && u.calledOff == "" {
		d.succeeded(u)
		u.draining = nil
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
	d.setProgress(u.ID, nil)
	return time.Time{}, nil
}

func (d *Disruptor) succeeded(u *underway) {
	move := u.draining
	d.resume(u.pools, move.Cause)
	d.Metrics.Moves.WithLabelValues(string(move.Cause), "finished").Inc()
	if move.Cause != api.Underutilized {
		return
	}
	saved := move.Price
	for _, node := range u.replacements {
		saved -= d.pools.Price(node)
	}
	d.Metrics.Saving.WithLabelValues("planned").Add(max(0, move.Saving))
	d.Metrics.Saving.WithLabelValues("real").Add(max(0, saved))
	d.Log.Info("a consolidation has finished", "nodes", move.Nodes, "plannedSaving", move.Saving, "realSaving", saved)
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
