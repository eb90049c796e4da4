// Package provision gathers pending pods into batches, plans each, and drafts the claims.
package provision

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/pools"
)

// gather is the wait that merges requests to plan at once, which come in bursts.
const gather = 100 * time.Millisecond

// Planner is the scheduler goroutine.
type Planner struct {
	*core.Env
	pools    *pools.Registry
	arrivals chan struct{}
	outlook  atomic.Pointer[Outlook]
	breaker  *breaker
	refusals *refusals

	// purchase is held from a snapshot until its claims are drafted, so that no limit is spent twice.
	purchase  sync.Mutex
	purchases atomic.Uint64
}

// New returns a pool.
func New(env *core.Env, registry *pools.Registry) *Planner {
	p := &Planner{Env: env, pools: registry, arrivals: make(chan struct{}, 1), refusals: newRefusals(), breaker: newBreaker(env.Options)}
	p.outlook.Store(&Outlook{})
	return p
}

// ReconcilePod opens or extends a batch for a pod that its scheduler has given up on or nominated.
func (p *Planner) ReconcilePod(_ context.Context, name types.NamespacedName) (time.Time, error) {
	pod := p.Cluster.Pod(name)
	if pod == nil || pod.NodeName != "" || pod.IsDaemon() {
		return time.Time{}, nil
	}
	p.Queues.Bind.Kick()
	if pod.Unschedulable || pod.NominatedNodeName != "" {
		select {
		case p.arrivals <- struct{}{}:
		default:
		}
	}
	return time.Time{}, nil
}

// Run plans until ctx ends. It calls planned after the first plan, before which nobody can tell which
// nodes are awaited.
func (p *Planner) Run(ctx context.Context, planned func()) {
	if err := p.pools.LoadState(ctx); err != nil {
		p.Log.Warn("planning without the stored back-offs and node sizes", "error", err)
	}
	planned = sync.OnceFunc(planned)
	for {
		for p.pools.Settling() && ctx.Err() == nil {
			p.wait(ctx, gather, nil, nil)
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case <-p.Queues.Replan:
		default:
		}
		p.planWithStoredMisses()
		planned()
		p.awaitBatch(ctx)
	}
}

// planWithStoredMisses keeps the breaker and its stored record in step, from when that could be read.
func (p *Planner) planWithStoredMisses() {
	stored, loaded := p.pools.Misses()
	if loaded && !p.breaker.restored {
		p.breaker.restore(stored, p.Cluster)
	}
	p.plan()
	if loaded {
		p.pools.SetMisses(p.breaker.misses)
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
	woken := p.wait(ctx, p.Options.ReplanInterval, p.arrivals, p.Queues.Replan)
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
