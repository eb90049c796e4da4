package plan

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli/report"
)

const twoPods = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}}}}
`

const class = `---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: main}, spec: {role: node, amiSelectorTerms: [{alias: al2023@latest}],
  subnetSelectorTerms: [{tags: {a: b}}], securityGroupSelectorTerms: [{tags: {a: b}}]}}
`

func m5Pool(name, annotations, requirement, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s, annotations: {%s}}, spec: {%s template: {spec: {
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main},
  requirements: [%s {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}}
`, name, annotations, spec, requirement)
}

func ago(age time.Duration) string { return time.Now().Add(-age).UTC().Format(time.RFC3339) }

// claim is an hour old, and has the conditions of the given types.
func claim(zone, annotations string, conditions ...string) string {
	for i, condition := range conditions {
		kind, reason, _ := strings.Cut(condition, "/")
		conditions[i] = fmt.Sprintf(`{type: %s, status: "True", reason: "%s", lastTransitionTime: %q}`, kind, reason, ago(time.Hour))
	}
	return fmt.Sprintf(`---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: claim, creationTimestamp: %q, annotations: {%s}, labels: {%s}},
  spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}, requirements: []},
  status: {providerID: "aws:///i-1", conditions: [%s]}}
`, ago(time.Hour), annotations, nodeLabels(zone), strings.Join(conditions, ", "))
}

func nodeLabels(zone string) string {
	return "karpenter.sh/nodepool: main, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m5.large, topology.kubernetes.io/zone: " + zone
}

// emptyNode is an hour old and in service.
func emptyNode(zone, claimAnnotations string, conditions ...string) string {
	return claim(zone, claimAnnotations, append(conditions, "Launched", "Registered", "Initialized")...) + fmt.Sprintf(`---
{apiVersion: v1, kind: Node, metadata: {name: node, creationTimestamp: %q, labels: {%s}}, spec: {providerID: "aws:///i-1"},
  status: {allocatable: {cpu: 1930m, memory: 6Gi, pods: 29}, conditions: [{type: Ready, status: "True"}]}}
`, ago(time.Hour), nodeLabels(zone))
}

func decided(t *testing.T, input string) (plan report.Document, warnings string) {
	out, warnings, err := runPlan(t, input, "-f", "-", "-o", "json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(out), &plan))
	return plan, warnings
}

func TestNodesAreBoughtForFloorsAndHeadroom(t *testing.T) {
	for input, want := range map[string][]string{
		m5Pool("main", "", "", "replicas: 3,") + twoPods:                               {"main 1", "main 1", "main 0"},
		m5Pool("main", "", "", "replicas: 1,") + m5Pool("other", "", "", "") + twoPods: {"main 1", "other 1"},
		m5Pool("main", `joiner.dev/min-nodes: "3"`, "", "") + twoPods:                  {"main 1", "main 1", "main 0"},
		m5Pool("main", `joiner.dev/headroom: "cpu=2"`, "", ""):                         {"main 0", "main 0"},
	} {
		plan, _ := decided(t, input)
		var got []string
		names := map[string]bool{}
		for _, node := range plan.Nodes {
			got, names[node.Name] = append(got, fmt.Sprint(node.Pool, " ", len(node.Pods))), true
			assert.NotEmpty(t, node.Purpose)
		}
		assert.ElementsMatch(t, want, got, input)
		assert.Len(t, names, len(want))
	}
}

func TestAFloorThatALimitCutsShortIsSaid(t *testing.T) {
	plan, _ := decided(t, m5Pool("main", "", "", "replicas: 3, limits: {nodes: 2},"))
	assert.Len(t, plan.Nodes, 2)
	require.Len(t, plan.Warnings, 1)
	assert.Contains(t, plan.Warnings[0].Message, "1 of its 3 nodes cannot be launched")
}

func TestNothingIsBoughtForFargate(t *testing.T) {
	plan, _ := decided(t, m5Pool("main", "", "", "")+strings.Replace(twoPods, "containers:", "schedulerName: fargate-scheduler, containers:", 1))
	assert.Empty(t, plan.Nodes)
	assert.Equal(t, []string{"Left to Fargate: 2 pods."}, plan.Unchecked)
}

func TestANodeIsRemovedForTheDaemonsReasons(t *testing.T) {
	const patient, oldHash = "disruption: {consolidateAfter: 2h},", `joiner.dev/template-hash: "1:old"`
	onlyIn := func(zone string) string {
		return "{key: topology.kubernetes.io/zone, operator: In, values: [" + zone + "]},"
	}
	pool := m5Pool("main", "", "", patient)
	for name, c := range map[string]struct{ input, reason, warning string }{
		"empty for too short a time": {input: pool + emptyNode("us-east-1a", "")},
		"empty for long enough":      {input: m5Pool("main", "", "", "disruption: {consolidateAfter: 30m},") + emptyNode("us-east-1a", ""), reason: "Empty"},
		"kept as headroom":           {input: m5Pool("main", `joiner.dev/headroom: "cpu=1"`, "", "") + emptyNode("us-east-1a", "")},
		"kept for the minimum":       {input: m5Pool("main", `joiner.dev/min-nodes: "1"`, "", "") + emptyNode("us-east-1a", "")},
		"one more than replicas":     {input: m5Pool("main", "", "", "replicas: 0,") + emptyNode("us-east-1a", ""), reason: "Surplus"},
		"in a zone that is out":      {input: m5Pool("main", "", onlyIn("us-east-1b"), patient) + emptyNode("us-east-1a", ""), reason: "Drifted"},
		"the same in another region": {input: m5Pool("main", "", onlyIn("eu-west-1b"), patient) + emptyNode("eu-west-1a", ""), reason: "Drifted"},
		"of an older template":       {input: pool + class + emptyNode("us-east-1a", oldHash), reason: "Drifted"},
		"without its class":          {input: pool + emptyNode("us-east-1a", oldHash), warning: "the node class is not in the input"},
		"reported with an old image": {input: pool + emptyNode("us-east-1a", "", "Drifted/AMIDrift"), reason: "Drifted"},
		"allowed again":              {input: pool + emptyNode("us-east-1a", "", "Drifted/RequirementsDrift")},
		"never joined":               {input: pool + claim("us-east-1a", "", "Launched"), reason: "NeverJoined"},
		"without its Node":           {input: pool + claim("us-east-1a", "", "Launched", "Registered"), warning: "without a Node in the input"},
		"without a pool":             {input: emptyNode("us-east-1a", "")},
	} {
		plan, warnings := decided(t, c.input)
		var reasons []string
		for _, move := range plan.Disruptions {
			reasons = append(reasons, string(move.Reason))
		}
		assert.Equal(t, c.reason, strings.Join(reasons, " "), name)
		assert.Contains(t, warnings, c.warning, name)
		assert.Equal(t, c.warning == "", len(plan.InputWarnings) == 0, name)
		assert.Equal(t, strings.Contains(c.input, class), strings.Contains(strings.Join(plan.Unchecked, " "), "could not be checked"), name)
	}
}

func TestAClassThatNoAccountResolvedIsSaidToBeUnchecked(t *testing.T) {
	plan, _ := decided(t, m5Pool("main", "", "", "")+class+twoPods)
	require.Len(t, plan.Unchecked, 1)
	assert.Contains(t, plan.Unchecked[0], "images")
}

func TestADaemonSetThatHasNoRoomMakesItsNodeDue(t *testing.T) {
	const crowding = `---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: node, containers: [{name: c, resources: {requests: {cpu: 1}}}]}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}},
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}}}`
	plan, _ := decided(t, m5Pool("main", "", "", "disruption: {consolidateAfter: 2h},")+emptyNode("us-east-1a", "")+crowding)
	assert.Empty(t, plan.Disruptions)
	require.Len(t, plan.Cluster.Due, 1)
	assert.Contains(t, plan.Cluster.Due[0].Why, "default/agent has no room")
	assert.Contains(t, plan.Cluster.Due[0].Kept, "preemption")
}

func TestAPodOfAStaticPoolIsToldOfThatPool(t *testing.T) {
	selecting := strings.Replace(twoPods, "containers:", "nodeSelector: {karpenter.sh/nodepool: static}, containers:", 1)
	out, _, _ := runPlan(t, m5Pool("other", "", "", "")+m5Pool("static", "", "", "replicas: 1,")+selecting, "-f", "-")
	assert.Contains(t, out, "NodePool/static: it has a fixed number of replicas, and none has room")
}
