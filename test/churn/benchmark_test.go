package churn

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/test/controlplane"
)

const (
	// steadyFor is well past the minimum node age.
	steadyFor = 4 * time.Minute
	allowed   = 10 * time.Minute
	stillFor  = 3 * time.Minute
)

type benchmark struct {
	*controlplane.Cluster
	*witness
	t               *testing.T
	binary, catalog string
}

// The workload is one NodePool with the default budget, DaemonSets, and Deployments in the default namespace.
func TestHalvedLoadOnARealControlPlane(t *testing.T) {
	workload, catalog := os.Getenv("CHURN_WORKLOAD"), os.Getenv("CHURN_CATALOG")
	if workload == "" {
		t.Skip("set CHURN_WORKLOAD to a manifest, and CHURN_CATALOG to a catalog if the built-in one will not do")
	}
	b := start(t, catalog)
	first := b.freshPrice(workload)
	b.Kubectl("create", "-f", workload)
	deployments, err := b.Client.AppsV1().Deployments(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	pods := b.protect(deployments.Items)
	require.Eventually(t, func() bool { return b.seen().running == pods }, allowed, 250*time.Millisecond, "every pod runs")
	firstPrice, firstNodes := b.price()
	time.Sleep(steadyFor)
	steady := b.seen()

	halved := time.Now()
	pods = b.halve(deployments.Items)
	price, nodes := b.awaitStillness(halved)
	end := b.seen()
	fresh := b.freshPrice(b.dump())

	fmt.Printf(`
| | Measured |
|---|---|
| Price when the last pod first runs | %.2f USD/h on %d nodes, %.3f x a fresh plan's %.2f |
| Evictions in %s of the same load | %d |
| Price after every Deployment is halved | %.2f USD/h on %d nodes, %.3f x a fresh plan's %.2f |
| Evictions for that | %d among %d pods, the last after %s |
| Evictions of a pod that had been moved | %d |
| Longest wait of a moved pod for a node | %s |
| PDB violations | %d |
| Budget violations | %d |

`, firstPrice, firstNodes, firstPrice/first, first, steadyFor, steady.evictions, price, nodes, price/fresh, fresh,
		end.evictions-steady.evictions, pods, end.lastEviction.Sub(halved).Round(time.Second), end.movedAgain,
		end.longestWait.Round(100*time.Millisecond), len(end.pdbViolations), len(end.budgetViolations))
	assert.LessOrEqual(t, firstPrice, 1.10*first)
	assert.Zero(t, steady.evictions)
	assert.LessOrEqual(t, price, 1.08*fresh)
	assert.Less(t, end.lastEviction.Sub(halved), allowed)
	assert.Equal(t, pods, end.running)
	assert.Empty(t, end.pdbViolations)
	assert.Empty(t, end.budgetViolations)
}

func start(t *testing.T, catalog string) *benchmark {
	b := &benchmark{t: t, catalog: catalog, binary: filepath.Join(t.TempDir(), "joiner")}
	output, err := exec.Command("go", "build", "-o", b.binary, controlplane.Root(t)).CombinedOutput()
	require.NoError(t, err, "%s", output)
	b.Cluster = controlplane.Start(t, controlplane.Options{})
	b.witness = watch(t, b.Client)
	ports := controlplane.FreePorts(t, 2)
	daemon := controlplane.Spawn(t, []string{"AWS_EC2_METADATA_DISABLED=true"}, b.binary,
		"--kubeconfig", b.Kubeconfig, "--cloud", "sim", "--catalog", catalog, "--sim-boot-time", "20s", "--disable-leader-election",
		"--bind-address", "127.0.0.1", "--metrics-port", strconv.Itoa(ports[0]), "--health-probe-port", strconv.Itoa(ports[1]))
	t.Cleanup(func() {
		for line := range strings.Lines(daemon.Output()) {
			if strings.Contains(line, "Disrupt") || strings.Contains(strings.ToLower(line), "consolidation") {
				t.Log(strings.TrimSpace(line))
			}
		}
	})
	return b
}

func (b *benchmark) freshPrice(manifests string) float64 {
	output, err := exec.Command(b.binary, "plan", "-f", manifests, "--catalog", b.catalog, "-o", "json").Output()
	require.NoError(b.t, err)
	var plan report.Document
	require.NoError(b.t, json.Unmarshal(output, &plan))
	return plan.PricePerHour
}

// dump writes the workloads as they are now, without their pods and nodes.
func (b *benchmark) dump() string {
	path := filepath.Join(b.t.TempDir(), "halved.json")
	require.NoError(b.t, os.WriteFile(path, []byte(b.Kubectl("get", "nodepools,daemonsets,deployments", "-o", "json")), 0o600))
	return path
}

func half(d *appsv1.Deployment) int { return int(*d.Spec.Replicas+1) / 2 }

// protect gives every fourth Deployment a PDB that lets a quarter of it be down. It returns the number of pods.
func (b *benchmark) protect(deployments []appsv1.Deployment) (pods int) {
	for i, d := range deployments {
		if pods += int(*d.Spec.Replicas); i%4 != 0 {
			continue
		}
		_, err := b.Client.PolicyV1().PodDisruptionBudgets(d.Namespace).Create(b.t.Context(), &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: d.Name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: d.Spec.Selector, MaxUnavailable: new(intstr.FromString("25%"))},
		}, metav1.CreateOptions{})
		require.NoError(b.t, err)
		b.expect(d.Name, half(&d)-(half(&d)+3)/4)
	}
	return pods
}

func (b *benchmark) halve(deployments []appsv1.Deployment) (pods int) {
	b.markHalving()
	for _, d := range deployments {
		patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, half(&d))
		_, err := b.Client.AppsV1().Deployments(d.Namespace).Patch(b.t.Context(), d.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		require.NoError(b.t, err)
		pods += half(&d)
	}
	return pods
}

// awaitStillness returns the price once nothing has been evicted for a while, or when the time is up.
func (b *benchmark) awaitStillness(since time.Time) (price float64, nodes int) {
	still := func() bool { return time.Since(since) > stillFor && time.Since(b.seen().lastEviction) > stillFor }
	for ; !still() && time.Since(since) < allowed; time.Sleep(10 * time.Second) {
		price, nodes = b.price()
		b.t.Logf("%s: %.2f USD/h, %d nodes, %d evictions", time.Since(since).Round(time.Second), price, nodes, b.seen().evictions)
	}
	for !still() && time.Since(since) < allowed+stillFor {
		time.Sleep(time.Second)
	}
	return price, nodes
}

// price counts every machine, whether it has joined or not.
func (b *benchmark) price() (price float64, nodes int) {
	raw, err := b.Client.CoreV1().RESTClient().Get().AbsPath("/apis/karpenter.sh/v1/nodeclaims").SetHeader("Accept", "application/json").DoRaw(b.t.Context())
	require.NoError(b.t, err)
	var claims struct{ Items []v1.NodeClaim }
	require.NoError(b.t, json.Unmarshal(raw, &claims))
	for _, claim := range claims.Items {
		if claim.Labels[corev1.LabelInstanceTypeStable] != "" {
			hourly, err := strconv.ParseFloat(claim.Annotations[api.AnnotationPrice], 64)
			require.NoError(b.t, err)
			price, nodes = price+hourly, nodes+1
		}
	}
	return price, nodes
}
