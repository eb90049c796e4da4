package memo

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

const (
	// bestEffortTimeout is the longest that such a value holds its caller up.
	bestEffortTimeout = 15 * time.Second
	bestEffortRetry   = 50 * time.Second
)

// BestEffort holds one value that launches can do without. While it cannot be loaded, the last one stands.
type BestEffort[V any] struct {
	clock    clock.PassiveClock
	lifetime time.Duration
	load     func(context.Context) (V, error)
	failed   func(error)

	// lock guards the rest. It is a channel so that waiting can be cancelled.
	lock  chan struct{}
	last  V
	known bool
	due   time.Time
}

// NewBestEffort returns a value that is loaded once in a lifetime, and sooner after a failure.
func NewBestEffort[V any](clock clock.PassiveClock, lifetime time.Duration, load func(context.Context) (V, error), failed func(error)) *BestEffort[V] {
	return &BestEffort[V]{clock: clock, lifetime: lifetime, load: load, failed: failed, lock: make(chan struct{}, 1)}
}

// Get returns the value, and false if it has never been loaded or ctx ends.
func (b *BestEffort[V]) Get(ctx context.Context) (value V, known bool) {
	select {
	case b.lock <- struct{}{}:
		defer func() { <-b.lock }()
	case <-ctx.Done():
		return value, false
	}
	if b.clock.Now().Before(b.due) {
		return b.last, b.known
	}
	limited, cancel := context.WithTimeout(ctx, bestEffortTimeout)
	defer cancel()
	if value, err := b.load(limited); err == nil {
		b.last, b.known, b.due = value, true, b.clock.Now().Add(b.lifetime)
	} else if ctx.Err() == nil {
		b.due = b.clock.Now().Add(min(b.lifetime, bestEffortRetry))
		b.failed(err)
	}
	return b.last, b.known
}
