package metrics

import (
	"runtime"
	"strings"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// karpenterMetrics have Karpenter's names and labels, so that its dashboards and alerts keep working.
// The gauges that describe the cluster are in clusterCollector.
type karpenterMetrics struct {
	build, leader *prometheus.GaugeVec

	claimsCreated, claimsDisrupted, claimsTerminated *prometheus.CounterVec
	nodesCreated, nodesTerminated                    *prometheus.CounterVec
	decisions, interruptions, impaired               *prometheus.CounterVec

	nodeTermination, podStartup *prometheus.SummaryVec
	scheduling                  *prometheus.HistogramVec
}

// karpenterBuckets are Karpenter's bounds, which a query may name in an le label.
var karpenterBuckets = []float64{
	0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5,
	5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60, 120, 150, 300, 450, 600,
}

func newKarpenterMetrics(d definer) karpenterMetrics {
	return karpenterMetrics{
		build:  d.gauge("karpenter_build_info", "Always 1. The version is Joiner's.", "version", "goversion", "goarch"),
		leader: d.gauge("leader_election_master_status", "1 while this process is the one that acts.", "name"),

		claimsCreated: d.counter("karpenter_nodeclaims_created_total",
			"Claims stored for new machines: provisioned, or the cause of the move that they serve.", "reason", "nodepool"),
		claimsDisrupted: d.counter("karpenter_nodeclaims_disrupted_total",
			"Claims that Joiner deleted, by Karpenter's word for the reason where it has one.", "reason", "nodepool", "capacity_type", "termination_mode"),
		claimsTerminated: d.counter("karpenter_nodeclaims_terminated_total", "Claims whose termination has ended.", "nodepool", "capacity_type", "zone"),
		nodesCreated:     d.counter("karpenter_nodes_created_total", "Launched machines that have registered as Nodes.", "nodepool", "zone"),
		nodesTerminated:  d.counter("karpenter_nodes_terminated_total", "Nodes whose termination has ended.", "nodepool", "zone"),
		nodeTermination:  d.summary("karpenter_nodes_termination_duration_seconds", "From a Node's deletion until Joiner dropped its finalizer.", "nodepool"),
		podStartup:       d.summary("karpenter_pods_startup_duration_seconds", "From a pod's creation until it first turned Ready, on any node."),

		decisions: d.counter("karpenter_voluntary_disruption_decisions_total",
			"Moves started. Here these include the replacement of expired and unhealthy nodes.", "decision", "reason", "consolidation_type"),
		scheduling: d.histogram("karpenter_scheduler_scheduling_duration_seconds",
			"Time to plan for pending pods. The only controller is provisioner.", karpenterBuckets, "controller"),
		interruptions: d.counter("karpenter_interruption_received_messages_total",
			"Notices that made Joiner remove a node. Repeats and those about other machines are left out.", "message_type"),
		impaired: d.counter("karpenter_interruption_instance_status_unhealthy_total", "Machines that were removed for failing the cloud's status checks."),
	}
}

// SetVersion names the running build.
func (m *Metrics) SetVersion(version string) {
	m.karpenter.build.WithLabelValues(version, runtime.Version(), runtime.GOARCH).Set(1)
}

// ClaimCreated counts a claim for a new machine. The cause is that of its move, or empty if it has none.
func (m *Metrics) ClaimCreated(claim *v1.NodeClaim, cause api.Cause) {
	reason := "provisioned"
	if cause != "" {
		reason = karpenterReason(string(cause))
	}
	m.karpenter.claimsCreated.WithLabelValues(reason, poolName(claim.Labels)).Inc()
}

// NodeRegistered counts the Node of a launched machine.
func (m *Metrics) NodeRegistered(claim *v1.NodeClaim) {
	m.karpenter.nodesCreated.WithLabelValues(poolName(claim.Labels), claim.Labels[corev1.LabelTopologyZone]).Inc()
}

// PodStarted notes how long a pod took to turn Ready.
func (m *Metrics) PodStarted(took time.Duration) {
	m.karpenter.podStartup.WithLabelValues().Observe(took.Seconds())
}

// MoveStarted counts a move that removes some nodes and buys some.
func (m *Metrics) MoveStarted(cause api.Cause, removed, bought int) {
	m.Moves.WithLabelValues(string(cause), "started").Inc()
	m.decisionsOf(cause, removed, bought).Inc()
}

func (m *Metrics) decisionsOf(cause api.Cause, removed, bought int) prometheus.Counter {
	decision, consolidation := "delete", ""
	if bought > 0 {
		decision = "replace"
	}
	switch {
	case cause == api.Empty:
		consolidation = "empty"
	case cause == api.Underutilized && removed > 1:
		consolidation = "multi"
	case cause == api.Underutilized:
		consolidation = "single"
	}
	return m.karpenter.decisions.WithLabelValues(decision, karpenterReason(string(cause)), consolidation)
}

// NoticeHandled counts a notice that made Joiner remove a node.
func (m *Metrics) NoticeHandled(kind cloud.NoticeKind) {
	m.notices.WithLabelValues(string(kind)).Inc()
	m.karpenterNoticesOf(kind).Inc()
}

func (m *Metrics) karpenterNoticesOf(kind cloud.NoticeKind) prometheus.Counter {
	if kind == cloud.Impaired {
		return m.karpenter.impaired.WithLabelValues()
	}
	return m.karpenter.interruptions.WithLabelValues(karpenterReason(string(kind)))
}

// NodeRemoved counts a node whose termination Joiner has started.
func (m *Metrics) NodeRemoved(node scheduler.NodeInput, reason string) {
	m.removals.WithLabelValues(reason).Inc()
	if claim := node.Claim; claim != nil {
		m.karpenter.claimsDisrupted.WithLabelValues(
			karpenterReason(reason), poolName(claim.Labels), claim.Labels[api.LabelCapacityType], terminationMode(claim)).Inc()
	}
}

// NodeTerminated counts a deleted Node whose finalizer is gone.
func (m *Metrics) NodeTerminated(node scheduler.NodeInput, now time.Time) {
	labels := trustedLabels(node)
	m.karpenter.nodesTerminated.WithLabelValues(poolName(labels), labels[corev1.LabelTopologyZone]).Inc()
	m.karpenter.nodeTermination.WithLabelValues(poolName(labels)).Observe(now.Sub(node.Node.DeletionTimestamp.Time).Seconds())
}

// ClaimTerminated counts a deleted claim whose finalizer is gone.
func (m *Metrics) ClaimTerminated(claim *v1.NodeClaim) {
	m.karpenter.claimsTerminated.WithLabelValues(poolName(claim.Labels), claim.Labels[api.LabelCapacityType], claim.Labels[corev1.LabelTopologyZone]).Inc()
}

// karpenterReasons has the reasons for which Karpenter has another word.
var karpenterReasons = map[string]string{
	string(cloud.OutOfStock):       "insufficient_capacity",
	string(cloud.Quota):            "insufficient_capacity",
	string(cloud.SpotInterruption): "spot_interrupted",
	string(cloud.Maintenance):      "scheduled_change",
	string(cloud.Stopping):         "instance_stopped",
	string(cloud.ReservationEnds):  "capacity_reservation_interrupted",
	string(cloud.Impaired):         "instance_status",
	"NeverLaunched":                "launch_timeout",
	"NeverJoined":                  "registration_timeout",
	"MachineGone":                  "garbage_collected",
}

// karpenterReason returns Karpenter's word for a reason, or else ours in snake case.
func karpenterReason(reason string) string {
	if word, ok := karpenterReasons[reason]; ok {
		return word
	}
	var word strings.Builder
	for i, letter := range reason {
		if i > 0 && unicode.IsUpper(letter) {
			word.WriteByte('_')
		}
		word.WriteRune(unicode.ToLower(letter))
	}
	return word.String()
}

func terminationMode(claim *v1.NodeClaim) string {
	switch grace, err := time.ParseDuration(claim.Spec.TerminationGracePeriod); {
	case err != nil:
		return "graceful"
	case grace > 0:
		return "eventual"
	default:
		return "forceful"
	}
}

// poolName is the value of the nodepool label, for a Provisioner's nodes too.
func poolName(labels map[string]string) string {
	ref, _ := api.Owner(labels)
	return ref.Name
}

// trustedLabels prefers the claim's labels, which unlike a Node's are not the kubelet's to change.
func trustedLabels(node scheduler.NodeInput) map[string]string {
	if node.Claim != nil {
		return node.Claim.Labels
	}
	return node.Node.Labels
}
