package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/scenario"
)

func selector(requirements ...metav1.LabelSelectorRequirement) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: requirements}
}

func notIn(key string, values ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: values}
}

var hasTenant = metav1.LabelSelectorRequirement{Key: "tenant", Operator: metav1.LabelSelectorOpExists}

// tenantForms are the ways to write a term that selects the pods of all other tenants. Each tenant has a namespace.
var tenantForms = []struct {
	name string
	term func(own string) corev1.PodAffinityTerm
}{
	{"NotIn", func(own string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{LabelSelector: selector(hasTenant, notIn("tenant", own)), NamespaceSelector: selector()}
	}},
	{"mismatchLabelKeys", func(string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{LabelSelector: selector(hasTenant), MismatchLabelKeys: []string{"tenant"}, NamespaceSelector: selector()}
	}},
	{"namespaceLabel", func(own string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{LabelSelector: selector(), NamespaceSelector: selector(hasTenant, notIn("tenant", own))}
	}},
	{"namespaceName", func(own string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{LabelSelector: selector(), NamespaceSelector: selector(notIn(corev1.LabelMetadataName, "default", own))}
	}},
}

// addTenant adds a tenant's namespace, and returns the option that puts a pod in it.
func addTenant(c *scenario.Case, name string) scenario.Option {
	c.Namespaces = append(c.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"tenant": name, corev1.LabelMetadataName: name},
	}})
	return func(p *corev1.Pod) { p.Namespace, p.Labels["tenant"] = name, name }
}

// isolatedTenants returns a workload of three replicas for each tenant, which keeps off the others' domains.
func isolatedTenants(c *scenario.Case, count int, key string, form func(own string) corev1.PodAffinityTerm) []scenario.Workload {
	workloads := make([]scenario.Workload, count)
	for i := range workloads {
		name := fmt.Sprint("tenant", i)
		term := form(name)
		term.TopologyKey = key
		pod := scenario.Pods(name, 1, fmt.Sprint(100*(1+i%13), "m"), scenario.Asks("memory", fmt.Sprint(256*(1+i%7), "Mi")),
			addTenant(c, name), scenario.Avoids(term))[0]
		workloads[i] = scenario.Workload{Name: name, Pod: pod, Replicas: 3}
	}
	return workloads
}

func TestTenantsShareNodesOnlyWithPodsOfTheirOwnOrOfNoTenant(t *testing.T) {
	for _, form := range tenantForms {
		t.Run(form.name, func(t *testing.T) {
			c := scenario.New(sizes("main")).Add(scenario.Pods("shared", 5, "100m"))
			for i := range 5 {
				name := fmt.Sprint("tenant", i)
				term, member := form.term(name), addTenant(c, name)
				term.TopologyKey = host
				c.Add(scenario.Pods(name+"-web", 3, "300m", member, scenario.Avoids(term)), scenario.Pods(name+"-db", 1, "500m", member))
			}
			assert.InDelta(t, 0.5, placed(t, c).Price(), 1e-9, "one small node for each tenant")
		})
	}
}

// The checker rules on each placement, so no tenant is let in wrongly. Nor may one be kept out wrongly.
func TestRandomExclusionsAgreeWithTheChecker(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		random, c := rand.New(rand.NewPCG(seed, 3)), scenario.New(sizes("main"))
		names := []string{"t0", "t1", "t2", "t3"}
		members := []scenario.Option{func(*corev1.Pod) {}}
		for _, name := range names {
			members = append(members, addTenant(c, name))
		}
		for i, inZone := range []string{"a", "a", "b"} {
			c.AddNode(fmt.Sprint("node", i), scenario.MachineOf(c.Pools[0], "large", inZone))
		}
		form, key := tenantForms[random.IntN(len(tenantForms))], []string{host, host, zone}[random.IntN(3)]
		for i := range 8 {
			options := []scenario.Option{members[random.IntN(len(members))]}
			for range random.IntN(3) {
				term := form.term(names[random.IntN(len(names))])
				if term.TopologyKey = key; random.IntN(8) == 0 {
					term.Namespaces = names[:1]
				}
				options = append(options, scenario.Avoids(term))
			}
			for _, pod := range scenario.Pods(fmt.Sprint("app", i), 1+random.IntN(3), "100m", options...) {
				if random.IntN(3) > 0 || c.Bind(pod, c.Nodes[random.IntN(len(c.Nodes))].Name) != nil {
					c.Pending = append(c.Pending, pod)
				}
			}
		}
		plan := solved(t, c)
		require.True(t, key == zone || len(plan.Unschedulable) == 0)

		pending := c.Pending
		c.Pools = nil
		for _, pod := range pending {
			c.Pending = []*corev1.Pod{pod}
			fits := false
			for _, node := range c.Nodes {
				fits = fits || c.Clone().Bind(pod, node.Name) == nil
			}
			require.Equal(t, fits, len(c.Solve().Existing) == 1, pod.Name)
		}
	})
}

// BenchmarkIsolatedTenants has each tenant keep off the nodes of all others.
func BenchmarkIsolatedTenants(b *testing.B) {
	for _, form := range tenantForms {
		for _, count := range []int{200, 2000} {
			b.Run(fmt.Sprint(form.name, "/", count), func(b *testing.B) {
				c := scenario.Cloud(api.OnDemand)
				benchmarkSolve(b, snapshotOf(c, isolatedTenants(c, count, host, form.term)))
			})
		}
	}
}

// BenchmarkIsolatedTenantsBesideOthers plans 1,000 tenants beside 1,000 that run on a half-empty node each.
func BenchmarkIsolatedTenantsBesideOthers(b *testing.B) {
	c := scenario.Cloud(api.OnDemand)
	workloads := isolatedTenants(c, 2000, host, tenantForms[0].term)
	for _, w := range workloads[:1000] {
		w.Pod.Spec.NodeName = c.AddNode(w.Name, scenario.MachineOf(c.Pools[0], "m5.2xlarge", "us-east-1a")).Name
		c.Add([]*corev1.Pod{w.Pod})
	}
	benchmarkSolve(b, snapshotOf(c, workloads[1000:]))
}

// BenchmarkTenantsIsolatedByZone has far more tenants than zones, so nearly all are refused.
func BenchmarkTenantsIsolatedByZone(b *testing.B) {
	c := scenario.Cloud(api.OnDemand)
	s := snapshotOf(c, isolatedTenants(c, 2000, zone, tenantForms[0].term))
	for b.Loop() {
		require.NotEmpty(b, scheduler.Solve(s, c.Options).Unschedulable)
	}
}
