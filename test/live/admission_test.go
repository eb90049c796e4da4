package live

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cli/manifest"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

const admissionClasses = `---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 250m, memory: 120Mi}},
  scheduling: {nodeSelector: {sandbox: kata}, tolerations: [{key: sandbox, operator: Exists}]}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}
`

var limitItems = []string{
	"{type: Container, defaultRequest: {cpu: 300m}, default: {cpu: 1, memory: 1Gi}}",
	"{type: Container, min: {cpu: 600m, memory: 10Mi}, max: {cpu: 2}}",
	"{type: Container, default: {cpu: 1500m}, defaultRequest: {cpu: 1}, maxLimitRequestRatio: {cpu: 2}}",
	"{type: Container, default: {cpu: 1}}, {type: Pod, min: {cpu: 700m}, max: {cpu: 2}}",
	"{type: Pod, max: {cpu: 2}}",
}

var admittedSpecs = []string{
	"containers: [{name: a, image: i}]",
	"containers: [{name: a, image: i, resources: {limits: {cpu: 2}}}, {name: b, image: i}]",
	"containers: [{name: a, image: i, resources: {requests: {cpu: 500m}}}]",
	"containers: [{name: a, image: i, resources: {requests: {cpu: 3}}}]",
	"initContainers: [{name: i, image: i}, {name: s, image: i, restartPolicy: Always}], containers: [{name: a, image: i, resources: {limits: {cpu: 700m}}}]",
	"resources: {limits: {cpu: 2}}, containers: [{name: a, image: i}]",
	"runtimeClassName: kata, priorityClassName: high, containers: [{name: a, image: i, resources: {limits: {cpu: 2}}}]",
	"runtimeClassName: kata, tolerations: [{key: own, operator: Exists}, {key: sandbox, operator: Exists}], containers: [{name: a, image: i}]",
	"runtimeClassName: kata, nodeSelector: {sandbox: none}, containers: [{name: a, image: i}]",
	"runtimeClassName: kata, overhead: {cpu: 1}, containers: [{name: a, image: i}]",
}

// checkAdmission creates pods in the API server, and holds the same manifests to the same outcome: once with the policies
// in the files, and once with the cluster's own.
func checkAdmission(t *testing.T, c *auditedCluster) {
	policies, pods := admissionClasses, ""
	for i, items := range limitItems {
		policies += fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: limited-%[1]d}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: limited-%[1]d}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: limited-%[1]d}, spec: {limits: [%s]}}
`, i, items)
		for j, spec := range admittedSpecs {
			pods += fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: p-%d-%d, namespace: limited-%[1]d}, spec: {%[3]s}}\n", i, j, spec)
		}
	}
	c.Apply(policies)
	_, err := c.TryKubectl(pods, "create", "-f", "-")
	require.Error(t, err, "some are rejected")
	created, err := c.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.namespace!=default"})
	require.NoError(t, err)
	require.Greater(t, len(created.Items), 15)

	for _, text := range []string{policies + pods, pods} {
		manifests, err := manifest.Read([]string{"-"}, strings.NewReader(text), scheduler.NewParser(), manifest.Options{})
		require.NoError(t, err)
		if text == pods {
			require.NoError(t, manifests.AddClusterPolicies(t.Context(), c.Client))
		}
		cluster := informers.New(clock.RealClock{}, scheduler.DefaultOptions())
		manifests.ApplyTo(cluster, false)
		describe := func(pod *scheduler.Pod) string {
			requests := pod.Requests()
			return fmt.Sprintf("%s cpu=%s memory=%s priority=%d shape=%p", pod.Name, requests.Cpu(), requests.Memory(), pod.Priority, pod.Shape)
		}
		var want, got []string
		for i := range created.Items {
			want = append(want, describe(cluster.Parser().Pod(&created.Items[i])))
		}
		for _, pod := range cluster.Snapshot().Pending {
			got = append(got, describe(pod))
		}
		assert.ElementsMatch(t, want, got)
	}
}

// checkContextNamespace plans a Deployment without a namespace, which the context puts under a LimitRange and an autoscaler.
func checkContextNamespace(t *testing.T, c *auditedCluster) {
	c.Apply(`---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: limited-0},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 3}}`)
	config, err := clientcmd.LoadFromFile(c.reader)
	require.NoError(t, err)
	config.Contexts[config.CurrentContext].Namespace = "limited-0"
	path := c.reader + "-limited"
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	const web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: a}]}}}}"
	out, _ := joiner(t, web, "explain", "pod", "web-1", "--kubeconfig", path, "-f", "-")
	requireAll(t, out, "limited-0/web-1", `cpu 0\.3, memory 1Gi`)
	out, _ = joiner(t, web, "plan", "--kubeconfig", path, "-n", "other", "-f", "-", "-o", "json")
	requireAll(t, out, "other/web-0")
	require.NotContains(t, out, "web-1")
}
