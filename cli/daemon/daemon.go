// Package daemon is Joiner without a subcommand: the autoscaler's flags, clients, servers and lease.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/status"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/leader"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/serve"
)

// daemon is the autoscaler's process. It outlives each term as the leader.
type daemon struct {
	*Settings
	version string
	log     *slog.Logger
	metrics *metrics.Metrics
	types   *catalog.Catalog
	clients *clients
	elector *leader.Elector
	// term is nil while another process leads.
	term atomic.Pointer[controller.Controller]
}

// Run connects to the cluster, serves the probes, the metrics and the status page, and runs the controller whenever
// this process holds the lease. It returns when ctx ends.
func Run(ctx context.Context, s *Settings, version string, log *slog.Logger) error {
	d := &daemon{Settings: s, version: version, log: log, metrics: metrics.New()}
	d.metrics.SetVersion(version)
	if err := d.connect(ctx); err != nil {
		return err
	}
	health, err := serve.Listen(s.bindAddress, s.healthPort, serve.Health(d.ready))
	if err != nil {
		return cli.Usagef("--health-probe-port: %w", err)
	}
	exporter, err := serve.Listen(s.bindAddress, s.metricsPort, serve.Metrics(d.metrics.Registry, s.profiling))
	if err != nil {
		return cli.Usagef("--metrics-port: %w", err)
	}
	d.log.Info("starting", "version", d.version, "cloud", s.cloud, "dryRun", s.controller.DryRun,
		"metrics", exporter.Address(), "probes", health.Address())
	page, err := d.statusPage()
	if err != nil {
		return err
	}
	return together(ctx, append(page, health.Run, exporter.Run, func(ctx context.Context) error {
		if s.controller.DryRun {
			return d.lead(ctx)
		}
		return d.elector.Run(ctx, d.lead)
	})...)
}

// statusPage takes the page's port, and returns what must run for it. Several daemons may share a
// machine, so a default port that is taken stops nothing.
func (d *daemon) statusPage() ([]func(context.Context) error, error) {
	if !d.status.enabled {
		return nil, nil
	}
	subtitle := fmt.Sprintf("Version %s, on the cloud %s.", d.version, d.cloud)
	if d.controller.DryRun {
		subtitle += " This is a dry run: nothing is launched or removed."
	}
	page := status.Page{
		Subtitle: subtitle, Acting: d.term.Load, Clock: clock.RealClock{},
		Hosts:             strings.Fields(strings.ReplaceAll(d.status.hosts, ",", " ") + " " + d.status.address),
		SpotPricesAssumed: d.types != nil && d.types.Guesses.Spot,
	}
	server, err := serve.Listen(d.status.address, d.status.port, page.Handler())
	if err != nil && d.status.chosen {
		return nil, cli.Usagef("--status-address, --status-port: %w", err)
	} else if err != nil {
		d.log.Warn("going on without the status page; give it another --status-port", "error", err)
		return nil, nil
	}
	d.log.Info("serving the status page", "url", "http://"+server.Address()+"/")
	return []func(context.Context) error{server.Run}, nil
}

// connect checks all that can be checked before acting, the settings first.
func (d *daemon) connect(ctx context.Context) (err error) {
	if d.cloud == "sim" {
		if d.types, err = cli.LoadCatalog(d.catalog, d.aws.Overhead()); err != nil {
			return err
		}
	}
	config, err := d.kubeconfig.Load()
	if err != nil {
		return err
	}
	if d.clients, err = newClients(config, d.Settings, d.mayWrite, d.metrics.CountRequests); err != nil {
		return cli.Usagef("kubeconfig %s: %w", d.kubeconfig.Path, err)
	}
	if _, _, err := d.newCloud(); err != nil {
		return cli.UsageError{Err: err}
	}
	host, _ := os.Hostname()
	d.lease.Namespace, d.lease.Identity = cmp.Or(d.lease.Namespace, d.controller.Namespace), "joiner-"+host+"-"+rand.String(6)
	d.elector = leader.New(d.lease, d.clients.leases, clock.RealClock{}, d.log)
	return preflight(ctx, d.clients.requests, d.cloud == "sim" && !d.controller.DryRun)
}

// mayWrite is asked before every write to the cluster or the cloud.
func (d *daemon) mayWrite() error {
	if d.controller.DryRun {
		return fmt.Errorf("this is a dry run: %w", queue.ErrDone)
	}
	return d.elector.Check()
}

// ready holds for a standby too, or a rolling update would wait for the lease that the old pod holds.
func (d *daemon) ready() error {
	if term := d.term.Load(); term != nil {
		return term.CheckReady()
	}
	if d.lease.Disabled || d.controller.DryRun {
		return errors.New("not acting yet")
	}
	return nil
}

// newCloud returns the provider, and what must run beside it.
func (d *daemon) newCloud() (cloud.Provider, []func(context.Context) error, error) {
	if d.cloud == "aws" {
		config := d.aws
		config.ReadOnly, config.Observe = d.controller.DryRun, d.metrics.ObserveCloudCall
		provider, err := aws.New(config, clock.RealClock{}, d.log)
		return provider, nil, err
	}
	provider := sim.New(sim.Options{
		Catalog: d.types, Client: d.clients.kubelets, Namespace: d.controller.Namespace, BootTime: d.simBootTime, Log: d.log,
	})
	if d.controller.DryRun {
		return provider, nil, nil
	}
	return provider, []func(context.Context) error{provider.RunKubelets}, nil
}

// lead is one term. It begins from nothing, so that it sees all that the last leader did.
func (d *daemon) lead(ctx context.Context) error {
	provider, beside, err := d.newCloud()
	if err != nil {
		return err
	}
	term := controller.New(controller.Config{
		Options: d.controller, Clients: d.clients.requests, Watchers: d.clients.watchers, Evictions: d.clients.evictions, EventClient: d.clients.events,
		Cloud: leader.FenceCloud(provider, d.mayWrite), Clock: clock.RealClock{}, Log: d.log, Metrics: d.metrics,
	})
	d.term.Store(term)
	if d.controller.DryRun {
		d.metrics.HideClusterGauges()
	} else {
		d.metrics.BeginTerm()
	}
	defer d.term.Store(nil)
	defer d.metrics.EndTerm()
	return together(ctx, append(beside, term.Run)...)
}

// together runs tasks until ctx ends or one fails, and returns that failure.
func together(ctx context.Context, tasks ...func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	failures := make(chan error, len(tasks))
	var group sync.WaitGroup
	for _, task := range tasks {
		group.Go(func() {
			if err := task(running); err != nil && running.Err() == nil {
				failures <- err
				stop()
			}
		})
	}
	group.Wait()
	close(failures)
	return <-failures
}
