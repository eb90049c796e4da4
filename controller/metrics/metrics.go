// Package metrics defines what /metrics exports. No label names a pod, a node or an instance type,
// but for those of objectGauges, which a flag turns on.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// Metrics holds every metric of one daemon.
type Metrics struct {
	Registry *prometheus.Registry
	// These describe Joiner's own metrics, those with Karpenter's names, and those of them that name a node or a pod.
	Reference, KarpenterReference, PerObjectReference []Description

	leader *prometheus.GaugeVec

	PendingToClaim, PendingToBound, ReadyToBound *prometheus.HistogramVec
	PendingPods, UnschedulablePods               *prometheus.GaugeVec
	Binds, Slots                                 *prometheus.CounterVec

	BatchSeconds, BatchPods *prometheus.HistogramVec
	SolveSeconds            SolveHistogram

	Launches, Shortages        *prometheus.CounterVec
	LaunchSeconds, JoinSeconds *prometheus.HistogramVec

	PoolReady, Nodes, Price, Usage, Limit *prometheus.GaugeVec

	Moves, Saving, Evictions, Collected *prometheus.CounterVec
	removals, notices                   *prometheus.CounterVec
	BlockedNodes, OverdueNodes          *prometheus.GaugeVec

	kubeRequests *prometheus.CounterVec
	cloudCalls   *prometheus.CounterVec
	cloudSeconds *prometheus.HistogramVec
	Queues       *Queues

	karpenter  karpenterMetrics
	reconciles reconcileMetrics
	cluster    *clusterCollector
}

// SolveHistogram times plans by their purpose.
type SolveHistogram struct{ joiner, karpenter *prometheus.HistogramVec }

// WithLabelValues returns the observer of one purpose. Only a plan for pending pods is what Karpenter times too.
func (h SolveHistogram) WithLabelValues(purpose string) prometheus.Observer {
	if purpose == "provision" {
		return observers{h.joiner.WithLabelValues(purpose), h.karpenter.WithLabelValues("provisioner")}
	}
	return h.joiner.WithLabelValues(purpose)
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
	joiner, karpenter := definer{m.Registry, "joiner_", &m.Reference}, definer{m.Registry, "", &m.KarpenterReference}
	m.karpenter = newKarpenterMetrics(karpenter)
	m.leader = joiner.gauge("leader", "1 while this process is the one that acts.")
	m.setLeader(0)

	m.PendingPods = joiner.gauge("pods_pending", "Pods that the latest plan had to place.")
	m.UnschedulablePods = joiner.gauge("pods_unschedulable", "Pods that the latest plan found no place for.", "reason")
	m.PendingToClaim = joiner.histogram("pod_pending_to_claim_seconds", "From a pod's creation to the decision to buy its node.", slow)
	m.PendingToBound = joiner.histogram("pod_pending_to_bound_seconds", "From a pod's creation until Joiner bound it.", slow)
	m.ReadyToBound = joiner.histogram("pod_ready_to_bound_seconds", "From when Joiner saw a node initialised until it bound a pod there.", quick)
	m.Binds = joiner.counter("binds_total", "Binds by result: bound, lost to kube-scheduler or a deletion, or refused.", "result")
	m.Slots = joiner.counter("slots_total", "Planned placements by whether such a pod really came to the node: used or unused.", "result")

	m.BatchSeconds = joiner.histogram("batch_seconds", "How long a batch stayed open.", quick)
	m.BatchPods = joiner.histogram("batch_pods", "Pods in a batch.", many)
	m.SolveSeconds = SolveHistogram{
		joiner:    joiner.histogram("solve_seconds", "Time to take a snapshot and plan: provision, bind or disrupt.", quick, "purpose"),
		karpenter: m.karpenter.scheduling,
	}

	m.Launches = joiner.counter("launches_total", "Claims by the result of their launch: Launched, OutOfStock, Quota, Transient or Refused.", "pool", "result")
	m.Shortages = joiner.counter("launch_shortages_total", "Choices that the cloud could not give, whether or not a later one was launched: OutOfStock or Quota.", "kind")
	m.LaunchSeconds = joiner.histogram("launch_seconds", "From a claim's creation until it had a machine.", slow)
	m.JoinSeconds = joiner.histogram("join_seconds", "From a claim's creation until its node was initialised.", slow)

	m.PoolReady = joiner.gauge("pool_ready", "1 if the pool can launch.", "pool")
	m.Nodes = joiner.gauge("nodes", "Nodes, launches in flight included.", "pool", "capacity_type")
	m.Price = joiner.gauge("price_per_hour", "What the nodes cost, in USD per hour.", "pool")
	m.Usage = joiner.gauge("pool_usage", "Summed capacity of the nodes, in cores, bytes or units.", "pool", "resource")
	m.Limit = joiner.gauge("pool_limit", "The pool's limits, in the same units.", "pool", "resource")
	m.cluster = newClusterCollector(joiner, karpenter, definer{m.Registry, "", &m.PerObjectReference})
	m.Registry.MustRegister(m.cluster)

	m.Moves = joiner.counter("disruptions_total", "Voluntary moves by cause and result: started, finished or called_off.", "cause", "result")
	m.BlockedNodes = joiner.gauge("disruption_blocked_nodes", "Nodes that are due to go and cannot yet.", "cause")
	m.OverdueNodes = joiner.gauge("overdue_nodes", "Expired nodes that are past --expiry-deadline and cannot go yet.", "pool")
	m.Saving = joiner.counter("consolidation_saving_per_hour_total", "USD per hour that finished moves saved: planned or real.", "kind")
	m.removals = joiner.counter("nodes_removed_total", "Nodes that Joiner deleted, by reason.", "reason")
	m.Evictions = joiner.counter("evictions_total", "Pods by result: evicted, refused, or deleted at a deadline.", "result")
	m.notices = joiner.counter("interruptions_total", "Notices from the cloud about our machines.", "kind")
	m.Collected = joiner.counter("machines_collected_total", "Machines that were terminated because no claim or Node held them.")

	m.kubeRequests = joiner.counter("kube_requests_total", "Requests to the API server, but for the lease and events.", "method", "resource", "code")
	m.cloudCalls = joiner.counter("cloud_calls_total", "Calls to the cloud, by error code or OK.", "service", "operation", "code")
	m.cloudSeconds = joiner.histogram("cloud_call_seconds", "Duration of calls to the cloud, retries included.", quick, "service", "operation")
	m.Queues, m.reconciles = newQueues(joiner, karpenter), newReconcileMetrics(karpenter)
	m.startAtZero()
	return m
}

// startAtZero creates the counters whose labels are known in advance, as a series that begins at 1 shows no increase.
func (m *Metrics) startAtZero() {
	m.Saving.WithLabelValues("planned")
	m.Saving.WithLabelValues("real")
	m.Collected.WithLabelValues()
	m.Shortages.WithLabelValues(string(cloud.OutOfStock))
	m.Shortages.WithLabelValues(string(cloud.Quota))
	for _, result := range []string{"evicted", "refused", "deleted"} {
		m.Evictions.WithLabelValues(result)
	}
	for _, cause := range []api.Cause{api.Unhealthy, api.Empty, api.Expired, api.Drifted, api.Surplus, api.Underutilized} {
		for _, result := range []string{"started", "finished", "called_off"} {
			m.Moves.WithLabelValues(string(cause), result)
		}
		for _, removed := range []int{1, 2} {
			m.decisionsOf(cause, removed, 0)
			m.decisionsOf(cause, removed, 1)
		}
	}
	for _, kind := range []cloud.NoticeKind{cloud.SpotInterruption, cloud.Rebalance, cloud.Maintenance, cloud.Stopping, cloud.ReservationEnds, cloud.Impaired} {
		m.notices.WithLabelValues(string(kind))
		m.karpenterNoticesOf(kind)
	}
}

// ObserveCloudCall counts one call. An empty code stands for success.
func (m *Metrics) ObserveCloudCall(service, operation, code string, took time.Duration) {
	if code == "" {
		code = "OK"
	}
	m.cloudCalls.WithLabelValues(service, operation, code).Inc()
	m.cloudSeconds.WithLabelValues(service, operation).Observe(took.Seconds())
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

// BeginTerm marks this process as the one that acts.
func (m *Metrics) BeginTerm() { m.setLeader(1) }

func (m *Metrics) setLeader(value float64) {
	m.leader.WithLabelValues().Set(value)
	m.karpenter.leader.WithLabelValues("karpenter-leader-election").Set(value)
}

// EndTerm clears the gauges that only the leader keeps current, so that sums over replicas stay right.
func (m *Metrics) EndTerm() {
	for _, gauge := range m.clusterGauges() {
		gauge.Reset()
	}
	m.setLeader(0)
	m.PendingPods.WithLabelValues().Set(0)
}
