// Package core holds what the controller's parts share.
package core

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Env is the world as each part of the controller sees it.
type Env struct {
	Options *tuning.Options
	Clients informers.Clients
	Cluster *informers.Cluster
	Write   *write.Writer
	Cloud   cloud.Provider
	Clock   clock.WithTicker
	Log     *slog.Logger
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Queues  Queues
	// Launches meters the machines that are launched.
	Launches *rate.Limiter
}

// Queues are how the parts wake each other.
type Queues struct {
	Pods  *queue.Queue[types.NamespacedName]
	Nodes *queue.Queue[informers.Key]
	// Pools and Classes resolve those objects, and Status reports on pools.
	Pools, Classes *queue.Queue[api.Ref]
	// Moves advances a move by its ID.
	Moves *queue.Queue[string]

	Status, Launch, Bind, Disrupt, Evict, ScaleBack, Collect queue.Loop
	// Replan closes the open batch, or plans without one.
	Replan chan struct{}
}

// NewQueues returns the queues, which hold goroutines until they are closed.
func NewQueues(settings queue.Settings) Queues {
	return Queues{
		Pods: queue.New[types.NamespacedName]("pods", settings),
		// A node's expiry may be months away.
		Nodes: queue.New[informers.Key]("nodes", settings).WaitingAtMost(time.Hour),
		Pools: queue.New[api.Ref]("pools", settings), Classes: queue.New[api.Ref]("classes", settings),
		Moves:  queue.New[string]("moves", settings),
		Status: queue.NewLoop("status", settings), Launch: queue.NewLoop("launch", settings), Bind: queue.NewLoop("bind", settings),
		Disrupt: queue.NewLoop("disrupt", settings), Collect: queue.NewLoop("collect", settings),
		Evict: queue.NewLoop("evict", settings), ScaleBack: queue.NewLoop("scale-back", settings),
		Replan: make(chan struct{}, 1),
	}
}

// Close ends every queue.
func (q *Queues) Close() {
	for _, closer := range []interface{ Close() }{
		q.Pods, q.Nodes, q.Pools, q.Classes, q.Moves, q.Status, q.Launch, q.Bind, q.Disrupt, q.Evict, q.ScaleBack, q.Collect,
	} {
		closer.Close()
	}
}

// PlanNow asks for a plan without waiting for a batch.
func (e *Env) PlanNow() {
	select {
	case e.Queues.Replan <- struct{}{}:
	default:
	}
}

// Pool returns the pool that a node names, as it is written, or nil.
func (e *Env) Pool(node scheduler.NodeInput) *api.Pool {
	if ref, ok := lifecycle.Owner(node); ok {
		if pool := e.Cluster.Pool(ref); pool != nil {
			return pool.Spec
		}
	}
	return nil
}

// Ours reports whether Joiner may touch a node.
func (e *Env) Ours(node scheduler.NodeInput) bool {
	return lifecycle.Ours(node, e.Pool(node), e.Cloud.Traits().Scheme)
}

// Remove starts a node's termination by deleting its claim, or its Node if it has none.
func (e *Env) Remove(ctx context.Context, node scheduler.NodeInput, reason, message string) error {
	var err error
	if node.Claim != nil {
		err = e.Write.DeleteClaim(ctx, node.Claim)
	} else {
		err = e.deleteUnclaimed(ctx, node.Node)
	}
	if err == nil {
		e.Events.Decide(events.Node(node), reason, "Removing: "+message)
		e.Metrics.Removals.WithLabelValues(reason).Inc()
	}
	return err
}

// deleteUnclaimed adds the finalizer first: nothing else would hold the Node for its drain.
func (e *Env) deleteUnclaimed(ctx context.Context, node *corev1.Node) error {
	changes := lifecycle.Changes{Node: lifecycle.Edit{AddFinalizer: node.DeletionTimestamp == nil}}
	if _, err := e.Write.Node(ctx, node, changes.ApplyToNode(node)); err != nil {
		return err
	}
	return e.Write.DeleteNode(ctx, node)
}
