package sandbox_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/standin"
	"joiner.dev/joiner/sandbox/store"
)

// addNodes runs a machine of 2 CPUs in each of the zones, which are given by their letters.
func addNodes(t testing.TB, cluster *sandbox.Cluster, zones string) *sim.Fleet {
	fleet := sim.NewFleet(sim.Options{Client: cluster.Client("kubelet").Clientset()})
	for i, zone := range zones {
		fleet.Start(fmt.Sprint(i), 1, sim.Request{Choices: []api.Choice{
			{InstanceType: "m6a.large", CapacityType: api.OnDemand, Zones: []string{"us-east-1" + string(zone)}},
		}})
	}
	go func() { _ = fleet.RunKubelets(t.Context()) }()
	pass(time.Second)
	return fleet
}

func workload(kind, name, spec, podSpec, container string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec: {%[3]s selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s containers: [{%[5]s name: c}]}}}
`, kind, name, spec, podSpec, container)
}

// zonesOf gives the zone's letter for each Ready pod of an app, sorted.
func zonesOf(cluster *sandbox.Cluster, app string) string {
	counts := map[string]int{}
	for _, pod := range sandbox.List[*corev1.Pod](cluster) {
		if node := sandbox.Get[*corev1.Node](cluster, "", pod.Spec.NodeName); node != nil && pod.Labels["app"] == app && store.Ready(pod) {
			counts[strings.TrimPrefix(node.Labels[corev1.LabelTopologyZone], "us-east-1")]++
		}
	}
	return strings.Repeat("a", counts["a"]) + strings.Repeat("b", counts["b"]) + strings.Repeat("c", counts["c"])
}

func TestSchedulerKeepsTheHardRules(t *testing.T) {
	const byZone = "topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: %s}}"
	spread := "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + fmt.Sprintf(byZone, "web") + "%s}],"
	affinity := "affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{" + byZone + "}]}},"
	const inB, large = "nodeSelector: {topology.kubernetes.io/zone: us-east-1b},", "resources: {limits: {cpu: 1}},"
	for name, c := range map[string]struct{ before, podSpec, container, want string }{
		"requests":        {"", "", large, "aaab"},
		"selector":        {"", inB, "", "bbbbbbbb"},
		"ports":           {"", "hostNetwork: true,", "ports: [{containerPort: 80}],", "aaab"},
		"gates":           {"", "schedulingGates: [{name: g}],", "", ""},
		"spread":          {"", fmt.Sprintf(spread, ""), large, "aab"},
		"minDomains":      {"", fmt.Sprintf(spread, ", minDomains: 3"), "", "ab"},
		"anti-affinity":   {"", fmt.Sprintf(affinity, "podAntiAffinity", "web"), "", "ab"},
		"first of a kind": {"", inB + fmt.Sprintf(affinity, "podAffinity", "web"), large, "b"},
		"no partner":      {"", fmt.Sprintf(affinity, "podAffinity", "db"), "", ""},
		"affinity":        {inB, fmt.Sprintf(affinity, "podAffinity", "db"), "", "bbbbbbbb"},
		"symmetry":        {inB + fmt.Sprintf(affinity, "podAntiAffinity", "web"), "", large, "aaa"},
		"missing claim":   {"", "volumes: [{name: v, persistentVolumeClaim: {claimName: v}}],", "", ""},
	} {
		bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
			addNodes(t, cluster, "aaab")
			if c.before != "" {
				require.NoError(t, cluster.Apply(workload("Deployment", "db", "", c.before, "")))
				pass(time.Second)
			}
			require.NoError(t, cluster.Apply(workload("Deployment", "web", "replicas: 8,", c.podSpec, c.container)))
			pass(10 * time.Second)
			require.Equal(t, c.want, zonesOf(cluster, "web"), name)
			for _, pod := range sandbox.PodsOn(cluster, "") {
				require.Equal(t, name != "gates", store.Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable, name)
			}
		})
	}
}

func TestObserverSeesWhichRuleABindBreaks(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		node := addNodes(t, cluster, "a").Instances()[0].NodeName()
		require.NoError(t, sandbox.Edit(cluster, "", node, func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "held", Effect: "NoSchedule"}} }))
		require.NoError(t, cluster.Apply(workload("Deployment", "web", "replicas: 2,", "", "resources: {requests: {cpu: 1}},")))
		pass(time.Second)
		var misfits []string
		cluster.Observe(func(change sandbox.Change) {
			if change.Author == "binder" {
				misfits = append(misfits, change.Misfit(), change.Misfit("held"))
			}
		})
		for _, pod := range sandbox.PodsOn(cluster, "") {
			binding := &corev1.Binding{ObjectMeta: named(pod.Name), Target: corev1.ObjectReference{Name: node}}
			require.NoError(t, cluster.Client("binder").Clientset().CoreV1().Pods("default").Bind(t.Context(), binding, metav1.CreateOptions{}))
		}
		require.Equal(t, []string{"a taint is not tolerated", "", "a taint is not tolerated", "Insufficient cpu"}, misfits)
	})
}

func TestStatefulPodsStayWithTheirVolumes(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		addNodes(t, cluster, "ab")
		require.NoError(t, cluster.Apply(`
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [us-east-1b]}]}]
`+workload("StatefulSet", "db", "replicas: 28, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk}}],", "", "")))
		pass(time.Minute)
		require.Equal(t, strings.Repeat("b", 26), zonesOf(cluster, "db"), "a node attaches 26 volumes")
		require.NoError(t, cluster.Delete(podOn("db-0", "")))
		pass(time.Minute)
		require.NotContains(t, zonesOf(cluster, "db"), "a")
		require.Len(t, sandbox.List[*corev1.Pod](cluster), 27)
	})
}

func TestWorkloadsRollScaleAndGo(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		addNodes(t, cluster, "ab")
		const slow = "readinessProbe: {initialDelaySeconds: 10},"
		require.NoError(t, cluster.Apply(workload("DaemonSet", "logs", "", "", "")+workload("Deployment", "web", "replicas: 4,", "", slow)+`---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 50%, selector: {matchLabels: {app: web}}}}`))
		allowed := func() int32 { return sandbox.List[*policyv1.PodDisruptionBudget](cluster)[0].Status.DisruptionsAllowed }
		pass(5 * time.Second)
		require.Zero(t, allowed())
		pass(10 * time.Second)
		require.EqualValues(t, 2, allowed())
		require.Equal(t, "ab", zonesOf(cluster, "logs"))

		require.NoError(t, cluster.Apply(workload("Deployment", "web", "replicas: 4,", "", slow+"image: next,")))
		for range 60 {
			pass(time.Second)
			require.GreaterOrEqual(t, len(zonesOf(cluster, "web")), 3)
		}
		require.Len(t, sandbox.List[*corev1.Pod](cluster), 6)
		for _, pod := range sandbox.List[*corev1.Pod](cluster) {
			require.Equal(t, pod.Labels["app"] == "web", pod.Spec.Containers[0].Image == "next")
		}
		require.NoError(t, sandbox.Edit(cluster, "default", "web", func(d *appsv1.Deployment) { *d.Spec.Replicas = 1 }))
		pass(time.Second)
		require.Len(t, zonesOf(cluster, "web"), 1)
		require.NoError(t, cluster.Delete(&appsv1.Deployment{ObjectMeta: named("web")}, &appsv1.DaemonSet{ObjectMeta: named("logs")}))
		pass(time.Second)
		require.Empty(t, sandbox.List[*corev1.Pod](cluster))
	})
}

func TestSilentNodeLosesItsPods(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		fleet := addNodes(t, cluster, "a")
		require.NoError(t, cluster.Create(podOn("p", ""), &corev1.Node{ObjectMeta: named("mute")}))
		pod := func() *corev1.Pod { return sandbox.Get[*corev1.Pod](cluster, "default", "p") }
		pass(59 * time.Second)
		require.Empty(t, sandbox.Get[*corev1.Node](cluster, "", "mute").Status.Conditions)
		pass(time.Hour)
		require.Equal(t, "NodeStatusNeverUpdated", sandbox.Get[*corev1.Node](cluster, "", "mute").Status.Conditions[0].Reason)
		require.True(t, store.Ready(pod()))

		fleet.Stop(fleet.Instances()[0].ID)
		pass(time.Minute)
		node := sandbox.Get[*corev1.Node](cluster, "", pod().Spec.NodeName)
		require.Equal(t, corev1.TaintNodeUnreachable, node.Spec.Taints[0].Key)
		require.False(t, store.Ready(pod()))
		require.Nil(t, pod().DeletionTimestamp)
		pass(5 * time.Minute)
		require.NotNil(t, pod().DeletionTimestamp)

		cluster.Pause(standin.PodCollector)
		require.NoError(t, cluster.Delete(node))
		pass(time.Hour)
		require.NotNil(t, pod())
		cluster.Resume(standin.PodCollector)
		pass(time.Minute)
		require.Nil(t, pod())
	})
}
