package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/serve"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/test/rig"
)

// page is what /metrics says.
type page string

func scrape(t testing.TB, m *metrics.Metrics) page {
	reply := httptest.NewRecorder()
	serve.Metrics(m.Registry, false).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body)
	return page(reply.Body.String())
}

// values returns those of a metric's series that have all the labels, each given as name=value.
func (p page) values(name string, labels ...string) (values []float64) {
	for line := range strings.Lines(string(p)) {
		lacks := func(label string) bool { return !strings.Contains(line, strings.Replace(label, "=", `="`, 1)+`"`) }
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && !slices.ContainsFunc(labels, lacks) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			values = append(values, value)
		}
	}
	return values
}

func (p page) expect(t *testing.T, sum float64, name string, labels ...string) {
	t.Helper()
	values, got := p.values(name, labels...), 0.0
	for _, value := range values {
		got += value
	}
	assert.NotEmpty(t, values, "%s %v", name, labels)
	assert.InDelta(t, sum, got, 1e-6, "%s %v", name, labels)
}

func perObject(o *tuning.Options) { o.NodeAndPodMetrics = true }

// twoNodes starts two Nodes of 2 cores, each with a pod of 1 core and a DaemonSet's of 0.1, beside a pod that fits nowhere.
func twoNodes(r *rig.Rig) {
	pool := rig.Pool("default", "c6a.large")
	pool.Spec.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100")}
	r.Add(pool, rig.DaemonSet("agent", "100m"), rig.Deployment("web", 2, "1"), rig.Deployment("huge", 1, "900"))
	r.AwaitRunning("web", 2, 5*time.Minute)
	r.Pass(time.Minute)
}

func TestGaugesDescribeTheCluster(t *testing.T) {
	rig.Run(t, rig.Setup{Options: perObject}, func(r *rig.Rig) {
		twoNodes(r)
		p, node := scrape(t, r.Metrics), r.Nodes()[0]
		cores := node.Status.Allocatable.Cpu().AsApproximateFloat64()
		p.expect(t, p.values("joiner_price_per_hour")[0], "joiner_nodes_price_per_hour", "pool=NodePool/default", "capacity_type="+node.Labels[api.LabelCapacityType])
		assert.NotEmpty(t, p.values("joiner_nodes_price_per_hour", "zone="+node.Labels[corev1.LabelTopologyZone]))
		p.expect(t, 2.2, "joiner_pool_requested", "pool=NodePool/default", "resource=cpu")
		p.expect(t, 2*cores, "joiner_pool_allocatable", "pool=NodePool/default", "resource=cpu")

		p.expect(t, 1, "karpenter_cluster_state_synced")
		p.expect(t, 0, "karpenter_cluster_state_unsynced_time_seconds")
		p.expect(t, 2, "karpenter_cluster_state_node_count")
		p.expect(t, 110/cores, "karpenter_cluster_utilization_percent", "resource_type=cpu")
		p.expect(t, 4, "karpenter_nodepools_usage", "nodepool=default", "resource_type=cpu")
		p.expect(t, 100, "karpenter_nodepools_limit", "nodepool=default", "resource_type=cpu")
		p.expect(t, 1, "karpenter_scheduler_unschedulable_pods_count")

		name := "node_name=" + node.Name
		p.expect(t, cores, "karpenter_nodes_allocatable", name, "resource_type=cpu", "nodepool=default", "instance_type=c6a.large", "arch=amd64", "managed=true")
		p.expect(t, 2-cores, "karpenter_nodes_system_overhead", name, "resource_type=cpu")
		p.expect(t, 1.1, "karpenter_nodes_total_pod_requests", name, "resource_type=cpu")
		p.expect(t, 2, "karpenter_nodes_total_pod_requests", name, "resource_type=pods")
		p.expect(t, 0.1, "karpenter_nodes_total_daemon_requests", name, "resource_type=cpu")
		p.expect(t, 1, "karpenter_nodes_total_daemon_requests", name, "resource_type=pods")
		p.expect(t, 4, "karpenter_pods_state", "phase=Running", "nodepool=default", "ready=true")
		p.expect(t, 1, "karpenter_pods_state", "scheduled=false")
	})
}

func TestCountersFollowEachNodeOnce(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		twoNodes(r)
		p := scrape(t, r.Metrics)
		p.expect(t, 0, "karpenter_voluntary_disruption_decisions_total", "decision=replace", "reason=drifted")
		p.expect(t, 0, "karpenter_interruption_received_messages_total", "message_type=spot_interrupted")
		p.expect(t, 2, "karpenter_nodeclaims_created_total", "reason=provisioned", "nodepool=default")
		p.expect(t, 2, "karpenter_nodes_created_total", "nodepool=default")
		p.expect(t, 4, "karpenter_pods_startup_duration_seconds_count")
		p.expect(t, p.values("joiner_solve_seconds_count", "purpose=provision")[0], "karpenter_scheduler_scheduling_duration_seconds_count")
		p.expect(t, p.values("joiner_queue_work_seconds_count", "queue=nodes")[0], "controller_runtime_reconcile_total", "controller=nodes")

		r.Restart()
		r.Pass(time.Minute)
		p = scrape(t, r.Metrics)
		p.expect(t, 2, "karpenter_nodes_created_total")
		p.expect(t, 4, "karpenter_pods_startup_duration_seconds_count")

		r.Cloud.Announce(cloud.Notice{Kind: cloud.SpotInterruption, MachineID: r.Cloud.Instances()[0].ID})
		r.Pass(10 * time.Minute)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"team": "a"} })
		r.Pass(20 * time.Minute)
		p = scrape(t, r.Metrics)
		p.expect(t, 1, "karpenter_interruption_received_messages_total", "message_type=spot_interrupted")
		p.expect(t, 1, "karpenter_nodeclaims_disrupted_total", "reason=spot_interrupted", "termination_mode=graceful")
		p.expect(t, 2, "karpenter_nodeclaims_disrupted_total", "reason=drifted")
		p.expect(t, 2, "karpenter_nodeclaims_created_total", "reason=drifted")
		p.expect(t, p.values("joiner_disruptions_total", "cause=Drifted", "result=started")[0],
			"karpenter_voluntary_disruption_decisions_total", "decision=replace", "reason=drifted", "consolidation_type=")
		for _, name := range []string{"karpenter_nodes_terminated_total", "karpenter_nodeclaims_terminated_total", "karpenter_nodes_termination_duration_seconds_count"} {
			p.expect(t, float64(r.Launches()-2), name, "nodepool=default")
		}
	})
}

func TestAStockOutCountsAlthoughAFallbackWorks(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		r.Cloud.SetShortages(sim.Shortage{Failure: cloud.Failure{InstanceType: "c6a.large"}})
		r.Add(rig.Pool("default", "c6a.large", "c6i.large"), rig.Deployment("web", 1, "1"))
		r.AwaitRunning("web", 1, time.Minute)
		scrape(t, r.Metrics).expect(t, 1, "joiner_launch_shortages_total", "kind=OutOfStock")
	})
}

func TestADriftedNodeIsEligibleUnlessSomethingHoldsIt(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		pool := rig.Pool("default", "c6a.large")
		pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: "1"}}
		r.Add(pool, rig.Deployment("web", 3, "1"), rig.Deployment("kept", 1, "1", rig.Protected))
		r.Pass(5 * time.Minute)
		r.EditPool("default", func(pool *v1.NodePool) { pool.Spec.Template.Metadata.Labels = map[string]string{"team": "a"} })
		r.Await("a move has started", time.Minute, func() bool { return slices.Max(scrape(t, r.Metrics).values("joiner_disruptions_total")) > 0 })
		scrape(t, r.Metrics).expect(t, 2, "karpenter_voluntary_disruption_eligible_nodes", "reason=drifted")
		r.Pass(20 * time.Minute)
		scrape(t, r.Metrics).expect(t, 0, "karpenter_voluntary_disruption_eligible_nodes", "reason=drifted")
	})
}

func TestNodesAndPodsAreNamedOnlyOnRequest(t *testing.T) {
	rig.Run(t, rig.Setup{}, func(r *rig.Rig) {
		twoNodes(r)
		p := scrape(t, r.Metrics)
		assert.NotContains(t, p, r.Nodes()[0].Name)
		assert.NotContains(t, p, r.Pods("web")[0].Name)
	})
}

func TestOnlyTheProcessThatActsDescribesTheCluster(t *testing.T) {
	const gauges = `joiner_(nodes_price|pool_requested|pool_allocatable)|karpenter_(cluster_|nodepools_|nodes_allocatable|pods_state|voluntary_disruption_eligible)`
	rig.Run(t, rig.Setup{Options: perObject}, func(r *rig.Rig) {
		twoNodes(r)
		r.Stop()
		assert.NotRegexp(t, gauges, scrape(t, r.Metrics))
		r.Options.DryRun = true
		r.Start()
		r.Pass(time.Minute)
		assert.NotRegexp(t, gauges, scrape(t, r.Metrics))
	})
}

// source returns a cluster of equal Nodes in one pool.
func source(nodes, podsEach int, allocatable corev1.ResourceList) *metrics.Source {
	options := tuning.DefaultOptions()
	cluster := informers.New(clock.RealClock{}, options.Planner)
	cluster.Apply(&informers.Pool{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: api.FromNodePool(rig.Pool("default"))})
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		cluster.Apply(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{api.LabelNodePool: "default"}},
			Status:     corev1.NodeStatus{Capacity: allocatable, Allocatable: allocatable},
		})
		for j := range podsEach {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint(name, "-", j)}, Spec: rig.Template("web", "100m").Spec}
			pod.Spec.NodeName = name
			cluster.Apply(cluster.Parser().Pod(pod))
		}
	}
	always := func() bool { return true }
	return &metrics.Source{State: state.New(state.Config{Cluster: cluster, Options: &options, Clock: clock.RealClock{}}), Read: always, Synced: always}
}

func TestResourcesThatAreSpelledAlikeDoNotFailTheScrape(t *testing.T) {
	m, one := metrics.New(), resource.MustParse("1")
	s := source(1, 0, corev1.ResourceList{"example.com/a-b": one, "example.com/a_b": one})
	s.PerObject = true
	defer m.ExportCluster(s)()
	scrape(t, m).expect(t, 2, "karpenter_nodes_allocatable", "resource_type=example.com/a_b")
}

func TestAClusterThatIsHalfReadIsNotSummed(t *testing.T) {
	m, s := metrics.New(), source(1, 0, nil)
	s.Read, s.Synced = func() bool { return false }, func() bool { return false }
	defer m.ExportCluster(s)()
	p := scrape(t, m)
	p.expect(t, 0, "karpenter_cluster_state_synced")
	assert.Empty(t, p.values("karpenter_cluster_state_node_count"))
}

func BenchmarkScrapeOf5000NodesAnd150000Pods(b *testing.B) {
	s := source(5000, 30, corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceEphemeralStorage: resource.MustParse("20Gi"),
	})
	m := metrics.New()
	defer m.ExportCluster(s)()
	for _, s.PerObject = range []bool{false, true} {
		b.Run(fmt.Sprint("perObject=", s.PerObject), func(b *testing.B) {
			b.ReportAllocs()
			lines := strings.Count(string(scrape(b, m)), "\n")
			for b.Loop() {
				scrape(b, m)
			}
			b.ReportMetric(float64(lines), "lines")
		})
	}
}
