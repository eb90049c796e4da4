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
)

// finish makes the replacements nodes like any other, once the successors of the last pods have had time to come.
// It is also the last step of a move that was called off.
func (d *Disruptor) finish(ctx context.Context, u *underway) (time.Time, error) {
	now := d.Clock.Now()
	if u.Phase == api.Draining {
		d.beginDrain(u)
	}
	if u.draining != nil && len(u.draining.Moved) > 0 && u.calledOff == "" && !u.ended {
		if u.drained.IsZero() {
			u.drained = now
			return now.Add(poll), nil
		}
		d.openReplacements(u)
		if now.Sub(u.drained) < d.Options.BindHold && d.awaitsSuccessors(u.draining.Nodes) {
			return now.Add(poll), nil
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

// openReplacements lets kube-scheduler use the replacements.
func (d *Disruptor) openReplacements(u *underway) {
	for _, node := range u.replacements {
		d.OpenNode(informers.KeyOf(node))
	}
}

func (d *Disruptor) end(u *underway) {
	if len(u.nodes) > 0 && u.draining != nil {
		// Its nodes wake the move until they have gone, and it must not end twice.
		d.Moves.AddAfter(u.ID, d.Options.DisruptionInterval)
	} else {
		d.setProgress(u.ID, nil)
	}
	if u.draining == nil || u.ended {
		return
	}
	u.ended = true
	if cause := u.draining.Cause; u.calledOff == "" {
		d.Metrics.Moves.WithLabelValues(string(cause), "finished").Inc()
		if cause != api.Underutilized || d.checkSaving(*u.draining, u.pools) {
			d.resume(u.pools, cause)
		}
	}
	d.Loop.KickAfter(poll)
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
	d.WakeEvictor()
	d.Loop.KickAfter(poll)
	return d.Clock.Now(), nil
}

// evictedSome reports whether one of the move's nodes is gone or going, so that its pods need the replacements.
func (d *Disruptor) evictedSome(u *underway) bool {
	return len(u.staying) < len(u.Nodes) && u.Phase == api.Draining
}

// awaitsSuccessors reports whether pods that were evicted from one of the nodes have successors that are not Ready yet.
func (d *Disruptor) awaitsSuccessors(nodes []string) bool {
	for _, eviction := range d.State.Evictions() {
		if slices.Contains(nodes, eviction.Node) {
			return true
		}
	}
	return false
}
