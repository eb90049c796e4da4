package disrupt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

const (
	// readyWait is how long after a move the next consolidation waits for its pods' successors to be Ready.
	readyWait = time.Minute
	// followUpPoll is how often the successors are looked for.
	followUpPoll = 2 * time.Second
)

// followUp is a move whose drain has begun, until its pods' successors have their places.
type followUp struct {
	api.Move
	pools map[api.Ref]bool
	// ended is zero while the move is under way.
	ended time.Time
	// drained is whether its nodes are all deleted, and finished whether it ended so.
	drained, finished bool
}

// census is where the successors of a move's pods are.
type census struct {
	nodes  []*scheduler.Node
	byNode map[*scheduler.Node][]*scheduler.Pod
	// These count the successors that are still to be made, to get a node, and to be Ready.
	unmade, unplaced, unready int32
}

// count finds the pods of the moved workloads that were made since the drain began.
func count(move api.Move, snapshot *scheduler.Snapshot) census {
	c := census{nodes: snapshot.Nodes, byNode: map[*scheduler.Node][]*scheduler.Pod{}}
	since := move.Since.Truncate(time.Second)
	succeeds := func(pod *scheduler.Pod) bool {
		return !pod.CreationTimestamp.Time.Before(since) && pod.DeletionTimestamp == nil && move.Moved[pod.SlotKey()] > 0
	}
	pending, placed, ready := api.Slots{}, api.Slots{}, api.Slots{}
	for _, pod := range snapshot.Pending {
		if succeeds(pod) {
			pending[pod.SlotKey()]++
		}
	}
	for _, node := range snapshot.Nodes {
		for _, pod := range node.Pods {
			if succeeds(pod) && node.State != scheduler.Leaving {
				c.byNode[node] = append(c.byNode[node], pod)
				if placed[pod.SlotKey()]++; pod.Ready {
					ready[pod.SlotKey()]++
				}
			}
		}
	}
	for key, moved := range move.Moved {
		c.unmade += max(0, moved-placed[key]-pending[key])
		c.unplaced += max(0, moved-placed[key])
		c.unready += max(0, moved-ready[key])
	}
	return c
}

func (d *Disruptor) follow(id string, change func(*followUp)) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	f := d.followUps[id]
	change(&f)
	d.followUps[id] = f
}

// review starts the cool-down of the nodes that moved pods have come to, and judges the moves that are
// over. It reports whether pods are still on their way.
func (d *Disruptor) review(ctx context.Context) (unsettled bool, err error) {
	d.mutex.Lock()
	all := slices.Collect(maps.Values(d.followUps))
	d.mutex.Unlock()
	for _, f := range all {
		c := count(f.Move, d.Cluster.Snapshot())
		if err := d.coolDown(ctx, c); err != nil {
			return true, err
		}
		if f.ended.IsZero() {
			// A move whose nodes have gone shows nowhere else.
			unsettled = unsettled || f.drained
			continue
		}
		switch since := d.Clock.Since(f.ended); {
		case c.unready > 0 && since < readyWait:
			unsettled = true
		case c.unplaced > 0 && since < d.Options.LivenessTimeout:
		default:
			d.judge(f, c)
			d.mutex.Lock()
			delete(d.followUps, f.ID)
			d.mutex.Unlock()
		}
	}
	return unsettled, nil
}

// coolDown stores a receipt on each node that took moved pods.
func (d *Disruptor) coolDown(ctx context.Context, c census) error {
	for node, pods := range c.byNode {
		newest := slices.MaxFunc(pods, func(a, b *scheduler.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		receipt, outdated := moves.Receive(node, newest.CreationTimestamp.Time)
		if !outdated || !d.Ours(node.NodeInput) {
			continue
		}
		stamp := lifecycle.Edit{Annotations: map[string]string{api.AnnotationReceived: api.Encode(receipt)}}
		if err := d.patch(ctx, node, lifecycle.Changes{Node: stamp}); err != nil && !errors.Is(err, write.ErrGone) {
			return err
		}
	}
	return nil
}

// judge works out what a consolidation really saved. One that saved nothing has only had its nodes bought
// again, and left alone it would do so for ever, so it halts the pool.
func (d *Disruptor) judge(f followUp, c census) {
	if f.Cause != api.Underutilized || !f.finished {
		return
	}
	saved := d.realSaving(f.Move, c)
	d.Metrics.Saving.WithLabelValues("planned").Add(max(0, f.Saving))
	d.Metrics.Saving.WithLabelValues("real").Add(max(0, saved))
	d.Log.Info("a consolidation has finished", "nodes", f.Nodes, "plannedSaving", f.Saving, "realSaving", saved)
	if saved > f.Saving*leastRealShare {
		d.resume(f.pools, f.Cause)
		return
	}
	why := fmt.Sprintf("a consolidation was to save %.4f USD/h and saved %.4f, as nodes were bought for its pods", f.Saving, saved)
	for ref := range f.pools {
		// The pods' new nodes cool down, so a shorter pause would not slow the loop.
		until := d.haltPool(ref, f.Cause, why, d.Options.CoolDown)
		if pool := d.pools.LastGood(ref); pool != nil {
			d.Events.Warn(events.Pool(pool.Provisioner), "ConsolidationLoop", fmt.Sprintf("Consolidating nothing until %s: %s", api.EncodeTime(until), why))
		}
	}
}

// realSaving charges a move for its replacements, and for its pods' share of other nodes bought since.
// Pods beyond the number that it moved are a workload's growth.
func (d *Disruptor) realSaving(move api.Move, c census) float64 {
	saved, unaccounted := move.Price, maps.Clone(move.Moved)
	account := func(node *scheduler.Node) (moved int) {
		for _, pod := range c.byNode[node] {
			if unaccounted[pod.SlotKey()]--; unaccounted[pod.SlotKey()] >= 0 {
				moved++
			}
		}
		return moved
	}
	var unplanned []*scheduler.Node
	for _, node := range c.nodes {
		replacement := node.Claim != nil && slices.Contains(move.Replacements, node.Claim.Name)
		switch {
		case lifecycle.Deleting(node.NodeInput):
		case replacement:
			saved -= d.pools.Price(node)
			account(node)
		case lifecycle.Born(node.NodeInput).Before(move.Since.Truncate(time.Second)):
			account(node)
		default:
			unplanned = append(unplanned, node)
		}
	}
	for _, node := range unplanned {
		if moved := account(node); moved > 0 {
			saved -= d.pools.Price(node) * float64(moved) / float64(max(moved, len(lifecycle.Successors(node.Pods))))
		}
	}
	return saved
}

// leastRealShare of the planned saving is as good as none.
const leastRealShare = 0.01
