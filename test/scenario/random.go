package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
)

const (
	rackLabel = "example.com/rack"
	sizeLabel = "karpenter.k8s.aws/instance-cpu"
	gpu       = "example.com/gpu"
	dedicated = "dedicated"
)

var (
	zones = []string{"a", "b", "c", "d"}
	racks = []string{"r1", "r2", "r3"}
	keys  = []string{Zone, Zone, Zone, Host, Host, Host, api.LabelCapacityType, rackLabel, corev1.LabelArchStable}
)

// Namespaces are those of every random case.
func Namespaces() []*corev1.Namespace {
	return []*corev1.Namespace{
		{ObjectMeta: metav1.ObjectMeta{Name: "blue", Labels: map[string]string{"team": "x"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "green", Labels: map[string]string{"team": "y"}}},
	}
}

type generator struct {
	*Case
	*rand.Rand
	workloads int
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, values ...T) T { return values[g.IntN(len(values))] }

// Random returns a small cluster that mixes every kind of rule. Its names differ from other seeds'.
func Random(seed uint64) *Case {
	g := &generator{Case: New(), Rand: rand.New(rand.NewPCG(seed, 0))}
	g.Prefix, g.Namespaces, g.workloads = fmt.Sprint("s", seed, "-"), Namespaces(), 2+g.IntN(6)
	for i := range 1 + g.IntN(3) {
		g.addPool(fmt.Sprint("pool", i))
	}
	for i := range g.IntN(3) {
		g.addDaemonSet(fmt.Sprint("daemon", i))
	}
	for i := range g.IntN(5) {
		g.addNode(fmt.Sprint(g.Prefix, "old", i))
	}
	for i := range g.workloads {
		g.addWorkload(fmt.Sprint("app", i))
	}
	if g.oneIn(6) {
		g.Outages = append(g.Outages, cloud.Failure{Kind: cloud.OutOfStock, Zone: pick(g, zones...), CapacityType: pick(g, "", api.Spot)})
	}
	switch g.Options.IgnorePreferences = g.oneIn(4); g.IntN(20) {
	case 0:
		g.Options.MaxNodes = 1 + g.IntN(8)
	case 1:
		g.Options.MaxCPU = 8 + g.Int64N(40)
	case 2:
		g.Options.MaxPrice = 1 + 3*g.Float64()
	}
	return g.Case
}

func (g *generator) instanceType(i int, offered []string) cloud.InstanceType {
	cpus, ratio := pick(g, 2, 4, 4, 8, 16), pick(g, 2, 4, 8)
	t := Type(fmt.Sprint("type", i), cpus, cpus*ratio, float64(cpus*(8+ratio)+g.IntN(8))/200, offered...)
	t.Labels[corev1.LabelArchStable], t.Labels[sizeLabel] = pick(g, "amd64", "amd64", "arm64"), strconv.Itoa(cpus)
	t.Capacity[corev1.ResourcePods] = Resources("pods", pick(g, "6", "12", "30"))[corev1.ResourcePods]
	t.VolumeLimits = map[string]int32{Driver: 1 + g.Int32N(4)}
	if g.oneIn(4) {
		t.Capacity[gpu] = Resources(gpu, pick(g, "1", "4"))[gpu]
	}
	for _, offering := range t.Offerings {
		if g.oneIn(2) {
			offering.CapacityType, offering.Price = api.Spot, offering.Price*(0.3+0.3*g.Float64())
			t.Offerings = append(t.Offerings, offering)
		}
	}
	if g.oneIn(8) {
		t.Offerings = append(t.Offerings, cloud.Offering{Zone: offered[0], CapacityType: api.Reserved, Remaining: g.IntN(3)})
	}
	if g.oneIn(4) {
		t.Offerings = t.Offerings[1:]
	}
	return t
}

func (g *generator) addPool(name string) {
	pool, offered := Pool(name), pick(g, zones[:3], zones[:3], zones[:2], zones[1:], zones)
	for i := range 3 + g.IntN(6) {
		pool.InstanceTypes = append(pool.InstanceTypes, g.instanceType(i, offered))
	}
	p := pool.Spec
	p.Weight = pick(g, int32(0), 0, 10)
	if len(g.Pools) > 0 && g.oneIn(2) {
		p.Taints = []corev1.Taint{{Key: dedicated, Effect: pick(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule)}}
	}
	if !g.oneIn(3) {
		Require(pool, rackLabel, v1.In, racks[:1+g.IntN(3)]...)
	}
	switch g.IntN(10) {
	case 0:
		Require(pool, api.LabelCapacityType, v1.In, api.OnDemand)
	case 1:
		Require(pool, sizeLabel, v1.Gte, "4")
	case 2:
		Require(pool, corev1.LabelInstanceTypeStable, v1.Exists).MinValues = new(int32(2))
	}
	switch g.IntN(10) {
	case 0:
		p.Limits = Resources("cpu", strconv.Itoa(8+g.IntN(40)))
	case 1:
		p.Limits = Resources(api.ResourceNodes, strconv.Itoa(1+g.IntN(5)))
	}
	g.Pools = append(g.Pools, pool)
}

func (g *generator) addDaemonSet(name string) {
	options := []Option{func(p *corev1.Pod) { p.Namespace = "blue" }, Tolerates(pick(g, "", "other"))}
	switch g.IntN(6) {
	case 0:
		options = append(options, Selects(corev1.LabelArchStable, "arm64"))
	case 1:
		options = append(options, Selects(Zone, "a"), Port(80))
	}
	g.DaemonSets = append(g.DaemonSets, DaemonSet(name, pick(g, "100m", "400m"), options...))
}

func (g *generator) addNode(name string) {
	pool := pick(g, g.Pools...)
	t := &pool.InstanceTypes[g.IntN(len(pool.InstanceTypes))]
	m := Machine{Pool: pool, Type: t, Offering: pick(g, t.Offerings...)}
	if !g.oneIn(3) {
		m.Labels = map[string]string{rackLabel: pick(g, racks...)}
	}
	node := g.AddNode(name, m)
	switch g.IntN(10) {
	case 0:
		node.Spec.Unschedulable = true
	case 1:
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: api.TaintDisrupted, Effect: corev1.TaintEffectNoSchedule})
	case 2:
		delete(node.Labels, Zone)
	}
}

func (g *generator) addWorkload(name string) {
	namespace, tier := pick(g, "blue", "blue", "blue", "green"), pick(g, "front", "back")
	options := []Option{Asks("memory", pick(g, "256Mi", "1Gi", "3Gi", "6Gi")), func(p *corev1.Pod) {
		p.Namespace, p.Labels["tier"] = namespace, tier
	}}
	for range g.IntN(4) {
		options = append(options, g.rule(name))
	}
	stateful := g.oneIn(6)
	for _, pod := range Pods(name, 1+g.IntN(10), pick(g, "100m", "250m", "500m", "1", "1500m", "3"), options...) {
		pod.Labels["revision"] = pick(g, "1", "1", "2")
		if stateful {
			Mounts(g.AddVolume(namespace, g.Prefix+pod.Name, pick(g, zones[:3]...)).Name)(pod)
		}
		if len(g.Nodes) == 0 || !g.oneIn(4) || g.Bind(pod, pick(g, g.Nodes...).Name) != nil {
			g.Pending = append(g.Pending, pod)
			continue
		}
		switch bound := g.Pods[len(g.Pods)-1]; g.IntN(10) {
		case 0:
			bound.DeletionTimestamp = &metav1.Time{}
		case 1:
			bound.Spec.NodeName = "gone"
		}
	}
}

func (g *generator) rule(app string) Option {
	switch g.IntN(17) {
	case 0, 1, 2, 3:
		return g.spread(app)
	case 4, 5:
		return Avoids(g.term(app))
	case 6, 7:
		return Joins(g.term(app))
	case 8:
		return RatherAvoids(1+g.Int32N(100), g.term(app))
	case 9:
		return Needs(g.nodeTerm(), g.nodeTerm())
	case 10:
		return Needs(g.nodeTerm())
	case 11:
		return Prefers(1+g.Int32N(100), g.nodeTerm())
	case 12:
		return pick(g, Selects(Zone, pick(g, zones[:3]...)), Selects(rackLabel, pick(g, racks...)), Asks(gpu, "1"))
	case 13:
		port := pick(g, int32(80), 443)
		return func(p *corev1.Pod) { p.Spec.Containers[0].Ports = nil; Port(port)(p) }
	case 14:
		return Priority(pick(g, int32(-100), 10, 1000))
	default:
		return Tolerates(dedicated)
	}
}

func (g *generator) nodeTerm() corev1.NodeSelectorTerm {
	return pick(g,
		NodeTerm(Zone, corev1.NodeSelectorOpIn, pick(g, zones...), pick(g, zones...)),
		NodeTerm(Zone, corev1.NodeSelectorOpNotIn, pick(g, zones...)),
		NodeTerm(corev1.LabelArchStable, corev1.NodeSelectorOpIn, pick(g, "amd64", "arm64")),
		NodeTerm(sizeLabel, pick(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), pick(g, "3", "4", "8")),
		NodeTerm(rackLabel, pick(g, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)),
		NodeTerm(api.LabelNodePool, corev1.NodeSelectorOpIn, pick(g, g.Pools...).Spec.Name),
		corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{
			Key: metav1.ObjectNameField, Operator: pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{g.Prefix + "old0"},
		}}},
	)
}

func (g *generator) term(app string) corev1.PodAffinityTerm {
	term := Term(pick(g, keys...), pick(g, app, app, fmt.Sprint("app", g.IntN(g.workloads))))
	switch g.IntN(12) {
	case 0, 1:
		term.LabelSelector.MatchLabels = map[string]string{"tier": pick(g, "front", "back")}
	case 2:
		term.Namespaces = []string{"blue", "green"}
	case 3:
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: pick(g, nil, map[string]string{"team": "x"})}
	case 4:
		term.MatchLabelKeys = []string{"revision"}
	case 5:
		term.MismatchLabelKeys = []string{"revision"}
	}
	return term
}

func (g *generator) spread(app string) Option {
	term := g.term(app)
	s := corev1.TopologySpreadConstraint{
		MaxSkew: pick(g, int32(1), 1, 2), TopologyKey: term.TopologyKey, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: term.LabelSelector, MatchLabelKeys: term.MatchLabelKeys,
	}
	switch g.IntN(10) {
	case 0:
		s.MinDomains = new(2 + g.Int32N(3))
	case 1:
		s.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	case 2:
		s.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	case 3:
		s.WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	return func(p *corev1.Pod) {
		if !slices.ContainsFunc(p.Spec.TopologySpreadConstraints, func(other corev1.TopologySpreadConstraint) bool { return other.TopologyKey == s.TopologyKey }) {
			p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, s)
		}
	}
}
