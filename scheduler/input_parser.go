package scheduler

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/defaults"
	"joiner.dev/joiner/scheduler/internal/intern"
)

// Parser turns API objects into the planner's. It is safe for concurrent use, and remembers a shape
// only while a pod has it. Its results point into its arguments, which must not change afterwards.
type Parser struct {
	defaultSpread []corev1.TopologySpreadConstraint

	shapes intern.Table[Shape]
	metas  intern.Table[podMeta]
	specs  intern.Table[corev1.PodSpec]
}

// NewParser returns an empty Parser.
func NewParser() *Parser { return &Parser{} }

// Pod parses a pod.
func (p *Parser) Pod(pod *corev1.Pod) *Pod {
	meta := p.meta(pod)
	parsed := &Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, Namespace: meta.namespace, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			Labels: meta.labels, Annotations: meta.annotations, OwnerReferences: meta.owners,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
			DeletionGracePeriodSeconds: pod.DeletionGracePeriodSeconds,
		},
		NodeName: pod.Spec.NodeName, NominatedNodeName: pod.Status.NominatedNodeName, Phase: pod.Status.Phase,
		Priority: ptr.Deref(pod.Spec.Priority, 0), GracePeriod: gracePeriod(&pod.Spec),
		gated: len(pod.Spec.SchedulingGates) > 0, meta: meta, ReadyChanged: pod.CreationTimestamp.Time,
	}
	parsed.ForFargate = pod.Spec.SchedulerName == "fargate-scheduler"
	if start := pod.Status.StartTime; !start.IsZero() {
		parsed.started = start.Unix()
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			parsed.Ready, parsed.ReadyChanged = c.Status == corev1.ConditionTrue, cmp.Or(c.LastTransitionTime.Time, parsed.ReadyChanged)
		}
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			parsed.Unschedulable, parsed.refusal = true, unique.Make(c.Message)
		}
	}
	for i := range pod.Spec.Volumes {
		if claim := pod.Spec.Volumes[i].PersistentVolumeClaim; claim != nil {
			parsed.Claims = append(parsed.Claims, claim.ClaimName)
		}
		parsed.hasDisk = parsed.hasDisk || isDisk(&pod.Spec.Volumes[i].VolumeSource)
	}
	p.setShape(parsed, pod)
	parsed.Claims = withEphemeral(parsed.Claims, parsed)
	return parsed
}

func gracePeriod(spec *corev1.PodSpec) time.Duration {
	const longest = 1 << 32 // seconds that a Duration holds with room to spare
	seconds := ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return time.Duration(max(0, min(seconds, longest))) * time.Second
}

func (p *Parser) setShape(parsed *Pod, pod *corev1.Pod) {
	f := schedulingFieldsOf(pod)
	if parsed.IsDaemon() {
		parsed.daemonNode, parsed.resources = pinnedNode(pod), p.resources(&pod.Spec)
		f.NodeAffinity = nil // It names the pod's node, which would give each pod a shape of its own.
	}
	text, err := json.Marshal(f)
	if err != nil {
		panic(fmt.Sprintf("encoding a pod's scheduling fields: %v", err))
	}
	wanted := podRequests(pod, false)
	held := wanted
	if pod.Spec.NodeName != "" && (len(pod.Status.ContainerStatuses) > 0 || pod.Status.Resources != nil) {
		held = podRequests(pod, true)
	}
	id := f.appendUnhashed(held.appendTo(text)).Digest()
	parsed.Shape = p.shapes.Get(id, func() *Shape { return newShape(f, held, id) })
	parsed.Shape = p.withDefaultSpread(parsed, f)

	slot := wanted.appendTo(text).Strings(parsed.Claims...)
	for _, owner := range parsed.OwnerReferences {
		slot = slot.Strings(owner.Kind, owner.Name)
	}
	sum := slot.Digest()
	parsed.slot = slotKey(binary.BigEndian.Uint64(sum[:])>>4 | 1)
}

func podRequests(pod *corev1.Pod, withStatus bool) resourceVector {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: withStatus, InPlacePodLevelResourcesVerticalScalingEnabled: withStatus,
	})
	requests := toVector(list, maxAmount)
	requests.common[podCount] = 1
	return requests
}

func (p *Parser) meta(pod *corev1.Pod) *podMeta {
	var annotations map[string]string
	for key, value := range pod.Annotations {
		if keepsAnnotation(key) {
			if annotations == nil {
				annotations = map[string]string{}
			}
			annotations[key] = value
		}
	}
	key := make(intern.Key, 0, 512).Strings(pod.Namespace).Map(pod.Labels).Map(annotations)
	owner := controllerOf(pod)
	if owner != nil {
		key = key.Strings(owner.APIVersion, owner.Kind, owner.Name, string(owner.UID))
	}
	var group string
	if pod.Spec.SchedulingGroup != nil {
		group = ptr.Deref(pod.Spec.SchedulingGroup.PodGroupName, "")
		key = key.Strings(group)
	}
	return p.metas.Get(key.Digest(), func() *podMeta {
		meta := &podMeta{namespace: pod.Namespace, labels: pod.Labels, annotations: annotations, podGroup: group}
		if owner != nil {
			meta.owners, meta.workload = []metav1.OwnerReference{*owner}, workloadKeyOf(pod, owner)
		}
		meta.bits = meta.labelBits()
		return meta
	})
}

func keepsAnnotation(key string) bool {
	switch key {
	case api.AnnotationDoNotDisrupt, api.AnnotationDoNotEvict, api.AnnotationDoNotConsolidate, api.AnnotationSafeToEvict,
		api.AnnotationScaleDownDisabled, api.AnnotationDaemonSetPod, corev1.PodDeletionCost, corev1.MirrorPodAnnotationKey,
		autoscalingv1.AnnotationConsume, autoscalingv1.AnnotationConsumeLegacy:
		return true
	}
	return strings.HasPrefix(key, "joiner.dev/")
}

// DaemonSet parses a DaemonSet, giving its template what its pods get when they are created.
func (p *Parser) DaemonSet(set *appsv1.DaemonSet) *DaemonSet {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: set.Name, Namespace: set.Namespace, Labels: set.Spec.Template.Labels},
		Spec:       *set.Spec.Template.Spec.DeepCopy(),
	}
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations,
				corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	defaults.Pod(pod)
	parsed := p.Pod(pod)
	parsed.resources = p.resources(&pod.Spec)
	return &DaemonSet{
		ObjectMeta: metav1.ObjectMeta{
			Name: set.Name, Namespace: set.Namespace, UID: set.UID, ResourceVersion: set.ResourceVersion,
			Generation: set.Generation, CreationTimestamp: set.CreationTimestamp, DeletionTimestamp: set.DeletionTimestamp,
		},
		pod: parsed, templateGeneration: set.Annotations[appsv1.DeprecatedTemplateGeneration],
	}
}

// resources reduces a spec to what its requests are summed from.
func (p *Parser) resources(spec *corev1.PodSpec) *corev1.PodSpec {
	var key intern.Key
	note := func(name string, list corev1.ResourceList) {
		key = new(toVector(list, maxAmount)).appendTo(key.Strings(name))
	}
	reduce := func(containers []corev1.Container) (reduced []corev1.Container) {
		key = key.Int(int64(len(containers)))
		for i := range containers {
			c := &containers[i]
			note(c.Name+"/"+string(ptr.Deref(c.RestartPolicy, "")), c.Resources.Requests)
			reduced = append(reduced, corev1.Container{
				Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests},
			})
		}
		return reduced
	}
	reduced := &corev1.PodSpec{
		InitContainers: reduce(spec.InitContainers), Containers: reduce(spec.Containers), Overhead: spec.Overhead, Resources: spec.Resources,
	}
	note("overhead", spec.Overhead)
	if spec.Resources != nil {
		note("pod", spec.Resources.Requests)
	}
	return p.specs.Get(key.Digest(), func() *corev1.PodSpec { return reduced })
}
