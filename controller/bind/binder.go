// Package bind puts pending pods on the nodes that were bought for them, and says when those may open.
package bind

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

const (
	// gather lets the nodes of one launch, which come up together, be seen and bound together.
	gather = 100 * time.Millisecond
	// betweenRounds keeps a failing API server from being asked without a pause.
	betweenRounds = 20 * time.Millisecond
	// backlogHolds is how many times the bind hold a node waits for a DaemonSet's pod while kube-scheduler
	// has yet to try such pods. They queue behind a burst's own, which would take their room on an open node.
	// It matters for those that Joiner cannot bind, or that have yet to be made.
	backlogHolds, backlogPoll = 5, 2 * time.Second
)

// Config is what a Binder depends on.
type Config struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	Write   *write.Writer
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Clock   clock.PassiveClock

	// Loop is its own.
	Loop        queue.Loop
	EnqueueNode func(informers.Key)
}

// Binder binds in rounds, one at a time. It alone decides when an initialised node's taint may go, so
// no bind is ever on its way to a node that is open.
type Binder struct {
	Config

	mutex sync.Mutex
	holds map[informers.Key]*hold
	// unanswered are binds that got no answer. They count as made, and are repeated until they get one.
	unanswered []scheduler.Binding
	// refused are pods whose bind the API server will not take.
	refused map[types.UID]bool
}

type hold struct {
	since, lastBind time.Time
	// wanted is set once a replacement no longer waits for its move's pods.
	wanted, done bool
}

// New returns a binder.
func New(config Config) *Binder {
	return &Binder{Config: config, holds: map[informers.Key]*hold{}, refused: map[types.UID]bool{}}
}

func held(node *scheduler.Node) bool {
	return node != nil && node.Claim != nil && node.Claim.Is(v1.Initialized) &&
		lifecycle.HasTaint(node.Node, api.TaintNotReady) && !lifecycle.Deleting(node.NodeInput)
}

// Offer shows the binder one of our nodes, and reports whether it is done with it.
func (b *Binder) Offer(key informers.Key, node *scheduler.Node) (done bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !held(node) {
		delete(b.holds, key)
		return false
	}
	if !b.Options.Bind {
		return true
	}
	if b.holds[key] == nil {
		b.holds[key] = &hold{since: b.Clock.Now()}
	}
	b.Loop.Kick()
	return b.holds[key].done
}

// Open ends a replacement's wait for the pods of its move.
func (b *Binder) Open(key informers.Key) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if h := b.holds[key]; h != nil && !h.wanted {
		h.wanted = true
		b.Loop.Kick()
	}
}

// Round binds what can be bound now, and opens the nodes that have nothing more to wait for.
func (b *Binder) Round(ctx context.Context) (next time.Time, err error) {
	unanswered := b.repeatUnanswered(ctx)
	nodes, next := b.heldNodes()
	if len(nodes) == 0 {
		return next, unanswered
	}
	started := b.Clock.Now()
	snapshot := b.Cluster.Snapshot()
	snapshot.Pending = slices.DeleteFunc(snapshot.Pending, func(pod *scheduler.Pod) bool { return b.refused[pod.UID] })
	var ready []string
	for _, node := range nodes {
		if lifecycle.IsReady(node.Node) {
			ready = append(ready, node.Name)
		}
	}
	round := scheduler.Bindings(snapshot, ready)
	round.Binds = append(round.Binds, scheduler.DaemonBindings(snapshot, b.overdue(nodes, round.Binds))...)
	b.Metrics.SolveSeconds.WithLabelValues("bind").Observe(b.Clock.Since(started).Seconds())
	if len(round.Binds) > 0 {
		// These binds may unblock others, so the round after decides about the nodes that took any.
		b.Loop.KickAfter(betweenRounds)
	}
	busy := map[string]bool{}
	for _, binding := range slices.Concat(round.Binds, b.unanswered) {
		busy[binding.Node.Name] = true
	}
	backlog := slices.ContainsFunc(snapshot.Pending, func(pod *scheduler.Pod) bool { return pod.IsDaemon() && !pod.Unschedulable && !pod.Gated() })
	contested := scheduler.UnsafeToOpen(snapshot, nodes)
	for _, node := range nodes {
		var longest time.Duration
		switch daemon := lifecycle.AwaitsDaemon(node.NodeInput, snapshot.DaemonSets); {
		case daemon && backlog:
			// No event tells when the backlog is over.
			longest, next = backlogHolds*b.Options.BindHold, lifecycle.Sooner(next, b.Clock.Now().Add(backlogPoll))
		case daemon, round.Waiting[node.Name] > 0, contested[node.Name], !lifecycle.IsReady(node.Node):
			longest = b.Options.BindHold
		}
		next = lifecycle.Sooner(next, b.openWhenDue(node, busy[node.Name], longest))
	}
	return next, errors.Join(unanswered, b.bindAll(ctx, round.Binds))
}

// overdue returns the nodes that have waited out the hold and take no other pod in this round. Joiner binds their
// DaemonSet pods itself, since a kube-scheduler that is so far behind would first give their room to others.
func (b *Binder) overdue(nodes []*scheduler.Node, binds []scheduler.Binding) []*scheduler.Node {
	taking := map[string]bool{}
	for _, binding := range binds {
		taking[binding.Node.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node *scheduler.Node) bool {
		initialized, _ := node.Claim.Since(v1.Initialized)
		return taking[node.Name] || !lifecycle.IsReady(node.Node) || b.Clock.Since(initialized) < b.Options.BindHold
	})
}

// heldNodes returns the nodes for this round, and when the next will join them.
func (b *Binder) heldNodes() (nodes []*scheduler.Node, next time.Time) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.holds) == 0 {
		clear(b.refused)
	}
	for key, h := range b.holds {
		switch node, first := b.Cluster.Node(key), h.since.Add(gather); {
		case !held(node):
			delete(b.holds, key)
		case b.Clock.Now().Before(first):
			next = lifecycle.Sooner(next, first)
		case !h.done:
			nodes = append(nodes, node)
		}
	}
	return nodes, next
}

// openWhenDue lets a node open if its time has come, and otherwise returns when that may be. Binds that can
// be made are not cut off by the hold's end: opening then would throw the packing away.
func (b *Binder) openWhenDue(node *scheduler.Node, busy bool, longest time.Duration) time.Time {
	key := informers.KeyOf(node)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	h := b.holds[key]
	if h == nil || busy || lifecycle.Replacing(node.Claim) && !h.wanted {
		return time.Time{}
	}
	at := h.lastBind.Add(b.Options.BindPause)
	if initialized, _ := node.Claim.Since(v1.Initialized); longest > 0 && initialized.Add(longest).After(at) {
		at = initialized.Add(longest)
	}
	if b.Clock.Now().Before(at) {
		return at
	}
	h.done = true
	b.EnqueueNode(key)
	return time.Time{}
}
