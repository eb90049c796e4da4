// Package rig runs the real controller against the sandbox and the simulated cloud, in virtual time.
package rig

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/catalog/catalogtest"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/sandbox"
)

// BootTime is how long a machine takes to register, unless the Setup says otherwise.
const BootTime = 20 * time.Second

// Setup changes the rig. Its zero value gives Joiner's defaults.
type Setup struct {
	Options func(*tuning.Options)
	Sandbox sandbox.Options
	Cloud   sim.Options
	// Wrap stands between the controller and the cloud.
	Wrap func(cloud.Provider) cloud.Provider
	// Log gets all that the controller logs.
	Log io.Writer
	// Stopped leaves the controller for the test to start.
	Stopped bool
}

// Rig is a cluster, a cloud and at most one controller.
type Rig struct {
	*sandbox.Cluster
	T     *testing.T
	Cloud *sim.Provider
	// Client is the controller's connection, and Options its settings at the next Start.
	Client  *sandbox.Client
	Options tuning.Options
	// Metrics outlive a restart.
	Metrics *metrics.Metrics
	// Joiner is nil while the controller is stopped.
	Joiner *controller.Controller

	provider cloud.Provider
	ctx      context.Context
	stop     func()
	log      syncBuffer
	history  history
}

func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

// Run runs a test in a bubble of virtual time. A failed one shows the end of the controller's log.
func Run(outer *testing.T, setup Setup, test func(*Rig)) {
	outer.Helper()
	synctest.Test(outer, func(t *testing.T) {
		ctx, cancel := context.WithCancel(context.Background())
		r := &Rig{T: t, Cluster: sandbox.New(setup.Sandbox), Options: tuning.DefaultOptions(), Metrics: metrics.New(), ctx: ctx}
		r.Client = r.Cluster.Client("joiner")
		r.log.whole = setup.Log
		r.Observe(r.history.observe)
		if setup.Options != nil {
			setup.Options(&r.Options)
		}
		if setup.Cloud.BootTime == 0 {
			setup.Cloud.BootTime = BootTime
		}
		if setup.Cloud.Catalog == nil {
			setup.Cloud.Catalog = catalogtest.Common()
		}
		setup.Cloud.Client, setup.Cloud.Log = r.Cluster.Client("kubelet").Clientset(), slog.New(slog.DiscardHandler)
		r.Cloud = sim.New(setup.Cloud)
		if r.provider = r.Cloud; setup.Wrap != nil {
			r.provider = setup.Wrap(r.Cloud)
		}

		var group sync.WaitGroup
		group.Go(func() { r.Run(ctx) })
		group.Go(func() { _ = r.Cloud.RunKubelets(ctx) })
		defer func() {
			r.Stop()
			cancel()
			group.Wait()
			// client-go's event sender and reflectors end only after their last pause.
			time.Sleep(time.Minute)
			if t.Failed() || outer.Failed() {
				t.Logf("the controller's log ends:\n%s", r.log.tail())
			}
		}()
		if !setup.Stopped {
			r.Start()
		}
		test(r)
	})
}

// Start starts a controller that knows only what the cluster and the cloud tell it.
func (r *Rig) Start() {
	r.T.Helper()
	r.Client.Restore()
	clients, err := informers.NewClients(r.Client.Config())
	require.NoError(r.T, err)
	r.Joiner = controller.New(controller.Config{
		Options: r.Options, Clients: clients, Watchers: clients, Evictions: clients, EventClient: clients.Kube.CoreV1(), Cloud: r.provider,
		Clock: clock.RealClock{}, Log: slog.New(slog.NewTextHandler(&r.log, nil)), Metrics: r.Metrics,
	})
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan error, 1)
	go func(joiner *controller.Controller) { done <- joiner.Run(ctx) }(r.Joiner)
	r.stop = func() {
		r.Client.Cut()
		cancel()
		require.NoError(r.T, <-done)
	}
}

// Stop ends the controller as a crash would: nothing that it still tries reaches the cluster.
func (r *Rig) Stop() {
	if r.Joiner != nil {
		r.stop()
		r.Joiner = nil
	}
}

// Restart stops the controller and starts another.
func (r *Rig) Restart() {
	r.Stop()
	r.Start()
}

// Pass lets virtual time go by.
func (r *Rig) Pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// Await lets time go by until a condition holds, and fails the test if that takes too long.
func (r *Rig) Await(what string, within time.Duration, holds func() bool) {
	r.T.Helper()
	synctest.Wait()
	for deadline := time.Now().Add(within); !holds(); r.Pass(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.T.Fatalf("not within %s: %s", within, what)
		}
	}
}

// Log returns what the controllers have logged lately.
func (r *Rig) Log() string { return r.log.tail() }

// syncBuffer keeps the end of a log.
type syncBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
	// whole gets every line, unless it is nil.
	whole io.Writer
}

func (b *syncBuffer) Write(line []byte) (int, error) {
	const kept = 8 << 10
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.whole != nil {
		if n, err := b.whole.Write(line); err != nil {
			return n, err
		}
	}
	b.text.Next(max(0, b.text.Len()-kept))
	return b.text.Write(line)
}

func (b *syncBuffer) tail() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}
