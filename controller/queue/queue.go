// Package queue is the one worker loop behind every controller: a rate-limited workqueue on the
// injected clock.
package queue

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

const (
	firstRetry   = 20 * time.Millisecond
	longestRetry = 15 * time.Second
)

// ErrDone ends a reconciliation that has nothing left to do, or is not allowed to do it.
var ErrDone = errors.New("nothing more to do")

// Reconcile brings one key up to date. It returns when to look again at the latest, or zero. After an
// error the key is retried with a growing delay.
type Reconcile[K comparable] func(ctx context.Context, key K) (next time.Time, err error)

// Settings are shared by all queues.
type Settings struct {
	Clock   clock.WithTicker
	Log     *slog.Logger
	Metrics workqueue.MetricsProvider
}

// Queue hands each key to one worker at a time.
type Queue[K comparable] struct {
	items workqueue.TypedRateLimitingInterface[K]
	clock clock.Clock
	log   *slog.Logger

	longestWait time.Duration
}

// New returns a queue, which holds a goroutine until it is closed.
func New[K comparable](name string, settings Settings) *Queue[K] {
	return &Queue[K]{
		items: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, longestRetry),
			workqueue.TypedRateLimitingQueueConfig[K]{Name: name, Clock: settings.Clock, MetricsProvider: settings.Metrics}),
		clock: settings.Clock, log: settings.Log.With("queue", name), longestWait: math.MaxInt64,
	}
}

// WaitingAtMost makes a new queue look at a key early, and so bounds how long the key outlives its object:
// a workqueue cannot drop a key that waits.
func (q *Queue[K]) WaitingAtMost(wait time.Duration) *Queue[K] {
	q.longestWait = wait
	return q
}

// Add asks for the key to be reconciled.
func (q *Queue[K]) Add(key K) { q.items.Add(key) }

// AddAfter does so after a delay. Of several delays for one key the shortest holds.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) { q.items.AddAfter(key, delay) }

// Close drops what waits and ends Run.
func (q *Queue[K]) Close() { q.items.ShutDown() }

// Run reconciles keys until ctx ends, and returns when its workers have. With zero workers each key
// gets its own, for work that may hang on a remote call.
func (q *Queue[K]) Run(ctx context.Context, workers int, reconcile Reconcile[K]) {
	defer context.AfterFunc(ctx, q.Close)()
	var group sync.WaitGroup
	defer group.Wait()
	for range max(workers, 1) {
		group.Go(func() {
			for {
				key, closed := q.items.Get()
				switch {
				case closed:
					return
				case workers == 0:
					group.Go(func() { q.process(ctx, key, reconcile) })
				default:
					q.process(ctx, key, reconcile)
				}
			}
		})
	}
}

func (q *Queue[K]) process(ctx context.Context, key K, reconcile Reconcile[K]) {
	defer q.items.Done(key)
	if ctx.Err() != nil {
		return
	}
	next, err := reconcile(ctx, key)
	if !next.IsZero() {
		q.items.AddAfter(key, min(next.Sub(q.clock.Now()), q.longestWait))
	}
	if err == nil || errors.Is(err, ErrDone) || ctx.Err() != nil {
		q.items.Forget(key)
		return
	}
	level := slog.LevelWarn
	if apierrors.IsConflict(err) {
		level = slog.LevelDebug
	}
	q.log.Log(ctx, level, "will retry", "key", key, "error", err)
	q.items.AddRateLimited(key)
}
