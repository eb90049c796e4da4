package scheduler_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

// lowerBound is a price that no plan can beat. For any blend of CPU and memory, the demand costs at
// least what it would on the type that sells that blend the cheapest.
func lowerBound(c *scenario.Case) float64 {
	total := func(pods ...*corev1.PodSpec) (cpu, memory float64) {
		for _, pod := range pods {
			requests := pod.Containers[0].Resources.Requests
			cpu, memory = cpu+requests.Cpu().AsApproximateFloat64(), memory+requests.Memory().AsApproximateFloat64()/(4<<30)
		}
		return cpu, memory
	}
	var pods, daemons []*corev1.PodSpec
	for _, pod := range c.Pending {
		pods = append(pods, &pod.Spec)
	}
	for _, set := range c.DaemonSets {
		daemons = append(daemons, &set.Spec.Template.Spec)
	}
	cpu, memory := total(pods...)
	daemonCPU, daemonMemory := total(daemons...)
	machines := allowedMachines(c.Pools[0])
	var bound float64
	for blend := 0.0; blend <= 1; blend += 1.0 / 256 {
		rate := math.Inf(1)
		for _, m := range machines {
			room := m.Type.Allocatable
			blended := blend*(room.Cpu().AsApproximateFloat64()-daemonCPU) + (1-blend)*(room.Memory().AsApproximateFloat64()/(4<<30)-daemonMemory)
			rate = min(rate, m.Offering.Price/max(blended, 0))
		}
		bound = max(bound, rate*(blend*cpu+(1-blend)*memory))
	}
	return bound
}

func TestPricesStayNearTheLowerBound(t *testing.T) {
	for name, test := range map[string]struct {
		workloads []scenario.Workload
		most      float64
	}{
		"200 services' pods":    {scenario.Services(200), 1.06},
		"1,000 services' pods":  {scenario.Services(1000), 1.04},
		"10,000 services' pods": {scenario.Services(10_000), 1.025},
		"200 different pods":    {scenario.Jobs(200), 1.04},
		"3,000 different pods":  {scenario.Jobs(3000), 1.025},
	} {
		t.Run(name, func(t *testing.T) {
			c := scenario.Cloud(api.OnDemand).AddWorkloads(test.workloads)
			plan := c.Solve()
			require.Len(t, plan.Order, len(c.Pending))
			ratio := plan.Price() / lowerBound(c)
			t.Logf("%.4f times the bound", ratio)
			assert.GreaterOrEqual(t, ratio, 1.0)
			assert.LessOrEqual(t, ratio, test.most)

			again := c.Order(plan).Solve()
			assert.Zero(t, len(again.Nodes)+len(again.Existing)+len(again.Unschedulable), "every pod has its slot")
		})
	}
}

func TestALargePlanIsValid(t *testing.T) {
	c := scenario.Cloud(api.OnDemand, api.Spot).AddWorkloads(scenario.Services(600))
	plan := c.Solve()
	require.Len(t, plan.Order, 600)
	require.NoError(t, c.Launch(plan, func(count int) int { return count / 2 }).Play(plan))
}

func TestANearTieGoesToFewerNodes(t *testing.T) {
	c := scenario.New(scenario.Pool("main", scenario.Type("small", 2, 4, 1, "a"), scenario.Type("large", 4, 8, 2.01, "a")))
	c.Add(scenario.Pods("web", 8, "1"))
	assert.Equal(t, []string{"large", "large"}, typesOf(c.Solve()))
	c.Options.NearTie = 0
	assert.Equal(t, []string{"small", "small", "small", "small"}, typesOf(c.Solve()))
}

func TestSpotNodesAreSizedForSeveralTypes(t *testing.T) {
	pool := scenario.Pool("main", scenario.Type("lone", 16, 64, 3.9, "a"),
		scenario.Type("x", 4, 16, 1, "a"), scenario.Type("y", 4, 16, 1.05, "a"), scenario.Type("z", 4, 15, 1.1, "a"))
	for _, instanceType := range pool.InstanceTypes {
		instanceType.Offerings[0].CapacityType = api.Spot
	}
	c := scenario.New(pool).Add(scenario.Pods("batch", 16, "1", ownedBy("Job"), scenario.Asks("memory", "2Gi")))
	c.Options.SpotFlexibility = 3
	plan := c.Solve()
	require.Equal(t, []string{"x", "x", "x", "x"}, typesOf(plan))
	assert.Equal(t, []string{"x", "y", "z", "lone"}, choicesOf(plan.Nodes[0]))
	c.Options.SpotFlexibility = 0
	assert.Equal(t, []string{"lone"}, typesOf(c.Solve()))
}

func TestSpotFallbacksArePlainAndCheaperThanOnDemand(t *testing.T) {
	spot := func(name string, price float64, label, value string) cloud.InstanceType {
		instanceType := scenario.Type(name, 4, 16, 2*price, "a")
		instanceType.Offerings = append(instanceType.Offerings, cloud.Offering{Zone: "a", CapacityType: api.Spot, Price: price})
		instanceType.Labels["karpenter.k8s.aws/instance-"+label] = value
		return instanceType
	}
	pool := scenario.Pool("main", spot("first", 1, "size", "large"), spot("gpu", 1.1, "gpu-count", "1"), spot("metal", 1.2, "size", "metal-24xl"),
		spot("second", 1.9, "size", "large"), spot("dear", 2.1, "size", "large"))
	pool.Spec.Requirements = []v1.Requirement{{Key: api.LabelCapacityType, Operator: v1.In, Values: []string{api.Spot}}}
	assert.Equal(t, []string{"first", "second"}, choicesOf(scenario.New(pool).Add(scenario.Pods("web", 1, "1")).Solve().Nodes[0]))
}

func typesOf(plan *scheduler.Plan) []string {
	var names []string
	for _, node := range plan.Nodes {
		names = append(names, node.InstanceType.Name)
	}
	return names
}

func choicesOf(node *scheduler.PlannedNode) []string {
	var names []string
	for _, choice := range node.Order().Choices {
		names = append(names, choice.InstanceType)
	}
	return names
}
