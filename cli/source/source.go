package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/manifest"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle/savings"
	"joiner.dev/joiner/scheduler"
)

// Source is a cluster with any manifests applied to it. Without a kubeconfig, the cluster starts empty.
type Source struct {
	*state.State
	// Prices says where types and prices come from.
	Prices string
	// Unchecked says, in sentences, what could not be checked, and Warnings are what went to standard error.
	Unchecked, Warnings []string
	// Edited is whether manifests were applied to a cluster, live or dumped. DriftedBefore holds its nodes that had drifted by then.
	Edited        bool
	DriftedBefore map[informers.Key]bool
	// Base is the fleet to compare with, if there is one, once its pending pods have their nodes.
	Base *savings.Fleet
	// History is what the daemon has stored of its decisions.
	History api.History
	// Read is when the objects had been read and decoded.
	Read time.Time

	types *typeSource
	// clients is nil unless a cluster was read.
	clients *informers.Clients
}

// Live reports whether a cluster was read.
func (s *Source) Live() bool { return s.clients != nil }

// Load reads what the flags name, and writes nothing. Warnings go to standard error.
func (f *Flags) Load(ctx context.Context, streams cli.Streams) (*Source, error) {
	if err := f.daemon.Validate(); err != nil {
		return nil, cli.UsageError{Err: err}
	}
	s := &Source{}
	var records map[string]string
	var err error
	if f.readsCluster() {
		if records, err = s.connect(ctx, f.kubeconfig); err != nil {
			return nil, err
		}
		s.Unchecked = append(s.Unchecked, f.adoptDaemonFlags(records)...)
		if !f.StockOuts {
			delete(records, state.OutagesKey)
		}
	}
	s.State = f.emptyState()
	if s.types, err = f.openTypeSource(ctx, streams); err != nil {
		return nil, err
	}
	input, err := f.readManifests(f.paths, s.Cluster.Parser(), f.Namespace != "" && !f.OtherNamespaces, streams)
	if err != nil {
		return nil, err
	}
	if s.Live() {
		err = s.loadCluster(ctx, records, input, len(f.paths) > 0, streams)
	} else if len(f.Base) > 0 {
		err = f.loadBase(ctx, s, input, streams)
	}
	if err != nil {
		return nil, err
	}
	s.Read = time.Now()
	if err := s.apply(ctx, input); err != nil {
		return nil, err
	}
	s.Warnings = slices.Concat(s.types.missedZones(s.Cluster.Pools()), s.droppedOverlays(), s.Warnings)
	if !f.IgnoreDrift {
		s.Warnings = append(s.Warnings, s.noteUnchecked(ctx)...)
	}
	streams.Warn(s.Warnings)
	s.Prices = s.types.describe()
	return s, nil
}

func (f *Flags) emptyState() *state.State {
	options := f.daemon
	options.Planner, options.Repair = f.planner.Options, options.Repair || f.planner.NodeRepair
	cluster := informers.New(clock.RealClock{}, options.Planner)
	return state.New(state.Config{Cluster: cluster, Options: &options, FilesOnly: !f.readsCluster(), Clock: clock.RealClock{}})
}

// apply applies manifests to the cluster. Where they are a dump and edits of it, the dump goes first.
func (s *Source) apply(ctx context.Context, input *manifest.Manifests) error {
	edits, err := input.TakeEdits()
	if err != nil {
		return cli.UsageError{Err: err}
	}
	if err := s.applyAtOnce(ctx, input); err != nil || edits == nil {
		return err
	}
	s.noteDrift()
	return s.applyAtOnce(ctx, edits)
}

func (s *Source) applyAtOnce(ctx context.Context, input *manifest.Manifests) error {
	classesBefore := map[api.Ref]*api.NodeClass{}
	for _, pool := range s.Cluster.Pools() {
		classesBefore[pool.Spec.Ref] = s.Cluster.ClassOf(pool.Spec)
	}
	input.ApplyTo(s.Cluster, s.types.account == nil)
	if err := s.resolvePools(ctx); err != nil {
		return err
	}
	s.pauseUnedited(classesBefore)
	s.Warnings = slices.Concat(s.Warnings, s.changedSelectors(classesBefore), input.Warnings)
	return nil
}

func (f *Flags) readManifests(paths []string, parser *scheduler.Parser, onlyNamespace bool, streams cli.Streams) (*manifest.Manifests, error) {
	if len(paths) == 0 {
		return &manifest.Manifests{}, nil
	}
	defer streams.Progress("Reading the manifests")()
	input, err := manifest.Read(paths, streams.In, parser, manifest.Options{Namespace: f.DefaultNamespace(), OnlyNamespace: onlyNamespace, Recursive: f.recursive})
	if err != nil {
		return nil, cli.UsageError{Err: err}
	}
	return input, nil
}

const withoutRecords = "The daemon's flags, back-offs, learned node sizes and latest evictions are left out, as the ConfigMap " + state.ConfigMap + " "

// connect returns the data of the daemon's ConfigMap, if there is one.
func (s *Source) connect(ctx context.Context, kubeconfig cli.Kubeconfig) (records map[string]string, err error) {
	clients, err := kubeconfig.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s.clients = &clients
	// The daemon's namespace is not known, so its ConfigMap is looked for in all of them.
	found, err := clients.Kube.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + state.ConfigMap})
	switch {
	case apierrors.IsForbidden(err):
		s.Unchecked = append(s.Unchecked, withoutRecords+"may not be listed.")
	case err != nil:
		return nil, fmt.Errorf("cannot read the cluster: listing ConfigMaps: %w", err)
	case len(found.Items) > 1:
		s.Unchecked = append(s.Unchecked, withoutRecords+"is in several namespaces.")
	case len(found.Items) == 1:
		records = found.Items[0].Data
	}
	return records, nil
}

// loadCluster reads the live cluster, which is the base of any manifests.
func (s *Source) loadCluster(ctx context.Context, records map[string]string, input *manifest.Manifests, edited bool, streams cli.Streams) error {
	if err := s.readCluster(ctx, records, streams); err != nil || !edited {
		return err
	}
	if err := input.AddClusterPolicies(ctx, s.clients.Kube); err != nil {
		return cli.UsageError{Err: err}
	}
	if err := s.resolvePools(ctx); err != nil {
		return err
	}
	s.noteDrift()
	s.compareWith(s)
	return nil
}

func (s *Source) readCluster(ctx context.Context, records map[string]string, streams cli.Streams) error {
	defer streams.Progress("Reading the cluster")()
	if err := s.Cluster.Load(ctx, *s.clients); err != nil {
		return fmt.Errorf("cannot read the cluster: %w", err)
	}
	if len(s.Cluster.Forbidden()) > 0 {
		s.Unchecked = append(s.Unchecked, "Left out, as they may not be listed: "+strings.Join(s.Cluster.Forbidden(), ", ")+".")
	}
	s.Restore(records)
	s.History, _ = api.Stored[api.History](records, state.HistoryKey)
	return nil
}

// Price returns what a node costs in USD per hour before commitments, whoever launched it, or 0 if that is not known.
func (s *Source) Price(node *scheduler.Node) float64 {
	return cmp.Or(s.State.Price(node), s.types.price(node))
}

// Fleet returns a snapshot's nodes with their prices.
func (s *Source) Fleet(demand *scheduler.Snapshot) *savings.Fleet {
	return savings.NewFleet(demand, s.Options.Planner, s.Price, s.Ours)
}
