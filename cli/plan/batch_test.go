package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const gpuClass = `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu},
  spec: {extendedResourceName: example.com/gpu, selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com'"}}]}}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: any}, spec: {}}
---
`

func claimTemplate(name, request string) string {
	return "{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: " + name + "}, spec: {spec: {devices: {requests: [{name: r, " + request + "}]}}}}\n---\n"
}

func gpus(count int, selector string) string {
	return fmt.Sprintf("exactly: {deviceClassName: gpu, count: %d, selectors: [{cel: {expression: %q}}]}", count, selector)
}

func claiming(name string, replicas int) string {
	return replicasOf(name, replicas, "cpu: 100m", "resourceClaims: [{name: c, resourceClaimTemplateName: "+name+"}]")
}

func gpuPool() string {
	return poolWith(onDemand+","+among("m5.large, g4dn.xlarge, g4dn.12xlarge, g6.xlarge")) + gpuClass
}

func TestClaimsBuyTheCheapestMachinesThatServeThem(t *testing.T) {
	const shared = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: one}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}}
---
`
	const fabric = `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: fabric},
  spec: {driver: fabric.example.com, allNodes: true, pool: {name: p, generation: 1, resourceSliceCount: 1}, devices: [{name: a}, {name: b}]}}
---
`
	for name, test := range map[string]struct {
		input string
		want  map[string]int
	}{
		"one each":      {claimTemplate("a", gpus(1, "true")) + claiming("a", 3), map[string]int{"g4dn.xlarge": 3}},
		"several each":  {claimTemplate("a", gpus(2, "true")) + claiming("a", 4), map[string]int{"g4dn.12xlarge": 2}},
		"the rest used": {claimTemplate("a", gpus(3, "true")) + claiming("a", 1) + claimTemplate("b", gpus(1, "true")) + claiming("b", 1), map[string]int{"g4dn.12xlarge": 1}},
		"by memory":     {claimTemplate("a", gpus(1, "device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('16Gi'))")) + claiming("a", 1), map[string]int{"g6.xlarge": 1}},
		"by attribute":  {claimTemplate("a", gpus(1, "device.attributes['gpu.nvidia.com'].architecture == 'Ada Lovelace'")) + claiming("a", 1), map[string]int{"g6.xlarge": 1}},
		"all of them":   {claimTemplate("a", "exactly: {deviceClassName: gpu, allocationMode: All}") + claiming("a", 2), map[string]int{"g4dn.xlarge": 2}},
		"a second choice": {
			claimTemplate("a", "firstAvailable: [{name: x, deviceClassName: gpu, count: 8}, {name: z, deviceClassName: gpu}]") + claiming("a", 1), map[string]int{"g4dn.xlarge": 1},
		},
		"shared":             {shared + replicasOf("a", 3, "cpu: 1", "resourceClaims: [{name: c, resourceClaimName: one}]"), map[string]int{"g4dn.xlarge": 1}},
		"shared, and larger": {shared + replicasOf("a", 3, "cpu: 2", "resourceClaims: [{name: c, resourceClaimName: one}]"), map[string]int{"g4dn.12xlarge": 1}},
		"extended":           {replicasOf("a", 2, "example.com/gpu: 1", ""), map[string]int{"g4dn.xlarge": 2}},
		"extended and claim": {replicasOf("b", 1, "example.com/gpu: 1", "") + claimTemplate("a", gpus(1, "true")) + claiming("a", 1), map[string]int{"g4dn.xlarge": 2}},
		"not tied to a node": {fabric + claimTemplate("a", "exactly: {deviceClassName: any}") + claiming("a", 2), map[string]int{"m5.large": 1}},
	} {
		plan, status := planOf(t, gpuPool()+test.input)
		assert.Zero(t, status, name)
		got := map[string]int{}
		for _, node := range plan.Nodes {
			got[node.InstanceType]++
		}
		assert.Equal(t, test.want, got, name)
	}
}

func TestAClaimThatCannotBeServedBuysNothingAndSaysWhy(t *testing.T) {
	costly := "[1,2,3,4,5,6,7,8,9].all(a, [1,2,3,4,5,6,7,8,9].all(b, [1,2,3,4,5,6,7,8,9].all(c, [1,2,3,4,5,6,7,8,9].all(d, a+b+c+d > 0))))"
	for request, want := range map[string]string{
		gpus(1, "device.attributes['gpu.nvidia.com'].architecture == 'Hopper'"): "architecture == 'Hopper'` matches no known device of an allowed type; correct it, allow other types, or teach Joiner",
		gpus(1, "device.attributes['gpu.nvidia.com'].colour == 'red'"):          "fails on the known devices (no such key: colour)",
		gpus(1, "device.driver =="):                                             "has the selector `device.driver ==`, which is not valid",
		gpus(1, costly):                                                         "costs more than 20000 to evaluate",
		gpus(5, "true"):                                                         "it claims 5 devices, and no allowed type has more than 4",
		gpus(1<<40, "true"):                                                     "a claim may have from 1 to 32",
		"exactly: {deviceClassName: missing}":                                   `names the DeviceClass "missing", which does not exist`,
		"firstAvailable: []":                                                    "needs either exactly or firstAvailable",
		gpus(3, "true") + "}, {name: s, " + gpus(3, "true"):                     "no allowed type has devices that meet all of its requests together",
	} {
		plan, status := planOf(t, gpuPool()+claimTemplate("a", request)+claiming("a", 1)+replicasOf("web", 1, "cpu: 1", ""))
		assert.Equal(t, 3, status)
		assert.Equal(t, map[string]int{"m5.large on-demand": 1}, bought(plan))
		require.Len(t, plan.Unschedulable, 1)
		assert.Contains(t, plan.Unschedulable[0].Reason, want)
	}
}

// deviceNode is a node with devices of fpga.example.com, of which claims hold the first few.
func deviceNode(name, instanceType string, devices, held int) string {
	text := fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {node.kubernetes.io/instance-type: %s}}, status: {allocatable: {cpu: 2, memory: 8Gi, pods: 10}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s}, spec: {driver: fpga.example.com, nodeName: %[1]s,
  pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [`, name, instanceType)
	var listed []string
	for i := range devices {
		listed = append(listed, fmt.Sprintf("{name: d%d}", i))
	}
	text += strings.Join(listed, ",") + "]}}\n---\n"
	var claims strings.Builder
	for i := range held {
		fmt.Fprintf(&claims, `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: held-%[1]d}, spec: {}, status: {allocation: {
  devices: {results: [{request: r, driver: fpga.example.com, pool: %[2]s, device: d%[1]d}]},
  nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[2]s]}]}]}}}}
---
`, i, name)
	}
	return text + claims.String()
}

func TestDevicesAreLearnedFromNodesAndAllocatedOnesAreTaken(t *testing.T) {
	input := poolWith(onDemand+","+among("m5.large, m5.xlarge")) + gpuClass + deviceNode("old", "m5.xlarge", 3, 2) +
		claimTemplate("a", "exactly: {deviceClassName: any}") + claiming("a", 5) + replicasOf("joins", 1, "cpu: 100m", "resourceClaims: [{name: c, resourceClaimName: held-0}]")
	plan, status := planOf(t, input)
	assert.Zero(t, status)
	assert.Equal(t, map[string]int{"m5.xlarge on-demand": 2}, bought(plan))
	require.Len(t, plan.Existing, 1)
	assert.ElementsMatch(t, []string{"default/a-0", "default/joins-0"}, plan.Existing[0].Pods)
}

func TestACatalogStatesDevicesWhichMayBeShared(t *testing.T) {
	path := filepath.Join(t.TempDir(), "catalog.yaml")
	catalog := `{zones: [a], instanceTypes: [{name: nic, capacity: {cpu: 8, memory: 8Gi}, onDemandPrice: 1,
  devices: [{driver: nic.example.com, count: 1, allowMultipleAllocations: true, capacity: {bandwidth: {value: 10G}}}]}]}`
	require.NoError(t, os.WriteFile(path, []byte(catalog), 0o600))
	input := poolWith("") + gpuClass + claimTemplate("a", "exactly: {deviceClassName: any, capacity: {requests: {bandwidth: 3G}}}") + claiming("a", 7)
	plan, _ := planOf(t, input, "--catalog", path)
	assert.Equal(t, map[string]int{"nic on-demand": 3}, bought(plan))

	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(catalog, "count: 1", "count: 0", 1)), 0o600))
	_, _, err := runPlan(t, input, "-f", "-", "--catalog", path)
	require.ErrorContains(t, err, "instanceTypes[0].devices[0].count")
}

const workerTemplate = `{apiVersion: v1, kind: PodTemplate, metadata: {name: worker}, template: {spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 3}}}]}}}
---
`

func requestFor(name string, count int) string {
	return fmt.Sprintf(`{apiVersion: autoscaling.x-k8s.io/v1, kind: ProvisioningRequest, metadata: {name: %s},
  spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io, podSets: [{podTemplateRef: {name: worker}, count: %d}]}}
---
`, name, count)
}

// sixNodes is a pool whose limit leaves room for six workers.
func sixNodes() string {
	return strings.Replace(poolWith(onDemand+","+among("m5.xlarge")), "spec: {template", "spec: {limits: {cpu: 24}, template", 1) + workerTemplate
}

func TestARequestIsMetWholeOrBuysNothing(t *testing.T) {
	plan, status := planOf(t, sixNodes()+requestFor("a", 4)+requestFor("b", 3)+requestFor("c", 2))
	assert.Equal(t, 3, status)
	assert.Len(t, plan.Nodes, 6)
	require.Len(t, plan.Groups, 3)
	assert.Equal(t, []bool{true, false, true}, []bool{plan.Groups[0].Met, plan.Groups[1].Met, plan.Groups[2].Met})
	assert.Contains(t, plan.Groups[1].Message, "there is room for 2 of its 3 pods: NodePool/default")
	assert.Equal(t, "for the ProvisioningRequest default/a", plan.Nodes[0].Purpose)

	plan, status = planOf(t, sixNodes()+requestFor("a", 4)+replicasOf("urgent", 3, "cpu: 3", "priority: 10"))
	assert.Equal(t, 3, status)
	assert.Len(t, plan.Nodes, 3, "pods of higher priority go first")
}

func TestAPodGroupGetsItsMinCountInOneDomainOrNothing(t *testing.T) {
	group := func(minCount int) string {
		return fmt.Sprintf(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: g},
  spec: {schedulingPolicy: {gang: {minCount: %d}}, schedulingConstraints: {topology: [{key: topology.kubernetes.io/zone}]}}}
---
`, minCount) + replicasOf("a", 7, "cpu: 3", "schedulingGroup: {podGroupName: g}") +
			replicasOf("b", 1, "cpu: 100m", "priority: 1, schedulingGroup: {podGroupName: g}, nodeSelector: {topology.kubernetes.io/zone: us-east-1c}")
	}
	plan, _ := planOf(t, sixNodes()+group(7))
	require.Len(t, plan.Nodes, 6)
	assert.Len(t, plan.Unschedulable, 1)
	for _, node := range plan.Nodes {
		assert.Equal(t, "us-east-1c", node.Zone)
	}
	plan, status := planOf(t, sixNodes()+group(8))
	assert.Equal(t, 3, status)
	assert.Empty(t, plan.Nodes)
	require.Len(t, plan.Unschedulable, 8)
	assert.Contains(t, plan.Unschedulable[0].Reason, "the PodGroup g gets all of its nodes or none, and there is room for 7 of its 8 pods")
}

func TestABuffersCount(t *testing.T) {
	const web = "scalableRef: {apiGroup: apps, kind: Deployment, name: web}, "
	for spec, want := range map[string]string{
		"podTemplateRef: {name: worker}, replicas: 2":                    "2 pods",
		"podTemplateRef: {name: worker}, replicas: 5, limits: {cpu: 10}": "3 pods",
		"podTemplateRef: {name: worker}, limits: {cpu: 7}":               "2 pods",
		web + "percentage: 10":                                           "1 pod:",
		web + "percentage: 150, replicas: 1":                             "3 pods",
		"podTemplateRef: {name: worker}":                                 "not met: spec: needs replicas",
		"podTemplateRef: {name: other}, replicas: 1":                     "not met: the PodTemplate other does not exist",
		"podTemplateRef: {name: worker}, replicas: 9":                    "not met: no node is launched for 5 of its pods",
	} {
		plan, status := planOf(t, sixNodes()+replicasOf("web", 2, "cpu: 3", "")+"{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: b}, spec: {"+spec+"}}")
		assert.Zero(t, status, "real pods go first")
		require.Len(t, plan.Groups, 1)
		assert.Contains(t, plan.Groups[0].Title()+": "+plan.Groups[0].Outcome(), want)
	}
}

func TestPodsWithoutAPlaceKeepNoPortableDeviceFromOthers(t *testing.T) {
	const fabric = `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: fabric},
  spec: {driver: fabric.example.com, allNodes: true, pool: {name: p, resourceSliceCount: 1}, devices: [{name: a}]}}
---
`
	const link = `exactly: {deviceClassName: any, selectors: [{cel: {expression: "device.driver == 'fabric.example.com'"}}]}`
	plan, _ := planOf(t, gpuPool()+fabric+claimTemplate("a", link)+replicasOf("a", 2, "cpu: 900", "resourceClaims: [{name: c, resourceClaimTemplateName: a}]")+
		claimTemplate("z", link+"}, {name: s, "+gpus(1, "true"))+claiming("z", 1))
	assert.Equal(t, map[string]int{"g4dn.xlarge on-demand": 1}, bought(plan))
}

func TestANodeTeachesNeitherItsDevicesIdentityNorItsPartitionsToOtherPools(t *testing.T) {
	node := func(devices int) string {
		return strings.NewReplacer("fpga.example.com", "gpu.nvidia.com", "{name: d0}", "{name: d0, attributes: {uuid: {string: one}}}").Replace(deviceNode("old", "g4dn.xlarge", devices, devices))
	}
	for selector, want := range map[string]int{"uuid == 'one'": 0, "uuid != 'one'": 1} {
		plan, _ := planOf(t, gpuPool()+node(1)+claimTemplate("a", gpus(1, "device.attributes['gpu.nvidia.com']."+selector))+claiming("a", 1))
		assert.Len(t, plan.Nodes, want, selector)
	}
	plan, _ := planOf(t, gpuPool()+node(7)+claimTemplate("a", gpus(1, "device.attributes['gpu.nvidia.com'].type == 'gpu'"))+claiming("a", 1))
	assert.Equal(t, map[string]int{"g4dn.xlarge on-demand": 1}, bought(plan))
}

func TestABookingIsKeptForItsPendingPods(t *testing.T) {
	booked := strings.Replace(requestFor("a", 1), "count: 1}]}", `count: 1}]},
  status: {conditions: [{type: Provisioned, status: "True", lastTransitionTime: "2999-01-01T00:00:00Z"}]}`, 1)
	plan, _ := planOf(t, sixNodes()+booked+requestFor("b", 1)+`{apiVersion: v1, kind: Node, metadata: {name: old}, status: {allocatable: {cpu: 4, pods: 10}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: job, annotations: {autoscaling.x-k8s.io/consume-provisioning-request: a}},
  spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 3}}}]}}`)
	require.Len(t, plan.Nodes, 1)
	assert.Equal(t, "for the ProvisioningRequest default/b", plan.Nodes[0].Purpose)
}

func TestADaemonSetsClaimsAreSetAside(t *testing.T) {
	daemons := claimTemplate("d", gpus(1, "true")) + strings.NewReplacer("Deployment", "DaemonSet", "replicas: 0, ", "").Replace(claiming("d", 0))
	plan, _ := planOf(t, gpuPool()+daemons+claimTemplate("a", gpus(1, "true"))+claiming("a", 4)+replicasOf("web", 1, "cpu: 1", "nodeSelector: {node.kubernetes.io/instance-type: m5.large}"))
	assert.Equal(t, map[string]int{"g4dn.12xlarge on-demand": 2, "m5.large on-demand": 1}, bought(plan))
}

func TestTheNearestMissIsThePoolThatNeedsTheSmallestChange(t *testing.T) {
	pools := poolWith(among("m5.large")) + gpuClass +
		strings.NewReplacer("default", "gpu", "spec: {requirements", "spec: {taints: [{key: gpu, effect: NoSchedule}], requirements").Replace(poolWith(among("g4dn.12xlarge")))
	for pod, want := range map[string]string{
		replicasOf("a", 1, "cpu: 8, nvidia.com/gpu: 1", ""): "NodePool/gpu: the pod does not tolerate",
		replicasOf("a", 1, "cpu: 8", ""):                    "NodePool/default: needs 8 CPU",
		claimTemplate("a", gpus(1, "false")) + replicasOf("a", 1, "cpu: 1", "tolerations: [{operator: Exists}], resourceClaims: [{name: c, resourceClaimTemplateName: a}]"): "NodePool/gpu: the selector `false`",
	} {
		plan, _ := planOf(t, pools+pod)
		require.Len(t, plan.Unschedulable, 1)
		assert.Contains(t, plan.Unschedulable[0].Reason, want)
	}
}
