package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/leader"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/sandbox"
)

const leaseDuration = 30 * time.Second

var errCrashed = errors.New("the process has crashed")

// replica is a daemon, wired as main does it, that is started again whenever it crashes.
type replica struct {
	*world
	name           string
	client, leases *sandbox.Client
	log            *slog.Logger

	state sync.Mutex
	// kill ends the process, and is nil once it has.
	kill        func()
	frozenUntil time.Time
	// The process crashes at the write that counts fuse down to 0, after that was served or before.
	fuse   int
	served bool
}

func newReplica(w *world, name string, log *slog.Logger) *replica {
	r := &replica{world: w, name: name, client: w.Cluster.Client(name), leases: w.Cluster.Client(name), log: log.With("replica", name)}
	r.client.OnDelivery(func(resource string, version int64) { w.noteSeen(name, resource, version) })
	r.client.Intercept(r.intercept)
	r.leases.Intercept(w.weather.apiFault)
	return r
}

// leader returns the replica that took the lease last.
func (w *world) leader() *replica {
	holder := w.leaseHolder()
	return w.replicas[max(0, slices.IndexFunc(w.replicas, func(r *replica) bool { return r.name == holder }))]
}

func (r *replica) run(ctx context.Context) {
	for life := 0; ctx.Err() == nil; life++ {
		process, kill := context.WithCancel(ctx)
		r.client.Restore()
		r.leases.Restore()
		r.locked(func() { r.kill = kill })
		config := r.leases.Config()
		config.Wrap(r.gate)
		options := leader.Options{Namespace: r.options.Namespace, Identity: fmt.Sprint(r.name, "/", life), Duration: leaseDuration}
		elector := leader.New(options, kubernetes.NewForConfigOrDie(config), clock.RealClock{}, r.log)
		if err := elector.Run(process, func(term context.Context) error { return r.lead(process, term, elector) }); err != nil {
			r.T.Errorf("%s ends: %v", r.name, err)
		}
		kill()
		sleep(ctx, 2*time.Second)
	}
}

// lead is one term. A frozen process learns of its end only a moment after it has woken.
func (r *replica) lead(process, term context.Context, elector *leader.Elector) error {
	acting, stop := context.WithCancel(process)
	defer stop()
	defer context.AfterFunc(term, func() {
		if r.frozenFor() > 0 {
			sleep(acting, r.frozenFor()+time.Second)
		}
		stop()
	})()
	config := r.client.Config()
	config.Wrap(leader.FenceRequests(elector.Check))
	config.Wrap(r.gate)
	clients, err := informers.NewClients(config)
	if err != nil {
		return err
	}
	return controller.New(controller.Config{
		Options: r.beginTerm(r.name), Clients: clients, Watchers: clients, Evictions: clients, Clock: clock.RealClock{}, Log: r.log, Metrics: r.Metrics,
		Cloud: gatedCloud{leader.FenceCloud(stormyCloud{r.Cloud, r}, elector.Check), r},
	}).Run(acting)
}

func (r *replica) locked(work func()) {
	r.state.Lock()
	defer r.state.Unlock()
	work()
}

func sleep(ctx context.Context, duration time.Duration) {
	if duration > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(duration):
		}
	}
}

func (r *replica) crashAt(write int, served bool) {
	r.locked(func() { r.fuse, r.served = write, served })
}

func (r *replica) crash() {
	var kill func()
	if r.locked(func() { kill, r.kill = r.kill, nil }); kill != nil {
		r.events.add("-- " + r.name + " crashes")
		r.total.count("crashes")
		r.disturb(sight, leaseDuration)
		r.client.Cut()
		r.leases.Cut()
		kill()
	}
}

// burn counts a write, and reports whether the process crashes before or after it.
func (r *replica) burn() (before, after bool) {
	r.state.Lock()
	defer r.state.Unlock()
	r.fuse--
	return r.kill == nil || r.fuse == 0 && !r.served, r.fuse == 0 && r.served
}

func (r *replica) intercept(request sandbox.Request) sandbox.Fault {
	if request.Writes() {
		r.noteWrite(request)
		if before, _ := r.burn(); before {
			r.crash()
			return sandbox.Fault{Err: errCrashed}
		}
	}
	return r.weather.apiFault(request)
}

func (r *replica) freeze(duration time.Duration) {
	r.locked(func() { r.frozenUntil = time.Now().Add(duration) })
	r.client.LagWatches("", duration)
}

func (r *replica) frozenFor() (left time.Duration) {
	r.locked(func() { left = time.Until(r.frozenUntil) })
	return left
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// gate holds a frozen process's requests back, and crashes it once its last write has been served.
func (r *replica) gate(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		sleep(request.Context(), r.frozenFor())
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusUnprocessableEntity {
			r.noteInvalid(request)
		}
		last := false
		if r.locked(func() { last = r.fuse == 0 && r.served }); last && request.Method != http.MethodGet {
			r.crashAt(0, false)
			r.crash()
			return nil, errors.Join(errCrashed, response.Body.Close())
		}
		return response, nil
	})
}

// gatedCloud holds a frozen process's changes to the cloud back, before they reach the fence.
type gatedCloud struct {
	cloud.Provider
	replica *replica
}

func (c gatedCloud) Launch(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	sleep(ctx, c.replica.frozenFor())
	return c.Provider.Launch(ctx, launch)
}

func (c gatedCloud) Terminate(ctx context.Context, providerID string) error {
	sleep(ctx, c.replica.frozenFor())
	return c.Provider.Terminate(ctx, providerID)
}

// stormyCloud is the cloud behind the fence: it has faults, and shows the judge each call that takes effect.
type stormyCloud struct {
	cloud.Provider
	replica *replica
}

func call[T any](ctx context.Context, r *replica, writes bool, work func() (T, error)) (none T, _ error) {
	var before, after bool
	if writes {
		before, after = r.burn()
	}
	if before {
		r.crash()
	}
	fault := r.weather.cloudFault()
	sleep(ctx, fault.Delay)
	if err := errors.Join(fault.Err, ctx.Err()); err != nil {
		return none, err
	}
	result, err := work()
	if after {
		r.crashAt(0, false)
		r.crash()
	}
	if after || fault.LoseReply {
		return none, errors.New("the reply was lost")
	}
	return result, err
}

func (c stormyCloud) Launch(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	return call(ctx, c.replica, true, func() (cloud.Outcome, error) {
		outcome, err := c.Provider.Launch(context.WithoutCancel(ctx), launch)
		c.replica.checkLaunch(c.replica.name, launch, outcome)
		return outcome, err
	})
}

func (c stormyCloud) Terminate(ctx context.Context, providerID string) error {
	_, err := call(ctx, c.replica, true, func() (bool, error) {
		c.replica.checkTermination(c.replica.name, providerID)
		return true, c.Provider.Terminate(ctx, providerID)
	})
	return err
}

// Machines leaves the foreign machine out, which lacks the cluster's tag.
func (c stormyCloud) Machines(ctx context.Context) ([]cloud.Machine, error) {
	return call(ctx, c.replica, false, func() ([]cloud.Machine, error) {
		machines, err := c.Provider.Machines(ctx)
		return slices.DeleteFunc(machines, func(m cloud.Machine) bool { return m.LaunchID == foreignNode }), err
	})
}

func (c stormyCloud) Machine(ctx context.Context, providerID string) (cloud.Machine, error) {
	return call(ctx, c.replica, false, func() (cloud.Machine, error) { return c.Provider.Machine(ctx, providerID) })
}
