// Package demo runs the real controller against the sandbox and the simulated cloud, and tells what happens.
package demo

import (
	"context"
	"flag"
	"log/slog"
	"sync"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/sandbox"
)

const usage = `Usage: joiner demo

Runs Joiner against a cluster in memory and simulated machines, with short timeouts. It needs no network.
`

// Run runs "joiner demo".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	if err := cli.Parse(flag.NewFlagSet("joiner demo", flag.ContinueOnError), usage, args, streams.Out); err != nil {
		return err
	}
	quiet := slog.New(slog.DiscardHandler)
	klog.SetSlogLogger(quiet)
	cluster := sandbox.New(sandbox.Options{})
	clients, err := informers.NewClients(cluster.Client("joiner").Config())
	if err != nil {
		return err
	}
	provider := sim.New(sim.Options{Client: cluster.Client("kubelet").Clientset(), BootTime: 1500 * time.Millisecond, Log: quiet})
	narrator := &narrator{out: streams.Out, started: time.Now()}
	joiner := controller.New(controller.Config{
		Options: hurried(), Clients: clients, Watchers: clients, Cloud: provider,
		Clock: clock.RealClock{}, Log: slog.New(narrator), Metrics: metrics.New(),
	})

	ctx, stop := context.WithCancelCause(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop(nil)
	group.Go(func() { cluster.Run(ctx) })
	group.Go(func() { stop(provider.RunKubelets(ctx)) })
	group.Go(func() { stop(joiner.Run(ctx)) })
	return (&story{cluster: cluster, cloud: provider, narrator: narrator}).tell(ctx)
}

// hurried returns the default settings with minutes turned into seconds.
func hurried() core.Options {
	options := core.DefaultOptions()
	options.BatchIdle, options.BindPause, options.SettleTime = 300*time.Millisecond, 100*time.Millisecond, 100*time.Millisecond
	options.LivenessTimeout, options.BackoffBase, options.ReplanInterval = 4*time.Second, time.Second, 500*time.Millisecond
	return options
}
