// Package disrupt carries out moves: the removals that Joiner makes of its own accord.
//
// A move is stored on its nodes with their taint. It waits for late pods (the phase Settling), launches its replacements, and drains;
// anything unexpected before its nodes are deleted calls it off.
package disrupt

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/evict"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/provision"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/remove"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// Config is what a Disruptor depends on.
type Config struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	State   *state.State
	Write   *write.Writer
	Remove  remove.Func
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Clock   clock.PassiveClock
	Log     *slog.Logger
	// Batcher shares the pools' limits with it, and Evictor drains its nodes.
	Batcher *provision.Batcher
	Evictor *evict.Evictor
	// LoadRecords must have succeeded before the state's evictions count.
	LoadRecords func(context.Context) error

	// Loop and Moves are its own. They run Pass and Advance.
	Loop        queue.Loop
	Moves       *queue.Queue[string]
	OpenNode    func(informers.Key)
	WakeEvictor func()
}

// Disruptor starts moves in one loop, so that no budget is spent twice, and advances each on its own.
type Disruptor struct {
	Config
	halts halts
	pace  pace
	// nodeWrites and podWrites meter steering.
	nodeWrites, podWrites *rate.Limiter

	// unanswered are Nodes that a write without an answer may have tainted.
	unanswered []*corev1.Node

	mutex    sync.Mutex
	progress map[string]*progress
	// refusals counts, by pool, the moves in a row that failed their second check.
	refusals map[api.Ref]int
}

// New returns a disruptor.
func New(config Config) *Disruptor {
	steering := rate.Every(config.Options.DisruptionInterval / steeringWrites)
	return &Disruptor{
		Config: config, nodeWrites: rate.NewLimiter(steering, steeringWrites), podWrites: rate.NewLimiter(steering, steeringWrites),
		progress: map[string]*progress{}, refusals: map[api.Ref]int{},
	}
}

// situation adds what only the process that carries moves out knows: which of them have failed.
func (d *Disruptor) situation() moves.Situation {
	situation := d.State.Situation()
	situation.Stalled, situation.Halted = d.stalledNodes(), d.halted
	return situation
}

// Pass starts the moves that may start now.
func (d *Disruptor) Pass(ctx context.Context) (time.Time, error) {
	next := d.Clock.Now().Add(d.Options.DisruptionInterval)
	for ; len(d.unanswered) > 0; d.unanswered = d.unanswered[1:] {
		if err := d.Write.RefreshNode(ctx, d.unanswered[0]); err != nil && !errors.Is(err, write.ErrGone) {
			return next, err
		}
	}
	if d.State.Resolving() {
		return d.Clock.Now().Add(time.Second), nil
	}
	if err := d.LoadRecords(ctx); err != nil {
		return next, err
	}
	situation, decision := d.decide()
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

func (d *Disruptor) decide() (moves.Situation, moves.Decision) {
	started, revision := d.Clock.Now(), d.Cluster.Revision()
	situation := d.situation()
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
		d.Moves.Add(move.ID)
	}()
	changes := lifecycle.Changes{
		AddTaints: []corev1.Taint{lifecycle.NoSchedule(api.TaintDisrupted)},
		Node:      lifecycle.Edit{Annotations: map[string]string{api.AnnotationMove: api.Encode(move)}, AddFinalizer: true},
	}
	for _, node := range proposal.Nodes {
		if err := d.patch(ctx, node, changes); err != nil {
			d.unanswered = append(d.unanswered, node.Node)
			return err
		}
	}
	d.Metrics.MoveStarted(move.Cause, len(proposal.Nodes), len(proposal.Replacements))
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
	d.Metrics.BlockedNodes.Reset()
	d.Metrics.OverdueNodes.Reset()
	reported := map[api.Ref]bool{}
	for _, blocked := range decision.Blocked {
		if blocked.Overdue && blocked.Cause == api.Expired {
			d.Metrics.OverdueNodes.WithLabelValues(blocked.Pool.String()).Inc()
		}
		d.Metrics.BlockedNodes.WithLabelValues(string(blocked.Cause)).Inc()
		if blocked.Waiting {
			continue
		}
		message := blocked.Node.Name + " " + blocked.String()
		if !reported[blocked.Pool] {
			reported[blocked.Pool] = true
			d.Events.Warn(events.Node(blocked.Node.NodeInput), "DisruptionBlocked", message)
		} else {
			d.Events.Mention(events.Node(blocked.Node.NodeInput), corev1.EventTypeWarning, "DisruptionBlocked", message)
		}
	}
	d.State.SetBlocked(decision.Blocked)
}
