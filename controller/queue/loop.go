package queue

import (
	"context"
	"sync/atomic"
	"time"
)

// Pass looks at the whole cluster. It returns what a Reconcile does.
type Pass func(context.Context) (next time.Time, err error)

// Loop is a queue of one key, for work that looks at the whole cluster.
type Loop struct {
	queue  *Queue[struct{}]
	kicked *atomic.Bool
}

// NewLoop returns a loop, which holds a goroutine until it is closed.
func NewLoop(name string, settings Settings) Loop {
	return Loop{New[struct{}](name, settings), &atomic.Bool{}}
}

// Kick asks for a pass.
func (l Loop) Kick() { l.KickAfter(0) }

// KickAfter asks for a pass within the delay, which gathers the kicks that come meanwhile.
func (l Loop) KickAfter(delay time.Duration) {
	l.kicked.Store(true)
	l.queue.AddAfter(struct{}{}, delay)
}

// Within returns a function that calls KickAfter.
func (l Loop) Within(delay time.Duration) func() { return func() { l.KickAfter(delay) } }

// Close ends Run.
func (l Loop) Close() { l.queue.Close() }

// Run makes a pass at once, and then whenever one is asked for, until ctx ends.
func (l Loop) Run(ctx context.Context, pass Pass) {
	l.Kick()
	l.queue.Run(ctx, 1, func(ctx context.Context, _ struct{}) (time.Time, error) { return pass(ctx) })
}

// Idling says how a loop that polls may save passes while nothing changes.
type Idling struct {
	// Interval is the wait that a pass asks for when it has nothing sooner to do.
	Interval time.Duration
	Revision func() uint64
	// Stride is how many intervals one pass may stand for.
	Stride func() int
}

// Poll is Run with fewer passes while the revision stays the same. A kick, an error and a pass that asks
// to come back early are followed by a pass as usual.
func (l Loop) Poll(ctx context.Context, idling Idling, pass Pass) {
	var seen uint64
	var skips int
	l.Run(ctx, func(ctx context.Context) (time.Time, error) {
		kicked, revision, usual := l.kicked.Swap(false), idling.Revision(), l.queue.clock.Now().Add(idling.Interval)
		if skips > 0 && !kicked && revision == seen {
			skips--
			return usual, nil
		}
		next, err := pass(ctx)
		seen, skips = revision, 0
		if err == nil && !next.Before(usual) {
			skips = idling.Stride() - 1
		}
		return next, err
	})
}
