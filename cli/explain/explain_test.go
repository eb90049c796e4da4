package explain_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/explain"
)

func ask(t *testing.T, manifests string, args ...string) string {
	var out strings.Builder
	args = append(args, "-f", "../../examples/nodepool.yaml", "-f", "-")
	require.NoError(t, explain.Run(t.Context(), args, cli.Streams{In: strings.NewReader(manifests), Out: &out, Err: io.Discard}))
	return out.String()
}

func pod(cpu, more string) string {
	return "---\n{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: p}, ownerReferences: [{kind: ReplicaSet, name: r, controller: true}]}, spec: {containers: [{resources: {requests: {cpu: " + cpu + "}}}], " + more + "}}\n"
}

const (
	taintedPool = "---\n{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: gpu}, spec: {taints: [{key: gpu, effect: NoSchedule}]}}\n"
	node        = `---
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {karpenter.sh/nodepool: default, node.kubernetes.io/instance-type: m5.2xlarge, karpenter.sh/capacity-type: on-demand, topology.kubernetes.io/zone: us-east-1a}
status: {allocatable: {cpu: 8, memory: 30Gi, pods: 58}, conditions: [{type: Ready, status: "True"}]}
`
	budget = "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: strict}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: p}}}}\n"
)

func TestEachProvisionerNamesItsOneObstacle(t *testing.T) {
	require.Equal(t, `default/p gets no node until a manifest changes.
  Requests  cpu 500

NodePool/default: TooLarge, the nearest miss
  needs 500 CPU; the largest allowed type, c8i.96xlarge, has 382.97 free; ask for less or allow larger types

Provisioner/gpu: Untolerated
  the pod does not tolerate the taint gpu:NoSchedule; add a toleration

Types and prices are from the built-in catalog of us-east-1, with assumed spot prices.
`, ask(t, taintedPool+pod("500", ""), "pod", "default/p"))
}

func TestEachFateOfAPodReadsDifferently(t *testing.T) {
	require.Contains(t, ask(t, pod("4", ""), "pod", "p", "--max-cpu=2"), "waits because a limit is reached")
	require.Contains(t, ask(t, pod("1", "schedulingGates: [{name: g}]"), "pod", "p"), "waits for its scheduling gates")
	require.Regexp(t, `(?s)gets a new node.*from NodePool/default, for 1 pod`, ask(t, pod("1", ""), "pod/p"))
	require.Contains(t, ask(t, node+pod("1", ""), "pod", "p"), "fits on n1")
	require.Contains(t, ask(t, node+pod("1", "nodeName: n1"), "pod", "p"), "is on the node n1")
}

func TestSubjectsCanBeNamedAsForKubectl(t *testing.T) {
	inShop := strings.Replace(pod("1", ""), "name: p,", "name: p, namespace: shop,", 1)
	for _, args := range []string{"pod p -n shop", "--namespace shop po p", "Pod/p -n shop", "pods shop/p -n shop"} {
		require.Contains(t, ask(t, inShop, strings.Fields(args)...), "shop/p gets a new node", args)
	}
	for _, args := range []string{"no n1", "Node n1", "nodeclaims n1", "nodeclaim.karpenter.sh/n1"} {
		require.Contains(t, ask(t, node, strings.Fields(args)...), "n1 belongs to", args)
	}
}

func TestNamespaceFlagPlacesManifestsThatNameNone(t *testing.T) {
	elsewhere := strings.Replace(pod("1", ""), "name: p,", "name: p, namespace: other,", 1)
	require.Contains(t, ask(t, pod("1", "")+elsewhere, "pod", "p", "-n", "shop"), "shop/p gets a new node")
}

func TestAPodThatFitsMayWaitForItsVolume(t *testing.T) {
	require.Regexp(t, "(?s)fits on n1.*the claim data-db-0 has no volume yet", ask(t, node, "pod", "db-0", "-f", "../../examples/database.yaml"))
}

func TestAPodInAnotherNamespaceIsSuggested(t *testing.T) {
	manifests := strings.NewReader(strings.Replace(pod("1", ""), "name: p,", "name: p, namespace: monitoring,", 1))
	err := explain.Run(t.Context(), []string{"pod", "p", "-f", "-"}, cli.Streams{In: manifests, Out: io.Discard, Err: io.Discard})
	require.ErrorContains(t, err, "did you mean monitoring/p?")
}

func TestNodeShowsItsPriceUseAndWhatKeepsIt(t *testing.T) {
	running := strings.Replace(pod("1", "nodeName: n1"), "}}\n", "}, status: {phase: Running}}\n", 1)
	out := ask(t, node+running+budget, "node", "n1")
	for _, want := range []string{"belongs to NodePool/default", "0.3862 USD/h", "cpu 1 of 8 (12%)", "PodDisruptionBudget default/strict"} {
		require.Contains(t, out, want)
	}
	require.Contains(t, ask(t, node+running, "node", "n1"), "about to be removed")
	require.Contains(t, ask(t, node+running+strings.Replace(budget, "maxUnavailable: 0", "maxUnavailable: 1", 1), "node", "n1"), "(Underutilized)")
	emptied := strings.Replace(node, "name: n1", "name: n1\n  creationTimestamp: 2999-01-01T00:00:00Z\n  annotations: {karpenter.sh/emptiness-timestamp: '2999-01-01T00:00:00Z'}", 1)
	require.Contains(t, ask(t, emptied, "node", "n1"), "it is empty, and is kept until 2999-01-01T00:00:30Z")
}

func TestEveryNodeIsListedWithWhyItStays(t *testing.T) {
	other := strings.NewReplacer("n1", "n2", "name: p,", "name: q,", "app: p", "app: q").Replace(node + pod("1", "nodeName: n1"))
	var doc struct {
		Nodes []struct{ Name, Removal string }
	}
	require.NoError(t, json.Unmarshal([]byte(ask(t, node+pod("1", "nodeName: n1")+budget+other, "nodes", "-o", "json")), &doc))
	require.Len(t, doc.Nodes, 2)
	require.Contains(t, doc.Nodes[0].Removal, "the PodDisruptionBudget default/strict")
	require.Contains(t, doc.Nodes[1].Removal, "it is about to be removed")
}

func TestAPoolShowsItsRolloutAndWhatHoldsIt(t *testing.T) {
	outdated := strings.NewReplacer("us-east-1a}", "us-east-1a, kubernetes.io/arch: arm64}\nspec: {providerID: aws:///us-east-1a/i-1}").Replace(node)
	require.Regexp(t, `(?s)is replacing its nodes, with 1 still to go.*Outdated +1 node: .*Held +n1: the PodDisruptionBudget default/strict`,
		ask(t, outdated+pod("1", "nodeName: n1")+budget, "pool", "default"))
	require.Contains(t, ask(t, pod("1", ""), "nodepool/default"), "is Ready, and no node waits")
	require.Contains(t, ask(t, pod("1", ""), "pod", "pod/p", "-n", "default"), "gets a new node")
}
