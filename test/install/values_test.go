package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api"
)

// object returns the one rendered object of a kind.
func object[T any](t *testing.T, rendered, kind string) (found T) {
	t.Helper()
	documents := slices.DeleteFunc(strings.Split(rendered, "\n---\n"), func(text string) bool { return !strings.Contains(text, "\nkind: "+kind+"\n") })
	require.Len(t, documents, 1, kind)
	require.NoError(t, yaml.Unmarshal([]byte(documents[0]), &found))
	return found
}

func TestKarpentersValuesAreTaken(t *testing.T) {
	rendered := mustHelm(t, "template", "joiner", chart, "--set=image=joiner:test", "--values=testdata/karpenter-values.yaml", "--set=flags.reserved-enis=2")
	deployment := object[appsv1.Deployment](t, rendered, "Deployment")
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	require.Equal(t, []string{
		"--batch-max-duration=20s", "--feature-gates=NodeRepair=false,SpotToSpotConsolidation=true", "--isolated-vpc=false",
		"--log-level=debug", "--reserved-enis=2", "--vm-memory-overhead-percent=0.05",
	}, container.Args)
	require.Subset(t, container.Env, []corev1.EnvVar{
		{Name: "CLUSTER_NAME", Value: "prod"}, {Name: "INTERRUPTION_QUEUE", Value: "prod-events"}, {Name: "METRICS_PORT", Value: "9090"}, {Name: "BIND", Value: "false"},
	})
	require.NotContains(t, rendered, "pods/binding")
	require.EqualValues(t, 9090, object[corev1.Service](t, rendered, "Service").Spec.Ports[0].Port)
	require.Equal(t, "2Gi", container.Resources.Requests.Memory().String())
	require.Empty(t, container.Resources.Limits, "the default limit would be below the request")
	require.Equal(t, pod.Volumes[0].Name, container.VolumeMounts[0].Name)
	require.True(t, pod.HostNetwork)
	require.EqualValues(t, 1000, *pod.SecurityContext.FSGroup)
	require.True(t, *pod.SecurityContext.RunAsNonRoot)

	terms := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	require.Equal(t, "role", terms[0].MatchExpressions[0].Key)
	for _, term := range terms {
		require.Subset(t, term.MatchExpressions, []corev1.NodeSelectorRequirement{
			{Key: api.LabelNodePool, Operator: corev1.NodeSelectorOpDoesNotExist}, {Key: api.LabelProvisioner, Operator: corev1.NodeSelectorOpDoesNotExist},
		})
	}
	own, apart := deployment.Spec.Selector, pod.Affinity.PodAntiAffinity
	require.Equal(t, own, apart.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector)
	require.Equal(t, own, apart.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.LabelSelector)
	require.Equal(t, own, pod.TopologySpreadConstraints[0].LabelSelector)

	for _, kind := range []string{"Deployment", "Service", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "PodDisruptionBudget", "ServiceMonitor"} {
		made := object[metav1.PartialObjectMetadata](t, rendered, kind)
		require.Equal(t, "autoscaler", made.Name, kind)
		require.Equal(t, "platform", made.Labels["team"], kind)
	}
	for _, kind := range []string{"ClusterRoleBinding", "RoleBinding"} {
		binding := object[rbacv1.RoleBinding](t, rendered, kind)
		require.Equal(t, []string{"autoscaler", "autoscaler"}, []string{binding.RoleRef.Name, binding.Subjects[0].Name})
	}
	require.Equal(t, "prometheus", object[metav1.PartialObjectMetadata](t, rendered, "ServiceMonitor").Labels["release"])
}

func TestWorksAsASubchart(t *testing.T) {
	parent := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(parent, "charts", "joiner"), os.DirFS(chart)))
	require.NoError(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"),
		[]byte("{apiVersion: v2, name: addons, version: 1.0.0, dependencies: [{name: joiner, version: '*', condition: joiner.enabled}]}"), 0o644))

	rendered := mustHelm(t, "template", "addons", parent, "--set=joiner.enabled=true,joiner.image=joiner:test,joiner.clusterName=test,global.team=a")
	require.Equal(t, "addons-joiner", object[appsv1.Deployment](t, rendered, "Deployment").Name)
	require.NotContains(t, mustHelm(t, "template", "addons", parent, "--set=joiner.enabled=false"), "kind:")
	require.NotContains(t, mustHelm(t, "template", chart, "--set=enabled=false"), "kind:")
}

func TestAnUpgradeWithAnOlderChartsDefaultsIsRefused(t *testing.T) {
	older := filepath.Join(t.TempDir(), "joiner")
	require.NoError(t, os.CopyFS(older, os.DirFS(chart)))
	require.NoError(t, os.WriteFile(filepath.Join(older, "values.yaml"), []byte("{replicas: 1, podDisruptionBudget: {enabled: true}}"), 0o644))
	_, err := helm(t, append([]string{"template", older}, required...)...)
	require.ErrorContains(t, err, "--reset-then-reuse-values")
}

func TestAlertsAndDashboardAreInstalledAsWritten(t *testing.T) {
	rendered := mustHelm(t, append([]string{"template", chart, "--set=prometheusRule.enabled=true,dashboard.enabled=true"}, required...)...)
	text, err := os.ReadFile(chart + "/monitoring/alerts.yaml")
	require.NoError(t, err)
	var alerts map[string]any
	require.NoError(t, yaml.Unmarshal(text, &alerts))
	require.Equal(t, alerts, object[struct{ Spec map[string]any }](t, rendered, "PrometheusRule").Spec)

	text, err = os.ReadFile(chart + "/monitoring/dashboard.json")
	require.NoError(t, err)
	dashboard := object[corev1.ConfigMap](t, rendered, "ConfigMap")
	require.JSONEq(t, string(text), dashboard.Data["joiner.json"])
	require.Equal(t, "1", dashboard.Labels["grafana_dashboard"])
}
