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
	"joiner.dev/joiner/scheduler"
)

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
		if err := d.open(ctx, node); err != nil {
			return time.Time{}, err
		}
	}
	d.end(u)
	return time.Time{}, nil
}

// open makes a replacement a node like any other, which the binder no longer holds.
func (d *Disruptor) open(ctx context.Context, node *scheduler.Node) error {
	changes := lifecycle.Changes{Claim: lifecycle.Edit{DropAnnotations: []string{api.AnnotationMove}}}
	_, err := d.Write.Claim(ctx, node.Claim, changes.ApplyToClaim(&lifecycle.Facts{NodeInput: node.NodeInput}))
	return err
}

// openForLeftOut opens each replacement whose pod has waited for the whole bind hold, as one does that only
// kube-scheduler may bind. Under a PDB, the drain would wait for that pod, and the pod for the drain.
func (d *Disruptor) openForLeftOut(ctx context.Context, u *underway) error {
	longAgo := d.Clock.Now().Add(-d.Options.BindHold)
	if u.draining == nil || u.calledOff != "" || u.draining.Since.After(longAgo) {
		return nil
	}
	leftOut := func(pod *scheduler.Pod) bool { return pod.CreationTimestamp.Time.Before(longAgo) }
	var held []*scheduler.Node
	for _, node := range u.replacements {
		if facts := d.facts(node); facts == nil || !slices.ContainsFunc(facts.Waiting, leftOut) {
			held = append(held, node)
		} else if err := d.open(ctx, node); err != nil {
			return err
		}
	}
	u.replacements = held
	return nil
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
