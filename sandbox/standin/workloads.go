package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/sandbox/store"
)

// create stores an object that a stand-in made from a template, which may be invalid.
func (s *Set) create(author string, object store.Object) {
	if err := s.Create(author, object); err != nil {
		klog.ErrorS(err, "The sandbox cannot create an object", "author", author)
	}
}

func controlledBy(owner store.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, store.ResourceOf(owner).GroupVersionKind())}
}

func podFrom(owner store.Object, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: owner.GetName() + "-", Namespace: owner.GetNamespace(), OwnerReferences: controlledBy(owner),
		Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
	}}
}

func active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !store.Finished(pod) }

// syncDeployment rolls pods over to the current template, within the surge and the unavailability allowed.
func (s *Set) syncDeployment(key store.Key) {
	deployment := store.Get[*appsv1.Deployment](s.Store, key.Namespace, key.Name)
	if deployment == nil || deployment.DeletionTimestamp != nil {
		return
	}
	current := s.currentReplicaSet(deployment)
	if current == nil {
		return
	}
	wanted := *deployment.Spec.Replicas
	limits := ptr.Deref(deployment.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	quarter := new(intstr.FromString("25%"))
	surge := scaled(cmp.Or(limits.MaxSurge, quarter), wanted, true)
	needed := wanted - scaled(cmp.Or(limits.MaxUnavailable, quarter), wanted, false) - current.Status.ReadyReplicas
	if deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		surge, needed = 0, 0
	}
	var old, total, ready int32
	for _, set := range store.Sorted(store.Dependents[*appsv1.ReplicaSet](s.Store, deployment.UID)) {
		total, ready = total+set.Status.Replicas, ready+set.Status.ReadyReplicas
		if set != current {
			kept := max(0, min(*set.Spec.Replicas, needed-old))
			s.scale(set, kept)
			old += kept
		}
	}
	s.scale(current, min(wanted, max(*current.Spec.Replicas, wanted+surge-old)))

	if status := deployment.Status; status.Replicas != total || status.ReadyReplicas != ready {
		deployment = store.Copy(deployment)
		deployment.Status = appsv1.DeploymentStatus{Replicas: total, ReadyReplicas: ready, AvailableReplicas: ready}
		s.Put(Deployments, deployment)
	}
}

// scaled resolves a number or a percentage. A malformed one is 0.
func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp)
	return int32(n)
}

func (s *Set) currentReplicaSet(deployment *appsv1.Deployment) *appsv1.ReplicaSet {
	text, _ := json.Marshal(deployment.Spec.Template) // An API type always encodes.
	hash := fmt.Sprintf("%08x", crc32.ChecksumIEEE(append(text, deployment.UID...)))
	name := deployment.Name + "-" + hash
	if store.Get[*appsv1.ReplicaSet](s.Store, deployment.Namespace, name) == nil {
		template := deployment.Spec.Template
		template.Labels = store.WithEntry(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
		s.create(Deployments, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: deployment.Namespace, Labels: template.Labels, OwnerReferences: controlledBy(deployment)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
		})
	}
	return store.Get[*appsv1.ReplicaSet](s.Store, deployment.Namespace, name)
}

func (s *Set) scale(set *appsv1.ReplicaSet, replicas int32) {
	if *set.Spec.Replicas != replicas {
		set = store.Copy(set)
		set.Spec.Replicas, set.Generation = &replicas, set.Generation+1
		s.Put(Deployments, set)
	}
}

func (s *Set) syncReplicaSet(key store.Key) {
	set := store.Get[*appsv1.ReplicaSet](s.Store, key.Namespace, key.Name)
	if set == nil || set.DeletionTimestamp != nil {
		return
	}
	var pods []*corev1.Pod
	var ready int32
	for pod := range store.Dependents[*corev1.Pod](s.Store, set.UID) {
		if active(pod) {
			pods, ready = append(pods, pod), ready+rank(store.Ready(pod))
		}
	}
	wanted := int(*set.Spec.Replicas)
	for range wanted - len(pods) {
		s.create(ReplicaSets, podFrom(set, &set.Spec.Template))
	}
	if len(pods) > wanted {
		slices.SortFunc(pods, mostValuedFirst)
		for _, pod := range pods[max(wanted, 0):] {
			s.Remove(ReplicaSets, pod, nil)
		}
	}
	if total := int32(len(pods)); set.Status.Replicas != total || set.Status.ReadyReplicas != ready {
		set = store.Copy(set)
		set.Status = appsv1.ReplicaSetStatus{Replicas: total, ReadyReplicas: ready, AvailableReplicas: ready}
		s.Put(ReplicaSets, set)
	}
}

func rank(yes bool) int32 {
	if yes {
		return 1
	}
	return 0
}

func mostValuedFirst(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(rank(b.Spec.NodeName != ""), rank(a.Spec.NodeName != "")),
		cmp.Compare(rank(store.Ready(b)), rank(store.Ready(a))),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// syncStatefulSet keeps one pod for each ordinal. It does not roll pods over to a new template.
func (s *Set) syncStatefulSet(key store.Key) {
	set := store.Get[*appsv1.StatefulSet](s.Store, key.Namespace, key.Name)
	if set == nil || set.DeletionTimestamp != nil {
		return
	}
	wanted := map[string]bool{}
	for i := range int(*set.Spec.Replicas) {
		name := set.Name + "-" + strconv.Itoa(i)
		wanted[name] = true
		pod := store.Get[*corev1.Pod](s.Store, set.Namespace, name)
		if pod == nil {
			s.createMember(set, name)
		} else if store.Finished(pod) {
			s.Remove(StatefulSets, pod, nil)
		}
		if set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && (pod == nil || !active(pod) || !store.Ready(pod)) {
			return
		}
	}
	for _, pod := range store.Sorted(store.Dependents[*corev1.Pod](s.Store, set.UID)) {
		if !wanted[pod.Name] {
			s.Remove(StatefulSets, pod, nil)
		}
	}
}

func (s *Set) createMember(set *appsv1.StatefulSet, name string) {
	pod := podFrom(set, &set.Spec.Template)
	pod.Name, pod.Labels = name, store.WithEntry(pod.Labels, appsv1.StatefulSetPodNameLabel, name)
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Name, claim.Namespace = template.Name+"-"+name, set.Namespace
		if store.Get[*corev1.PersistentVolumeClaim](s.Store, claim.Namespace, claim.Name) == nil {
			s.create(StatefulSets, claim)
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}})
	}
	s.create(StatefulSets, pod)
}
