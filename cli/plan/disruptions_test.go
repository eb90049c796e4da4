package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/api"
)

const oversizedNode = `
apiVersion: v1
kind: Node
metadata:
  name: roomy
  labels:
    karpenter.sh/nodepool: default
    karpenter.sh/capacity-type: on-demand
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: c6a.8xlarge
    topology.kubernetes.io/zone: us-east-1a
status:
  allocatable: {cpu: "31", memory: 58Gi, pods: "234"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-0
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]
spec:
  nodeName: roomy
  containers: [{name: web, image: web, resources: {requests: {cpu: "1"}}}]
`

func TestADumpShowsWhichNodesWouldGoAndWhatReplacesThem(t *testing.T) {
	plan, status := planned(t, oversizedNode)
	require.Zero(t, status)
	require.Len(t, plan.Disruptions, 1)
	move := plan.Disruptions[0]
	require.Equal(t, []string{"roomy"}, move.Nodes)
	require.Equal(t, api.Underutilized, move.Reason)
	require.Equal(t, []string{"default/web-0"}, move.Pods)
	require.Len(t, move.Replacements, 1)
	const machine, disk = 1.224, 20 * 0.08 / 730
	require.InDelta(t, machine+disk-move.Replacements[0].PricePerHour, move.SavingPerHour, 1e-6)

	table, _, err := runPlan(t, oversizedNode, "-f", examplePool, "-f", "-")
	require.NoError(t, err)
	require.Regexp(t, `roomy +Underutilized +`+move.Replacements[0].InstanceType+` +1 `, table)
}
