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
	"time"

	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/bind"
	"joiner.dev/joiner/controller/collect"
	"joiner.dev/joiner/controller/disrupt"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/evict"
	"joiner.dev/joiner/controller/launch"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/nodes"
	"joiner.dev/joiner/controller/pools"
	"joiner.dev/joiner/controller/provision"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/records"
	"joiner.dev/joiner/controller/remove"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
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
	config  Config
	cluster *informers.Cluster
	state   *state.State
	events  *events.Recorder
	ready   atomic.Bool
}

// New returns a controller. It starts nothing.
func New(config Config) *Controller {
	c := &Controller{config: config, cluster: informers.New(config.Clock, config.Options.Planner), events: events.New(config.Clock, config.Log)}
	c.state = state.New(state.Config{Cluster: c.cluster, Options: &c.config.Options, Clock: config.Clock, Scheme: config.Cloud.Traits().Scheme})
	return c
}

// Ready reports whether the controller has read the cluster and is acting on it.
func (c *Controller) Ready() bool { return c.ready.Load() }

// CheckReady returns an error unless the controller is acting, and on a cache that follows the cluster.
func (c *Controller) CheckReady() error {
	if !c.Ready() {
		return errors.New("still reading the cluster")
	}
	if stale := c.cluster.StaleResources(); len(stale) > 0 {
		return fmt.Errorf("the cache no longer follows %s", strings.Join(stale, ", "))
	}
	return nil
}

// parts are the pieces that the queues run.
type parts struct {
	records   *records.Store
	resolver  *pools.Resolver
	reporter  *pools.Reporter
	batcher   *provision.Batcher
	requests  *provision.Reporter
	launcher  *launch.Launcher
	binder    *bind.Binder
	nodes     *nodes.Reconciler
	disruptor *disrupt.Disruptor
	evictor   *evict.Evictor
	collector *collect.Collector
}

// gather joins a burst of changes, such as the claims of one plan, into one pass.
const gather = 100 * time.Millisecond

// historyDelay gathers the entries of a busy moment into one write.
const historyDelay = 10 * time.Second

// join gives each part what it uses. No part reaches or wakes another but by what it is given here.
func (c *Controller) join(q *queues) *parts {
	options, cluster, provider, clients := &c.config.Options, c.cluster, c.config.Cloud, c.config.Clients
	clock, log, m := c.config.Clock, c.config.Log, c.config.Metrics
	writer := write.New(clients, cluster)
	removeNode := remove.New(writer, c.events, m)
	p := &parts{records: &records.Store{State: c.state, Write: writer, Events: c.events, Namespace: options.Namespace, Flags: options.Flags}}

	cluster.Listen(informers.Listener{
		NodeChanged: q.nodes.Add, PodWaits: q.pods.Add, PoolChanged: q.pools.Add, ClassChanged: q.classes.Add, NodeOverlayChanged: q.overlays.Kick,
		CapacityWanted: func() { p.batcher.RequestPlan() },
	})
	c.state.Changed, c.events.Changed = q.status.Kick, q.history.Within(historyDelay)

	p.resolver = &pools.Resolver{
		Cluster: cluster, State: c.state, Cloud: provider, Write: writer, Events: c.events, Clock: clock, RefreshInterval: options.RefreshInterval,
		EnqueuePool: q.pools.Add,
		PoolChanged: func(pool api.Ref) {
			for _, node := range cluster.Nodes() {
				if owner, ok := lifecycle.Owner(node.NodeInput); ok && owner == pool {
					q.nodes.Add(informers.KeyOf(node))
				}
			}
			p.batcher.RequestPlan()
			q.status.Kick()
			q.overlays.Kick()
			q.launch.Kick()
			q.disrupt.KickAfter(time.Second)
		},
	}
	p.reporter = &pools.Reporter{Cluster: cluster, State: c.state, Write: writer, Events: c.events, Metrics: m, Clock: clock, SaveRecords: p.records.Save}
	p.batcher = provision.New(provision.Config{
		Options: options, Cluster: cluster, State: c.state, Events: c.events, Metrics: m, Clock: clock,
		LaunchRoom: func() int { return p.launcher.Room() }, WakeBinder: q.bind.Kick, WakeReporter: q.requests.Kick, EnqueueNode: q.nodes.Add,
	})
	p.requests = &provision.Reporter{State: c.state, Write: writer, Events: c.events}
	p.launcher = launch.New(launch.Config{
		Options: options, Cluster: cluster, State: c.state, Cloud: provider, Write: writer, Remove: removeNode, Events: c.events, Metrics: m, Clock: clock, Log: log,
		Loop: q.launch, RequestPlan: p.batcher.RequestPlan,
	})
	p.binder = bind.New(bind.Config{
		Options: options, Cluster: cluster, Write: writer, Events: c.events, Metrics: m, Clock: clock,
		Loop: q.bind, EnqueueNode: q.nodes.Add,
	})
	p.evictor = evict.New(evict.Config{
		Options: options, Cluster: cluster, State: c.state, Clients: clients, Write: write.New(c.config.Evictions, cluster),
		Events: c.events, Metrics: m, Clock: clock, Log: log, LoadRecords: p.records.Load,
		OpenNode: p.binder.Open, RequestPlan: p.batcher.RequestPlan, WakeDisruptor: q.disrupt.Within(gather),
	})
	p.nodes = nodes.New(nodes.Config{
		Options: options, Cluster: cluster, State: c.state, Cloud: provider, Clients: clients, Write: writer, Remove: removeNode,
		Events: c.events, Metrics: m, Clock: clock, OfferToBinder: p.binder.Offer, MayStop: p.evictor.MayStop,
		RequestPlan: p.batcher.RequestPlan, WakeLauncher: q.launch.Within(gather), WakeDisruptor: q.disrupt.Within(gather),
		WakeEvictor: q.evict.Within(gather), WakeStatus: q.status.Within(time.Second), EnqueueMove: q.moves.Add,
	})
	p.disruptor = disrupt.New(disrupt.Config{
		Options: options, Cluster: cluster, State: c.state, Write: writer, Remove: removeNode, Events: c.events, Metrics: m, Clock: clock, Log: log,
		Batcher: p.batcher, Evictor: p.evictor, LoadRecords: p.records.Load,
		Loop: q.disrupt, Moves: q.moves, OpenNode: p.binder.Open, WakeEvictor: q.evict.Kick,
	})
	p.collector = &collect.Collector{
		Options: options, Cluster: cluster, State: c.state, Cloud: provider, Clients: clients, Write: writer, Remove: removeNode, Metrics: m, Clock: clock, Log: log,
		EnqueueNode: q.nodes.Add,
	}
	return p
}

// Run acts until ctx ends, and returns when all of its parts have. It returns an error if the
// cloud's background work fails for good.
func (c *Controller) Run(ctx context.Context) (err error) {
	options, log, m := &c.config.Options, c.config.Log, c.config.Metrics
	q := newQueues(queue.Settings{Clock: c.config.Clock, Log: log, Metrics: m.Queues})
	p := c.join(q)
	ctx, stop := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer q.close()
	defer group.Wait()
	defer stop()
	if !options.DryRun {
		stopExport := m.ExportCluster(&metrics.Source{
			State: c.state, Read: c.Ready, Synced: func() bool { return c.CheckReady() == nil }, PerObject: options.NodeAndPodMetrics,
		})
		defer stopExport()
	}
	if c.config.EventClient != nil {
		c.events.Connect(ctx, c.config.EventClient)
	}

	synced := make(chan struct{})
	group.Go(func() { c.cluster.Run(ctx, c.config.Watchers, func() { close(synced) }) })
	if !reached(ctx, synced) {
		return nil
	}
	group.Go(func() { q.pools.Run(ctx, 0, metrics.CountReconciles(m, "pools", p.resolver.Reconcile)) })
	group.Go(func() { q.classes.Run(ctx, 0, metrics.CountReconciles(m, "classes", p.resolver.ReconcileClass)) })
	group.Go(func() { q.pods.Run(ctx, options.Workers, metrics.CountReconciles(m, "pods", p.batcher.ReconcilePod)) })
	if err := p.records.Load(ctx); err != nil {
		log.Warn("planning without the stored back-offs and node sizes", "error", err)
	}
	planned := make(chan struct{})
	group.Go(func() { p.batcher.Run(ctx, func() { close(planned) }) })
	if !reached(ctx, planned) {
		return nil
	}
	group.Go(func() { q.overlays.Run(ctx, m.CountPasses("overlays", p.resolver.ApplyOverlays)) })
	group.Go(func() {
		q.status.Run(ctx, m.CountPasses("status", func(ctx context.Context) (time.Time, error) {
			c.events.NotePrice(Status{Nodes: c.pricedNodes()}.Price())
			return p.reporter.Report(ctx)
		}))
	})
	group.Go(func() {
		q.disrupt.Poll(ctx, c.idling(options.DisruptionInterval), m.CountPasses("disrupt", p.disruptor.Pass))
	})
	if options.DryRun {
		group.Go(func() { q.nodes.Run(ctx, 1, metrics.CountReconciles(m, "nodes", p.nodes.DryRun)) })
	} else {
		group.Go(func() { q.nodes.Run(ctx, options.Workers, metrics.CountReconciles(m, "nodes", p.nodes.Reconcile)) })
		group.Go(func() { q.moves.Run(ctx, options.Workers, metrics.CountReconciles(m, "moves", p.disruptor.Advance)) })
		group.Go(func() { q.evict.Run(ctx, m.CountPasses("evict", p.evictor.Round)) })
		group.Go(func() { q.scaleBack.Run(ctx, m.CountPasses("scale-back", p.evictor.ScaleBack)) })
		group.Go(func() { q.requests.Run(ctx, m.CountPasses("requests", p.requests.Report)) })
		group.Go(func() { q.history.Run(ctx, m.CountPasses("history", p.records.SaveHistory)) })
		group.Go(func() { q.bind.Run(ctx, m.CountPasses("bind", p.binder.Round)) })
		group.Go(func() {
			q.collect.Poll(ctx, c.idling(options.CollectInterval), m.CountPasses("collect", p.collector.Pass))
		})
		group.Go(func() { p.launcher.Run(ctx) })
	}
	if forbidden := c.cluster.Forbidden(); len(forbidden) > 0 {
		log.Warn("doing without resources that the role does not allow; install the chart's or deploy/joiner.yaml's", "resources", forbidden)
	}
	c.ready.Store(true)
	defer c.ready.Store(false)
	log.Info("acting on the cluster", "nodes", len(c.cluster.Nodes()), "pools", len(c.cluster.Pools()))
	if err = c.config.Cloud.Run(ctx, p.collector.HandleNotice); err == nil || ctx.Err() != nil {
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
