package memo

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

// bestEffortTimeout is the longest that such a value holds its caller up.
const bestEffortTimeout = 15 * time.Second

// BestEffort holds one value that launches can do without. While it cannot be loaded, the last one stands.
type BestEffort[V any] struct {
	cache  *Cache[V]
	load   func(context.Context) (V, error)
	failed func(error)
	// last is guarded by the cache, whose callers take turns.
	last V
}

// NewBestEffort returns a value that is loaded at most once in a lifetime, whether or not that works.
func NewBestEffort[V any](clock clock.PassiveClock, lifetime time.Duration, load func(context.Context) (V, error), failed func(error)) *BestEffort[V] {
	return &BestEffort[V]{cache: New[V](clock, lifetime), load: load, failed: failed}
}

// Get returns the value, which is zero if it has never been loaded or ctx ends.
func (b *BestEffort[V]) Get(ctx context.Context) V {
	value, _ := b.cache.Get(ctx, "", func() (V, error) {
		limited, cancel := context.WithTimeout(ctx, bestEffortTimeout)
		defer cancel()
		if value, err := b.load(limited); err == nil {
			b.last = value
		} else if ctx.Err() == nil {
			b.failed(err)
		}
		return b.last, ctx.Err()
	})
	return value
}
