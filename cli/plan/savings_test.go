package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
)

// fleetOf is a dump with nodes of m.large in one zone, each with one pod of the ReplicaSet web. Some have further metadata.
func fleetOf(cpu string, nodeMeta ...string) (dump string) {
	for i, meta := range nodeMeta {
		dump += fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: n%[1]d, %[2]s labels: {karpenter.sh/nodepool: default, karpenter.sh/capacity-type: on-demand,
  node.kubernetes.io/instance-type: m.large, topology.kubernetes.io/zone: a}}, status: {allocatable: {cpu: 4, memory: 14Gi, pods: 20}, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-%[1]d, labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]},
  spec: {nodeName: n%[1]d, containers: [{name: a, image: a, resources: {requests: {cpu: %[3]s}}}]}}
---
`, i, meta, cpu)
	}
	return dump
}

const protected = `annotations: {karpenter.sh/do-not-disrupt: "true"},`

func savingsOf(t *testing.T, input string) *report.Savings {
	t.Helper()
	plan, _ := planOf(t, input, catalogWith(t, ""))
	return plan.Cluster.Savings
}

func TestTheSavingIsWhatConsolidationWouldDeliver(t *testing.T) {
	s := savingsOf(t, poolWith(onDemand+","+among("m.large"))+fleetOf("1", "", "", "", "", "", "", "", ""))
	assert.True(t, s.Complete)
	assert.Equal(t, []report.PoolSaving{{Pool: "NodePool/default", BeforePerHour: 1.6, AfterPerHour: 0.4, PackingPerHour: 1.2}}, s.Pools)
	assert.Equal(t, []report.Exposed{{Workload: "default/ReplicaSet/web", Pods: 8, Zone: "a"}}, s.Exposed)
	assert.Equal(t, []string{"the requirement karpenter.sh/capacity-type In on-demand of NodePool/default", "the requirement node.kubernetes.io/instance-type In m.large of NodePool/default"},
		[]string{s.Obstacles[0].Name, s.Obstacles[1].Name})
	assert.InDelta(t, 0.4-0.18, s.Obstacles[0].CostPerHour, 1e-9)

	spot := savingsOf(t, poolWith(among("m.large"))+fleetOf("4", "", ""))
	assert.Equal(t, []report.PoolSaving{{Pool: "NodePool/default", BeforePerHour: 0.4, AfterPerHour: 0.18, OtherTypesPerHour: -spot.Pools[0].PackingPerHour,
		PackingPerHour: spot.Pools[0].PackingPerHour, SpotPerHour: 0.22}}, spot.Pools)
}

func TestWhatIsProtectedSavesNothingAndIsNamedWithItsCost(t *testing.T) {
	pool := poolWith(onDemand + "," + among("m.large"))
	const budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}"
	for name, input := range map[string]string{
		"the annotation karpenter.sh/do-not-disrupt on nodes": pool + fleetOf("2", protected, protected, protected, protected),
		"the PodDisruptionBudget default/web":                 pool + fleetOf("2", "", "", "", "") + budget,
		"NodePool/default does not consolidate":               strings.Replace(pool, "spec: {template", "spec: {disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1s}, template", 1) + fleetOf("2", "", "", "", ""),
	} {
		s := savingsOf(t, input)
		assert.InDelta(t, s.BeforePerHour, s.AfterPerHour, 0, name)
		assert.Equal(t, report.Obstacle{Name: name, Nodes: 4, CostPerHour: 0.4}, s.Obstacles[0])
		out, _, _ := runPlan(t, input, "-f", "-", catalogWith(t, ""))
		assert.True(t, strings.HasSuffix(out, "no move that the cluster allows pays back.\n"), out)
	}
}

func TestAScheduleOnlyPutsTheSavingOff(t *testing.T) {
	frozenFor := func(duration string) string {
		budget := fmt.Sprintf(`{nodes: "0", schedule: "0 %d * * *", duration: %s}`, time.Now().Add(-time.Hour).UTC().Hour(), duration)
		return strings.Replace(poolWith(onDemand+","+among("m.large")), "spec: {template", "spec: {disruption: {consolidateAfter: 0s, budgets: ["+budget+"]}, template", 1) + fleetOf("2", "", "")
	}
	assert.InDelta(t, 0.2, savingsOf(t, frozenFor("8h")).AfterPerHour, 1e-9)
	assert.InDelta(t, 0.4, savingsOf(t, frozenFor("25h")).AfterPerHour, 1e-9)
}

func TestAnotherOwnersNodesCountForThePoolThatWouldTakeTheirPods(t *testing.T) {
	others := strings.ReplaceAll(fleetOf("1", "", "", "", ""), "karpenter.sh/nodepool: default", "group: old")
	pool := poolWith(onDemand + "," + among("m.large"))
	tainted := strings.NewReplacer("metadata: {name: default}", "metadata: {name: a-first}", "requirements:", "taints: [{key: t, effect: NoSchedule}], requirements:").Replace(pool)
	assert.Equal(t, []report.PoolSaving{{Pool: "NodePool/default", BeforePerHour: 0.8, AfterPerHour: 0.2, PackingPerHour: 0.6}}, savingsOf(t, tainted+pool+others).Pools)

	pinned := savingsOf(t, pool+strings.ReplaceAll(others, "spec: {nodeName", "spec: {nodeSelector: {group: old}, nodeName"))
	assert.InDelta(t, 0.8, pinned.AfterPerHour, 1e-9)
	assert.Equal(t, "the pods of default/ReplicaSet/web, which no pool can hold", pinned.Obstacles[0].Name)
}

func TestTheSavingCountsWhatARolloutCosts(t *testing.T) {
	input := poolWith(onDemand+","+among("m.large")) + strings.ReplaceAll(fleetOf("4", "", ""), "capacity-type: on-demand", "capacity-type: spot")
	for _, name := range []string{"n0", "n1"} {
		input = strings.Replace(input, "}}, status: {allocatable", `}}, spec: {providerID: "aws:///`+name+`"}, status: {allocatable`, 1) + fmt.Sprintf(`
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %[1]s, labels: {karpenter.sh/nodepool: default, karpenter.sh/capacity-type: spot}},
  spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []},
  status: {providerID: "aws:///%[1]s", conditions: [{type: Initialized, status: "True"}]}}
---
`, name)
	}
	s := savingsOf(t, input)
	assert.Equal(t, []float64{0.18, 0.4}, []float64{s.BeforePerHour, s.AfterPerHour})

	allSpot := savingsOf(t, poolWith(among("m.large"))+strings.ReplaceAll(fleetOf("2", "", ""), "capacity-type: on-demand", "capacity-type: spot"))
	assert.Equal(t, []report.PoolSaving{{Pool: "NodePool/default", BeforePerHour: 0.18, AfterPerHour: 0.09, PackingPerHour: 0.09}}, allSpot.Pools)
}

func TestEveryKindOfChangeIsInTheComment(t *testing.T) {
	pool := poolWith(among("m.large"))
	static := func(replicas int) string {
		return strings.Replace(poolWith(onDemand+","+among("m.large")), "spec: {template", fmt.Sprintf("spec: {replicas: %d, template", replicas), 1) + fleetOf("1", "", "", "", "")
	}
	for want, sides := range map[string][2]string{
		"| default/Deployment/web | 1 | 1 |":     {pool + replicasOf("web", 1, "cpu: 4", ""), pool + replicasOf("web", 1, "cpu: 4", "nodeSelector: {karpenter.sh/capacity-type: on-demand}")},
		"| m.large | spot | 1 | 3 |":             {pool + replicasOf("web", 1, "cpu: 4", ""), pool + replicasOf("web", 3, "cpu: 4", "")},
		"**The price leaves out 1 pod without":   {pool + replicasOf("web", 1, "cpu: 4", ""), pool + replicasOf("web", 1, "cpu: 400", "")},
		"**This change costs 292 USD less":       {static(4), static(2)},
		"**This change leaves the bill at 292 U": {pool + fleetOf("1", "", ""), pool + fleetOf("1", "", "")},
	} {
		out, _, _ := runPlan(t, sides[1], catalogWith(t, ""), "--base", saved(t, sides[0]), "-f", "-", "-o", "markdown")
		assert.Contains(t, out, want)
	}
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "old.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAChangeIsPricedAgainstItsBase(t *testing.T) {
	manifests := func(replicas int) string {
		return poolWith(onDemand+","+among("m.large")) + replicasOf("web", replicas, "cpu: 4", "") + replicasOf("db", 1, "cpu: 4", "")
	}
	args := []string{catalogWith(t, ""), "--base", saved(t, manifests(2))}
	plan, status := planOf(t, manifests(4), append(args, "--max-increase", "292")...)
	assert.Zero(t, status)
	assert.Equal(t, []float64{0.6, 1}, []float64{plan.Change.BeforePerHour, plan.Change.AfterPerHour})
	require.Len(t, plan.Change.Workloads, 2)
	web, rest := plan.Change.Workloads[0], plan.Change.Workloads[1]
	assert.Equal(t, "default/Deployment/web 2 4", fmt.Sprint(web.Name, " ", web.PodsBefore, web.PodsAfter))
	assert.InDelta(t, 1, web.AfterPerHour+rest.AfterPerHour, 1e-9)

	for replicas, want := range map[int]string{4: "**This change costs 292 USD more a month", 1: "**This change costs 146 USD less", 2: "**This change leaves the bill at 438"} {
		out, _, err := runPlan(t, manifests(replicas), append(args, "-f", "-", "-o", "markdown", "--max-increase", "291.99")...)
		assert.True(t, strings.HasPrefix(out, want), out)
		assert.Equal(t, replicas == 4, cli.ExitCode(err) == 4)
	}
	for _, wrong := range [][]string{{"--max-increase", "5"}, append(args, "--max-increase", "NaN"), {"--base", "-"}, append(args, "--live"), {"--base", "missing.yaml"}} {
		_, _, err := runPlan(t, manifests(1), append(wrong, "-f", "-")...)
		assert.Equal(t, 2, cli.ExitCode(err), wrong)
	}
}

func TestUsersTextStaysTextInMarkdown(t *testing.T) {
	out, _, _ := runPlan(t, poolWith("")+replicasOf("a", 1, "cpu: 1", `volumes: [{name: v, persistentVolumeClaim: {claimName: "a|<b>@all [x](https://y) #1"}}]`), "-f", "-", "-o", "markdown")
	assert.Contains(t, out, `a\|\<b\>@&#8203;all \[x\](https:&#8203;//y) #&#8203;1`)
}
