package live

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
	"joiner.dev/joiner/test/controlplane"
)

func (c *auditedCluster) plan(t *testing.T, edit string, args ...string) (plan report.Document) {
	if args = append([]string{"plan", "--kubeconfig", c.reader}, args...); edit != "" {
		args = append(args, "-f", "-")
	}
	out, _ := joiner(t, edit, append(args, "-o", "json")...)
	require.NoError(t, json.Unmarshal([]byte(out), &plan))
	return plan
}

func TestPlanAndExplainReadAClusterThatJoinerRuns(t *testing.T) {
	t.Parallel()
	c := startCluster(t, controlplane.Options{})
	fake, account := startAccount(t, c)
	_, stop := startDaemon(t, append(account, "--kubeconfig", c.Kubeconfig, "--disable-leader-election", "--status-page=false", "--max-nodes", "40")...)
	running := nodeClass + nodePool("main", "1") + deployment("web", 3, "1", "")
	c.Apply(running)
	c.awaitRunning(t, 3)
	node := c.nameOf("nodes", "team=main")

	t.Run("explain has the daemon's flags, and nodes that are gone", func(t *testing.T) { checkDaemonsRecords(t, c) })
	explainLate := func(t *testing.T, manifests string, args ...string) string {
		out, status := joiner(t, manifests, append([]string{"explain", "pod", c.nameOf("pods", "app=late"), "--kubeconfig", c.reader}, args...)...)
		require.Zero(t, status)
		return out
	}
	t.Run("a stock-out explains a wait, and changes no price", func(t *testing.T) {
		fake.Fleet.SetShortages(sim.Shortage{Failure: cloud.Failure{Kind: cloud.OutOfStock}})
		c.Apply(deployment("late", 1, "3", ""))
		eventually(t, func() string { return c.Kubectl("get", "events", "--field-selector", "involvedObject.kind=Pod") }, "OutOfStock")
		eventually(t, func() string { return explainLate(t, "") }, "waits for the cloud", "NodePool/main: OutOfStock")
		require.Len(t, c.plan(t, running).Nodes, 1)
	})
	stop()
	t.Run("without the daemon's record, its event tells of the stock-out", func(t *testing.T) {
		namespace := c.Kubectl("get", "configmaps", "-A", "--field-selector", "metadata.name=joiner-state", "-o", "jsonpath={.items[0].metadata.namespace}")
		c.Kubectl("patch", "configmap", "joiner-state", "-n", namespace, "-p", `{"data": {"outages": null}}`)
		requireAll(t, explainLate(t, ""), "waits for the cloud", "Daemon .* out of stock for", "Best fit +c6a.xlarge")
		requireAll(t, explainLate(t, nodePool("other", "1"), "-f", "-"), "would get a new node with these manifests", "Daemon .* out of stock for")
	})
	t.Run("pods that no daemon buys for", func(t *testing.T) {
		for _, pod := range []struct{ kind, app, manifest, want string }{
			{"deployment", "unseen", deployment("unseen", 1, "3", ""), "see that Joiner runs"},
			{"deployment", "stray", strings.Replace(deployment("stray", 1, "3", ""), "nodeSelector: {}", "schedulerName: absent", 1), "has not marked it unschedulable"},
			{"daemonset", "agent", daemonSet("agent", "3"), "only on the node that it was made for"},
		} {
			c.Apply(pod.manifest)
			eventually(t, func() string { return c.Kubectl("get", "pods", "-l", "app="+pod.app) }, "Pending")
			eventually(t, func() string {
				out, _ := joiner(t, "", "explain", "pod", c.nameOf("pods", "app="+pod.app), "--kubeconfig", c.reader)
				return out
			}, pod.want)
			c.Kubectl("delete", pod.kind, pod.app, "--cascade=foreground")
		}
	})
	c.Kubectl("delete", "deployment", "late", "--cascade=foreground")
	before := fake.Calls()

	t.Run("a node", func(t *testing.T) {
		out, _ := joiner(t, "", append([]string{"explain", "node", node, "--kubeconfig", c.reader}, account...)...)
		requireAll(t, out, "belongs to NodePool/main", "ago, for 3 pods of default/web-", "0.1552 USD/h", `3 pods .* cpu 3 of 3.92 \(77%\)`,
			"does not consolidate", "Expires +20", "from the AWS account")
	})
	t.Run("a dump", func(t *testing.T) { checkDump(t, c, ",nodepools,nodeclaims,ec2nodeclasses", "") })
	t.Run("unchanged manifests change nothing", func(t *testing.T) {
		for _, args := range [][]string{nil, account} {
			plan := c.plan(t, running, args...)
			require.Equal(t, []int{0, 0, 0, 0}, []int{len(plan.Nodes), len(plan.Existing), len(plan.Disruptions), len(plan.Cluster.Due)})
			require.InDelta(t, 0.155192, plan.Cluster.PricePerHour, 1e-9)
		}
	})
	t.Run("an edited pool replaces its node", func(t *testing.T) {
		plan := c.plan(t, nodePool("main", "2"))
		require.Equal(t, []report.Due{{Name: node, Reason: "Drifted", Why: "NodePool/main or its node class changed", Edited: true}}, plan.Cluster.Due)
		require.Len(t, plan.Disruptions[0].Pods, 3)
		out, _ := joiner(t, strings.Replace(nodeClass, "role: node-role", "role: node-role\n  userData: 'echo'", 1), "plan", "--kubeconfig", c.reader, "-f", "-")
		requireAll(t, out, node+"\n  Replaced by this edit", "This edit would replace 1 node")
	})
	t.Run("a new image and a larger DaemonSet are not taken for harmless", func(t *testing.T) {
		plan := c.plan(t, strings.Replace(nodeClass, "al2023@latest", "al2023@v20250901", 1))
		require.Contains(t, plan.InputWarnings[0], "may well replace all of its nodes")
		plan = c.plan(t, daemonSet("agent", "2"))
		require.Len(t, plan.Cluster.Due, 1)
		require.True(t, plan.Cluster.Due[0].Edited)
	})
	t.Run("the page has the nodes that are there and the new ones", func(t *testing.T) {
		out, _ := joiner(t, deployment("web", 6, "1", ""), "plan", "--kubeconfig", c.reader, "-f", "-", "-o", "html")
		requireAll(t, out, "<h4>"+node+"</h4>", "<h4>main-1 <em>new</em>", "This change costs 113 USD more a month")
	})
	t.Run("an edited workload rolls", func(t *testing.T) {
		require.Len(t, c.plan(t, deployment("web", 6, "1", "")).Nodes, 1)
		larger := c.plan(t, deployment("web", 3, "3", ""))
		require.Equal(t, []int{2, 1}, []int{len(larger.Nodes), len(larger.Existing)})
		require.Equal(t, 3, larger.Cluster.Repacked.Nodes)
		require.InDelta(t, 3*0.155192, larger.Cluster.Repacked.FreshPricePerHour, 1e-5, "pending pods are repacked too")
	})
	t.Run("a pool that the daemon reports as not Ready", func(t *testing.T) {
		c.Kubectl("patch", "nodepool", "main", "--subresource", "status", "--type", "merge", "-p",
			`{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "BackingOff", "message": "no role", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)
		out, _ := joiner(t, deployment("more", 1, "3", ""), "explain", "pod", "more-0", "--kubeconfig", c.reader, "-f", "-")
		requireAll(t, out, "waits for a pool", `\(BackingOff\): no role`)
	})
	c.requireOnlyReads(t)
	requireOnlyQuestions(t, fake, before)
}

func TestPlanShowsTheSavingWhereNothingIsInstalled(t *testing.T) {
	c := startCluster(t, controlplane.Options{NoCRDs: true, NoScheduler: true, NoControllerManager: true})
	for i, machine := range []string{"m5.2xlarge", "m5.2xlarge", "home-made"} {
		_, err := c.TryKubectl(fmt.Sprintf(`
apiVersion: v1
kind: Node
metadata: {name: n%d, labels: {node.kubernetes.io/instance-type: %s, topology.kubernetes.io/zone: eu-west-1a}}
status: {allocatable: {cpu: 8, memory: 30Gi, pods: 58}, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: p%[1]d}
spec:
  nodeName: n%[1]d
  nodeSelector: {topology.kubernetes.io/zone: eu-west-1a}
  containers: [{name: main, image: none, resources: {requests: {cpu: 1}}}]`, i, machine), "create", "-f", "-")
		require.NoError(t, err)
	}
	out, status := joiner(t, "", "plan", "--kubeconfig", c.reader)
	require.Zero(t, status)
	requireAll(t, out, "3 nodes: 0.7724 USD/h.* without 1 whose price is not known", "it needs a NodePool", "built-in catalog.* moved to the cluster's zones")

	plan := c.plan(t, nodePool("main", "1"))
	require.Equal(t, &report.Repacked{Nodes: 2, PricePerHour: 0.772384, FreshNodes: 1, FreshPricePerHour: 0.155192}, plan.Cluster.Repacked)
	require.Empty(t, plan.Disruptions)
	t.Run("a dump", func(t *testing.T) { checkDump(t, c, "", nodePool("main", "1")) })

	t.Setenv("KUBECONFIG", c.reader)
	out, _ = joiner(t, "", "explain", "node/n0")
	requireAll(t, out, "belongs to no pool", "0.3862 USD/h")

	t.Run("manifests are admitted as the API server admits them", func(t *testing.T) { checkAdmission(t, c) })
	t.Run("the context's namespace and its policies count", func(t *testing.T) { checkContextNamespace(t, c) })
	c.requireOnlyReads(t)

	out, status = joiner(t, "", "doctor", "--kubeconfig", c.Kubeconfig)
	require.Equal(t, 1, status)
	requireAll(t, out, `FAIL +NodeClaim: is not installed\s+Fix: joiner crds`, "skip .* no AWS settings",
		`FAIL +the service account kube-system/joiner: does not exist\s+Fix: .*--service-account=""`)
	out, _ = joiner(t, "", "doctor", "--kubeconfig", c.Kubeconfig, "--service-account=")
	requireAll(t, out, "ok +admin has all")
	c.Kubectl("create", "serviceaccount", "-n", "kube-system", "joiner")
	out, status = joiner(t, "", "doctor", "--kubeconfig", c.Kubeconfig)
	require.Equal(t, 1, status)
	requireAll(t, out, "FAIL +system:serviceaccount:kube-system:joiner: lacks")
}

func TestDoctorPassesASoundInstallAndNamesEachFault(t *testing.T) {
	t.Parallel()
	c := startCluster(t, controlplane.Options{NoScheduler: true, NoControllerManager: true})
	fake, account := startAccount(t, c)
	c.Kubectl("apply", "-f", "../../deploy/joiner.yaml")
	c.Apply(nodeClass + nodePool("main", "1"))
	asJoiner := append([]string{"doctor", "--kubeconfig", c.kubeconfigOf(t, "kube-system", "joiner")}, account...)
	out, status := joiner(t, "", asJoiner...)
	require.Zero(t, status)
	requireAll(t, out, "ok +system:serviceaccount:kube-system:joiner has all", "ok +NodePool/main and its node class", "ok +ec2:RunInstances", "0 failed, 0 warnings")
	require.Empty(t, fake.Machines())
	require.Empty(t, fake.Templates())

	c.Kubectl("delete", "rolebinding", "-n", "kube-system", "joiner")
	c.Apply(strings.Replace(nodePool("lost", "1"), "name: default", "name: absent", 1) + daemonSet("cni", "1"))
	fake.SetFaults(fakeec2.Fault{Action: "RunInstances", Code: "UnauthorizedOperation"})
	out, status = joiner(t, "", asJoiner...)
	require.Equal(t, 1, status)
	requireAll(t, out, `FAIL .* lacks .*create leases`, `FAIL +NodePool/lost: .*EC2NodeClass/absent does not exist\s+Fix: create`,
		`warn .*: default/cni\..*\s+Fix: add the toleration`, `FAIL +ec2:RunInstances for NodePool/main.*\s+Fix: allow it`)
}
