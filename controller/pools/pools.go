// Package pools asks the cloud what pools and node classes resolve to, and reports their status.
package pools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// Resolver reconciles pools and node classes.
type Resolver struct {
	Cluster         *informers.Cluster
	State           *state.State
	Cloud           cloud.Provider
	Write           *write.Writer
	Events          *events.Recorder
	Clock           clock.PassiveClock
	RefreshInterval time.Duration

	EnqueuePool func(api.Ref)
	// PoolChanged is called when a pool has gone, or resolves to something new.
	PoolChanged func(api.Ref)
}

// Reconcile resolves one pool.
func (r *Resolver) Reconcile(ctx context.Context, ref api.Ref) (time.Time, error) {
	pool := r.Cluster.Pool(ref)
	if pool == nil || pool.Spec.HasForeignClass() {
		r.State.ForgetPool(ref)
		r.PoolChanged(ref)
		return time.Time{}, nil
	}
	resolved, err := state.Resolve(ctx, r.Cloud, pool.Spec, r.Cluster.ClassOf(pool.Spec))
	if r.State.SetResolved(pool.Spec, resolved, err) {
		r.PoolChanged(ref)
	}
	if err == nil && resolved.Unsatisfiable() != nil {
		err = resolved.Unsatisfiable()
	}
	if problem, ok := errors.AsType[*cloud.ConfigError](err); ok {
		r.Events.Warn(events.Pool(pool.Spec), problem.Reason, problem.Message)
	} else if err != nil {
		return time.Time{}, fmt.Errorf("resolving %s: %w", ref, err)
	} else {
		for _, warning := range scheduler.PoolWarnings(scheduler.Pool{Spec: resolved.Spec, InstanceTypes: resolved.Types}) {
			r.Events.Warn(events.Pool(pool.Spec), "SuspectRequirements", warning.Message)
		}
	}
	return r.Clock.Now().Add(r.RefreshInterval), nil
}
