package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/test/scenario"
)

// addAgent adds a cordoned node with one pod of the DaemonSet named agent.
func addAgent(c *scenario.Case, pool int, node, machine, cpu string, options ...scenario.Option) {
	sets := c.DaemonSets
	c.DaemonSets = nil
	c.AddNode(node, scenario.MachineOf(c.Pools[pool], machine, "a")).Spec.Unschedulable = true
	pod := scenario.Pods("agent", 1, cpu, append(options, scenario.On(node))...)[0]
	pod.Name, pod.OwnerReferences[0].Kind = "agent-"+node, "DaemonSet"
	c.Pods, c.DaemonSets = append(c.Pods, pod), sets
}

// daemonRoom returns the thousandths of a CPU that a new node keeps for DaemonSets.
func daemonRoom(t *testing.T, c *scenario.Case, options ...scenario.Option) int64 {
	t.Helper()
	plan := c.Clone().Add(scenario.Pods("web", 1, "100m", options...)).Solve()
	require.Len(t, plan.Nodes, 1)
	own := plan.Nodes[0].Pods[0].Requests()
	return plan.Nodes[0].Requests.Cpu().MilliValue() - own.Cpu().MilliValue()
}

func generation(number string) scenario.Option {
	return func(p *corev1.Pod) { p.Labels["pod-template-generation"] = number }
}

func TestADaemonSetIsSizedByItsPods(t *testing.T) {
	type options = []scenario.Option
	bare := func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = nil }
	overhead := func(p *corev1.Pod) { p.Spec.Overhead = scenario.Resources("cpu", "250m") }
	sidecar := func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{
			Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: corev1.ResourceRequirements{Requests: scenario.Resources("cpu", "300m")},
		}}
	}
	for name, test := range map[string]struct {
		template options
		cpu      string
		pod      options
		want     int64
	}{
		"LimitRange":                         {options{bare}, "1", nil, 1000},
		"sidecar":                            {nil, "500m", options{sidecar}, 800},
		"overhead":                           {nil, "500m", options{overhead}, 750},
		"autoscaled up":                      {nil, "900m", options{generation("2")}, 900},
		"autoscaled down":                    {nil, "100m", options{generation("2")}, 100},
		"template lowered":                   {nil, "900m", options{generation("1")}, 500},
		"template raised, and admission too": {nil, "100m", options{generation("1"), sidecar, overhead}, 1050},
		"template changed, and LimitRange":   {options{bare}, "1", options{generation("1")}, 1000},
		"smaller pod of unknown age":         {nil, "100m", nil, 500},
		"container renamed":                  {nil, "400m", options{func(p *corev1.Pod) { p.Spec.Containers[0].Name = "old" }}, 500},
	} {
		t.Run(name, func(t *testing.T) {
			c := scenario.New(sizes("main"))
			c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "500m", test.template...))
			c.DaemonSets[0].Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: "2"}
			addAgent(c, 0, "old", "small", test.cpu, test.pod...)
			assert.Equal(t, test.want, daemonRoom(t, c))
		})
	}
}

func TestADaemonSetsSizeFollowsThePoolAndTheMachine(t *testing.T) {
	c := scenario.New(sizes("main"), sizes("other"))
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "100m"))
	addAgent(c, 0, "one", "small", "200m")
	addAgent(c, 0, "two", "large", "3")
	addAgent(c, 1, "three", "small", "700m")
	in := func(pool string) scenario.Option { return scenario.Selects(api.LabelNodePool, pool) }
	assert.EqualValues(t, 200, daemonRoom(t, c, in("main")))
	assert.EqualValues(t, 3000, daemonRoom(t, c, in("main"), scenario.Asks("cpu", "4")))
	assert.EqualValues(t, 700, daemonRoom(t, c, in("other")))
}

func TestADaemonSetsPodLevelLimitIsItsRequest(t *testing.T) {
	c := scenario.New(sizes("main"))
	c.DaemonSets = append(c.DaemonSets, scenario.DaemonSet("agent", "0", func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests, p.Spec.Resources = nil, &corev1.ResourceRequirements{Limits: scenario.Resources("cpu", "1")}
	}))
	assert.EqualValues(t, 1000, daemonRoom(t, c))
}

func TestAnotherControllersPerNodePodGetsRoomAndNoNode(t *testing.T) {
	marked := func(p *corev1.Pod) {
		p.Annotations, p.OwnerReferences[0].Kind = map[string]string{api.AnnotationDaemonSetPod: "true"}, "AgentSet"
	}
	c := scenario.New(sizes("main"), sizes("other"))
	fill(c, "old", "a", scenario.Pods("agent", 1, "300m", marked)...)
	c.Add(scenario.Pods("ownerless", 1, "1", marked, scenario.On("old"), func(p *corev1.Pod) { p.OwnerReferences = nil }))
	assert.Empty(t, c.Clone().Add(scenario.Pods("waiting", 1, "1", marked)).Solve().Nodes)
	assert.EqualValues(t, 300, daemonRoom(t, c, scenario.Selects(api.LabelNodePool, "main")))
	assert.Zero(t, daemonRoom(t, c, scenario.Selects(api.LabelNodePool, "other")))
}
