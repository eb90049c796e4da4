package disrupt

import (
	"time"

	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

const (
	// restFor is how long a search that found nothing stands if the cluster does not change. Prices and
	// stock do.
	restFor = 5 * time.Minute
	// busyRest and idleRest are how many times its own length a search that found nothing rests at least,
	// if the cluster changes and if it does not.
	busyRest, idleRest = 10, 100
	// A load is falling while it has lost fallingShare of its pods in fallingSpan or a little more.
	fallingShare, fallingSpan = 0.02, 5 * time.Second
)

// pace decides when consolidation is worth a search. Only the pass uses it.
type pace struct {
	// revision is the cluster's at the last search that found nothing.
	revision             uint64
	busyUntil, idleUntil time.Time
	older, newer         load
}

type load struct {
	at   time.Time
	pods int
}

// hold says why not to search now, or returns "". A wave planned in the middle of a scale-down would
// move pods that are about to go, to nodes that are about to be empty.
func (p *pace) hold(snapshot *scheduler.Snapshot, revision uint64, now time.Time) string {
	current := load{at: now}
	for _, node := range snapshot.Nodes {
		for _, pod := range node.Pods {
			if pod.DeletionTimestamp == nil && !pod.IsDaemon() && !pod.Finished() {
				current.pods++
			}
		}
	}
	if now.Sub(p.newer.at) >= fallingSpan {
		p.older, p.newer = p.newer, current
	}
	switch {
	case float64(current.pods) < (1-fallingShare)*float64(p.older.pods):
		return "the load is still falling"
	case now.Before(p.busyUntil), revision == p.revision && now.Before(p.idleUntil):
		return "a search has just found nothing"
	}
	return ""
}

// searched notes a search that was made on a revision of the cluster.
func (p *pace) searched(decision moves.Decision, revision uint64, started, now time.Time) {
	if len(decision.Moves) > 0 || len(decision.Queued) > 0 {
		p.busyUntil, p.idleUntil = time.Time{}, time.Time{}
		return
	}
	took := now.Sub(started)
	p.revision, p.busyUntil, p.idleUntil = revision, now.Add(busyRest*took), lifecycle.Sooner(now.Add(restFor), decision.Recheck)
	if least := now.Add(idleRest * took); least.After(p.idleUntil) {
		p.idleUntil = least
	}
}
