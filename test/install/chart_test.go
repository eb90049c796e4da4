package install

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/test/controlplane"
)

var update = flag.Bool("update", false, "render deploy/joiner.yaml anew")

const (
	chart     = "../../deploy/chart"
	manifests = "../../deploy/joiner.yaml"
	header    = "# Rendered from deploy/chart by: go test ./test/install -run Current -update\n" +
		"# Fill in IMAGE, CLUSTER_NAME, AWS_REGION and INTERRUPTION_QUEUE with envsubst. See docs/eks.md.\n"
)

var required = []string{"--set=image=joiner:test", "--set=clusterName=test"}

// helm sees no cluster and no settings of the user's, but for those in its arguments.
func helm(t *testing.T, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), controlplane.Tool(t, "helm"), args...)
	var complaints bytes.Buffer
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}, &complaints
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s%s", err, out, &complaints)
	}
	return string(out), nil
}

func mustHelm(t *testing.T, args ...string) string {
	t.Helper()
	out, err := helm(t, args...)
	require.NoError(t, err)
	return out
}

func TestChartPassesLint(t *testing.T) {
	mustHelm(t, append([]string{"lint", "--strict", chart}, required...)...)
}

func TestBadValuesAreNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"image=": "image is required", "clusterName=": "clusterName is required", "replica=2": "replica", "flags.metrics-port=1": "flags.metrics-port",
		"settings.eksControlPlane=true": "eksControlPlane", "controller.image.tag=1": "image", "settings.featureGates.unknown=true": "unknown",
		"settings.featureGates.drift=false": "drift",
	} {
		_, err := helm(t, append(append([]string{"template", chart}, required...), "--set="+setting)...)
		require.ErrorContains(t, err, want)
	}
}

func TestTheRightToBindIsGrantedOnlyIfJoinerBinds(t *testing.T) {
	for setting, granted := range map[string]bool{
		"--set=flags.workers=3": true, "--set=flags.bind=true": true, "--set=flags.bind=false": false, "--set-string=flags.bind=false": false,
		"--set-string=env[0].name=BIND,env[0].value=false": false, "--set-string=env[0].name=BIND,env[0].value=false,flags.bind=true": true,
	} {
		rendered := mustHelm(t, slices.Concat([]string{"template", chart, setting}, required)...)
		require.Equal(t, granted, strings.Contains(rendered, "pods/binding"), setting)
		require.Contains(t, rendered, "pods/eviction")
	}
}

func TestManifestsAreCurrent(t *testing.T) {
	rendered := mustHelm(t, "template", "joiner", chart, "--namespace=kube-system", "--set-literal=image=${IMAGE}",
		"--set-literal=clusterName=${CLUSTER_NAME}", "--set-literal=region=${AWS_REGION}", "--set-literal=interruptionQueue=${INTERRUPTION_QUEUE}")
	// Releases of Helm differ in their blank lines.
	rendered = header + regexp.MustCompile(`\n+`).ReplaceAllString(rendered, "\n")
	if *update {
		require.NoError(t, os.WriteFile(manifests, []byte(rendered), 0o644))
	}
	stored, err := os.ReadFile(manifests)
	require.NoError(t, err)
	require.Equal(t, rendered, string(stored), header)
}

func TestInstallsOnARealControlPlane(t *testing.T) {
	controlplane.Tool(t, "helm")
	cluster := controlplane.Start(t, controlplane.Options{})
	t.Run("plain manifests", func(t *testing.T) {
		text, err := os.ReadFile(manifests)
		require.NoError(t, err)
		_, err = cluster.TryKubectl(os.Expand(string(text), func(string) string { return "test" }), "apply", "--validate=strict", "-f", "-")
		require.NoError(t, err)
		podsOf(t, cluster, "kube-system", 2)
		checkRights(t, cluster)
	})
	t.Run("chart with every option", func(t *testing.T) { checkFullChart(t, cluster) })
}

func podsOf(t *testing.T, cluster *controlplane.Cluster, namespace string, count int) (pods []corev1.Pod) {
	require.Eventually(t, func() bool {
		list, err := cluster.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
		pods = list.Items
		return err == nil && len(pods) == count
	}, time.Minute, 50*time.Millisecond)
	return pods
}

func checkRights(t *testing.T, cluster *controlplane.Cluster) {
	const leases = "coordination.k8s.io"
	for attributes, want := range map[authorizationv1.ResourceAttributes]bool{
		{Verb: "watch", Resource: "pods"}:                                                                                true,
		{Verb: "create", Resource: "pods", Subresource: "binding", Namespace: "any"}:                                     true,
		{Verb: "patch", Group: "karpenter.sh", Resource: "nodeclaims", Subresource: "status"}:                            true,
		{Verb: "list", Group: leases, Resource: "leases", Name: "karpenter-leader-election"}:                             true,
		{Verb: "update", Group: leases, Resource: "leases", Name: "karpenter-leader-election", Namespace: "kube-system"}: true,
		{Verb: "patch", Resource: "configmaps", Name: "joiner-state", Namespace: "kube-system"}:                          true,

		{Verb: "update", Group: leases, Resource: "leases", Name: "kube-scheduler", Namespace: "kube-system"}: false,
		{Verb: "patch", Resource: "configmaps", Name: "aws-auth", Namespace: "kube-system"}:                   false,
		{Verb: "get", Resource: "secrets", Namespace: "kube-system"}:                                          false,
		{Verb: "create", Resource: "pods", Namespace: "kube-system"}:                                          false,
		{Verb: "create", Resource: "nodes"}:                                                                   false,
		{Verb: "patch", Group: "karpenter.sh", Resource: "nodepools"}:                                         false,
	} {
		review, err := cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:kube-system:joiner", ResourceAttributes: &attributes},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		require.Equal(t, want, review.Status.Allowed, attributes.String())
	}
}

const surroundings = `
apiVersion: v1
kind: Namespace
metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: prometheusrules.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PrometheusRule, plural: prometheusrules}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func checkFullChart(t *testing.T, cluster *controlplane.Cluster) {
	cluster.Apply(surroundings)
	cluster.Kubectl("wait", "--for=condition=Established", "crd/servicemonitors.monitoring.coreos.com", "crd/prometheusrules.monitoring.coreos.com")
	release := []string{"second", "--namespace=strict", "--kubeconfig=" + cluster.Kubeconfig}
	mustHelm(t, slices.Concat([]string{"install"}, release, required, []string{chart, "--values=testdata/every-option.yaml"})...)

	// The pods exist only if they meet the restricted security standard.
	pod := podsOf(t, cluster, "strict", 2)[0]
	require.Equal(t, "karpenter", pod.Spec.ServiceAccountName)
	require.Equal(t, []string{"--aws-rate-share=0.5", "--aws-read-lag=6m", "--aws-retries=1000000", "--isolated-vpc=true"}, pod.Spec.Containers[0].Args)
	require.Subset(t, pod.Spec.Containers[0].Env, []corev1.EnvVar{
		{Name: "ISOLATED_VPC", Value: "true"},
		{Name: "SERVICE_ACCOUNT", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "spec.serviceAccountName"}}},
	}, "doctor finds its settings in the pod")
	for labels, want := range map[string]bool{"": true, api.LabelNodePool: false, api.LabelProvisioner: false} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelOSStable: "linux", labels: ""}}}
		fits, err := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(node)
		require.NoError(t, err)
		require.Equal(t, want, fits, labels)
	}
	made := cluster.Kubectl("get", "--namespace=strict", "poddisruptionbudgets,servicemonitors,prometheusrules,configmaps", "--selector=app.kubernetes.io/name=joiner", "-o", "name")
	require.Len(t, strings.Fields(made), 4)

	mustHelm(t, append([]string{"uninstall"}, release...)...)
	podsOf(t, cluster, "strict", 0)
}
