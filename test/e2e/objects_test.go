package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// patience is generous, as the machine that runs the tests may be busy with others.
const patience = 2 * time.Minute

// nodePool returns an on-demand pool of one instance type, with more fields for its template.
func nodePool(name, instanceType, labels, spec string) string {
	return fmt.Sprintf(`
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec:
  disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 0s, budgets: [{nodes: 100%%}]}
  template:
    metadata: {labels: {%s}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [%s]}
      %s
`, name, labels, instanceType, spec)
}

// deployment returns an app of 1-CPU pods, with more fields for their spec.
func deployment(app string, replicas int, spec string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: app, image: pause, resources: {requests: {cpu: 1, memory: 128Mi}}}]
      %[3]s
`, app, replicas, spec)
}

func zoneSpread(app string) string {
	return "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " +
		"labelSelector: {matchLabels: {app: " + app + "}}}]"
}

func (w *world) scale(app string, replicas int) {
	w.Kubectl("scale", "deployment", app, "--replicas", strconv.Itoa(replicas))
}

func (w *world) pods(selector string) []corev1.Pod {
	list, err := w.Client.CoreV1().Pods("default").List(w.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(w.t, err)
	return list.Items
}

func (w *world) nodes() []corev1.Node {
	list, err := w.Client.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	return list.Items
}

func (w *world) claims() []v1.NodeClaim {
	text, err := w.Client.Discovery().RESTClient().Get().AbsPath("/apis/karpenter.sh/v1/nodeclaims").SetHeader("Accept", "application/json").DoRaw(w.t.Context())
	require.NoError(w.t, err)
	var list struct{ Items []v1.NodeClaim }
	require.NoError(w.t, json.Unmarshal(text, &list))
	return list.Items
}

// running counts an app's pods that run, and fails the test on one that a kubelet rejected.
func (w *world) running(app string) (count int) {
	for _, pod := range w.pods("app=" + app) {
		require.NotContains(w.t, pod.Status.Reason, "OutOf")
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			count++
		}
	}
	return count
}

// hasOpenNodes reports whether machines, claims and open Nodes are one to one, and so many.
func (w *world) hasOpenNodes(count int) bool {
	var claimed, joined []string
	for _, claim := range w.claims() {
		claimed = append(claimed, claim.Status.ProviderID)
	}
	for _, node := range w.nodes() {
		// Steering may mark an open node for as long as it runs.
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key != api.TaintAvoided }) {
			return false
		}
		joined = append(joined, node.Spec.ProviderID)
	}
	slices.Sort(claimed)
	slices.Sort(joined)
	return len(claimed) == count && slices.Equal(claimed, joined) && slices.Equal(claimed, w.machines())
}

func (w *world) awaitRunning(app string, pods, nodes int, within time.Duration) {
	w.t.Helper()
	w.await(fmt.Sprintf("%d pods of %s run on %d nodes", pods, app, nodes), within, func() bool { return w.running(app) == pods && w.hasOpenNodes(nodes) })
}

func (w *world) awaitNothing(within time.Duration) {
	w.t.Helper()
	w.await("every machine, claim and Node has gone", within, func() bool { return w.hasOpenNodes(0) })
}
