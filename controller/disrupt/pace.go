package disrupt

import (
	"time"

	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
)

const (
	// restFor is how long a search that found nothing stands if the cluster does not change. Prices and
	// stock do.
	restFor = 5 * time.Minute
	// busyRest and idleRest are how many times its own length a search that found nothing rests at least,
	// if the cluster changes and if it does not.
	busyRest, idleRest = 10, 100
)

// pace keeps the search for a consolidation from using more than its share of the CPU. Only the pass uses it.
type pace struct {
	// revision is the cluster's at the last search that found nothing.
	revision             uint64
	busyUntil, idleUntil time.Time
	// unfinished is set if steering had more to write than it may at once.
	unfinished bool
}

func (p *pace) resting(revision uint64, now time.Time) bool {
	return now.Before(p.busyUntil) || revision == p.revision && now.Before(p.idleUntil) && !p.unfinished
}

// searched notes a search that was made on a revision of the cluster.
func (p *pace) searched(decision moves.Decision, revision uint64, started, now time.Time) {
	if *p = (pace{}); len(decision.Moves) > 0 {
		return
	}
	took := now.Sub(started)
	p.revision, p.busyUntil, p.idleUntil = revision, now.Add(busyRest*took), lifecycle.Sooner(now.Add(restFor), decision.Recheck)
	if least := now.Add(idleRest * took); least.After(p.idleUntil) {
		p.idleUntil = least
	}
}
