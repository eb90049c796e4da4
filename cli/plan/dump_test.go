package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runningAs is a dump of two nodes of 4 CPUs, each with a pod of 2 CPUs of the workload web, whose template asks for some.
func runningAs(kind, templateCPU string) string {
	pods := strings.NewReplacer("kind: ReplicaSet", "kind: "+kind, "  spec: {nodeName", "  status: {phase: Running}, spec: {nodeName").Replace(fleetOf("2", "", ""))
	return poolWith(onDemand+","+among("m.large")) + pods + webAs(kind, 2, templateCPU)
}

// withClaims gives the two nodes the NodeClaims without which none drifts.
func withClaims(dump string) string {
	for _, name := range []string{"n0", "n1"} {
		dump = strings.Replace(dump, "kind: Node, metadata: {name: "+name, "kind: Node, spec: {providerID: 'aws:///a/"+name+"'}, metadata: {name: "+name, 1)
		dump += "{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: " + name + ", labels: {karpenter.sh/nodepool: default, karpenter.sh/capacity-type: on-demand," +
			" node.kubernetes.io/instance-type: m.large, topology.kubernetes.io/zone: a}},\n" +
			"  spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}, status: {providerID: 'aws:///a/" + name + "', nodeName: " + name +
			", conditions: [{type: Launched, status: 'True'}, {type: Registered, status: 'True'}, {type: Initialized, status: 'True'}]}}\n---\n"
	}
	return dump
}

func webAs(kind string, replicas int, cpu string) string {
	return strings.Replace(replicasOf("web", replicas, "cpu: "+cpu, ""), "kind: Deployment", "kind: "+kind, 1)
}

func agent(metadata, requests string) string {
	return "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, " + metadata + "}, spec: {selector: {matchLabels: {app: agent}}," +
		" template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: a, image: a, resources: {requests: {" + requests + "}}}]}}}}\n---\n"
}

const defaultOfFourCPUs = "{apiVersion: v1, kind: LimitRange, metadata: {name: l, uid: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 4}}]}}\n---\n"

func TestADumpStandsForItsClusterAsABase(t *testing.T) {
	const deployment, statefulSet = "Deployment", "StatefulSet"
	plain, withSidecars := runningAs(deployment, "2"), runningAs(deployment, "500m")
	for name, c := range map[string]struct {
		dump, manifests string
		after           float64
	}{
		"nothing new":                      {plain, webAs(deployment, 2, "2"), 0.4},
		"replicas that fit":                {plain, webAs(deployment, 4, "2"), 0.4},
		"a replica less":                   {plain, webAs(deployment, 1, "2"), 0.2},
		"a larger template":                {plain, webAs(deployment, 3, "4"), 0.6},
		"a larger StatefulSet":             {runningAs(statefulSet, "2"), webAs(statefulSet, 3, "4"), 0.6},
		"a workload that gets the default": {plain + defaultOfFourCPUs, replicasOf("db", 1, "", ""), 0.6},
		"sidecars, and nothing new":        {withSidecars, webAs(deployment, 2, "500m"), 0.4},
		"sidecars, and more replicas":      {withSidecars, webAs(deployment, 6, "500m"), 0.6},
		"sidecars, and a larger template":  {withSidecars, webAs(deployment, 3, "2"), 0.6},
	} {
		dump := saved(t, c.dump)
		for _, again := range [][]string{nil, {"-f", dump}} {
			plan, _ := planOf(t, c.manifests, append(again, catalogWith(t, ""), "--base", dump)...)
			assert.Equal(t, []float64{0.4, c.after}, []float64{plan.Change.BeforePerHour, plan.Change.AfterPerHour}, "%s %v", name, again)
		}
	}
}

func TestAnEditOfAPoolGetsNoCreditForOldWaste(t *testing.T) {
	dump, spot := saved(t, withClaims(runningAs("Deployment", "2"))), poolWith("{key: karpenter.sh/capacity-type, operator: In, values: [spot]},"+among("m.large"))
	for _, again := range [][]string{nil, {"-f", dump}} {
		plan, _ := planOf(t, spot, append(again, catalogWith(t, ""), "--base", dump)...)
		assert.Equal(t, []float64{0.2, 0.09}, []float64{plan.Change.BeforePerHour, plan.Change.AfterPerHour}, again)
		assert.Contains(t, strings.Join(plan.Unchecked, " "), "the bill is 0.4000 USD/h")
	}
}

func TestTheNamespaceFlagDoesNotRefuseABase(t *testing.T) {
	plan, _ := planOf(t, webAs("Deployment", 6, "2"), catalogWith(t, ""), "-n", "default", "--base", saved(t, runningAs("Deployment", "2")+agent("namespace: kube-system", "")))
	assert.InDelta(t, 0.6, plan.Change.AfterPerHour, 1e-9)
}

func TestADumpsPoliciesChangeNothingThatRunsAlready(t *testing.T) {
	dump, catalog := runningAs("Deployment", "2")+agent("uid: a", ""), catalogWith(t, "")
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, uid: q}, spec: {hard: {limits.memory: 1Gi}}}\n---\n"
	without, _ := planOf(t, dump, catalog)
	with, _ := planOf(t, dump+defaultOfFourCPUs+quota, catalog)
	require.NotNil(t, without.Cluster.Savings)
	assert.Equal(t, without.Cluster, with.Cluster)
	assert.Empty(t, with.InputWarnings)
}
