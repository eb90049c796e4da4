package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Source is what the leader knows of the cluster.
type Source struct {
	State *state.State
	// Read reports whether the whole cluster has been read, and Synced whether the cache also still follows it.
	Read, Synced func() bool
	// PerObject adds the series that name a node or a pod.
	PerObject bool
}

// ExportCluster has the gauges that describe the cluster computed from a source, until stop is called.
func (m *Metrics) ExportCluster(source *Source) (stop func()) {
	c := m.cluster
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.source, c.lastSynced = source, source.State.Clock.Now()
	return func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.source == source {
			c.source = nil
		}
	}
}

// clusterCollector computes gauges at each scrape, so that none outlives its node, its pool or the term.
type clusterCollector struct {
	price, requested, allocatable *prometheus.Desc

	synced, unsyncedFor, nodeCount, utilization *prometheus.Desc
	usage, limit, eligible, unschedulable       *prometheus.Desc

	objects objectGauges

	mutex  sync.Mutex
	source *Source
	// lastSynced is the latest scrape that found the cache synced, or else the start of the term.
	lastSynced time.Time
}

func newClusterCollector(joiner, karpenter, perObject definer) *clusterCollector {
	return &clusterCollector{
		price:       joiner.scraped("nodes_price_per_hour", "What the nodes cost, in USD per hour. It adds up to joiner_price_per_hour.", "pool", "capacity_type", "zone"),
		requested:   joiner.scraped("pool_requested", "What the pods on the pool's Nodes request, DaemonSets included, in cores, bytes or units.", "pool", "resource"),
		allocatable: joiner.scraped("pool_allocatable", "What the pool's Nodes offer to pods, in the same units.", "pool", "resource"),

		synced:        karpenter.scraped("karpenter_cluster_state_synced", "1 while the leader's cache follows the cluster."),
		unsyncedFor:   karpenter.scraped("karpenter_cluster_state_unsynced_time_seconds", "Time since a scrape last found that it does."),
		nodeCount:     karpenter.scraped("karpenter_cluster_state_node_count", "All nodes of the cluster, and claims that have a machine."),
		utilization:   karpenter.scraped("karpenter_cluster_utilization_percent", "Requests as a percentage of allocatable, over all Nodes.", "resource_type"),
		usage:         karpenter.scraped("karpenter_nodepools_usage", "Summed capacity of the nodes, as in the pool's status.", "nodepool", "resource_type"),
		limit:         karpenter.scraped("karpenter_nodepools_limit", "The pool's limits.", "nodepool", "resource_type"),
		eligible:      karpenter.scraped("karpenter_voluntary_disruption_eligible_nodes", "Drifted nodes that wait only for their turn. The only reason is drifted.", "reason"),
		unschedulable: karpenter.scraped("karpenter_scheduler_unschedulable_pods_count", "Pods that the latest plan found no place for.", "controller"),

		objects: newObjectGauges(perObject),
	}
}

// Describe names nothing, which lets the registry accept a collector whose series come and go.
func (*clusterCollector) Describe(chan<- *prometheus.Desc) {}

func (c *clusterCollector) Collect(out chan<- prometheus.Metric) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.source == nil {
		return
	}
	s := c.source.State
	now, synced := s.Clock.Now(), 0.0
	if c.source.Synced() {
		c.lastSynced, synced = now, 1
	}
	send(out, c.synced, synced)
	send(out, c.unsyncedFor, now.Sub(c.lastSynced).Seconds())
	if !c.source.Read() {
		return // Sums over half a cluster would show as a dip.
	}
	nodes, pools := s.Cluster.Nodes(), s.Cluster.Pools()
	c.collectNodes(out, s, nodes, pools)
	c.collectPools(out, pools)
	c.collectWaiting(out, s, nodes)
	if c.source.PerObject {
		c.objects.collect(out, s, now)
	}
}

// room is what some Nodes offer, and what their pods request.
type room struct{ allocatable, requested amounts }

func newRoom() room { return room{amounts{}, amounts{}} }

func (c *clusterCollector) collectNodes(out chan<- prometheus.Metric, s *state.State, nodes []*scheduler.Node, pools []*informers.Pool) {
	type place struct {
		pool               api.Ref
		capacityType, zone string
	}
	prices, rooms, whole, machines := map[place]float64{}, map[api.Ref]room{}, newRoom(), 0
	for _, pool := range pools {
		rooms[pool.Spec.Ref] = newRoom()
	}
	for _, node := range nodes {
		ref, _ := lifecycle.Owner(node.NodeInput)
		ofPool, pooled := rooms[ref]
		if pooled {
			prices[place{ref, CapacityType(node), trustedLabels(node.NodeInput)[corev1.LabelTopologyZone]}] += s.Price(node)
		}
		if node.Node != nil || node.Claim.Status.ProviderID != "" {
			machines++
		}
		if node.Node == nil {
			continue
		}
		allocatable, requested := node.Allocatable(), node.Requests()
		whole.allocatable.add(allocatable)
		whole.requested.add(requested)
		if pooled {
			ofPool.allocatable.add(allocatable)
			ofPool.requested.add(requested)
		}
	}
	send(out, c.nodeCount, float64(machines))
	for at, price := range prices {
		send(out, c.price, price, at.pool.String(), at.capacityType, at.zone)
	}
	for ref, room := range rooms {
		for name, allocatable := range room.allocatable {
			send(out, c.allocatable, allocatable, ref.String(), string(name))
			send(out, c.requested, room.requested[name], ref.String(), string(name))
		}
	}
	requested := whole.requested.byResourceType()
	for name, allocatable := range whole.allocatable.byResourceType() {
		if allocatable > 0 {
			send(out, c.utilization, 100*requested[name]/allocatable, name)
		}
	}
}

// collectPools adds up a NodePool and a Provisioner of the same name, as the nodepool label cannot tell them apart.
func (c *clusterCollector) collectPools(out chan<- prometheus.Metric, pools []*informers.Pool) {
	usage, limits := map[string]amounts{}, map[string]amounts{}
	for _, pool := range pools {
		name := pool.Spec.Name
		if usage[name] == nil {
			// An empty pool uses none of its limits, and its status leaves these out.
			usage[name], limits[name] = amounts{corev1.ResourceCPU: 0, corev1.ResourceMemory: 0}, amounts{}
		}
		usage[name].add(pool.Status.Resources)
		limits[name].add(pool.Spec.Limits)
	}
	for name := range usage {
		usage[name].send(out, c.usage, name)
		limits[name].send(out, c.limit, name)
	}
}

func (c *clusterCollector) collectWaiting(out chan<- prometheus.Metric, s *state.State, nodes []*scheduler.Node) {
	held := map[informers.Key]bool{}
	for _, blocked := range s.Blocked() {
		held[informers.KeyOf(blocked.Node)] = !blocked.Waiting
	}
	var eligible, unschedulable float64
	for _, node := range nodes {
		if node.Claim != nil && node.Claim.Is(v1.ConditionDrifted) && node.State != scheduler.Leaving && !held[informers.KeyOf(node)] {
			eligible++
		}
	}
	for _, waiting := range s.LastPlan().Waiting {
		if !waiting.Pod.IsVirtual() {
			unschedulable++
		}
	}
	send(out, c.eligible, eligible, "drifted")
	send(out, c.unschedulable, unschedulable, "provisioner")
}

// CapacityType keeps what a node says of itself out of the metrics' labels.
func CapacityType(node *scheduler.Node) string {
	if kind := node.Labels()[api.LabelCapacityType]; kind == api.OnDemand || kind == api.Spot || kind == api.Reserved {
		return kind
	}
	return "unknown"
}

func send(out chan<- prometheus.Metric, gauge *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
}
