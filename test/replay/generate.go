package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/sandbox/store"
	"joiner.dev/joiner/test/rig"
	"joiner.dev/joiner/test/scenario"
)

// Profile describes a kind of trace.
type Profile struct {
	Length time.Duration
	// PeakPods is the sum of the services' replicas at their peaks.
	PeakPods int
	// Swing is the share of its peak that a service sheds once in each Period.
	Swing  float64
	Period time.Duration
	// ReleaseEvery and JobEvery are mean intervals. Zero means never.
	ReleaseEvery, JobEvery time.Duration
	// Spot lets the pools buy spot, and keeps a quarter of the services on demand.
	Spot bool
	// DedicatedPools adds two tainted pools, each for a fifth of the services.
	DedicatedPools bool
}

// Profiles are the kinds of trace that have a name.
var Profiles = map[string]Profile{
	"small":    {Length: 20 * time.Minute, PeakPods: 80, Swing: 0.5, Period: 20 * time.Minute, ReleaseEvery: 2 * time.Minute, JobEvery: time.Minute, Spot: true},
	"steady":   {Length: time.Hour, PeakPods: 250},
	"swings":   {Length: time.Hour, PeakPods: 300, Swing: 0.6, Period: 30 * time.Minute, ReleaseEvery: 2 * time.Minute, JobEvery: 30 * time.Second},
	"releases": {Length: time.Hour, PeakPods: 250, ReleaseEvery: 40 * time.Second},
	"jobs":     {Length: 2 * time.Hour, PeakPods: 20, JobEvery: 6 * time.Second},
	"spot":     {Length: 2 * time.Hour, PeakPods: 300, Swing: 0.5, Period: 2 * time.Hour, ReleaseEvery: 4 * time.Minute, JobEvery: time.Minute, Spot: true},
	"pools":    {Length: 2 * time.Hour, PeakPods: 400, Swing: 0.5, Period: 2 * time.Hour, ReleaseEvery: 4 * time.Minute, JobEvery: time.Minute, DedicatedPools: true},
	"large":    {Length: time.Hour, PeakPods: 2000, Swing: 0.4, Period: time.Hour, ReleaseEvery: time.Minute, JobEvery: 15 * time.Second},
	"day":      {Length: 24 * time.Hour, PeakPods: 200, Swing: 0.6, Period: 24 * time.Hour, ReleaseEvery: 20 * time.Minute, JobEvery: 5 * time.Minute},
}

const (
	labelCategory = "karpenter.k8s.aws/instance-category"
	labelCPU      = "karpenter.k8s.aws/instance-cpu"
	// scalingsPerPeriod is how often a service's replicas are brought in line with its load.
	scalingsPerPeriod = 24
)

type generator struct {
	Profile
	random  *rand.Rand
	zones   []string
	objects []sandbox.Object
	events  []Event
}

// Generate returns the trace of a profile and a seed. The catalog must label its types as EC2's are.
func Generate(profile Profile, seed uint64, offered *catalog.Catalog) (*Trace, error) {
	g := &generator{Profile: profile, random: rand.New(rand.NewPCG(seed, 0)), zones: catalog.Describe(offered.InstanceTypes(nil)).Zones}
	g.addPools()
	g.addReleases(g.addServices())
	g.addJobs()
	slices.SortStableFunc(g.events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	trace := &Trace{WarmUpSeconds: 180, Seconds: int(profile.Length.Seconds()), Events: g.events}
	for _, object := range g.objects {
		object.GetObjectKind().SetGroupVersionKind(store.ResourceOf(object).GroupVersionKind())
		item, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		trace.Items = append(trace.Items, item)
	}
	var err error
	trace.FreshPlansPerHour, err = trace.FreshPrice(offered)
	return trace, err
}

func pick[T any](g *generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

// arrivals yields the seconds of a Poisson process.
func (g *generator) arrivals(every time.Duration) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0.0; every > 0; {
			at += g.random.ExpFloat64() * every.Seconds()
			if at >= g.Length.Seconds() || !yield(int(at)) {
				return
			}
		}
	}
}

// requests returns a round amount of CPU, and memory in one of the usual ratios.
func (g *generator) requests(milliCPUs ...int64) corev1.ResourceList {
	milliCPU := pick(g, milliCPUs...)
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(milliCPU*pick[int64](g, 1, 2, 2, 4, 4, 8)<<20, resource.BinarySI),
	}
}

func (g *generator) addPools() {
	g.addPool("default", "amd64", "c", "m", "r")
	if g.DedicatedPools {
		dedicate(g.addPool("arm", "arm64", "c", "m", "r"))
		dedicate(g.addPool("memory", "amd64", "r"))
	}
	for _, name := range []string{"network", "proxy", "logs"} {
		g.objects = append(g.objects, rig.DaemonSet(name, "75m", func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}))
	}
}

func (g *generator) addPool(name, architecture string, categories ...string) *v1.NodePool {
	capacityTypes := []string{api.OnDemand}
	if g.Spot {
		capacityTypes = append(capacityTypes, api.Spot)
	}
	pool := rig.Pool(name)
	pool.Spec.Disruption.ConsolidationPolicy = v1.WhenEmptyOrUnderutilized
	pool.Spec.Template.Spec.Requirements = []v1.Requirement{
		rig.In(api.LabelCapacityType, capacityTypes...), rig.In(corev1.LabelArchStable, architecture),
		rig.In(labelCategory, categories...), rig.In(labelCPU, "2", "4", "8", "16", "32", "48"),
	}
	g.objects = append(g.objects, pool)
	return pool
}

func dedicate(pool *v1.NodePool) {
	pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: pool.Name, Effect: corev1.TaintEffectNoSchedule}}
}

// addServices returns the names of the Deployments, whose replica counts are heavy-tailed. Every fourth has a PDB.
func (g *generator) addServices() (names []string) {
	for left := g.PeakPods; left > 0; {
		name := fmt.Sprint("service", len(names))
		peak := min(left, max(1, g.PeakPods/6), int(2/math.Pow(1-g.random.Float64(), 0.8)))
		deployment := rig.Deployment(name, 0, "0", func(pod *corev1.PodTemplateSpec) { g.shapePod(pod, peak) })
		g.addScaling(deployment, peak)
		g.objects = append(g.objects, deployment)
		if len(names)%4 == 0 {
			g.objects = append(g.objects, rig.PDB(name, max(1, peak/10)))
		}
		names = append(names, name)
		left -= peak
	}
	return names
}

func (g *generator) shapePod(pod *corev1.PodTemplateSpec, replicas int) {
	container := &pod.Spec.Containers[0]
	container.Resources.Requests = g.requests(100, 100, 250, 250, 500, 500, 1000, 1000, 2000, 4000)
	container.ReadinessProbe = &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}, InitialDelaySeconds: pick[int32](g, 5, 10, 10, 30),
	}
	pod.Spec.NodeSelector = map[string]string{}
	if g.oneIn(2) {
		rig.Spread(corev1.LabelTopologyZone)(pod)
	} else if g.oneIn(8) {
		pod.Spec.NodeSelector[corev1.LabelTopologyZone] = pick(g, g.zones...)
	}
	if g.oneIn(6) && replicas <= 8 {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{scenario.Term(corev1.LabelHostname, pod.Labels[labelApp])},
		}}
	}
	if g.Spot && g.oneIn(4) {
		pod.Spec.NodeSelector[api.LabelCapacityType] = api.OnDemand
	}
	if pool := pick(g, "", "", "", "arm", "memory"); g.DedicatedPools && pool != "" {
		pod.Spec.NodeSelector[api.LabelNodePool] = pool
		pod.Spec.Tolerations = []corev1.Toleration{{Key: pool, Operator: corev1.TolerationOpExists}}
	}
}

// addScaling has a Deployment follow a wave. The services' waves are near each other, as on a working day.
func (g *generator) addScaling(deployment *appsv1.Deployment, peak int) {
	replicas := int32(peak)
	if g.Swing == 0 {
		deployment.Spec.Replicas = &replicas
		return
	}
	phase := 0.1 * g.random.NormFloat64()
	wanted := func(second int) int32 {
		trough := (1 + math.Cos(2*math.Pi*(float64(second)/g.Period.Seconds()+phase))) / 2
		return int32(max(1, math.Round(float64(peak)*(1-g.Swing*trough)*(1+0.05*g.random.NormFloat64()))))
	}
	replicas = wanted(0)
	deployment.Spec.Replicas = new(replicas)
	for at := range g.arrivals(g.Period / scalingsPerPeriod) {
		if next := wanted(at); next != replicas {
			replicas = next
			g.events = append(g.events, Event{At: at, Scale: deployment.Name, Replicas: &next})
		}
	}
}

func (g *generator) addReleases(services []string) {
	for at := range g.arrivals(g.ReleaseEvery) {
		g.events = append(g.events, Event{At: at, Rollout: pick(g, services...)})
	}
}

// addJobs adds jobs of which half end within three minutes.
func (g *generator) addJobs() {
	for at := range g.arrivals(g.JobEvery) {
		requests := g.requests(250, 500, 1000, 1000, 2000, 4000)
		g.events = append(g.events, Event{At: at, Job: &Job{
			Name: fmt.Sprint("job", len(g.events)), CPU: requests[corev1.ResourceCPU], Memory: requests[corev1.ResourceMemory],
			Seconds: int(min(3600, max(10, 180*math.Exp(g.random.NormFloat64())))),
		}})
	}
}
