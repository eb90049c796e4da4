package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/scheduler/internal/intern"
)

// schedulingFields is the part of a pod, beside its requests, that decides where it may run. Its JSON goes
// into slot keys, so a change to it needs a new slotVersion.
type schedulingFields struct {
	Namespace      string                            `json:"namespace"`
	NodeSelector   map[string]string                 `json:"nodeSelector,omitempty"`
	NodeAffinity   *corev1.NodeAffinity              `json:"nodeAffinity,omitempty"`
	PodTerms       []podTermField                    `json:"podTerms,omitempty"`
	Spreads        []corev1.TopologySpreadConstraint `json:"spreads,omitempty"`
	Tolerations    []corev1.Toleration               `json:"tolerations,omitempty"`
	Ports          []hostPort                        `json:"ports,omitempty"`
	Ephemeral      []ephemeralVolume                 `json:"ephemeral,omitempty"`
	OS             corev1.OSName                     `json:"os,omitempty"`
	Scheduler      string                            `json:"scheduler,omitempty"`
	ResourceClaims bool                              `json:"resourceClaims,omitempty"`
	Gang           bool                              `json:"gang,omitempty"`
	// Claims are the resource claims.
	Claims []corev1.PodResourceClaim `json:"-"`
	// Features are those that a node must declare.
	Features []string `json:"-"`
}

type podTermField struct {
	Term      corev1.PodAffinityTerm `json:"term"`
	Anti      bool                   `json:"anti,omitempty"`
	Preferred bool                   `json:"preferred,omitempty"`
	Weight    int32                  `json:"weight,omitempty"`
}

// ephemeralVolume is a volume whose claim is made for the pod and named after it.
type ephemeralVolume struct {
	Name  string  `json:"name"`
	Class *string `json:"class,omitempty"`
	Bytes int64   `json:"-"`
}

// claim returns what the volume's claim will ask for.
func (v ephemeralVolume) claim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: v.Class,
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: toQuantity(corev1.ResourceStorage, v.Bytes)}},
	}}
}

// appendUnhashed encodes the fields that are left out of the JSON, and so of slot keys.
func (f *schedulingFields) appendUnhashed(key intern.Key) intern.Key {
	for _, v := range f.Ephemeral {
		key = key.Int(v.Bytes)
	}
	for _, c := range f.Claims {
		key = key.Strings(c.Name, ptr.Deref(c.ResourceClaimName, ""), ptr.Deref(c.ResourceClaimTemplateName, ""))
	}
	return key.Strings(f.Features...)
}

func schedulingFieldsOf(pod *corev1.Pod) *schedulingFields {
	spec := &pod.Spec
	f := &schedulingFields{
		Namespace: pod.Namespace, NodeSelector: spec.NodeSelector, Ports: hostPorts(spec),
		ResourceClaims: len(spec.ResourceClaims) > 0, Claims: spec.ResourceClaims, Gang: spec.SchedulingGroup != nil, Features: neededFeatures(spec),
	}
	if spec.SchedulerName != corev1.DefaultSchedulerName {
		f.Scheduler = spec.SchedulerName
	}
	if spec.OS != nil {
		f.OS = spec.OS.Name
	}
	for _, t := range spec.Tolerations {
		t.TolerationSeconds = nil
		f.Tolerations = append(f.Tolerations, t)
	}
	for _, c := range spec.TopologySpreadConstraints {
		c.LabelSelector = mergeLabelKeys(c.LabelSelector, c.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
		f.Spreads = append(f.Spreads, c)
	}
	for i := range spec.Volumes {
		if v := &spec.Volumes[i]; v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			claim := &v.Ephemeral.VolumeClaimTemplate.Spec
			f.Ephemeral = append(f.Ephemeral, ephemeralVolume{v.Name, claim.StorageClassName, storageBytes(claim.Resources.Requests.Storage())})
		}
	}
	if spec.Affinity == nil {
		return f
	}
	f.NodeAffinity = spec.Affinity.NodeAffinity
	if a := spec.Affinity.PodAffinity; a != nil {
		f.addPodTerms(false, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, pod.Labels)
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		f.addPodTerms(true, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, pod.Labels)
	}
	return f
}

func (f *schedulingFields) addPodTerms(anti bool, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm,
	own map[string]string,
) {
	merged := func(t corev1.PodAffinityTerm) corev1.PodAffinityTerm {
		t.LabelSelector = mergeLabelKeys(t.LabelSelector, t.MatchLabelKeys, metav1.LabelSelectorOpIn, own)
		t.LabelSelector = mergeLabelKeys(t.LabelSelector, t.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, own)
		return t
	}
	for _, t := range required {
		f.PodTerms = append(f.PodTerms, podTermField{Term: merged(t), Anti: anti})
	}
	for _, t := range preferred {
		f.PodTerms = append(f.PodTerms, podTermField{merged(t.PodAffinityTerm), anti, true, t.Weight})
	}
}

// hostPorts lists the ports that containers and sidecars take on the node.
func hostPorts(spec *corev1.PodSpec) []hostPort {
	var ports []hostPort
	add := func(c *corev1.Container) {
		for _, p := range c.Ports {
			if spec.HostNetwork && p.HostPort == 0 {
				p.HostPort = p.ContainerPort
			}
			if p.HostPort > 0 {
				ports = append(ports, hostPort{cmp.Or(p.HostIP, anyIP), cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort})
			}
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if ptr.Deref(spec.InitContainers[i].RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			add(&spec.InitContainers[i])
		}
	}
	return slices.Clip(ports)
}
