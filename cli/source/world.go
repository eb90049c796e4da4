package source

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/manifest"
	"joiner.dev/joiner/controller/pools"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// World is a cluster, real or written down, with the machines that could be bought for it.
type World struct {
	// Snapshot has the pods to buy for as its Pending, and Waiting is every pod without a node.
	Snapshot *scheduler.Snapshot
	Waiting  []*scheduler.Pod
	Planner  scheduler.Options
	// Prices says where types and prices come from.
	Prices string
	// Edited is whether manifests were laid over a cluster.
	Edited bool
	// Read is when the objects had been read and decoded.
	Read time.Time

	daemon tuning.Options
	market *market
	// clients is nil unless a cluster was read.
	clients *informers.Clients
	pools   map[api.Ref]*pool
	// evictions are the daemon's whose successors it awaits.
	evictions api.Evictions
}

// Live reports whether a cluster was read.
func (w *World) Live() bool { return w.clients != nil }

// Load reads what the flags name, and writes nothing. Warnings go to standard error.
func (f *Flags) Load(ctx context.Context, streams cli.Streams) (w *World, err error) {
	if err := f.daemon.Validate(); err != nil {
		return nil, cli.UsageError{Err: err}
	}
	f.daemon.Repair = f.daemon.Repair || f.planner.NodeRepair
	w = &World{Planner: f.planner.Options, daemon: f.daemon}
	if w.market, err = f.openMarket(ctx, streams); err != nil {
		return nil, err
	}
	input, err := f.readManifests(streams)
	if err != nil {
		return nil, err
	}
	input.Planner = w.Planner
	if f.readsCluster() || w.market.account != nil {
		err = f.layOverCluster(ctx, w, input, streams)
	} else {
		w.Read = time.Now()
		w.Snapshot = input.Snapshot(w.market.catalog)
		w.Waiting = w.Snapshot.Pending
	}
	if err == nil && f.catalog == "" && !f.asksAWS() {
		input.Warnings = append(w.market.missedZones(w.Snapshot.Pools), input.Warnings...)
	}
	streams.Warn(input.Warnings)
	w.Prices = w.market.describe()
	return w, err
}

func (f *Flags) readManifests(streams cli.Streams) (*manifest.Input, error) {
	if len(f.paths) == 0 {
		return &manifest.Input{}, nil
	}
	defer streams.Progress("Reading the manifests")()
	input, err := manifest.Read(f.paths, streams.In)
	if err != nil {
		return nil, cli.UsageError{Err: err}
	}
	return input, nil
}

// layOverCluster starts from an empty cluster if none is to be read.
func (f *Flags) layOverCluster(ctx context.Context, w *World, input *manifest.Input, streams cli.Streams) error {
	defer streams.Progress("Reading the cluster")()
	cluster := informers.New(clock.RealClock{}, slog.New(slog.DiscardHandler))
	cluster.Configure(w.Planner)
	if f.readsCluster() {
		clients, err := f.kubeconfig.Connect(ctx)
		if err != nil {
			return err
		}
		if err := cluster.Load(ctx, clients); err != nil {
			return fmt.Errorf("cannot read the cluster: %w", err)
		}
		w.clients, w.Edited = &clients, len(f.paths) > 0
		if err := w.readEvictions(ctx); err != nil {
			return fmt.Errorf("cannot read the ConfigMap %s: %w", pools.StateConfigMap, err)
		}
	}
	w.Read = time.Now()
	live := cluster.Snapshot()
	w.Snapshot = input.Over(live, cluster.Parser())
	if f.catalog == "" && !f.asksAWS() {
		w.market.moveTo(w.Snapshot.Nodes)
	}
	if err := w.resolvePools(ctx, cluster, input); err != nil {
		return err
	}
	// The overlay leaves out DaemonSets' pending pods, as nothing is bought for them.
	daemons := slices.DeleteFunc(live.Pending, func(pod *scheduler.Pod) bool { return !pod.IsDaemon() })
	w.Waiting = slices.Concat(w.Snapshot.Pending, daemons)
	w.Snapshot.Pending = slices.DeleteFunc(w.Snapshot.Pending, (*scheduler.Pod).Gated)
	for _, node := range w.Snapshot.Nodes {
		if _, owned := lifecycle.Owner(node.NodeInput); owned && lifecycle.BuysForPods(node.NodeInput) {
			w.Snapshot.Pending = append(w.Snapshot.Pending, lifecycle.Successors(node.Pods)...)
		}
	}
	return nil
}

// readEvictions looks for the daemon's ConfigMap in every namespace. Few readers may, and the others do without.
func (w *World) readEvictions(ctx context.Context) error {
	found, err := w.clients.Kube.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pools.StateConfigMap})
	if apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return err
	}
	w.evictions = api.Evictions{}
	for _, state := range found.Items {
		evictions, _ := api.Stored[api.Evictions](state.Data, api.EvictionsKey)
		maps.Copy(w.evictions, evictions)
	}
	return nil
}

// Price returns what a node costs in USD per hour, or 0 if that is not known.
func (w *World) Price(node *scheduler.Node) float64 {
	if price := w.Snapshot.Price(node); price > 0 {
		return price
	}
	return w.market.price(node)
}
