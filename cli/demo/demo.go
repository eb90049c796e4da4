// Package demo runs the real controller against the sandbox and the simulated cloud, and tells what happens.
package demo

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/status"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/serve"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/sandbox"
)

const help = `Usage: joiner demo [--serve]

Runs Joiner against a cluster in memory and simulated machines, with short timeouts: a scale-up, a release, a repack and a node rollout. It measures the bill and each service's Ready pods, and needs no network.
`

// namespace holds the simulated cloud's ConfigMaps.
const namespace = "kube-system"

// Run runs "joiner demo".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	var serving bool
	var port int
	parsed, err := cli.Command{Name: "joiner demo", Help: help, Groups: []cli.Group{cli.NewGroup("Flags", func(flags *pflag.FlagSet) {
		flags.BoolVar(&serving, "serve", false, "show the status page on this machine, and keep the cluster busy until interrupted")
		flags.IntVar(&port, "status-port", status.DefaultPort, "`port` of the status page; if the default one is taken, any free one")
	})}}.Parse(args, streams.Out)
	if err != nil {
		return err
	}
	quiet := slog.New(slog.DiscardHandler)
	klog.SetSlogLogger(quiet)
	cluster := sandbox.New(sandbox.Options{})
	clients, err := informers.NewClients(cluster.Client("joiner").Config())
	if err != nil {
		return err
	}
	provider := sim.New(sim.Options{Client: cluster.Client("kubelet").Clientset(), Namespace: namespace, BootTime: time.Second, Log: quiet})
	narrator := &narrator{out: streams.Out, started: time.Now()}
	joiner := controller.New(controller.Config{
		Options: fastOptions(), Clients: clients, Watchers: clients, Evictions: clients, Cloud: provider,
		Clock: clock.RealClock{}, Log: slog.New(narrator), Metrics: metrics.New(),
	})

	running, stop := context.WithCancelCause(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop(nil)
	group.Go(func() { cluster.Run(running) })
	group.Go(func() { stop(provider.RunKubelets(running)) })
	group.Go(func() { stop(joiner.Run(running)) })
	story := &story{cluster: cluster, cloud: provider, narrator: narrator}
	if !serving {
		return story.tell(running)
	}

	page := status.Page{
		Subtitle: "The demo: the real controller, on a cluster in memory and simulated machines.",
		Acting:   func() *controller.Controller { return joiner }, Clock: clock.RealClock{},
		SpotPricesAssumed: true,
	}
	server, err := serve.Listen("127.0.0.1", port, page.Handler())
	if err != nil && !parsed.Changed("status-port") {
		server, err = serve.Listen("127.0.0.1", 0, page.Handler())
	}
	if err != nil {
		return cli.Usagef("--status-port: %w", err)
	}
	group.Go(func() { stop(server.Run(running)) })
	if err := story.serve(running, "http://"+server.Address()+"/"); ctx.Err() == nil {
		return err
	}
	return nil
}

// fastOptions returns the default settings with minutes turned into seconds.
func fastOptions() tuning.Options {
	options := tuning.DefaultOptions()
	options.BatchIdle, options.BindPause, options.SettleTime = 300*time.Millisecond, 100*time.Millisecond, 100*time.Millisecond
	options.BackoffBase, options.ReplanInterval = time.Second, 500*time.Millisecond
	options.RefreshInterval, options.DisruptionInterval = time.Second, 250*time.Millisecond
	return options
}
