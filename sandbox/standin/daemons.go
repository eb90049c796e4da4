package standin

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"joiner.dev/joiner/sandbox/store"
)

// annotationDaemonNode names the node that a DaemonSet's pod is for.
const annotationDaemonNode = "sandbox.joiner.dev/node"

var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeDiskPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodePIDPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// syncDaemons gives one node a pod of each DaemonSet that suits it. The scheduler binds them.
func (s *Set) syncDaemons(key store.Key) {
	node := store.Get[*corev1.Node](s.Store, "", key.Name)
	for _, set := range store.Sorted(store.All[*appsv1.DaemonSet](s.Store)) {
		spec, name := &set.Spec.Template.Spec, set.Name+"-"+key.Name
		matches := false
		if node != nil {
			matches, _ = nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node)
		}
		tolerations := slices.Concat(spec.Tolerations, daemonTolerations)
		switch pod := store.Get[*corev1.Pod](s.Store, set.Namespace, name); {
		case pod == nil && matches && set.DeletionTimestamp == nil && !hasUntoleratedTaint(node.Spec.Taints, tolerations):
			pod = podFrom(set, &set.Spec.Template)
			pod.Name, pod.Annotations = name, store.WithEntry(pod.Annotations, annotationDaemonNode, node.Name)
			pod.Spec.Tolerations = tolerations
			pin(pod, node.Name)
			s.create(DaemonSets, pod)
		case pod == nil || node == nil && pod.Spec.NodeName != "":
			// The pods of a missing node are the pod collector's.
		case !matches || store.Finished(pod):
			s.Remove(DaemonSets, pod, nil)
		}
	}
}

func pin(pod *corev1.Pod, node string) {
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}}
}
