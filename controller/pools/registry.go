// Package pools resolves pools into what they can launch, remembers what went wrong with them,
// and reports on them.
package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Resolved is a pool joined with its node class and its offerings. It never changes.
type Resolved struct {
	Spec     *api.Pool
	Types    []cloud.InstanceType
	Template *lifecycle.Template

	source *api.Pool
	class  *api.NodeClass
}

// entry is what is known of one pool.
type entry struct {
	// source is the version that was last looked at, and problem why it cannot launch, if so.
	source  *api.Pool
	problem *cloud.ConfigError
	// good is the last version that resolved. Launches in flight go on with it.
	good *Resolved
	// unsettled is when a version was first seen that is yet to be looked at.
	unsettled time.Time
	health    health
	blocked   string
}

// Registry holds the state of all pools.
type Registry struct {
	*core.Env

	mutex   sync.Mutex
	entries map[api.Ref]*entry
	outages map[cloud.Failure]time.Time
	sizes   sizes
	misses  api.Misses
	// saved is the ConfigMap's data as last read or written. It is nil until it has been read.
	saved map[string]string
}

// New returns an empty registry.
func New(env *core.Env) *Registry {
	return &Registry{Env: env, entries: map[api.Ref]*entry{}, outages: map[cloud.Failure]time.Time{}, sizes: newSizes()}
}

func (r *Registry) entry(ref api.Ref) *entry {
	if r.entries[ref] == nil {
		r.entries[ref] = &entry{}
	}
	return r.entries[ref]
}

// Reconcile resolves one pool.
func (r *Registry) Reconcile(ctx context.Context, ref api.Ref) (time.Time, error) {
	pool := r.Cluster.Pool(ref)
	if pool == nil || pool.Spec.HasForeignClass() {
		r.mutex.Lock()
		delete(r.entries, ref)
		r.mutex.Unlock()
		r.announce(ref)
		return time.Time{}, nil
	}
	resolved, err := r.resolve(ctx, pool.Spec)
	if r.store(pool.Spec, resolved, err) {
		r.announce(ref)
	}
	if err == nil && resolved.unsatisfiable() != nil {
		err = resolved.unsatisfiable()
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
	return r.Clock.Now().Add(r.Options.RefreshInterval), nil
}

func classRef(p *api.Pool) api.Ref {
	return api.Ref{Kind: p.ClassRef.Kind, Name: p.ClassRef.Name}
}

func (r *Registry) classOf(p *api.Pool) *api.NodeClass {
	if class := r.Cluster.Class(classRef(p)); class != nil {
		return class.Class
	}
	return p.Class
}

func (r *Registry) resolve(ctx context.Context, source *api.Pool) (*Resolved, error) {
	return Resolve(ctx, r.Cloud, source, r.classOf(source))
}

// Resolve asks the cloud what a pool can launch. The class is nil if there is none. What only an
// edit can mend gives a *cloud.ConfigError.
func Resolve(ctx context.Context, provider cloud.Provider, source *api.Pool, class *api.NodeClass) (*Resolved, error) {
	switch {
	case source.Problem != "":
		return nil, &cloud.ConfigError{Reason: "Invalid", Message: source.Problem}
	case class == nil && provider.Traits().NeedsClass && source.ClassRef.Kind == api.KindProvisioner:
		return nil, &cloud.ConfigError{Reason: "NodeClassNotFound", Message: "spec.provider or spec.providerRef is required"}
	case class == nil && provider.Traits().NeedsClass:
		return nil, &cloud.ConfigError{Reason: "NodeClassNotFound", Message: fmt.Sprintf("%s does not exist", classRef(source))}
	case class != nil && class.Problem != "":
		return nil, &cloud.ConfigError{Reason: "NodeClassInvalid", Message: fmt.Sprintf("%s: %s", class.Ref, class.Problem)}
	case class != nil && class.Deleting:
		return nil, &cloud.ConfigError{Reason: "NodeClassTerminating", Message: fmt.Sprintf("%s is being deleted", class.Ref)}
	}
	resolved := &Resolved{Spec: source.WithClass(class), source: source, class: class}
	template := &lifecycle.Template{Hash: resolved.Spec.TemplateHash(), Types: map[string]*cloud.InstanceType{}}
	var err error
	if class != nil {
		if template.Class, err = provider.ResolveClass(ctx, class); err != nil {
			return nil, fmt.Errorf("%s: %w", class.Ref, err)
		}
	}
	if resolved.Types, err = provider.InstanceTypes(ctx, resolved.Spec); err != nil {
		return nil, err
	}
	for i := range resolved.Types {
		template.Types[resolved.Types[i].Name] = &resolved.Types[i]
	}
	template.Unsatisfiable = scheduler.Unsatisfiable(scheduler.Pool{Spec: resolved.Spec, InstanceTypes: resolved.Types})
	resolved.Template = template
	return resolved, nil
}

func (r *Resolved) unsatisfiable() *cloud.ConfigError {
	if r.Template.Unsatisfiable == "" {
		return nil
	}
	return &cloud.ConfigError{Reason: "NoInstanceTypes", Message: r.Template.Unsatisfiable}
}

// store keeps the result of a look at a pool, and reports whether anything changed. A passing
// error leaves an unchanged pool with what it had.
func (r *Registry) store(source *api.Pool, resolved *Resolved, err error) bool {
	class := r.classOf(source)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	e := r.entry(source.Ref)
	problem, definite := errors.AsType[*cloud.ConfigError](err)
	if err != nil && !definite {
		if e.problem == nil && e.good != nil && e.good.source == source && reflect.DeepEqual(e.good.class, class) {
			return false
		}
		problem = &cloud.ConfigError{Reason: "CloudError", Message: err.Error()}
	}
	changed := e.source != source || !reflect.DeepEqual(e.problem, problem)
	if resolved != nil {
		edited := e.health.follow(resolved.revision(), r.Clock.Now())
		changed = changed || edited || e.good == nil || e.good.Template.Unsatisfiable != resolved.Template.Unsatisfiable ||
			!reflect.DeepEqual(e.good.Template.Class, resolved.Template.Class)
		e.good = resolved
	}
	e.source, e.problem, e.unsettled = source, problem, time.Time{}
	return changed
}

// announce requeues all that depends on a pool.
func (r *Registry) announce(ref api.Ref) {
	for _, node := range r.Cluster.Nodes() {
		if owner, ok := lifecycle.Owner(node.NodeInput); ok && owner == ref {
			r.Queues.Nodes.Add(informers.KeyOf(node))
		}
	}
	r.PlanNow()
	r.Queues.Status.Kick()
	r.Queues.Launch.Kick()
	r.Queues.Disrupt.KickAfter(time.Second)
}

// Current returns a pool as it is written now, resolved, or nil.
func (r *Registry) Current(source *api.Pool) *Resolved {
	if source == nil {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if e := r.entries[source.Ref]; e != nil && e.source == source && e.problem == nil {
		return e.good
	}
	return nil
}

// LastGood returns the latest version of a pool that resolved, or nil.
func (r *Registry) LastGood(ref api.Ref) *Resolved {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if e := r.entries[ref]; e != nil {
		return e.good
	}
	return nil
}

// own returns the pools that are not another product's, in a fixed order.
func (r *Registry) own() []*informers.Pool {
	pools := slices.DeleteFunc(r.Cluster.Pools(), func(pool *informers.Pool) bool {
		return pool.Spec.HasForeignClass()
	})
	slices.SortFunc(pools, func(a, b *informers.Pool) int { return cmp.Compare(a.Spec.String(), b.Spec.String()) })
	return pools
}

// Settling reports whether a pool was edited a moment ago and is yet to be resolved. A plan made
// now would pass it over.
func (r *Registry) Settling() bool {
	pools, now, settling := r.own(), r.Clock.Now(), false
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, pool := range pools {
		if e := r.entry(pool.Spec.Ref); e.source != pool.Spec {
			if e.unsettled.IsZero() {
				e.unsettled = now
			}
			settling = settling || now.Sub(e.unsettled) < r.Options.BatchMax
		}
	}
	return settling
}

// Snapshot returns the cluster with its pools and outages. Pending holds every pod without a node.
func (r *Registry) Snapshot() *scheduler.Snapshot {
	pools, snapshot, now := r.own(), r.Cluster.Snapshot(), r.Clock.Now()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.sizes.learn(snapshot.Nodes, r.entries) {
		r.Queues.Status.Kick()
	}
	for _, pool := range pools {
		e := r.entry(pool.Spec.Ref)
		planned := scheduler.Pool{Spec: pool.Spec}
		if e.good != nil {
			planned.InstanceTypes = r.sizes.apply(e.good, now)
		}
		if hindrance := e.hindrance(pool.Spec, now); hindrance != nil {
			planned.Paused = hindrance.Message
		}
		if e.source == pool.Spec && e.problem == nil {
			planned.Spec = e.good.Spec
		}
		planned.Spec = planned.Spec.DeepCopy()
		snapshot.Pools = append(snapshot.Pools, planned)
	}
	snapshot.Outages = r.currentOutages(now)
	return snapshot
}

// hindrance says why the pool launches nothing for now, or returns nil.
func (e *entry) hindrance(source *api.Pool, now time.Time) *cloud.ConfigError {
	switch {
	case source.Deleting:
		return &cloud.ConfigError{Reason: "Terminating", Message: "it is being deleted"}
	case e.source != source:
		return &cloud.ConfigError{Reason: "Resolving", Message: "its node class and offerings are being looked up"}
	case e.problem != nil:
		return e.problem
	case e.good.unsatisfiable() != nil:
		return e.good.unsatisfiable()
	default:
		return e.health.pause(now)
	}
}
