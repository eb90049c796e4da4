package sandbox_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/sandbox"
)

const webBudget = `---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: %d, selector: {matchLabels: {app: web}}}}`

func scaleWeb(t *testing.T, cluster *sandbox.Cluster, replicas int32) {
	require.NoError(t, sandbox.Edit(cluster, "default", "web", func(d *appsv1.Deployment) { *d.Spec.Replicas = replicas }))
	pass(time.Second)
}

func TestSchedulerWeighsPreferences(t *testing.T) {
	const (
		large    = "resources: {requests: {cpu: 600m}},"
		preferC  = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1c]}]}}]}},"
		unspread = "topologySpreadConstraints: [{maxSkew: 9, whenUnsatisfiable: DoNotSchedule, topologyKey: topology.kubernetes.io/zone}],"
		tolerant = "tolerations: [{operator: Exists}],"
		byZone   = "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}],"
	)
	for name, c := range map[string]struct {
		zones                    string
		taints                   []int
		podSpec, container, want string
	}{
		"default spread":           {"abc", nil, "", "resources: {requests: {cpu: 0, memory: 0}},", "aabbcc"},
		"soft spread":              {"aaaaab", nil, byZone, "", "aaabbb"},
		"node affinity":            {"abc", nil, preferC, "", "cccccc"},
		"least allocated":          {"aab", nil, unspread, "resources: {requests: {cpu: 100m}},", "aaaabb"},
		"a taint outweighs spread": {"abc", []int{1, 0, 1}, "", "resources: {requests: {cpu: 200m}},", "bbbbbb"},
		"taints give ranks":        {"abc", []int{2, 0, 1}, unspread, large, "bbbccc"},
		"a tolerated taint":        {"abc", []int{1, 0, 1}, tolerant, "", "aabbcc"},
		"taints keep no pod out":   {"ab", []int{1, 1}, "", large, "aaabbb"},
	} {
		bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
			machines := addNodes(t, cluster, c.zones).Instances()
			for i, count := range c.taints {
				require.NoError(t, sandbox.Edit(cluster, "", machines[i].NodeName(), func(node *corev1.Node) {
					for k := range count {
						node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fmt.Sprint("t", k), Effect: corev1.TaintEffectPreferNoSchedule})
					}
				}))
			}
			require.NoError(t, cluster.Apply(workload("Deployment", "web", "replicas: 6,", c.podSpec, c.container)))
			pass(10 * time.Second)
			require.Equal(t, c.want, zonesOf(cluster, "web"), name)
		})
	}
}

func TestReplicaSetScalesDownByCostThenSiblingsThenAge(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		machines := addNodes(t, cluster, "abc").Instances()
		require.NoError(t, cluster.Apply(workload("Deployment", "web", "replicas: 0,", "", "")))
		replicas := int32(0)
		for _, step := range []struct {
			added int32
			wait  time.Duration
		}{{2, time.Hour}, {1, time.Minute}, {1, time.Second}} {
			open := machines[max(0, replicas-1)].NodeName()
			for _, machine := range machines {
				require.NoError(t, sandbox.Edit(cluster, "", machine.NodeName(), func(n *corev1.Node) { n.Spec.Unschedulable = n.Name != open }))
			}
			replicas += step.added
			scaleWeb(t, cluster, replicas)
			pass(step.wait)
		}
		require.Equal(t, "aabc", zonesOf(cluster, "web"))
		require.NoError(t, sandbox.Edit(cluster, "default", sandbox.PodsOn(cluster, machines[1].NodeName())[0].Name, func(pod *corev1.Pod) {
			pod.Annotations = map[string]string{corev1.PodDeletionCost: "-1"}
		}))
		for _, want := range []string{"aac", "ac", "a"} {
			scaleWeb(t, cluster, int32(len(want)))
			require.Equal(t, want, zonesOf(cluster, "web"))
		}
	})
}

func TestReleasedPodGetsASuccessorAndGoesWithItsOwner(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		addNodes(t, cluster, "a")
		require.NoError(t, cluster.Apply(workload("Deployment", "web", "", "", "readinessProbe: {initialDelaySeconds: 10},")+fmt.Sprintf(webBudget, 0)))
		pass(time.Minute)
		pod := sandbox.List[*corev1.Pod](cluster)[0]
		control := func(hash string, controlled bool) {
			patch := fmt.Sprintf(`{"metadata": {"labels": {"pod-template-hash": %s}, "ownerReferences": [{"uid": %q, "controller": %t}]}}`,
				hash, pod.OwnerReferences[0].UID, controlled)
			_, err := cluster.Client("mover").Clientset().CoreV1().Pods("default").
				Patch(t.Context(), pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
			require.NoError(t, err)
			pass(time.Second)
		}
		allowed := func() int32 { return sandbox.List[*policyv1.PodDisruptionBudget](cluster)[0].Status.DisruptionsAllowed }
		control("null", false)
		require.Len(t, sandbox.List[*corev1.Pod](cluster), 2)
		require.Zero(t, allowed())

		control(`"`+pod.Labels["pod-template-hash"]+`"`, true)
		require.Len(t, sandbox.List[*corev1.Pod](cluster), 1)
		require.Equal(t, pod.Name, sandbox.List[*corev1.Pod](cluster)[0].Name, "the successor goes, as it is not Ready")

		control("null", false)
		pass(time.Minute)
		require.EqualValues(t, 1, allowed(), "the released pod is healthy, and not expected")
		require.NoError(t, cluster.Delete(&appsv1.Deployment{ObjectMeta: named("web")}))
		pass(time.Second)
		require.Empty(t, sandbox.List[*corev1.Pod](cluster))
	})
}

func TestFailedEvictionHoldsTheBudgetForTwoMinutes(t *testing.T) {
	bubble(t, func(t *testing.T, cluster *sandbox.Cluster) {
		addNodes(t, cluster, "a")
		require.NoError(t, cluster.Apply(workload("Deployment", "web", "replicas: 2,", "", "")+fmt.Sprintf(webBudget, 1)))
		pass(time.Minute)
		evict := func(version string) int {
			return code(cluster.Client("mover").Clientset().CoreV1().Pods("default").EvictV1(t.Context(), &policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: "default", Name: sandbox.List[*corev1.Pod](cluster)[0].Name},
				DeleteOptions: metav1.NewRVDeletionPrecondition(version),
			}))
		}
		require.Equal(t, 409, evict("1"))
		pass(119 * time.Second)
		require.Equal(t, 429, evict(""))
		pass(2 * time.Second)
		require.Equal(t, 200, evict(""))
	})
}
