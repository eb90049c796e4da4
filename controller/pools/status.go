package pools

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// The conditions of a pool beside Ready.
const (
	conditionHealthy = "NodeRegistrationHealthy"
	conditionBlocked = "DisruptionBlocked"
)

// usage is what one pool's nodes add up to.
type usage struct {
	nodes          int64
	byCapacityType map[string]int
	capacity       corev1.ResourceList
	price          float64
}

// Report writes every pool's status and gauges.
func (r *Registry) Report(ctx context.Context) (next time.Time, err error) {
	used, pools := r.usage(), r.own()
	r.export(pools, used)
	failures := []error{r.saveState(ctx)}
	for _, pool := range pools {
		status, changes, known := r.status(pool, used[pool.Spec.Ref])
		if next = lifecycle.Sooner(next, changes); known {
			failures = append(failures, r.Write.PoolStatus(ctx, pool, status))
		}
	}
	return next, errors.Join(slices.DeleteFunc(failures, func(err error) bool { return errors.Is(err, queue.ErrDone) })...)
}

func (r *Registry) usage() map[api.Ref]usage {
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
		u.byCapacityType[capacityTypeOf(node)]++
		u.price += r.Price(node)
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

// capacityTypeOf keeps what a node says of itself out of the metrics' labels.
func capacityTypeOf(node *scheduler.Node) string {
	if kind := node.Labels()[api.LabelCapacityType]; kind == api.OnDemand || kind == api.Spot || kind == api.Reserved {
		return kind
	}
	return "unknown"
}

func capacityOf(node *scheduler.Node) corev1.ResourceList {
	if node.Node != nil && len(node.Node.Status.Capacity) > 0 || node.Claim == nil {
		return node.Node.Status.Capacity
	}
	return node.Claim.Status.Capacity
}

// Price returns what a node costs in USD per hour: today's price, or else the one at its launch.
func (r *Registry) Price(node *scheduler.Node) float64 {
	labels := node.Labels()
	if ref, ok := lifecycle.Owner(node.NodeInput); ok {
		if pool := r.LastGood(ref); pool != nil {
			if instanceType := pool.Template.Types[labels[corev1.LabelInstanceTypeStable]]; instanceType != nil {
				if offering, ok := instanceType.Offering(labels[corev1.LabelTopologyZone], labels[api.LabelCapacityType]); ok {
					return offering.Price
				}
			}
		}
	}
	if node.Claim == nil {
		return 0
	}
	price, _ := strconv.ParseFloat(node.Claim.Annotations[api.AnnotationPrice], 64)
	return price
}

// status also returns when the status will change by itself, and false if it is too early to tell.
func (r *Registry) status(pool *informers.Pool, used usage) (status v1.NodePoolStatus, changes time.Time, known bool) {
	now, p := r.Clock.Now(), pool.Spec
	r.mutex.Lock()
	e := *r.entry(p.Ref)
	r.mutex.Unlock()
	if e.source != p {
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
	if hindrance := e.hindrance(p, now); hindrance != nil {
		set(v1.Ready, metav1.ConditionFalse, hindrance.Reason, hindrance.Message)
	} else {
		set(v1.Ready, metav1.ConditionTrue, v1.Ready, "")
	}
	if e.health.Failures > 0 {
		set(conditionHealthy, metav1.ConditionFalse, e.health.Reason, e.health.Message)
	} else if !e.health.lastSuccess.IsZero() {
		set(conditionHealthy, metav1.ConditionTrue, conditionHealthy, "")
	}
	if e.blocked != "" {
		set(conditionBlocked, metav1.ConditionTrue, conditionBlocked, e.blocked)
	}
	if p.Kind == api.KindNodePool {
		status.Nodes, status.NodeClassObservedGeneration = used.nodes, pool.Status.NodeClassObservedGeneration
	}
	if e.health.Until.After(now) {
		changes = e.health.Until
	}
	return status, changes, true
}

func (r *Registry) export(pools []*informers.Pool, used map[api.Ref]usage) {
	m, now := r.Metrics, r.Clock.Now()
	for _, gauge := range []*prometheus.GaugeVec{m.PoolReady, m.Nodes, m.Price, m.Usage, m.Limit} {
		gauge.Reset()
	}
	for _, pool := range pools {
		p := pool.Spec
		name, u := p.String(), used[p.Ref]
		r.mutex.Lock()
		ready := r.entry(p.Ref).hindrance(p, now) == nil
		r.mutex.Unlock()
		if gauge := m.PoolReady.WithLabelValues(name); ready {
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
