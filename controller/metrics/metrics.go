// Package metrics defines what /metrics exports. No label names a pod, a node or an instance type.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// Metrics holds every metric of one daemon.
type Metrics struct {
	Registry *prometheus.Registry
	// Reference describes the metrics in the order in which they are defined.
	Reference []Description

	Leader *prometheus.GaugeVec

	PendingToClaim, PendingToBound, ReadyToBound *prometheus.HistogramVec
	PendingPods, UnschedulablePods               *prometheus.GaugeVec
	Binds, Slots                                 *prometheus.CounterVec

	BatchSeconds, BatchPods, SolveSeconds *prometheus.HistogramVec

	Launches                   *prometheus.CounterVec
	LaunchSeconds, JoinSeconds *prometheus.HistogramVec

	PoolReady, Nodes, Price, Usage, Limit *prometheus.GaugeVec

	Moves, Saving, Removals, Evictions, Notices, Collected *prometheus.CounterVec
	BlockedNodes, OverdueNodes                             *prometheus.GaugeVec

	kubeRequests *prometheus.CounterVec
	cloudCalls   *prometheus.CounterVec
	cloudSeconds *prometheus.HistogramVec
	Queues       *Queues
}

// Description is one metric as the manual lists it.
type Description struct {
	Name, Type, Help string
	Labels           []string
}

var (
	quick = []float64{0.001, 0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}
	slow  = []float64{0.5, 1, 2, 5, 10, 20, 30, 45, 60, 90, 120, 300, 900}
	many  = prometheus.ExponentialBuckets(1, 4, 9)
)

// New returns the metrics in a registry of their own.
func New() *Metrics {
	m := &Metrics{Registry: prometheus.NewRegistry()}
	m.Registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.Leader = m.gauge("leader", "1 while this process is the one that acts.")

	m.PendingPods = m.gauge("pods_pending", "Pods that the latest plan had to place.")
	m.UnschedulablePods = m.gauge("pods_unschedulable", "Pods that the latest plan found no place for.", "reason")
	m.PendingToClaim = m.histogram("pod_pending_to_claim_seconds", "From a pod's creation to the decision to buy its node.", slow)
	m.PendingToBound = m.histogram("pod_pending_to_bound_seconds", "From a pod's creation until Joiner bound it.", slow)
	m.ReadyToBound = m.histogram("pod_ready_to_bound_seconds", "From when Joiner saw a node initialised until it bound a pod there.", quick)
	m.Binds = m.counter("binds_total", "Binds by result: bound, lost to kube-scheduler or a deletion, or refused.", "result")
	m.Slots = m.counter("slots_total", "Planned placements by whether such a pod really came to the node: used or unused.", "result")

	m.BatchSeconds = m.histogram("batch_seconds", "How long a batch stayed open.", quick)
	m.BatchPods = m.histogram("batch_pods", "Pods in a batch.", many)
	m.SolveSeconds = m.histogram("solve_seconds", "Time to take a snapshot and plan: provision, bind or disrupt.", quick, "purpose")

	m.Launches = m.counter("launches_total", "Claims by the result of their launch: Launched, OutOfStock, Quota, Transient or Refused.", "pool", "result")
	m.LaunchSeconds = m.histogram("launch_seconds", "From a claim's creation until it had a machine.", slow)
	m.JoinSeconds = m.histogram("join_seconds", "From a claim's creation until its node was initialised.", slow)

	m.PoolReady = m.gauge("pool_ready", "1 if the pool can launch.", "pool")
	m.Nodes = m.gauge("nodes", "Nodes, launches in flight included.", "pool", "capacity_type")
	m.Price = m.gauge("price_per_hour", "What the nodes cost, in USD per hour.", "pool")
	m.Usage = m.gauge("pool_usage", "Summed capacity of the nodes, in cores, bytes or units.", "pool", "resource")
	m.Limit = m.gauge("pool_limit", "The pool's limits, in the same units.", "pool", "resource")

	m.Moves = m.counter("disruptions_total", "Voluntary moves by cause and result: started, finished or called_off.", "cause", "result")
	m.BlockedNodes = m.gauge("disruption_blocked_nodes", "Nodes that are due to go and cannot yet.", "cause")
	m.OverdueNodes = m.gauge("overdue_nodes", "Expired nodes that are past --expiry-deadline and cannot go yet.", "pool")
	m.Saving = m.counter("consolidation_saving_per_hour_total", "USD per hour that finished moves saved: planned or real.", "kind")
	// Both start at 0, so that the first saving shows as an increase.
	m.Saving.WithLabelValues("planned")
	m.Saving.WithLabelValues("real")
	m.Removals = m.counter("nodes_removed_total", "Nodes that Joiner deleted, by reason.", "reason")
	m.Evictions = m.counter("evictions_total", "Pods by result: evicted, refused, or deleted at a deadline.", "result")
	m.Notices = m.counter("interruptions_total", "Notices from the cloud about our machines.", "kind")
	m.Collected = m.counter("machines_collected_total", "Machines that were terminated because no claim or Node held them.")

	m.kubeRequests = m.counter("kube_requests_total", "Requests to the API server, but for the lease and events.", "method", "resource", "code")
	m.cloudCalls = m.counter("cloud_calls_total", "Calls to the cloud, by error code or OK.", "service", "operation", "code")
	m.cloudSeconds = m.histogram("cloud_call_seconds", "Duration of calls to the cloud, retries included.", quick, "service", "operation")
	m.Queues = newQueues(m)
	return m
}

// ObserveCloudCall counts one call. An empty code stands for success.
func (m *Metrics) ObserveCloudCall(service, operation, code string, took time.Duration) {
	if code == "" {
		code = "OK"
	}
	m.cloudCalls.WithLabelValues(service, operation, code).Inc()
	m.cloudSeconds.WithLabelValues(service, operation).Observe(took.Seconds())
}

func (m *Metrics) describe(kind, name, help string, labels []string) string {
	m.Reference = append(m.Reference, Description{"joiner_" + name, kind, help, labels})
	return "joiner_" + name
}

func (m *Metrics) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: m.describe("gauge", name, help, labels), Help: help}, labels)
	m.Registry.MustRegister(gauge)
	if len(labels) == 0 {
		gauge.WithLabelValues()
	}
	return gauge
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: m.describe("counter", name, help, labels), Help: help}, labels)
	m.Registry.MustRegister(counter)
	if len(labels) == 0 {
		counter.WithLabelValues()
	}
	return counter
}

func (m *Metrics) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: m.describe("histogram", name, help, labels), Help: help, Buckets: buckets}
	histogram := prometheus.NewHistogramVec(options, labels)
	m.Registry.MustRegister(histogram)
	if len(labels) == 0 {
		histogram.WithLabelValues()
	}
	return histogram
}

// clusterGauges describe the cluster and not the process, so only the leader may give them a value.
func (m *Metrics) clusterGauges() []*prometheus.GaugeVec {
	return []*prometheus.GaugeVec{m.PendingPods, m.UnschedulablePods, m.PoolReady, m.Nodes, m.Price, m.Usage, m.Limit, m.BlockedNodes, m.OverdueNodes}
}

// HideClusterGauges is for a dry run, whose figures would be added to those of the process that acts.
func (m *Metrics) HideClusterGauges() {
	for _, gauge := range m.clusterGauges() {
		m.Registry.Unregister(gauge)
	}
}

// EndTerm clears the gauges that only the leader keeps current, so that sums over replicas stay right.
func (m *Metrics) EndTerm() {
	for _, gauge := range m.clusterGauges() {
		gauge.Reset()
	}
	m.Leader.WithLabelValues().Set(0)
	m.PendingPods.WithLabelValues().Set(0)
}
