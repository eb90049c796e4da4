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
