package standin

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/klog/v2"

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

// scaled resolves a number or a percentage. A malformed one is 0.
func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp)
	return int32(n)
}

func oneIf(yes bool) int32 {
	if yes {
		return 1
	}
	return 0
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
			s.createStatefulPod(set, name)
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

func (s *Set) createStatefulPod(set *appsv1.StatefulSet, name string) {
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
