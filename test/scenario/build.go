package scenario

import (
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// Short names for what most cases use.
const (
	Zone   = corev1.LabelTopologyZone
	Host   = corev1.LabelHostname
	Driver = "ebs.csi.aws.com"
)

// Resources makes a list from pairs of name and quantity.
func Resources(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

// Type makes an on-demand instance type whose whole capacity is allocatable.
func Type(name string, cpus, gibibytes int, price float64, zones ...string) cloud.InstanceType {
	room := Resources("cpu", strconv.Itoa(cpus), "memory", fmt.Sprint(gibibytes, "Gi"), "pods", "110")
	t := cloud.InstanceType{Name: name, Labels: map[string]string{corev1.LabelArchStable: "amd64"}, Capacity: room, Allocatable: room}
	for _, zone := range zones {
		t.Offerings = append(t.Offerings, cloud.Offering{Zone: zone, CapacityType: api.OnDemand, Price: price})
	}
	return t
}

// Pool makes a NodePool that allows all of the types.
func Pool(name string, types ...cloud.InstanceType) scheduler.Pool {
	pool := &api.Pool{Ref: api.Ref{Kind: api.KindNodePool, Name: name}, Labels: map[string]string{api.LabelNodePool: name}}
	return scheduler.Pool{Spec: pool, InstanceTypes: types}
}

// Require adds a requirement to a pool.
func Require(pool scheduler.Pool, key string, operator v1.Operator, values ...string) *v1.Requirement {
	p := pool.Spec
	p.Requirements = append(p.Requirements, v1.Requirement{Key: key, Operator: operator, Values: values})
	return &p.Requirements[len(p.Requirements)-1]
}

// Option changes a pod.
type Option func(*corev1.Pod)

// Pods makes the replicas of a workload, labelled app=name.
func Pods(name string, count int, cpu string, options ...Option) []*corev1.Pod {
	pods := make([]*corev1.Pod, count)
	for i := range pods {
		pods[i] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint(name, "-", i), Namespace: metav1.NamespaceDefault, Labels: map[string]string{"app": name},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name, UID: "uid", Controller: new(true)}},
			},
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "app", Image: "pause", Resources: corev1.ResourceRequirements{Requests: Resources("cpu", cpu)}}},
				Affinity:   &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}},
			},
		}
		for _, option := range options {
			option(pods[i])
		}
	}
	return pods
}

// DaemonSet makes a DaemonSet whose pods are labelled app=name.
func DaemonSet(name, cpu string, options ...Option) *appsv1.DaemonSet {
	pod := Pods(name, 1, cpu, options...)[0]
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: pod.Namespace},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}},
	}
}

// Asks adds requests, given as pairs of name and quantity.
func Asks(pairs ...string) Option {
	return func(p *corev1.Pod) { maps.Copy(p.Spec.Containers[0].Resources.Requests, Resources(pairs...)) }
}

// Selects adds to the node selector.
func Selects(key, value string) Option {
	return func(p *corev1.Pod) {
		if p.Spec.NodeSelector == nil {
			p.Spec.NodeSelector = map[string]string{}
		}
		p.Spec.NodeSelector[key] = value
	}
}

// Tolerates adds a toleration of the taints with a key, or of all if it is empty.
func Tolerates(key string) Option {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

// Port takes a host port.
func Port(port int32) Option {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Ports = append(p.Spec.Containers[0].Ports, corev1.ContainerPort{ContainerPort: port, HostPort: port})
	}
}

// Priority sets the priority.
func Priority(priority int32) Option { return func(p *corev1.Pod) { p.Spec.Priority = &priority } }

// On binds the pod to a node.
func On(node string) Option { return func(p *corev1.Pod) { p.Spec.NodeName = node } }

// Term selects the pods of a workload.
func Term(key, app string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}
}

// Spreads adds a hard spread of the pod's own workload, with a maxSkew of 1.
func Spreads(key string) Option {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: Term(key, p.Labels["app"]).LabelSelector,
		})
	}
}

// Joins adds required pod affinity.
func Joins(term corev1.PodAffinityTerm) Option {
	return func(p *corev1.Pod) {
		terms := &p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, term)
	}
}

// Avoids adds required pod anti-affinity.
func Avoids(term corev1.PodAffinityTerm) Option {
	return func(p *corev1.Pod) {
		terms := &p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, term)
	}
}

// RatherAvoids adds preferred pod anti-affinity.
func RatherAvoids(weight int32, term corev1.PodAffinityTerm) Option {
	return func(p *corev1.Pod) {
		terms := &p.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.WeightedPodAffinityTerm{Weight: weight, PodAffinityTerm: term})
	}
}

// NodeTerm is a term of node affinity with one expression.
func NodeTerm(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

func nodeAffinity(p *corev1.Pod) *corev1.NodeAffinity {
	if p.Spec.Affinity.NodeAffinity == nil {
		p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	return p.Spec.Affinity.NodeAffinity
}

// Needs sets required node affinity.
func Needs(terms ...corev1.NodeSelectorTerm) Option {
	return func(p *corev1.Pod) {
		nodeAffinity(p).RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
}

// Prefers adds preferred node affinity.
func Prefers(weight int32, term corev1.NodeSelectorTerm) Option {
	return func(p *corev1.Pod) {
		terms := &nodeAffinity(p).PreferredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, corev1.PreferredSchedulingTerm{Weight: weight, Preference: term})
	}
}

// Mounts adds a volume from a claim.
func Mounts(claim string) Option {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{
			Name: claim, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
		})
	}
}

// AddVolume adds a claim that is bound to a volume in a zone.
func (c *Case) AddVolume(namespace, name, zone string) *corev1.PersistentVolumeClaim {
	size, modes := Resources("storage", "1Gi"), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, Annotations: map[string]string{volume.AnnBindCompleted: "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}
	c.Claims = append(c.Claims, claim)
	c.Volumes = append(c.Volumes, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: name}},
		NodeAffinity: &corev1.VolumeNodeAffinity{
			Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{NodeTerm(Zone, corev1.NodeSelectorOpIn, zone)}},
		},
	}})
	return claim
}
