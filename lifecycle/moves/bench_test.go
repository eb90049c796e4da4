package moves_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/test/scenario"
)

// large is a fresh plan for generated services on machines of up to 32 CPUs, of which every so-manyth pod is left.
func large(total, every int) *cluster {
	c := &cluster{Case: scenario.Cloud(api.OnDemand)}
	scenario.Require(c.Pools[0], "karpenter.k8s.aws/instance-cpu", v1.Lte, fmt.Sprint(32*every))
	settings := pool("").Spec
	p := c.spec()
	p.Policy, p.ConsolidateAfter, p.EmptyAfter, p.Budgets = settings.Policy, settings.ConsolidateAfter, settings.EmptyAfter, []v1.Budget{{Nodes: "10%"}}
	c.AddWorkloads(scenario.Services(total * every))
	byName := map[string]*corev1.Pod{}
	for _, pod := range c.Pending {
		byName[pod.Name] = pod
	}
	plan, daemons, serial := c.Solve(), c.DaemonSets, 0
	c.Pending, c.DaemonSets = nil, nil
	for _, planned := range plan.Nodes {
		var kept []*corev1.Pod
		for _, pod := range planned.Pods {
			if serial++; serial%every == 0 {
				kept = append(kept, byName[pod.Name])
			}
		}
		node := c.nodeOf(scenario.MachineOf(c.Pools[0], planned.InstanceType.Name, planned.Offering.Zone), planned.Name, kept)
		c.claim(node).Spec.Resources.Requests = planned.Requests
		for _, set := range daemons {
			pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
			pod.Name, pod.Namespace, pod.Spec.NodeName = set.Name+node.Name, set.Namespace, node.Name
			pod.OwnerReferences = pods(set.Name, 1, "0")[0].OwnerReferences
			pod.OwnerReferences[0].Kind = "DaemonSet"
			c.Pods = append(c.Pods, pod)
		}
	}
	c.DaemonSets = daemons
	return c
}

// cpuSeconds includes the garbage collector's share, and is the same on a busy machine.
func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func BenchmarkPass(b *testing.B) {
	for _, load := range []struct {
		name  string
		every int
	}{{"packed", 1}, {"halved", 2}} {
		b.Run(load.name, func(b *testing.B) {
			c := large(150_000, load.every)
			situation := c.at(now)
			nodes, pods := len(c.Nodes), len(c.Pods)
			for _, resting := range []bool{false, true} {
				b.Run(fmt.Sprint("search=", !resting), func(b *testing.B) {
					var decision moves.Decision
					before := cpuSeconds(b)
					for situation.Resting = resting; b.Loop(); {
						decision = moves.Decide(situation)
					}
					b.ReportMetric((cpuSeconds(b)-before)/float64(b.N), "cpu-s/op")
					b.ReportMetric(float64(nodes), "nodes")
					b.ReportMetric(float64(pods), "pods")
					b.ReportMetric(float64(len(removed(decision))), "removed")
					b.ReportMetric(float64(len(decision.Avoided)), "avoided")
				})
			}
		})
	}
}
