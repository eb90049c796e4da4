package metrics

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/scheduler"
)

// objectGauges are those of Karpenter's that name a node or a pod, and so grow with the cluster.
type objectGauges struct {
	allocatable, podRequests, daemonRequests, overhead, lifetime, podState *prometheus.Desc
}

// copiedNodeLabels become labels of a Node's series, each under the last part of its key.
var copiedNodeLabels = []string{
	corev1.LabelTopologyRegion, corev1.LabelTopologyZone, corev1.LabelArchStable, corev1.LabelOSStable,
	api.LabelCapacityType, corev1.LabelInstanceTypeStable,
	"karpenter.k8s.aws/instance-category", "karpenter.k8s.aws/instance-family", "karpenter.k8s.aws/instance-size",
}

func newObjectGauges(d definer) objectGauges {
	node := []string{"node_name", "nodepool", "managed"}
	for _, key := range copiedNodeLabels {
		node = append(node, strings.ReplaceAll(path.Base(key), "-", "_"))
	}
	resource := slices.Concat(node, []string{"resource_type"})
	return objectGauges{
		allocatable:    d.scraped("karpenter_nodes_allocatable", "What the Node offers to pods.", resource...),
		podRequests:    d.scraped("karpenter_nodes_total_pod_requests", "What its pods request, DaemonSets included.", resource...),
		daemonRequests: d.scraped("karpenter_nodes_total_daemon_requests", "What its DaemonSets' pods request.", resource...),
		overhead:       d.scraped("karpenter_nodes_system_overhead", "Its capacity less its allocatable.", resource...),
		lifetime:       d.scraped("karpenter_nodes_current_lifetime_seconds", "The Node's age.", node...),
		podState: d.scraped("karpenter_pods_state", "1 for each pod that is on a Node or waits for one.",
			"name", "namespace", "owner", "phase", "ready", "scheduled", "node", "nodepool", "managed", "zone", "arch", "capacity_type", "instance_type"),
	}
}

// collect reads one snapshot, so that a pod which is bound meanwhile does not show twice.
func (g objectGauges) collect(out chan<- prometheus.Metric, s *state.State, now time.Time) {
	snapshot := s.Cluster.Snapshot()
	for _, node := range snapshot.Nodes {
		if node.Node == nil {
			continue
		}
		managed := s.Ours(node.NodeInput)
		g.collectNode(out, node, managed, now)
		for _, pod := range node.Pods {
			g.collectPod(out, pod, node.Node.Labels, managed)
		}
	}
	for _, pod := range snapshot.Pending {
		g.collectPod(out, pod, nil, false)
	}
}

func (g objectGauges) collectNode(out chan<- prometheus.Metric, node *scheduler.Node, managed bool, now time.Time) {
	labels := []string{node.Name, poolName(node.Node.Labels), strconv.FormatBool(managed)}
	for _, key := range copiedNodeLabels {
		labels = append(labels, node.Node.Labels[key])
	}
	allocatable, overhead, daemons := amountsOf(node.Node.Status.Allocatable), amountsOf(node.Node.Status.Capacity), amounts{}
	for name := range overhead {
		overhead[name] -= allocatable[name]
	}
	for _, pod := range node.Pods {
		if pod.IsDaemon() && !pod.Finished() {
			daemons.add(pod.Requests())
		}
	}
	allocatable.send(out, g.allocatable, labels...)
	amountsOf(node.Requests()).send(out, g.podRequests, labels...)
	daemons.send(out, g.daemonRequests, labels...)
	overhead.send(out, g.overhead, labels...)
	send(out, g.lifetime, now.Sub(node.Node.CreationTimestamp.Time).Seconds(), labels...)
}

func (g objectGauges) collectPod(out chan<- prometheus.Metric, pod *scheduler.Pod, node map[string]string, managed bool) {
	var owner string
	if len(pod.OwnerReferences) > 0 {
		first := pod.OwnerReferences[0]
		owner = fmt.Sprintf("/apis/%s/namespaces/%s/%ss/%s", first.APIVersion, pod.Namespace, strings.ToLower(first.Kind), first.Name)
	}
	send(out, g.podState, 1, pod.Name, pod.Namespace, owner, string(pod.Phase), strconv.FormatBool(pod.Ready), strconv.FormatBool(pod.NodeName != ""),
		pod.NodeName, poolName(node), strconv.FormatBool(managed),
		node[corev1.LabelTopologyZone], node[corev1.LabelArchStable], node[api.LabelCapacityType], node[corev1.LabelInstanceTypeStable])
}
