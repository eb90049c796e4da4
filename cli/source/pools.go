package source

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli/manifest"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/pools"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// pool is a pool as the cluster has it, and as the manifests would leave it. Either is nil if it
// does not exist or resolve. They are the same if the manifests do not touch it.
type pool struct{ before, after *pools.Resolved }

func classRef(p *api.Pool) api.Ref {
	return api.Ref{Kind: p.ClassRef.Kind, Name: p.ClassRef.Name}
}

// resolvePools gives the snapshot the cluster's pools, with those of the manifests in their places.
func (w *World) resolvePools(ctx context.Context, cluster *informers.Cluster, input *manifest.Input) error {
	liveClass := func(p *api.Pool) *api.NodeClass {
		if class := cluster.Class(classRef(p)); class != nil {
			return class.Class
		}
		return p.Class
	}
	specs, classes := map[api.Ref]*api.Pool{}, map[api.Ref]*api.NodeClass{}
	for _, live := range cluster.Pools() {
		specs[live.Spec.Ref] = live.Spec
	}
	editedProvisioners, editedClasses := input.Settings(w.market.account == nil)
	for _, p := range editedProvisioners {
		specs[p.Ref] = p
	}
	for _, class := range editedClasses {
		classes[class.Ref] = class
	}

	w.pools = map[api.Ref]*pool{}
	provider := w.market.provider()
	for ref, p := range specs {
		if p.HasForeignClass() {
			continue
		}
		class, classEdited := classes[classRef(p)]
		if !classEdited {
			class = liveClass(p)
		}
		resolved, err := pools.Resolve(ctx, provider, p, class)
		planned := scheduler.Pool{Spec: p}
		if _, definite := errors.AsType[*cloud.ConfigError](err); definite {
			planned.Paused = err.Error()
		} else if err != nil {
			return fmt.Errorf("resolving %s: %w", ref, err)
		} else {
			planned.Spec, planned.InstanceTypes = resolved.Spec, resolved.Types
		}
		w.pools[ref] = &pool{after: resolved}
		if live := cluster.Pool(ref); live != nil && live.Spec == p && !classEdited {
			w.pools[ref].before = resolved
			if planned.Paused == "" {
				planned.Paused = hindrance(live)
			}
		} else if live != nil {
			// A version that does not resolve has nothing to compare nodes with.
			w.pools[ref].before, _ = pools.Resolve(ctx, provider, live.Spec, liveClass(live.Spec))
		}
		w.Snapshot.Pools = append(w.Snapshot.Pools, planned)
	}
	return nil
}

// hindrance says why the cluster's own autoscaler launches nothing for a pool, or returns "".
func hindrance(live *informers.Pool) string {
	ready := v1.FindCondition(live.Status.Conditions, v1.Ready)
	switch {
	case live.Spec.Deleting:
		return "it is being deleted"
	case ready != nil && ready.Status == metav1.ConditionFalse:
		return fmt.Sprintf("its Ready condition is false (%s): %s", ready.Reason, ready.Message)
	}
	return ""
}
