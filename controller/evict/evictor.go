// Package evict takes the pods off every node that is being drained, be it for a move or because it was deleted.
// One loop does so for the whole cluster, so that no workload's budget is spent twice.
package evict

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/pacing"
	"joiner.dev/joiner/scheduler"
)

const (
	// afterAction is the time that controllers get to make successors before the next round.
	afterAction = 300 * time.Millisecond
	// poll is how often successors are looked at, as they start on nodes that announce nothing to this loop.
	poll = time.Second
	// quietWait is how long a pod may wait before that is reported.
	quietWait = 30 * time.Second
)

// Config is what an Evictor depends on.
type Config struct {
	Options *tuning.Options
	Cluster *informers.Cluster
	State   *state.State
	Clients informers.Clients
	// Write has a rate limit of its own, so that evictions and binds do not wait for each other.
	Write   *write.Writer
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Clock   clock.PassiveClock
	Log     *slog.Logger
	// LoadRecords must have succeeded before the state's evictions count.
	LoadRecords func(context.Context) error

	OpenNode                   func(informers.Key)
	RequestPlan, WakeDisruptor func()
}

// Evictor is the loop.
type Evictor struct {
	Config

	// stored is the text of the evictions that this process last wrote to the ConfigMap.
	stored string
	// waits has since when each pod has waited for the same reason.
	waits map[types.UID]waiting
	// lastAction is when a pod last left each draining node.
	lastAction map[string]time.Time

	mutex    sync.Mutex
	refusals map[types.UID]refusal
	// unanswered are pods that a request without an answer may have changed.
	unanswered []*scheduler.Pod
	statuses   map[string]Status
}

type waiting struct {
	reason pacing.Reason
	since  time.Time
}

// Status is how a node's drain stands.
type Status struct {
	// Stuck says why it is not worth waiting for any longer, if so.
	Stuck string
	// Placeless is whether that is because the places which were planned for its pods are taken.
	Placeless bool
	// Protected is whether nothing but protections and PodDisruptionBudgets hold it up.
	Protected bool
	// finished is whether no pod waits.
	finished bool
}

// New returns an evictor.
func New(config Config) *Evictor {
	return &Evictor{Config: config, refusals: map[types.UID]refusal{}}
}

// Status returns how a node's drain stood at the latest round.
func (e *Evictor) Status(node string) Status {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return e.statuses[node]
}

// MayStop reports whether the workloads of a drained node's remaining pods can do without them.
func (e *Evictor) MayStop(node scheduler.NodeInput) bool {
	return len(lifecycle.Immovable(node.Pods)) == 0 || e.Status(node.Node.Name).finished
}

// Round evicts the pods that may go now.
func (e *Evictor) Round(ctx context.Context) (next time.Time, err error) {
	if err = errors.Join(e.LoadRecords(ctx), e.refreshUnanswered(ctx)); err != nil {
		return time.Time{}, err
	}
	now, evictions := e.Clock.Now(), e.State.Evictions()
	input := pacing.Input{
		Planner: e.Options.Planner, Binds: e.Options.Bind, Released: e.Cluster.Released(), Evictions: evictions, Refused: e.refused(now),
		ReadyTimeout: e.Options.SurgeWait, DrainTimeout: e.Options.DrainTimeout, Now: now,
	}
	if len(evictions)+len(input.Released)+len(e.draining(e.Cluster.Nodes())) == 0 {
		e.publish(pacing.Round{}, nil, now)
		return time.Time{}, nil
	}
	input.Snapshot = e.State.Snapshot()
	input.Nodes, input.Demand = e.draining(input.Snapshot.Nodes), lifecycle.Demand(input.Snapshot, e.State.Ours)
	round := pacing.Plan(input)
	if err := e.store(ctx, round.Evictions); err != nil {
		// Giving pods back takes nothing from a workload.
		return time.Time{}, errors.Join(err, e.act(ctx, &pacing.Round{Restore: round.Restore}))
	}
	err = e.act(ctx, &round)
	e.publish(round, input.Nodes, now)
	if len(round.Evictions) < len(evictions) {
		e.WakeDisruptor()
	}
	switch {
	case len(round.Evict)+len(round.Release) > 0:
		return e.Clock.Now().Add(afterAction), err
	case len(input.Nodes) == 0 && e.allLate(round.Evictions):
		return now.Add(e.Options.DisruptionInterval), err
	}
	return now.Add(poll), err
}

// store keeps the evictions in Joiner's ConfigMap, because they outlive the nodes that they were made on.
func (e *Evictor) store(ctx context.Context, evictions api.Evictions) error {
	if text := api.Encode(evictions); text != e.stored {
		e.stored = ""
		if err := e.Write.ConfigMapKey(ctx, e.Options.Namespace, state.ConfigMap, api.EvictionsKey, text); err != nil {
			return err
		}
		e.stored = text
	}
	e.State.SetEvictions(evictions)
	return nil
}

func (e *Evictor) allLate(evictions api.Evictions) bool {
	for _, eviction := range evictions {
		if e.Clock.Since(eviction.At) < e.Options.SurgeWait {
			return false
		}
	}
	return true
}

// draining returns those of our nodes that take no new pods and are to lose the ones that they have.
func (e *Evictor) draining(nodes []*scheduler.Node) (draining []pacing.Node) {
	for _, node := range nodes {
		if !lifecycle.HasTaint(node.Node, api.TaintDisrupted) || !lifecycle.Draining(node.NodeInput) || !e.State.Ours(node.NodeInput) {
			continue
		}
		pool, _ := lifecycle.Owner(node.NodeInput)
		move, _ := lifecycle.MoveOf(node.NodeInput)
		found := pacing.Node{Node: node, Pool: pool, Cause: move.Cause, Since: move.Since, MustGo: move.AtLimit || move.Cause == api.Surplus}
		if lifecycle.Deleting(node.NodeInput) {
			found.Since, found.MustGo = lifecycle.DeletedAt(node.NodeInput), true
		} else if !e.mayDrain(node, move) {
			continue
		}
		draining = append(draining, found)
	}
	return draining
}

// mayDrain is false for a move that is about to be called off, or whose drain is not yet stored on all of its nodes.
func (e *Evictor) mayDrain(node *scheduler.Node, move api.Move) bool {
	pool := e.State.PoolOf(node.NodeInput)
	if move.Cause == api.Empty || e.Options.PauseDisruption || pool == nil || pool.Settings.Paused || lifecycle.Disowned(node.NodeInput) {
		return false
	}
	others, _ := e.Cluster.InMove(move.ID)
	return !slices.ContainsFunc(others, func(other *scheduler.Node) bool { return !lifecycle.Draining(other.NodeInput) })
}

// publish tells the nodes' owners, and their users, what the round left waiting.
func (e *Evictor) publish(round pacing.Round, nodes []pacing.Node, now time.Time) {
	statuses, waits, lastAction := map[string]Status{}, map[types.UID]waiting{}, map[string]time.Time{}
	for _, pod := range slices.Concat(round.Evict, round.Release) {
		lastAction[pod.NodeName] = now
	}
	for _, node := range nodes {
		_, acted := lastAction[node.Name]
		if !acted {
			lastAction[node.Name] = e.lastAction[node.Name]
		}
		all := round.Waits[node.Name]
		status := Status{Protected: !acted && len(all) > 0, finished: len(all) == 0 && lifecycle.Drain(node.Pods, time.Time{}, now).WorkloadsGone}
		for i, wait := range all {
			current, known := e.waits[wait.Pod.UID]
			if !known || current.reason != wait.For {
				if current = (waiting{wait.For, now}); wait.For == pacing.Place && wait.Held == nil {
					e.RequestPlan()
				}
			}
			waits[wait.Pod.UID] = current
			// Successors that Joiner can bind must have come before kube-scheduler gets the node.
			if wait.Held != nil && now.Sub(lastAction[node.Name]) >= afterAction {
				e.OpenNode(informers.KeyOf(wait.Held))
			}
			switch waited := now.Sub(current.since); {
			case wait.For == pacing.Stuck:
				status.Stuck = wait.Why
			case wait.For == pacing.Place && node.Cause == api.Underutilized && waited >= quietWait:
				// Nothing is bought for the pods of a consolidation after its replacements.
				status.Stuck, status.Placeless = "the place that was planned for the pod "+wait.Pod.Namespace+"/"+wait.Pod.Name+" is taken", true
			case wait.For != pacing.Successor && waited >= e.Options.DrainTimeout && now.Sub(lastAction[node.Name]) >= e.Options.DrainTimeout:
				status.Stuck = "no pod could be evicted for " + e.Options.DrainTimeout.String() + ": " + wait.Why
			}
			status.Protected = status.Protected && wait.For == pacing.Permission
			if wait.For == pacing.Permission {
				e.Events.Warn(events.Node(node.NodeInput), "DrainBlocked", wait.Why)
			} else if i == 0 && now.Sub(current.since) >= quietWait {
				e.Events.Mention(events.Node(node.NodeInput), corev1.EventTypeNormal, "DrainWaiting", wait.Why)
			}
		}
		statuses[node.Name] = status
	}
	e.waits, e.lastAction = waits, lastAction
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.statuses = statuses
}
