package scheduler_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

const (
	zone = scenario.Zone
	host = scenario.Host
)

// sizes is a pool with 2, 4 and 8 CPUs, in which a larger type is a little cheaper for its size.
func sizes(name string, zones ...string) scheduler.Pool {
	if len(zones) == 0 {
		zones = []string{"a", "b", "c"}
	}
	return scenario.Pool(name,
		scenario.Type("small", 2, 8, 0.1, zones...), scenario.Type("medium", 4, 16, 0.19, zones...), scenario.Type("large", 8, 32, 0.37, zones...))
}

// solved plans a case and has the checker accept the plan, on the first choices and on the last.
func solved(t *testing.T, c *scenario.Case) *scheduler.Plan {
	t.Helper()
	plan := c.Solve()
	require.NoError(t, c.Launch(plan, scenario.First).Play(plan))
	require.NoError(t, c.Launch(plan, func(count int) int { return count - 1 }).Play(plan))
	return plan
}

// placed is solved for a case in which every pod must get a place.
func placed(t *testing.T, c *scenario.Case) *scheduler.Plan {
	t.Helper()
	plan := solved(t, c)
	for _, refusal := range plan.Unschedulable {
		require.Fail(t, refusal.Pod.Name+" has no place", refusal.Reason())
	}
	return plan
}

// zonesOf lists, sorted, the zone of each pod on a new node.
func zonesOf(plan *scheduler.Plan) []string {
	var zones []string
	for _, node := range plan.Nodes {
		zones = append(zones, slices.Repeat([]string{node.Offering.Zone}, len(node.Pods))...)
	}
	slices.Sort(zones)
	return zones
}

func namesOf(pods []*scheduler.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return names
}

// fill adds a node that the pods run on, with no CPU to spare.
func fill(c *scenario.Case, name, inZone string, pods ...*corev1.Pod) *corev1.Node {
	node := c.AddNode(name, scenario.MachineOf(c.Pools[0], "small", inZone))
	for _, pod := range pods {
		pod.Spec.NodeName = name
	}
	c.Add(pods, scenario.Pods("filler-"+name, 1, "2", scenario.On(name)))
	return node
}

func ownedBy(kind string) scenario.Option {
	return func(p *corev1.Pod) { p.OwnerReferences[0].Kind = kind }
}
