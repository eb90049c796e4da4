package pools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// The conditions of a pool beside Ready.
const (
	conditionHealthy = "NodeRegistrationHealthy"
	conditionBlocked = "DisruptionBlocked"
	// conditionCurrent has the counts that kubectl get shows, since Karpenter's CRDs have no field for them.
	conditionCurrent = "NodesCurrent"
)

// Reporter writes the pools' status and gauges, and has the records stored.
type Reporter struct {
	Cluster     *informers.Cluster
	State       *state.State
	Write       *write.Writer
	Events      *events.Recorder
	Metrics     *metrics.Metrics
	Clock       clock.PassiveClock
	SaveRecords func(context.Context) error
}

// usage is what one pool's nodes add up to.
type usage struct {
	nodes, drifted int64
	byCapacityType map[string]int
	capacity       corev1.ResourceList
	price          float64
}

// Report writes every pool's status and gauges.
func (r *Reporter) Report(ctx context.Context) (next time.Time, err error) {
	used, pools := r.usage(), r.Cluster.Pools()
	r.export(pools, used)
	failures := []error{r.SaveRecords(ctx)}
	for _, pool := range pools {
		status, changes, known := r.status(pool, used[pool.Spec.Ref])
		if next = lifecycle.Sooner(next, changes); known {
			failures = append(failures, r.Write.PoolStatus(ctx, pool, status))
		}
	}
	return next, errors.Join(slices.DeleteFunc(failures, func(err error) bool { return errors.Is(err, queue.ErrDone) })...)
}

func (r *Reporter) usage() map[api.Ref]usage {
	used := map[api.Ref]usage{}
	for _, node := range r.Cluster.Nodes() {
		ref, labelled := lifecycle.Owner(node.NodeInput)
		if !labelled {
			continue
		}
		u := used[ref]
		if u.capacity == nil {
			u = usage{capacity: corev1.ResourceList{}, byCapacityType: map[string]int{}}
		}
		u.nodes++
		if node.Claim != nil && node.Claim.Is(v1.ConditionDrifted) {
			u.drifted++
		}
		u.byCapacityType[metrics.CapacityType(node)]++
		u.price += r.State.Price(node)
		for name, quantity := range capacityOf(node) {
			if sum := u.capacity[name]; !quantity.IsZero() {
				sum.Add(quantity)
				u.capacity[name] = sum
			}
		}
		used[ref] = u
	}
	return used
}

func capacityOf(node *scheduler.Node) corev1.ResourceList {
	if node.Node != nil && len(node.Node.Status.Capacity) > 0 || node.Claim == nil {
		return node.Node.Status.Capacity
	}
	return node.Claim.Status.Capacity
}

// status also returns when the status will change by itself, and false if it is too early to tell.
func (r *Reporter) status(pool *informers.Pool, used usage) (status v1.NodePoolStatus, changes time.Time, known bool) {
	now, p := r.Clock.Now(), pool.Spec
	current := r.State.PoolStatus(p)
	if !current.Resolved {
		return status, changes, false
	}
	status.Resources = corev1.ResourceList{api.ResourceNodes: *resource.NewQuantity(used.nodes, resource.DecimalSI)}
	maps.Copy(status.Resources, used.capacity)
	set := func(kind string, holds metav1.ConditionStatus, reason, message string) {
		condition := v1.Condition{Type: kind, Status: holds, Reason: reason, Message: message}
		if p.Kind == api.KindNodePool {
			condition.ObservedGeneration = p.Generation
		}
		status.Conditions = append(status.Conditions, *v1.FindCondition(v1.WithCondition(pool.Status.Conditions, condition, now), kind))
	}
	if why := current.NotReady; why != nil {
		set(v1.Ready, metav1.ConditionFalse, why.Reason, why.Message)
		if why.Reason == state.ReasonBackingOff {
			r.Events.Warn(events.Pool(p), why.Reason, why.Message)
		}
	} else {
		set(v1.Ready, metav1.ConditionTrue, v1.Ready, "")
	}
	if current.Backoff.Failures > 0 {
		set(conditionHealthy, metav1.ConditionFalse, current.Backoff.Reason, current.Backoff.Message)
	} else if current.Succeeded {
		set(conditionHealthy, metav1.ConditionTrue, conditionHealthy, "")
	}
	if current.Blocked != "" {
		set(conditionBlocked, metav1.ConditionTrue, conditionBlocked, current.Blocked)
	}
	if counts := fmt.Sprintf("%d drifted, %d current", used.drifted, used.nodes-used.drifted); used.drifted > 0 {
		set(conditionCurrent, metav1.ConditionFalse, v1.ConditionDrifted, counts)
	} else {
		set(conditionCurrent, metav1.ConditionTrue, conditionCurrent, counts)
	}
	if p.Kind == api.KindNodePool {
		status.Nodes, status.NodeClassObservedGeneration = used.nodes, pool.Status.NodeClassObservedGeneration
	}
	if current.Backoff.Until.After(now) {
		changes = current.Backoff.Until
	}
	return status, changes, true
}

func (r *Reporter) export(pools []*informers.Pool, used map[api.Ref]usage) {
	m := r.Metrics
	for _, gauge := range []*prometheus.GaugeVec{m.PoolReady, m.Nodes, m.Price, m.Usage, m.Limit} {
		gauge.Reset()
	}
	for _, pool := range pools {
		p := pool.Spec
		name, u := p.String(), used[p.Ref]
		if gauge := m.PoolReady.WithLabelValues(name); r.State.PoolStatus(p).NotReady == nil {
			gauge.Set(1)
		}
		m.Price.WithLabelValues(name).Set(u.price)
		for capacityType, count := range u.byCapacityType {
			m.Nodes.WithLabelValues(name, capacityType).Set(float64(count))
		}
		for resourceName, limit := range p.Limits {
			m.Limit.WithLabelValues(name, string(resourceName)).Set(limit.AsApproximateFloat64())
		}
		for resourceName, sum := range u.capacity {
			if _, limited := p.Limits[resourceName]; limited || resourceName == corev1.ResourceCPU || resourceName == corev1.ResourceMemory {
				m.Usage.WithLabelValues(name, string(resourceName)).Set(sum.AsApproximateFloat64())
			}
		}
		m.Usage.WithLabelValues(name, api.ResourceNodes).Set(float64(u.nodes))
	}
}
