// Package controller runs Joiner against a cluster and a cloud. Its sub-packages are the parts, and this
// file shows how they are joined.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/bind"
	"joiner.dev/joiner/controller/collect"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/disrupt"
	"joiner.dev/joiner/controller/dryrun"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/evict"
	"joiner.dev/joiner/controller/launch"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/nodes"
	"joiner.dev/joiner/controller/pools"
	"joiner.dev/joiner/controller/provision"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
)

// Config is all that a controller depends on.
type Config struct {
	Options tuning.Options
	// Clients make single requests, and Watchers, which must have no timeout, feed the cache.
	Clients, Watchers informers.Clients
	// Evictions should have a rate limit of its own, so that evictions and binds do not wait for each other.
	Evictions informers.Clients
	// EventClient should not share the others' rate limit. Without it, events are only logged.
	EventClient typedcorev1.EventsGetter
	Cloud       cloud.Provider
	Clock       clock.WithTicker
	Log         *slog.Logger
	Metrics     *metrics.Metrics
}

// Controller is one term of acting on a cluster. It runs once.
type Controller struct {
	env         *core.Env
	watchers    informers.Clients
	eventClient typedcorev1.EventsGetter
	pools       *pools.Registry
	planner     *provision.Planner
	launcher    *launch.Launcher
	binder      *bind.Binder
	collector   *collect.Collector
	nodes       *nodes.Reconciler
	rehearsed   *dryrun.Nodes
	disruptor   *disrupt.Disruptor
	evictor     *evict.Evictor
	ready       atomic.Bool
}

// New joins the parts. It starts nothing.
func New(config Config) *Controller {
	cluster := informers.New(config.Clock, config.Log)
	cluster.Configure(config.Options.Planner)
	env := &core.Env{
		Options: &config.Options, Clients: config.Clients, Cluster: cluster, Write: write.New(config.Clients, cluster),
		Cloud: config.Cloud, Clock: config.Clock, Log: config.Log, Events: events.New(config.Clock, config.Log), Metrics: config.Metrics,
		Launches: rate.NewLimiter(rate.Limit(config.Options.LaunchRate), config.Options.LaunchBurst),
	}
	c := &Controller{env: env, watchers: config.Watchers, eventClient: config.EventClient, pools: pools.New(env), binder: bind.New(env)}
	c.planner, c.launcher, c.collector = provision.New(env, c.pools), launch.New(env, c.pools), collect.New(env, c.pools)
	c.evictor = evict.New(env, c.pools, c.binder, write.New(config.Evictions, cluster))
	c.nodes = nodes.New(env, c.pools, c.planner, c.binder, c.collector, c.evictor)
	facts := c.nodes.Facts
	if config.Options.DryRun {
		c.rehearsed = dryrun.New(env, facts)
		facts = c.rehearsed.Facts
	}
	c.disruptor = disrupt.New(env, c.pools, c.planner, c.binder, c.evictor, facts)
	return c
}

// Ready reports whether the controller has read the cluster and is acting on it.
func (c *Controller) Ready() bool { return c.ready.Load() }

// CheckReady returns an error unless the controller is acting, and on a cache that follows the cluster.
func (c *Controller) CheckReady() error {
	if !c.Ready() {
		return errors.New("still reading the cluster")
	}
	if stale := c.env.Cluster.StaleResources(); len(stale) > 0 {
		return fmt.Errorf("the cache no longer follows %s", strings.Join(stale, ", "))
	}
	return nil
}

// Run acts until ctx ends, and returns when all of its goroutines have. It returns an error if the
// cloud's background work fails for good.
func (c *Controller) Run(ctx context.Context) (err error) {
	env := c.env
	env.Queues = core.NewQueues(queue.Settings{Clock: env.Clock, Log: env.Log, Metrics: env.Metrics.Queues})
	queues, workers := &env.Queues, env.Options.Workers
	env.Cluster.Listen(listener{queues})
	ctx, stop := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer queues.Close()
	defer group.Wait()
	defer stop()
	if c.eventClient != nil {
		env.Events.Connect(ctx, c.eventClient)
	}

	synced := make(chan struct{})
	group.Go(func() { env.Cluster.Run(ctx, c.watchers, func() { close(synced) }) })
	if !reached(ctx, synced) {
		return nil
	}
	planned := make(chan struct{})
	group.Go(func() { queues.Pools.Run(ctx, 0, c.pools.Reconcile) })
	group.Go(func() { queues.Classes.Run(ctx, 0, c.pools.ReconcileClass) })
	group.Go(func() { queues.Pods.Run(ctx, workers, c.planner.ReconcilePod) })
	group.Go(func() { c.planner.Run(ctx, func() { close(planned) }) })
	if !reached(ctx, planned) {
		return nil
	}
	group.Go(func() { queues.Status.Run(ctx, c.pools.Report) })
	group.Go(func() { queues.Disrupt.Poll(ctx, c.idling(c.env.Options.DisruptionInterval), c.disruptor.Pass) })
	if env.Options.DryRun {
		group.Go(func() { queues.Nodes.Run(ctx, 1, c.rehearsed.Reconcile) })
	} else {
		group.Go(func() { queues.Nodes.Run(ctx, workers, c.nodes.Reconcile) })
		group.Go(func() { queues.Moves.Run(ctx, workers, c.disruptor.Advance) })
		group.Go(func() { queues.Evict.Run(ctx, c.evictor.Round) })
		group.Go(func() { queues.ScaleBack.Run(ctx, c.evictor.ScaleBack) })
		group.Go(func() { queues.Bind.Run(ctx, c.binder.Round) })
		group.Go(func() { queues.Collect.Poll(ctx, c.idling(c.env.Options.CollectInterval), c.collector.Pass) })
		group.Go(func() { c.launcher.Run(ctx) })
	}
	c.ready.Store(true)
	defer c.ready.Store(false)
	env.Log.Info("acting on the cluster", "nodes", len(env.Cluster.Nodes()), "pools", len(env.Cluster.Pools()))
	if err = env.Cloud.Run(ctx, c.collector.HandleNotice); err == nil || ctx.Err() != nil {
		<-ctx.Done()
		return nil
	}
	return err
}

func reached(ctx context.Context, stage <-chan struct{}) bool {
	select {
	case <-stage:
		return true
	case <-ctx.Done():
		return false
	}
}

// listener turns changes into keys.
type listener struct{ queues *core.Queues }

func (l listener) NodeChanged(key informers.Key)      { l.queues.Nodes.Add(key) }
func (l listener) PodWaits(name types.NamespacedName) { l.queues.Pods.Add(name) }
func (l listener) PoolChanged(ref api.Ref)            { l.queues.Pools.Add(ref) }
func (l listener) ClassChanged(ref api.Ref)           { l.queues.Classes.Add(ref) }
