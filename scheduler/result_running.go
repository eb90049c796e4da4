package scheduler

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sizing"
)

// Running returns the node as it will be once it is up, without its real and virtual pods. One pod stands for its DaemonSets.
func (n *PlannedNode) Running(name string) NodeInput {
	labels := n.InstanceType.NodeLabels(n.Offering)
	maps.Copy(labels, n.Labels)
	maps.Copy(labels, map[string]string{corev1.LabelHostname: name, api.LabelRegistered: "true", api.LabelInitialized: "true"})
	for alias, key := range api.LabelAliases {
		if value, ok := labels[key]; ok {
			labels[alias] = value
		}
	}
	daemons := &Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "daemonsets", Annotations: map[string]string{api.AnnotationDaemonSetPod: "true"}},
		NodeName:   name, Shape: &Shape{requests: toVector(n.Requests, maxAmount)}, meta: &podMeta{}, Ready: true,
	}
	for _, pod := range n.Pods {
		daemons.Shape.requests.add(&pod.Shape.requests, -1)
	}
	input := NodeInput{Pods: []*Pod{daemons}, Node: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: n.Pool.Annotations},
		Spec:       corev1.NodeSpec{Taints: n.Pool.Taints},
		Status: corev1.NodeStatus{
			Capacity: n.InstanceType.Capacity, Allocatable: n.InstanceType.Allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}}
	if len(n.Drivers) > 0 {
		input.Slices = expectedSlices(sizing.DevicesOf(n.InstanceType))
	}
	return input
}
