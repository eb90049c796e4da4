package simulation

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/sandbox"
	"joiner.dev/joiner/test/rig"
)

const (
	labelRevision = "example.com/revision"
	startupTaint  = "example.com/starting"
	// foreignNode is someone else's. strayNode has a pool's label without a value.
	foreignNode = "foreign"
	strayNode   = "stray"
	// tooBig is a workload that fits no machine.
	tooBig = "too-big"
)

var (
	zones = []string{"zone-a", "zone-b", "zone-c"}
	sizes = []string{"small", "medium", "large"}
)

func smallCatalog(t *testing.T) *catalog.Catalog {
	file := catalog.File{Zones: zones}
	for i, name := range sizes {
		cpus := 2 << i
		price := 0.05*float64(cpus) + 0.01
		file.InstanceTypes = append(file.InstanceTypes, catalog.Type{
			Name: name, Capacity: resources(cpus), OnDemandPrice: price,
			SpotPrices: map[string]float64{zones[0]: price * 0.4, zones[1]: price * 0.45, zones[2]: price * 0.5},
		})
	}
	types, err := catalog.New(file)
	require.NoError(t, err)
	return types
}

func resources(cpus int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(strconv.Itoa(cpus)), corev1.ResourceMemory: resource.MustParse(fmt.Sprintf("%dGi", 4*cpus)),
		corev1.ResourcePods: resource.MustParse("20"),
	}
}

// scenario is all that a seed decides.
type scenario struct {
	options tuning.Options
	readLag time.Duration
	pools   []*pool
	apps    []app
	// daemon is "", "tolerant" or "shy": whether a DaemonSet runs, and tolerates Joiner's taints.
	daemon string
	// foreign, stray and inherited add a node: someone else's, one of no pool, and one that has no claim.
	foreign, stray, inherited bool
	// pausesSurge has a user pause disruption while a pod is released, which calls its move off.
	pausesSurge bool
	schedule    []step
}

func pick[T any](dice *rand.Rand, among ...T) T { return among[dice.IntN(len(among))] }

func oneIn(dice *rand.Rand, n int) bool { return dice.IntN(n) == 0 }

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(dice.Int64N(int64(most-least)))).Truncate(time.Millisecond)
}

// shortOptions has Joiner's long waits cut down, so that a run of minutes passes every one of them.
func shortOptions() tuning.Options {
	o := tuning.DefaultOptions()
	o.Workers, o.DisruptionInterval, o.EvictionRetry = 3, 20*time.Second, 5*time.Second
	o.LivenessTimeout, o.InitializationTimeout, o.ExpiryDeadline, o.RepairAfter = 90*time.Second, 150*time.Second, 90*time.Second, time.Minute
	o.OutageTTL, o.BackoffMax, o.DrainTimeout, o.CollectGrace = time.Minute, 2*time.Minute, 2*time.Minute, 30*time.Second
	o.SurgeWait = 90 * time.Second
	return o
}

func newScenario(dice *rand.Rand) *scenario {
	s := &scenario{
		options: shortOptions(), readLag: pick(dice, 0, 5*time.Second, 40*time.Second), daemon: pick(dice, "", "tolerant", "shy"),
		foreign: oneIn(dice, 2), stray: oneIn(dice, 6), inherited: oneIn(dice, 4), pausesSurge: oneIn(dice, 2),
	}
	s.options.Bind, s.options.Repair, s.options.Planner.MaxNodes = !oneIn(dice, 6), oneIn(dice, 3), pick(dice, 0, 0, 0, 0, 0, 4)
	for _, kind := range pick(dice, []string{api.KindNodePool}, []string{api.KindProvisioner}, []string{api.KindNodePool, api.KindProvisioner}) {
		s.pools = append(s.pools, newPool(dice, kind))
	}
	for i := range 1 + dice.IntN(3) {
		s.apps = append(s.apps, newApp(dice, i, s.pools))
	}
	if oneIn(dice, 8) {
		s.apps = append(s.apps, app{name: tooBig, replicas: 1, cpu: "64"})
	}
	s.schedule = newSchedule(dice, s)
	return s
}

func (s *scenario) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "bind %t, repair %t, max nodes %d, read lag %s, daemon %q, foreign %t, stray %t, inherited %t\n",
		s.options.Bind, s.options.Repair, s.options.Planner.MaxNodes, s.readLag, s.daemon, s.foreign, s.stray, s.inherited)
	for _, p := range s.pools {
		fmt.Fprintf(&text, "pool, as last edited: %+v\n", *p)
	}
	for _, a := range s.apps {
		fmt.Fprintf(&text, "workload: %+v\n", a)
	}
	text.WriteString("fault schedule:\n")
	for _, step := range s.schedule {
		fmt.Fprintf(&text, "%9.3f %s\n", step.at.Seconds(), step.name)
	}
	return text.String()
}

// pool is a pool of either kind. Times are in seconds, and a negative one is never.
type pool struct {
	kind, name, budget             string
	spot, consolidate, agent       bool
	maxNodes, maxCPU, revision     int
	emptyAfter, expireAfter, grace int64
	// broken makes its new machines never join.
	broken bool
}

func newPool(dice *rand.Rand, kind string) *pool {
	return &pool{
		kind: kind, name: strings.ToLower(kind), budget: pick(dice, "1", "2", "10%", "50%"),
		spot: oneIn(dice, 2), consolidate: oneIn(dice, 2), agent: oneIn(dice, 4),
		maxNodes: pick(dice, 0, 0, 0, 3, 5), maxCPU: pick(dice, 0, 0, 0, 0, 14),
		emptyAfter: pick[int64](dice, 0, 0, 30, 60, -1), expireAfter: pick[int64](dice, -1, -1, -1, 200), grace: pick[int64](dice, -1, -1, -1, 60),
	}
}

func (p *pool) ref() api.Ref { return api.Ref{Kind: p.kind, Name: p.name} }

func (p *pool) labels() map[string]string {
	labels := map[string]string{labelRevision: strconv.Itoa(p.revision)}
	if p.broken {
		labels[sim.LabelFault] = "never-join"
	}
	return labels
}

func (p *pool) limits() corev1.ResourceList {
	limits := corev1.ResourceList{}
	for name, limit := range map[corev1.ResourceName]int{api.ResourceNodes: p.maxNodes, corev1.ResourceCPU: p.maxCPU} {
		if limit > 0 {
			limits[name] = resource.MustParse(strconv.Itoa(limit))
		}
	}
	return limits
}

func (p *pool) capacityTypes() []string {
	if p.spot {
		return []string{api.Spot, api.OnDemand}
	}
	return []string{api.OnDemand}
}

func (p *pool) startupTaints() []corev1.Taint {
	if p.agent {
		return []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}
	}
	return nil
}

func (p *pool) nodePool() *v1.NodePool {
	duration := func(seconds int64) string {
		if seconds < 0 {
			return api.Never
		}
		return fmt.Sprintf("%ds", seconds)
	}
	object := rig.Pool(p.name)
	spec := &object.Spec
	spec.Limits, spec.Template.Metadata.Labels = p.limits(), p.labels()
	spec.Disruption.Budgets, spec.Disruption.ConsolidateAfter = []v1.Budget{{Nodes: p.budget}}, duration(p.emptyAfter)
	if p.consolidate {
		spec.Disruption.ConsolidationPolicy = v1.WhenEmptyOrUnderutilized
	}
	node := &spec.Template.Spec
	node.Requirements = []v1.Requirement{rig.In(api.LabelCapacityType, p.capacityTypes()...)}
	node.StartupTaints, node.ExpireAfter = p.startupTaints(), duration(p.expireAfter)
	if p.grace >= 0 {
		node.TerminationGracePeriod = duration(p.grace)
	}
	return object
}

func (p *pool) provisioner() *v1alpha5.Provisioner {
	spec := v1alpha5.ProvisionerSpec{
		Labels: p.labels(), Limits: &v1alpha5.Limits{Resources: p.limits()}, StartupTaints: p.startupTaints(),
		Requirements: []corev1.NodeSelectorRequirement{{Key: api.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: p.capacityTypes()}},
	}
	if p.consolidate {
		spec.Consolidation = &v1alpha5.Consolidation{Enabled: true}
	} else if p.emptyAfter >= 0 {
		spec.TTLSecondsAfterEmpty = new(p.emptyAfter)
	}
	if p.expireAfter >= 0 {
		spec.TTLSecondsUntilExpired = new(p.expireAfter)
	}
	return &v1alpha5.Provisioner{ObjectMeta: metav1.ObjectMeta{Name: p.name}, Spec: spec}
}

func (p *pool) object() sandbox.Object {
	if p.kind == api.KindNodePool {
		return p.nodePool()
	}
	return p.provisioner()
}

// editPool changes a pool. One that is deleted for now comes back changed.
func (w *world) editPool(p *pool, change func(*pool)) {
	if change(p); p.kind == api.KindNodePool {
		_ = sandbox.Edit(w.Cluster, "", p.name, func(o *v1.NodePool) { o.Spec = p.nodePool().Spec })
	} else {
		_ = sandbox.Edit(w.Cluster, "", p.name, func(o *v1alpha5.Provisioner) { o.Spec = p.provisioner().Spec })
	}
}

// app is a workload.
type app struct {
	name, cpu            string
	replicas, readyAfter int32
	// style is "", "zone spread", "host spread", "anti-affinity" or "stateful".
	style                    string
	pdb, protected, lingerer bool
	pool                     api.Ref
}

func newApp(dice *rand.Rand, i int, pools []*pool) app {
	a := app{
		name: fmt.Sprint("app", i), cpu: pick(dice, "400m", "900m", "1500m", "2500m"), replicas: 1 + dice.Int32N(4),
		style: pick(dice, "", "", "zone spread", "host spread", "anti-affinity", "stateful"),
		pdb:   oneIn(dice, 3), protected: oneIn(dice, 5), lingerer: oneIn(dice, 3), readyAfter: pick[int32](dice, 0, 12, 25),
	}
	if oneIn(dice, 3) {
		a.pool = pick(dice, pools...).ref()
	}
	return a
}

func (a app) shape(pod *corev1.PodTemplateSpec) {
	switch a.style {
	case "zone spread":
		rig.Spread(corev1.LabelTopologyZone)(pod)
	case "host spread":
		rig.Spread(corev1.LabelHostname)(pod)
	case "anti-affinity":
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: rig.Selector(a.name)}},
		}}
	}
	if a.protected {
		rig.Protected(pod)
	}
	rig.ReadyAfter(a.readyAfter)(pod)
	if a.lingerer {
		rig.PreStop(15)(pod)
	}
	if a.pool.Name != "" {
		pod.Spec.NodeSelector = map[string]string{a.pool.Label(): a.pool.Name}
	}
}

func (a app) object() sandbox.Object {
	deployment := rig.Deployment(a.name, a.replicas, a.cpu, a.shape)
	if a.style != "stateful" {
		return deployment
	}
	return &appsv1.StatefulSet{ObjectMeta: deployment.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		Replicas: &a.replicas, Selector: deployment.Spec.Selector, Template: deployment.Spec.Template, PodManagementPolicy: appsv1.ParallelPodManagement,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: new("disk")},
		}},
	}}
}

func (w *world) scale(a app, replicas int32) {
	w.judging(func() { w.ledger.scaled[a.name] = time.Now() })
	if a.style == "stateful" {
		require.NoError(w.T, sandbox.Edit(w.Cluster, "default", a.name, func(s *appsv1.StatefulSet) { s.Spec.Replicas = &replicas }))
	} else {
		w.Scale(a.name, replicas)
	}
}

func (w *world) populate() {
	w.Cloud.SetQuirks(w.weather.quirks)
	w.Add(&storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Provisioner: "ebs.csi.aws.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	if w.daemon != "" {
		w.Add(rig.DaemonSet("logs", "100m", func(pod *corev1.PodTemplateSpec) {
			if w.daemon == "tolerant" {
				pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			}
		}))
	}
	for _, p := range w.pools {
		w.Add(p.object())
	}
	for _, a := range w.apps {
		if w.Add(a.object()); a.pdb {
			w.Add(rig.PDB(a.name, 1))
		}
	}
	if w.foreign {
		w.startMachine(foreignNode, api.Ref{}, sim.Quirks{NodeName: foreignNode}, nil)
	}
	if w.stray {
		w.startMachine(strayNode, api.Ref{Kind: api.KindProvisioner}, sim.Quirks{NodeName: strayNode}, map[string]string{api.LabelProvisioner: ""})
	}
	if p := w.pools[0]; w.inherited {
		labels := p.labels()
		labels[p.ref().Label()] = p.name
		w.startMachine("inherited", p.ref(), sim.Quirks{}, labels)
	}
	w.Pass(2 * time.Second)
}

// startMachine starts a machine behind Joiner's back. It boots at once.
func (w *world) startMachine(launchID string, pool api.Ref, quirks sim.Quirks, labels map[string]string) {
	quirks.BootTime = time.Second
	w.weather.locked(func() { w.weather.special = map[string]sim.Quirks{launchID: quirks} })
	w.Cloud.Start(launchID, 1, sim.Request{
		Pool: pool, Labels: labels, Choices: []api.Choice{{InstanceType: sizes[0], CapacityType: api.OnDemand, Zones: zones[:1]}},
	})
}
