package scheduler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
)

// WorkloadKey names what a pod is a replica of, as "namespace/kind/name": its Deployment, or else its controller.
type WorkloadKey string

// NewWorkloadKey returns the key of a controller.
func NewWorkloadKey(namespace, kind, name string) WorkloadKey {
	return WorkloadKey(namespace + "/" + kind + "/" + name)
}

// Readable gives the key as "Deployment shop/web", or "" for none.
func (k WorkloadKey) Readable() string {
	if parts := strings.SplitN(string(k), "/", 3); len(parts) == 3 {
		return parts[1] + " " + parts[0] + "/" + parts[2]
	}
	return ""
}

// Workload is a Deployment or a StatefulSet, reduced to what decides how its pods are moved.
type Workload struct {
	metav1.ObjectMeta
	WorkloadSpec
	// Template is the pod that it makes, if a Parser has read it.
	Template *Pod
}

// WorkloadSpec is the part of a Workload that only an edit changes.
type WorkloadSpec struct {
	Key      WorkloadKey
	Replicas int
	// MinReady is how long a pod must have been Ready to count as available.
	MinReady time.Duration
	// Ordered is set for a StatefulSet that makes no pod while an earlier one is not Ready.
	Ordered bool
	// deployment is set for a Deployment, and maxSurge if its rollouts may run more pods than Replicas.
	deployment, maxSurge bool
}

// ParseDeployment reduces a Deployment.
func ParseDeployment(d *appsv1.Deployment) *Workload {
	w := newWorkload("Deployment", &d.ObjectMeta, d.Spec.Replicas, d.Spec.MinReadySeconds)
	surge := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}).MaxSurge
	extra, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(surge, intstr.FromString("25%")), 1, true)
	w.deployment = true
	w.maxSurge = extra > 0 && d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType && d.Annotations[api.AnnotationSurge] != "false"
	return w
}

// ParseStatefulSet reduces a StatefulSet.
func ParseStatefulSet(s *appsv1.StatefulSet) *Workload {
	w := newWorkload("StatefulSet", &s.ObjectMeta, s.Spec.Replicas, s.Spec.MinReadySeconds)
	w.Ordered = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	return w
}

// Deployment reduces a Deployment, and keeps its template.
func (p *Parser) Deployment(d *appsv1.Deployment) *Workload {
	w := ParseDeployment(d)
	w.Template = p.Template(&d.ObjectMeta, &d.Spec.Template)
	return w
}

// StatefulSet reduces a StatefulSet, and keeps its template.
func (p *Parser) StatefulSet(s *appsv1.StatefulSet) *Workload {
	w := ParseStatefulSet(s)
	w.Template = p.Template(&s.ObjectMeta, &s.Spec.Template)
	return w
}

func newWorkload(kind string, meta *metav1.ObjectMeta, replicas *int32, minReadySeconds int32) *Workload {
	w := &Workload{
		ObjectMeta:   metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion},
		WorkloadSpec: WorkloadSpec{Key: NewWorkloadKey(meta.Namespace, kind, meta.Name), MinReady: time.Duration(minReadySeconds) * time.Second},
	}
	if meta.DeletionTimestamp == nil {
		w.Replicas = int(ptr.Deref(replicas, 1))
	}
	return w
}

// controllerOf returns a pod's controller, or the ReplicaSet that it was released from, or nil.
func controllerOf(pod *corev1.Pod) *metav1.OwnerReference {
	controller := metav1.GetControllerOfNoCopy(pod)
	if _, released := pod.Labels[api.LabelReleased]; released && controller == nil {
		if i := slices.IndexFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "ReplicaSet" }); i >= 0 {
			return &pod.OwnerReferences[i]
		}
	}
	return controller
}

func workloadKeyOf(pod *corev1.Pod, owner *metav1.OwnerReference) WorkloadKey {
	hash := cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[api.LabelReleased])
	if name, found := strings.CutSuffix(owner.Name, "-"+hash); found && owner.Kind == "ReplicaSet" {
		return NewWorkloadKey(pod.Namespace, "Deployment", name)
	}
	return NewWorkloadKey(pod.Namespace, owner.Kind, owner.Name)
}

// Workload returns what the pod is a replica of, or "" if it has no controller.
func (p *Pod) Workload() WorkloadKey { return p.meta.workload }

// Released reports whether the pod has left its ReplicaSet, and only serves until its successor is Ready.
func (p *Pod) Released() bool {
	_, released := p.Labels[api.LabelReleased]
	return released && (len(p.OwnerReferences) == 0 || !ptr.Deref(p.OwnerReferences[0].Controller, false))
}

// CanSurge reports whether a Deployment's pod may keep running while its successor starts on another node.
func (s *Snapshot) CanSurge(pod *Pod) bool {
	w, wish := s.Workloads[pod.Workload()], pod.Annotations[api.AnnotationSurge]
	if w == nil || !w.deployment || w.Replicas == 0 || wish == "false" || !w.maxSurge && wish != "true" || pod.hasDisk || s.holdsSharedDevices(pod) {
		return false
	}
	return !slices.ContainsFunc(pod.namedClaims(), func(name string) bool {
		claim := s.VolumeClaims[types.NamespacedName{Namespace: pod.Namespace, Name: name}]
		return claim == nil || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
	})
}

// Surges reports whether a pod is a single replica that a move keeps running until its successor is Ready.
func (s *Snapshot) Surges(pod *Pod) bool { return pod.Ready && s.surgesIfReady(pod) }

func (s *Snapshot) surgesIfReady(pod *Pod) bool {
	return s.CanSurge(pod) && s.Workloads[pod.Workload()].Replicas == 1
}

func isDisk(v *corev1.VolumeSource) bool {
	return v.AWSElasticBlockStore != nil || v.ISCSI != nil || v.FC != nil || v.RBD != nil
}

// WorkloadOrSelf takes a pod without a controller for a workload of its own.
func (p *Pod) WorkloadOrSelf() WorkloadKey {
	if key := p.Workload(); key != "" {
		return key
	}
	return NewWorkloadKey(p.Namespace, "Pod", p.Name)
}
