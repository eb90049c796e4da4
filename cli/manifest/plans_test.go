package manifest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/scheduler"
)

func nodePool(spec string) string {
	return object("karpenter.sh/v1", "NodePool", "name: main",
		"spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: general}, "+spec+"}}}")
}

func planOf(t *testing.T, text string) *scheduler.Plan {
	t.Helper()
	snapshot, _ := snapshotOf(t, text)
	return scheduler.Solve(snapshot, scheduler.DefaultOptions())
}

func TestLabelsThatEveryNodeGetsCanBeAskedFor(t *testing.T) {
	for key, value := range map[string]string{"karpenter.k8s.aws/ec2nodeclass": "general", "karpenter.k8s.aws/instance-tenancy": "default"} {
		selecting := func(value string) string { return pod("name: a", "nodeSelector: {"+key+": "+value+"}, ") }
		assert.Len(t, planOf(t, nodePool("")+selecting(value)).Nodes, 1, key)
		assert.Len(t, planOf(t, nodePool("requirements: [{key: "+key+", operator: Exists}]")+selecting(value)).Nodes, 1, key)
		refused := planOf(t, nodePool("")+selecting("other")).Unschedulable
		require.Len(t, refused, 1, key)
		assert.Contains(t, refused[0].Reason(), "it offers only "+value)
	}
}

// roomyNode has 4 CPUs.
func roomyNode(name, spec, status string) string {
	return object("v1", "Node", "name: "+name, "spec: {"+spec+"}\nstatus: {allocatable: {cpu: 4, memory: 16Gi, pods: 20}, "+status+"}")
}

func TestTolerationsCompareNumbers(t *testing.T) {
	for toleration, fits := range map[string]bool{
		`Gt, value: "900"`: true, `Gt, value: "950"`: false, `Lt, value: "951"`: true, `Lt, value: "950"`: false, `Gt, value: "0900"`: false,
	} {
		plan := planOf(t, roomyNode("one", `taints: [{key: sla, value: "950", effect: NoSchedule}]`, "")+
			pod("name: a", "tolerations: [{key: sla, operator: "+toleration+"}], "))
		assert.Equal(t, fits, len(plan.Existing) == 1, toleration)
	}
}

func TestAPodNeedsANodeThatDeclaresItsFeatures(t *testing.T) {
	restarting := object("v1", "Pod", "name: a", `spec: {containers: [{name: c, restartPolicy: Never,
  restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]}`)
	old := nodePool("") + roomyNode("a-old", "", "") + restarting
	assert.Len(t, planOf(t, old).Nodes, 1)
	plan := planOf(t, old+roomyNode("b-new", "", "declaredFeatures: [RestartAllContainersOnContainerExits]"))
	require.Len(t, plan.Existing, 1)
	assert.Equal(t, "b-new", plan.Existing[0].Node.Name)
}

func TestAPodLevelResizeHoldsTheLargerSize(t *testing.T) {
	shrinking := func(held string) string {
		return roomyNode("one", "", "") + pod("name: b", "") + object("v1", "Pod", "name: a",
			"spec: {nodeName: one, resources: {requests: {cpu: 1}}, containers: [{name: c}]}\nstatus: {resources: {requests: {cpu: "+held+"}}}")
	}
	assert.Empty(t, planOf(t, shrinking("3")).Existing)
	assert.Len(t, planOf(t, shrinking("1")).Existing, 1)
}
