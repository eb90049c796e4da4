package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/rig"
	"joiner.dev/joiner/test/scenario"
)

var deviceCases = flag.Int("device-cases", 30, "how many random cases with devices to play")

const driver = "gpu.example.com"

// deviceCase is some machine types with devices, and pods that claim them.
type deviceCase struct {
	prefix   string
	random   *rand.Rand
	snapshot *scheduler.Snapshot
	pods     map[*scheduler.Pod]*corev1.Pod
}

func (c *deviceCase) addTypes() {
	pool := scheduler.Pool{Spec: api.FromNodePool(rig.Pool("default"))}
	for i := range 1 + c.random.IntN(3) {
		devices := api.Devices{Driver: driver}
		for j := range 1 + c.random.IntN(5) {
			devices.Devices = append(devices.Devices, resourcev1.Device{Name: fmt.Sprint("d", j), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
				"model": {IntValue: new(c.random.Int64N(2))}, "socket": {IntValue: new(int64(j / 2))},
			}})
		}
		size := scenario.Resources("cpu", "4", "memory", "8Gi", "pods", "20")
		pool.InstanceTypes = append(pool.InstanceTypes, cloud.InstanceType{
			Name: fmt.Sprint("type", i), Capacity: size, Allocatable: size, Devices: []api.Devices{devices},
			Offerings: []cloud.Offering{{Zone: "a", CapacityType: api.OnDemand, Price: 1 + c.random.Float64()}},
		})
	}
	c.snapshot.Pools = []scheduler.Pool{pool}
}

func (c *deviceCase) randomClaim() (claim resourcev1.DeviceClaim) {
	selectors := func() []resourcev1.DeviceSelector {
		if c.random.IntN(2) == 0 {
			return nil
		}
		return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.attributes[%q].model == %d", driver, c.random.IntN(2))}}}
	}
	for i := range 1 + c.random.IntN(4)/3 {
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i)}
		switch c.random.IntN(6) {
		case 0:
			request.Exactly = &resourcev1.ExactDeviceRequest{DeviceClassName: driver, Selectors: selectors(), AllocationMode: resourcev1.DeviceAllocationModeAll}
		case 1:
			request.FirstAvailable = []resourcev1.DeviceSubRequest{{Name: "a", DeviceClassName: driver, Selectors: selectors(), Count: 2}, {Name: "b", DeviceClassName: driver}}
		default:
			request.Exactly = &resourcev1.ExactDeviceRequest{DeviceClassName: driver, Selectors: selectors(), Count: 1 + c.random.Int64N(2)}
		}
		claim.Requests = append(claim.Requests, request)
	}
	if c.random.IntN(4) == 0 {
		claim.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(driver + "/socket"))}}
	}
	return claim
}

// addPods adds workloads whose pods have a claim each, or one between them.
func (c *deviceCase) addPods(cluster *cluster) {
	parser := scheduler.NewParser()
	for i := range 1 + c.random.IntN(3) {
		spec, shared := c.randomClaim(), c.random.IntN(4) == 0
		for j, pod := range scenario.Pods(fmt.Sprint(c.prefix, "app", i), 1+c.random.IntN(3), "500m") {
			if shared {
				j = 0
			}
			name := types.NamespacedName{Namespace: pod.Namespace, Name: fmt.Sprintf("%sclaim-%d-%d", c.prefix, i, j)}
			if c.snapshot.Devices.Claims[name] == nil {
				claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name.Name}, Spec: resourcev1.ResourceClaimSpec{Devices: spec}}
				claim, err := cluster.client.ResourceV1().ResourceClaims(name.Namespace).Create(cluster.t.Context(), claim, metav1.CreateOptions{})
				require.NoError(cluster.t, err)
				c.snapshot.Devices.Claims[name] = claim
			}
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "devices", ResourceClaimName: &name.Name}}
			parsed := parser.Pod(pod)
			c.snapshot.Pending, c.pods[parsed] = append(c.snapshot.Pending, parsed), pod
		}
	}
}

// launch creates a machine's Node and its slice.
func (c *deviceCase) launch(cluster *cluster, name string, t *cloud.InstanceType) {
	_, err := cluster.client.ResourceV1().ResourceSlices().Create(cluster.t.Context(), &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &name, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}, Devices: t.Devices[0].Devices},
	}, metav1.CreateOptions{})
	require.NoError(cluster.t, err)
	cluster.createNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: t.Allocatable}})
}

// Each planned pod must be accepted on its planned node, and a pod for whose claim nothing is bought must be refused
// on an empty machine of every type.
func TestKubeSchedulerAgreesOnDevices(t *testing.T) {
	cluster := start(t)
	class, err := cluster.client.ResourceV1().DeviceClasses().Create(t.Context(), &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: driver}}, metav1.CreateOptions{})
	require.NoError(t, err)
	accepted, refused := 0, 0
	for seed := *firstSeed; seed < *firstSeed+uint64(*deviceCases); seed++ {
		c := &deviceCase{prefix: fmt.Sprintf("s%d-", seed), random: rand.New(rand.NewPCG(seed, 1)), pods: map[*scheduler.Pod]*corev1.Pod{}, snapshot: &scheduler.Snapshot{
			Devices: &scheduler.Devices{Classes: map[string]*resourcev1.DeviceClass{driver: class}, Claims: map[types.NamespacedName]*resourcev1.ResourceClaim{}},
		}}
		c.addTypes()
		c.addPods(cluster)
		plan, machines := scheduler.Solve(c.snapshot, scheduler.DefaultOptions()), c.snapshot.Pools[0].InstanceTypes
		for _, node := range plan.Nodes {
			c.launch(cluster, c.prefix+node.Name, node.InstanceType)
		}
		for i := range machines {
			c.launch(cluster, c.prefix+machines[i].Name, &machines[i])
		}
		cluster.awaitScheduler(c.prefix + "last")
		for _, node := range plan.Nodes {
			for _, pod := range node.Pods {
				require.Empty(t, cluster.offer(c.pods[pod], c.prefix+node.Name, true), "seed %d: %s on %s", seed, pod.Name, node.Name)
				accepted++
			}
		}
		if i := slices.IndexFunc(plan.Unschedulable, func(r scheduler.Refusal) bool { return r.Code == scheduler.DeviceUnavailable }); i >= 0 {
			for _, machine := range machines {
				probe := c.pods[plan.Unschedulable[i].Pod].DeepCopy()
				probe.Name += "-" + machine.Name
				require.NotEmpty(t, cluster.offer(probe, c.prefix+machine.Name, false), "seed %d: %s", seed, plan.Unschedulable[i].Reason())
				refused++
			}
		}
		cluster.clear(&scenario.Case{})
	}
	t.Logf("%d placements were accepted, and both refused %d", accepted, refused)
	require.Positive(t, refused)
}
