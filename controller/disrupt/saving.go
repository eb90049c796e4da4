package disrupt

import (
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/lifecycle"
)

// checkSaving works out what a consolidation really saved, and reports whether that is anything. One that saved nothing
// has only had its nodes bought again, and left alone it would do so for ever, so it halts the pool.
func (d *Disruptor) checkSaving(move api.Move, pools map[api.Ref]bool) bool {
	saved := d.realSaving(move)
	d.Metrics.Saving.WithLabelValues("planned").Add(max(0, move.Saving))
	d.Metrics.Saving.WithLabelValues("real").Add(max(0, saved))
	d.Log.Info("a consolidation has finished", "nodes", move.Nodes, "plannedSaving", move.Saving, "realSaving", saved)
	if saved > move.Saving/100 {
		return true
	}
	why := fmt.Sprintf("a consolidation was to save %.4f USD/h and saved %.4f, as nodes were bought for its pods", move.Saving, max(0, saved))
	for ref := range pools {
		until := d.haltPool(ref, move.Cause, why, afterFailure)
		if pool := d.State.LastResolved(ref); pool != nil {
			d.Events.Warn(events.Pool(pool.Spec), "ConsolidationLoop", fmt.Sprintf("Consolidating nothing until %s: %s", api.EncodeTime(until), why))
		}
	}
	return false
}

// realSaving charges a move for its replacements, and for its pods' share of the nodes that were bought for
// pending pods since its drain began.
func (d *Disruptor) realSaving(move api.Move) float64 {
	saved := move.Price - move.Indirect
	for _, node := range d.Cluster.Nodes() {
		switch {
		case node.Claim == nil || lifecycle.Deleting(node.NodeInput):
		case slices.Contains(move.Replacements, node.Claim.Name):
			saved -= d.State.Price(node)
		case !lifecycle.Replacing(node.Claim) && !lifecycle.Born(node.NodeInput).Before(move.Since.Truncate(time.Second)):
			slots, _ := api.Stored[api.Slots](node.Claim.Annotations, api.AnnotationSlots)
			var moved, all int32
			for key, count := range slots {
				moved, all = moved+min(count, move.Moved[key]), all+count
			}
			saved -= d.State.Price(node) * float64(moved) / float64(max(1, all))
		}
	}
	return saved
}
