package pages

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// wastefulFleet is a dump of nine large nodes with one small pod each.
func wastefulFleet() (dump string) {
	for i := range 9 {
		dump += fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: n%[1]d, labels: {node.kubernetes.io/instance-type: m5.2xlarge, topology.kubernetes.io/zone: us-east-1%[2]c}},
  status: {allocatable: {cpu: 8, memory: 29Gi, pods: 58}, conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-%[1]d, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]},
  spec: {nodeName: n%[1]d, containers: [{name: a, image: a, resources: {requests: {cpu: 1, memory: 2Gi}}}]}}
---
`, i, 'a'+i%3)
	}
	return dump
}

func TestTodaysFleetIsDrawnBesideTheNewOne(t *testing.T) {
	tab := openPlan(t, wastefulFleet(), "-f", "../../examples/nodepool.yaml")
	tab.Resize(1200, 1300)
	tab.Screenshot("savings")
	require.Regexp(t, `(?s)Joiner would save \d+%.*Saved by packing.*the requirement karpenter.sh/capacity-type`, tab.Eval(`document.body.innerText`))
	inHalf := func(comparison string) string {
		return tab.Eval(shownNodes + ".filter(n => n.getBoundingClientRect().left " + comparison + " 600).length")
	}
	require.Equal(t, "9", inHalf("<"))
	require.Regexp(t, "^[1-4]$", inHalf(">="))

	tab.Resize(375, 1200)
	require.Equal(t, "375", tab.Eval("document.documentElement.scrollWidth"))
}
