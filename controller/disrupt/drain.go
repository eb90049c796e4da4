package disrupt

import (
	"context"
	"errors"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
)

// drain deletes each node once the evictor has taken its workloads' pods off. A Node cannot be undeleted, so
// that comes last: up to then a blocked drain can still be called off.
func (d *Disruptor) drain(ctx context.Context, u *underway) (time.Time, error) {
	now := d.Clock.Now()
	d.beginDrain(u)
	if now.Sub(u.Since) >= d.Options.BindHold {
		// A slow drain must not keep DaemonSets and other pods off the replacements.
		d.openReplacements(u)
	}
	var failures []error
	for _, node := range u.staying {
		facts := d.State.Facts(node)
		if facts == nil {
			continue
		}
		// A drain overlooks the pods that tolerate its taint.
		if occupied, _ := lifecycle.Occupied(node.Pods, now); occupied && u.Cause == api.Empty {
			return d.callOff(ctx, u, node.Name+" is no longer empty")
		}
		drained := lifecycle.Drain(node.Pods, time.Time{}, now).WorkloadsGone && d.Evictor.MayStop(node.NodeInput)
		// Deleting the node starts its terminationGracePeriod, which is for the pods that will not go by themselves.
		if status := d.Evictor.Status(node.Name); drained || status.Protected && moves.Forced(facts, u.Cause) {
			failures = append(failures, d.Remove(ctx, node.NodeInput, string(u.Cause), "the node is "+strings.ToLower(string(u.Cause))))
		} else if status.Stuck != "" {
			if status.Placeless {
				d.halt(u.nodes, u.Cause, status.Stuck, afterBadLuck)
			} else {
				d.halt(u.nodes, u.Cause, status.Stuck, afterFailure)
				d.stall(u.staying)
			}
			return d.callOff(ctx, u, status.Stuck)
		}
	}
	return now.Add(poll), errors.Join(failures...)
}

func (d *Disruptor) beginDrain(u *underway) {
	if u.draining == nil {
		u.draining, u.pools = new(u.Move), poolsOf(u.nodes)
	}
}
