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

// Config is what a Planner depends on.
type Config struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	State   *state.State
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Clock   clock.Clock
	// LaunchRoom returns how many more claims may be drafted. The pods of the others are planned again later.
	LaunchRoom func() int

	WakeBinder  func()
	EnqueueNode func(informers.Key)
}

// Planner is the scheduler goroutine.
type Planner struct {
	Config
	arrivals, requests chan struct{}

	// purchase is held from a snapshot until its claims are drafted, so that no limit is spent twice.
	purchase sync.Mutex
	drafted  atomic.Uint64
}

// New returns a planner.
func New(config Config) *Planner {
	return &Planner{Config: config, arrivals: make(chan struct{}, 1), requests: make(chan struct{}, 1)}
}

// Wake asks for a plan without waiting for a pod to open a batch.
func (p *Planner) Wake() { signal(p.requests) }

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// ReconcilePod opens or extends a batch for a pod that its scheduler has given up on or nominated.
func (p *Planner) ReconcilePod(_ context.Context, name types.NamespacedName) (time.Time, error) {
	pod := p.Cluster.Pod(name)
	if pod == nil || pod.NodeName != "" || pod.IsDaemon() {
		return time.Time{}, nil
	}
	p.WakeBinder()
	if pod.Unschedulable || pod.NominatedNodeName != "" {
		signal(p.arrivals)
	}
	return time.Time{}, nil
}

// Run plans until ctx ends. It calls planned after the first plan, before which nobody can tell which
// nodes are awaited.
func (p *Planner) Run(ctx context.Context, planned func()) {
	planned = sync.OnceFunc(planned)
	for {
		for p.State.Resolving() && ctx.Err() == nil {
			p.wait(ctx, gather, nil, nil)
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case <-p.requests:
		default:
		}
		p.plan()
		planned()
		p.awaitBatch(ctx)
	}
}

type wakeup int

const (
	timeUp wakeup = iota
	arrival
	request
)

func (p *Planner) wait(ctx context.Context, longest time.Duration, arrivals, requests <-chan struct{}) wakeup {
	timer := p.Clock.NewTimer(longest)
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
func (p *Planner) awaitBatch(ctx context.Context) {
	woken := p.wait(ctx, p.Options.ReplanInterval, p.arrivals, p.requests)
	if woken == request {
		woken = p.wait(ctx, gather, p.arrivals, nil)
	}
	if woken != arrival {
		return
	}
	opened := p.Clock.Now()
	for woken == arrival && p.Clock.Since(opened) < p.Options.BatchMax {
		woken = p.wait(ctx, min(p.Options.BatchIdle, p.Options.BatchMax-p.Clock.Since(opened)), p.arrivals, nil)
	}
	p.Metrics.BatchSeconds.WithLabelValues().Observe(p.Clock.Since(opened).Seconds())
}
