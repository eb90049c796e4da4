// Package disrupt carries out moves: the removals that Joiner makes of its own accord.
//
// A move is stored on its nodes with their taint. It settles, launches its replacements, and drains;
// anything unexpected before its nodes are deleted calls it off.
package disrupt

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/bind"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/evict"
	"joiner.dev/joiner/controller/pools"
	"joiner.dev/joiner/controller/provision"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// Disruptor starts moves in one loop, so that no budget is spent twice, and advances each on its own.
type Disruptor struct {
	*core.Env
	pools   *pools.Registry
	planner *provision.Planner
	binder  *bind.Binder
	evictor *evict.Evictor
	facts   func(*scheduler.Node) *lifecycle.Facts
	halts   halts
	pace    pace
	// nodeWrites and podWrites meter steering.
	nodeWrites, podWrites *rate.Limiter

	// doubtful are Nodes that a write without an answer may have tainted.
	doubtful []*corev1.Node

	mutex    sync.Mutex
	progress map[string]*progress
	// refusals counts, by pool, the moves in a row that failed their second check.
	refusals map[api.Ref]int
	latest   moves.Decision
}

// New returns a disruptor.
func New(env *core.Env, registry *pools.Registry, pool *provision.Planner, binder *bind.Binder, evictor *evict.Evictor,
	facts func(*scheduler.Node) *lifecycle.Facts,
) *Disruptor {
	steering := rate.Every(env.Options.DisruptionInterval / steeringWrites)
	return &Disruptor{
		nodeWrites: rate.NewLimiter(steering, steeringWrites), podWrites: rate.NewLimiter(steering, steeringWrites),
		Env: env, pools: registry, planner: pool, binder: binder, evictor: evictor, facts: facts,
		progress: map[string]*progress{}, refusals: map[api.Ref]int{},
	}
}

func (d *Disruptor) situation(evictions api.Evictions) moves.Situation {
	return moves.Situation{
		Snapshot: d.planner.Snapshot(), Planner: d.Options.Planner, Facts: d.facts, Price: d.pools.Price,
		Stalled: d.stalledNodes(), Evictions: evictions, ReadyTimeout: d.Options.SurgeWait, Halted: d.halted, PodsChanged: d.Cluster.PodsChanged, Now: d.Clock.Now(),
		Steer: d.Options.Steer,
	}
}

// Pass starts the moves that may start now.
func (d *Disruptor) Pass(ctx context.Context) (time.Time, error) {
	next := d.Clock.Now().Add(d.Options.DisruptionInterval)
	for ; len(d.doubtful) > 0; d.doubtful = d.doubtful[1:] {
		if err := d.Write.RefreshNode(ctx, d.doubtful[0]); err != nil && !errors.Is(err, write.ErrGone) {
			return next, err
		}
	}
	if d.pools.Settling() {
		return d.Clock.Now().Add(time.Second), nil
	}
	evictions, err := d.evictor.Evictions(ctx)
	if err != nil {
		return next, err
	}
	situation, decision := d.decide(evictions)
	if d.Options.DryRun {
		for _, proposal := range decision.Moves {
			d.Events.Decide(events.Node(proposal.Nodes[0].NodeInput), "WouldDisrupt", "Would remove "+proposal.String())
		}
		return next, nil
	}
	d.taint(ctx, situation.Snapshot.Nodes, decision)
	for _, proposal := range decision.Moves {
		// The later moves were planned on the strength of this one.
		if err := d.start(ctx, proposal); err != nil {
			return next, fmt.Errorf("starting a move: %v", err) //nolint:errorlint // A node that has gone must not end the retries.
		}
	}
	d.markPods(ctx, situation.Snapshot.Nodes, decision)
	return next, nil
}

func (d *Disruptor) decide(evictions api.Evictions) (moves.Situation, moves.Decision) {
	started, revision := d.Clock.Now(), d.Cluster.Revision()
	situation := d.situation(evictions)
	situation.Resting = d.pace.resting(revision, started)
	decision := moves.Decide(situation)
	if !situation.Resting {
		d.pace.searched(decision, revision, started, d.Clock.Now())
	}
	d.Metrics.SolveSeconds.WithLabelValues("disrupt").Observe(d.Clock.Since(started).Seconds())
	d.report(decision)
	return situation, decision
}

// start taints a move's nodes. If that fails half way, advancing the move calls it off.
func (d *Disruptor) start(ctx context.Context, proposal moves.Proposal) error {
	move := api.Move{
		ID: rand.String(10), Cause: proposal.Cause, Phase: api.Settling, Since: d.Clock.Now(), Price: proposal.Price, Saving: proposal.Saving,
	}
	for _, node := range proposal.Nodes {
		move.Nodes = append(move.Nodes, node.Name)
	}
	d.setProgress(move.ID, &progress{starting: true})
	pool, _ := lifecycle.Owner(proposal.Nodes[0].NodeInput)
	defer func() {
		d.setProgress(move.ID, &progress{tainted: d.Clock.Now(), template: d.templateOf(pool)})
		d.Queues.Moves.Add(move.ID)
	}()
	changes := lifecycle.Changes{
		AddTaints: []corev1.Taint{lifecycle.NoSchedule(api.TaintDisrupted)},
		Node:      lifecycle.Edit{Annotations: map[string]string{api.AnnotationMove: api.Encode(move)}, AddFinalizer: true},
	}
	for _, node := range proposal.Nodes {
		if err := d.patch(ctx, node, changes); err != nil {
			d.doubtful = append(d.doubtful, node.Node)
			return err
		}
	}
	d.Metrics.Moves.WithLabelValues(string(move.Cause), "started").Inc()
	return nil
}

// patch changes the latest version of a Node.
func (d *Disruptor) patch(ctx context.Context, node *scheduler.Node, changes lifecycle.Changes) error {
	current := d.Cluster.NodeNamed(node.Name)
	if current == nil || current.Node.UID != node.Node.UID {
		return write.ErrGone
	}
	changes.Node.AddFinalizer = changes.Node.AddFinalizer && current.Node.DeletionTimestamp == nil
	_, err := d.Write.Node(ctx, current.Node, changes.ApplyToNode(current.Node))
	return err
}

// report tells of the nodes that are due and cannot go.
func (d *Disruptor) report(decision moves.Decision) {
	d.mutex.Lock()
	d.latest = decision
	d.mutex.Unlock()
	d.Metrics.BlockedNodes.Reset()
	d.Metrics.OverdueNodes.Reset()
	reasons := map[api.Ref]string{}
	for _, blocked := range decision.Blocked {
		if blocked.Overdue && blocked.Cause == api.Expired {
			d.Metrics.OverdueNodes.WithLabelValues(blocked.Pool.String()).Inc()
		}
		d.Metrics.BlockedNodes.WithLabelValues(string(blocked.Cause)).Inc()
		if blocked.Waiting {
			continue
		}
		message := blocked.Node.Name + " " + blocked.String()
		if reasons[blocked.Pool] == "" {
			reasons[blocked.Pool] = message
			d.Events.Warn(events.Node(blocked.Node.NodeInput), "DisruptionBlocked", message)
		} else {
			d.Events.Mention(events.Node(blocked.Node.NodeInput), corev1.EventTypeWarning, "DisruptionBlocked", message)
		}
	}
	d.pools.SetBlocked(reasons)
}

// Blocked returns the nodes that were due and could not go at the latest pass.
func (d *Disruptor) Blocked() []moves.Blocked {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.latest.Blocked
}
