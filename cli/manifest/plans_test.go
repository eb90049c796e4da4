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
		assert.Regexp(t, "it offers only (dedicated, )?"+value+";", refused[0].Reason())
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

func TestAVolumeIsMadeOnlyWhereThereIsCapacity(t *testing.T) {
	capacity := func(name, topology, rest string) string {
		return object("storage.k8s.io/v1", "CSIStorageCapacity", "name: "+name, "storageClassName: disks\nnodeTopology: {matchLabels: {"+topology+"}}\n"+rest)
	}
	claim := "spec: {storageClassName: disks, resources: {requests: {storage: 100Gi}}}"
	cluster := func(optsIn string) string {
		return nodePool("requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b]}]") +
			roomyNode("one", "", "") + roomyNode("two", "", "") +
			object("storage.k8s.io/v1", "CSIDriver", "name: example.com", "spec: {storageCapacity: "+optsIn+"}") +
			object("storage.k8s.io/v1", "StorageClass", "name: disks", "provisioner: example.com\nvolumeBindingMode: WaitForFirstConsumer")
	}
	const one, two, zone = "kubernetes.io/hostname: one", "kubernetes.io/hostname: two", "topology.kubernetes.io/zone: us-east-1"
	for _, user := range []string{
		object("v1", "PersistentVolumeClaim", "name: data", claim) + pod("name: a", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], "),
		pod("name: a", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {"+claim+"}}}], "),
	} {
		for _, c := range []struct{ objects, want string }{
			{cluster("false") + capacity("a", one, "capacity: 1Gi"), "one"},
			{cluster("true") + capacity("a", one, "capacity: 1Gi") + capacity("b", two, "capacity: 100Gi"), "two"},
			{cluster("true") + capacity("a", one, "capacity: 1Ti\nmaximumVolumeSize: 1Gi"), "us-east-1a"},
			{cluster("true") + capacity("a", zone+"a", "capacity: 1Gi"), "us-east-1b"},
			{cluster("true") + capacity("a", zone+"a", "capacity: 1Gi") + capacity("b", zone+"b", ""), "NoMatch"},
			{cluster("true") + capacity("a", "", "capacity: 1Gi"), "VolumeUnavailable"},
		} {
			var got string
			switch plan := planOf(t, c.objects+user); {
			case len(plan.Existing) > 0:
				got = plan.Existing[0].Node.Name
			case len(plan.Nodes) > 0:
				got = plan.Nodes[0].Offering.Zone
			default:
				got = string(plan.Unschedulable[0].Code)
			}
			assert.Equal(t, c.want, got, c.objects+user)
		}
	}
}
