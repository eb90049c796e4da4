// Package leader makes sure that only one autoscaler acts on a cluster, be the other Joiner or Karpenter.
package leader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
)

// LeaseName is Karpenter's, so that the two never act at once.
const LeaseName = "karpenter-leader-election"

// errNotLeading refuses a write from a process that cannot be sure that it holds the lease.
var errNotLeading = errors.New("this process does not hold the lease")

// errRival marks a live lease of our name that is another autoscaler's.
var errRival = errors.New("scale that autoscaler to 0")

// Options describe the lease.
type Options struct {
	// Disabled acts without a lease.
	Disabled            bool
	Namespace, Identity string
	// Duration is how long others wait for a silent leader. It stops writing after two thirds of that.
	Duration time.Duration
}

// Elector runs a function for as long as this process leads.
type Elector struct {
	options Options
	client  kubernetes.Interface
	clock   clock.Clock
	log     *slog.Logger
	// renewed is when the last successful renewal was sent.
	renewed atomic.Pointer[time.Time]
	// yielded is set from when a rival is seen during a term until the next one begins.
	yielded atomic.Bool
}

// New returns an elector. The client should not share its rate limit.
func New(options Options, client kubernetes.Interface, clock clock.Clock, log *slog.Logger) *Elector {
	return &Elector{options: options, client: client, clock: clock, log: log}
}

func (e *Elector) renewDeadline() time.Duration { return e.options.Duration * 2 / 3 }
func (e *Elector) retryPeriod() time.Duration   { return e.options.Duration * 2 / 15 }

// Check returns an error unless the lease was renewed a moment ago. A process that wakes from a
// freeze thus writes nothing, even before it has noticed that it lost the lease.
func (e *Elector) Check() error {
	if e.yielded.Load() {
		return errNotLeading
	}
	if renewed := e.renewed.Load(); !e.options.Disabled && (renewed == nil || e.clock.Since(*renewed) > e.renewDeadline()) {
		return errNotLeading
	}
	return nil
}

// Run calls lead each time that this process gains the lease, with a context that ends when it loses it
// or a rival turns up. It returns when ctx ends or lead fails.
func (e *Elector) Run(ctx context.Context, lead func(context.Context) error) error {
	alone := func(ctx context.Context) error { return e.leadAlone(ctx, lead) }
	for e.awaitRivals(ctx) {
		var err error
		if e.options.Disabled {
			err = alone(ctx)
		} else {
			err = e.term(ctx, alone)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leadAlone leads for as long as no other autoscaler does. Karpenter in another namespace knows nothing
// of our lease, so it is Joiner that must give way.
func (e *Elector) leadAlone(ctx context.Context, lead func(context.Context) error) error {
	if !e.awaitRivals(ctx) {
		return nil
	}
	e.yielded.Store(false)
	ctx, stop := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	group.Go(func() {
		for e.pause(ctx) {
			// A failed listing ends no term: the renewals decide whether the API server is within reach.
			if err := e.rival(ctx); errors.Is(err, errRival) {
				e.yielded.Store(true)
				e.log.Warn("another autoscaler has started; no longer acting", "reason", err)
				stop()
			}
		}
	})
	return lead(ctx)
}

// pause waits between two looks at the leases, and reports false if ctx ends first.
func (e *Elector) pause(ctx context.Context) bool {
	select {
	case <-e.clock.After(e.retryPeriod()):
		return true
	case <-ctx.Done():
		return false
	}
}

// term gains the lease, leads, and gives the lease up only after lead has returned.
func (e *Elector) term(ctx context.Context, lead func(context.Context) error) (err error) {
	gained := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &timedLock{elector: e, Interface: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: e.options.Namespace, Name: LeaseName},
			Client:    e.client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: e.options.Identity},
		}},
		LeaseDuration: e.options.Duration, RenewDeadline: e.renewDeadline(), RetryPeriod: e.retryPeriod(), ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { gained <- leading }, OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	holding, release := context.WithCancel(context.WithoutCancel(ctx))
	released := make(chan struct{})
	go func() {
		defer close(released)
		elector.Run(holding)
	}()
	select {
	case <-ctx.Done():
	case leading := <-gained:
		leading, stop := context.WithCancel(leading)
		defer context.AfterFunc(ctx, stop)()
		if err = lead(leading); err == nil && ctx.Err() == nil {
			e.log.Warn("lost the lease; standing by")
		}
		stop()
	}
	e.renewed.Store(nil)
	release()
	<-released
	return err
}

// awaitRivals reports true once no lease of our name is live elsewhere, and false if ctx ends first.
func (e *Elector) awaitRivals(ctx context.Context) bool {
	for reported := ""; ctx.Err() == nil; {
		err := e.rival(ctx)
		if err == nil {
			return true
		}
		if err.Error() != reported && ctx.Err() == nil {
			reported = err.Error()
			e.log.Warn("not acting yet", "reason", reported)
		}
		e.pause(ctx)
	}
	return false
}

func (e *Elector) rival(ctx context.Context) error {
	leases, err := e.client.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + LeaseName})
	if err != nil {
		return fmt.Errorf("cannot tell whether another autoscaler runs: %w", err)
	}
	for _, lease := range leases.Items {
		if (lease.Namespace != e.options.Namespace || e.options.Disabled) && live(lease.Spec, e.clock.Now()) {
			return fmt.Errorf("%s holds the lease %s/%s; %w", *lease.Spec.HolderIdentity, lease.Namespace, lease.Name, errRival)
		}
	}
	return nil
}

func live(lease coordinationv1.LeaseSpec, now time.Time) bool {
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil &&
		now.Before(lease.RenewTime.Add(time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second))
}

// timedLock notes each renewal, and gives up only a lease that is ours.
type timedLock struct {
	resourcelock.Interface
	elector *Elector
	// holder is who had the lease at the latest read or write.
	holder string
}

func (l *timedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil {
		l.holder = record.HolderIdentity
	}
	return record, raw, err
}

func (l *timedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *timedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *timedLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord,
	send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	sent := l.elector.clock.Now()
	if record.HolderIdentity != l.Identity() {
		l.elector.renewed.Store(nil)
		// client-go goes by what it knew before that read, so after a freeze it would end its successor's term.
		if l.holder != l.Identity() {
			return nil
		}
		return send(ctx, record)
	}
	err := send(ctx, record)
	if err == nil {
		l.holder = l.Identity()
		l.elector.renewed.Store(&sent)
	}
	return err
}
