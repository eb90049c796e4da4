package scenario

import (
	"fmt"
	"math"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/catalog/catalogtest"
)

// Cloud returns an empty cluster with three DaemonSets and one pool of common
// general-purpose types.
func Cloud(capacityTypes ...string) *Case {
	pool := Pool("default")
	Require(pool, api.LabelCapacityType, v1.In, capacityTypes...)
	Require(pool, corev1.LabelArchStable, v1.In, "amd64")
	Require(pool, "karpenter.k8s.aws/instance-category", v1.In, "c", "m", "r")
	Require(pool, sizeLabel, v1.Lte, "64")
	pool.InstanceTypes = catalogtest.Common().InstanceTypes(pool.Spec)
	c := New(pool)
	for _, name := range []string{"network", "proxy", "logs"} {
		c.DaemonSets = append(c.DaemonSets, DaemonSet(name, "75m", Asks("memory", "128Mi"), Tolerates("")))
	}
	return c
}

// Workload is a pod and how many replicas of it there are.
type Workload struct {
	Name     string
	Pod      *corev1.Pod
	Replicas int
}

// Services returns workloads with so many pods in all. Their sizes are round and their replica counts
// heavy-tailed. Half spread over zones, and some keep apart by host or are pinned to a zone.
func Services(pods int) []Workload {
	g := &generator{Rand: rand.New(rand.NewPCG(uint64(pods), 0))}
	var all []Workload
	for pods > 0 {
		name, replicas := fmt.Sprint("service", len(all)), min(pods, 1000, int(4/math.Pow(1-g.Float64(), 0.8)))
		milliCPU := pick(g, 100, 100, 200, 250, 500, 500, 1000, 1000, 2000, 4000, 6000)
		options := []Option{Asks("memory", fmt.Sprint(milliCPU*pick(g, 1, 2, 2, 4, 4, 8), "Mi"))}
		if g.oneIn(2) {
			options = append(options, Spreads(Zone))
		} else if g.oneIn(12) {
			options = append(options, Selects(Zone, pick(g, "us-east-1a", "us-east-1b", "us-east-1c")))
		}
		if g.oneIn(6) && replicas <= 20 {
			options = append(options, Avoids(Term(Host, name)))
		}
		all, pods = append(all, Workload{name, Pods(name, 1, fmt.Sprint(milliCPU, "m"), options...)[0], replicas}), pods-replicas
	}
	return all
}

// Jobs returns single pods of which hardly two ask for the same.
func Jobs(pods int) []Workload {
	random := rand.New(rand.NewPCG(uint64(pods), 0))
	all := make([]Workload, pods)
	for i := range all {
		milliCPU := min(12000, 50+int(500*math.Exp(random.NormFloat64())))
		memory := int(float64(milliCPU) * min(12, 3*math.Exp(0.6*random.NormFloat64())))
		name := fmt.Sprint("job", i)
		all[i] = Workload{name, Pods(name, 1, fmt.Sprint(milliCPU, "m"), Asks("memory", fmt.Sprint(memory, "Mi")))[0], 1}
	}
	return all
}

// AddWorkloads adds the replicas as pending pods.
func (c *Case) AddWorkloads(workloads []Workload) *Case {
	for _, w := range workloads {
		for i := range w.Replicas {
			pod := *w.Pod
			pod.Name = fmt.Sprint(w.Name, "-", i)
			c.Pending = append(c.Pending, &pod)
		}
	}
	return c
}
