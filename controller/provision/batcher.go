// Package provision gathers pending pods into batches, plans each, and drafts the claims.
package provision

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
)

// gather is the wait that merges requests to plan at once, which come in bursts.
const gather = 100 * time.Millisecond

// Config is what a Batcher depends on.
type Config struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	State   *state.State
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Clock   clock.Clock
	// LaunchRoom returns how many more claims may be drafted. The pods of the others are planned again later.
	LaunchRoom func() int

	WakeBinder, WakeReporter func()
	EnqueueNode              func(informers.Key)
}

// Batcher is the one goroutine that plans for pending pods.
type Batcher struct {
	Config
	arrivals, requests chan struct{}

	// purchase is held from a snapshot until its claims are drafted, so that no limit is spent twice.
	purchase sync.Mutex
	drafted  atomic.Uint64
}

// New returns a batcher.
func New(config Config) *Batcher {
	return &Batcher{Config: config, arrivals: make(chan struct{}, 1), requests: make(chan struct{}, 1)}
}

// RequestPlan asks for a plan without waiting for a pod to open a batch.
func (b *Batcher) RequestPlan() { signal(b.requests) }

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// ReconcilePod opens or extends a batch for a pod that its scheduler has given up on or nominated.
func (b *Batcher) ReconcilePod(_ context.Context, name types.NamespacedName) (time.Time, error) {
	pod := b.Cluster.Pod(name)
	if pod == nil || pod.NodeName != "" || pod.IsDaemon() {
		return time.Time{}, nil
	}
	b.WakeBinder()
	if pod.Unschedulable || pod.NominatedNodeName != "" {
		signal(b.arrivals)
	}
	return time.Time{}, nil
}

// Run plans until ctx ends. It calls planned after the first plan, before which nobody can tell which
// nodes are awaited.
func (b *Batcher) Run(ctx context.Context, planned func()) {
	planned = sync.OnceFunc(planned)
	for {
		for b.State.Resolving() && ctx.Err() == nil {
			b.wait(ctx, gather, nil, nil)
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case <-b.requests:
		default:
		}
		b.plan()
		planned()
		b.awaitBatch(ctx)
	}
}

type wakeup int

const (
	timeUp wakeup = iota
	arrival
	request
)

func (b *Batcher) wait(ctx context.Context, longest time.Duration, arrivals, requests <-chan struct{}) wakeup {
	timer := b.Clock.NewTimer(longest)
	defer timer.Stop()
	select {
	case <-arrivals:
		return arrival
	case <-requests:
		return request
	case <-timer.C():
	case <-ctx.Done():
	}
	return timeUp
}

// awaitBatch returns when it is time to plan. A request does not cut an open batch short: half a burst
// packs worse than the whole.
func (b *Batcher) awaitBatch(ctx context.Context) {
	woken := b.wait(ctx, b.Options.ReplanInterval, b.arrivals, b.requests)
	if woken == request {
		woken = b.wait(ctx, gather, b.arrivals, nil)
	}
	if woken != arrival {
		return
	}
	opened := b.Clock.Now()
	for woken == arrival && b.Clock.Since(opened) < b.Options.BatchMax {
		woken = b.wait(ctx, min(b.Options.BatchIdle, b.Options.BatchMax-b.Clock.Since(opened)), b.arrivals, nil)
	}
	b.Metrics.BatchSeconds.WithLabelValues().Observe(b.Clock.Since(opened).Seconds())
}
