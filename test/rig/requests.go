package rig

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api/autoscalingv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/sandbox"
)

// PodTemplate returns an app's PodTemplate, after some changes to its pod.
func PodTemplate(app, cpu string, changes ...func(*corev1.PodTemplateSpec)) *corev1.PodTemplate {
	return &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: "default"}, Template: changed(Template(app, cpu), changes)}
}

// Request returns a ProvisioningRequest that may buy nodes for some pods of a PodTemplate.
func Request(name, template string, count int32) *autoscalingv1.ProvisioningRequest {
	return &autoscalingv1.ProvisioningRequest{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}, Spec: autoscalingv1.ProvisioningRequestSpec{
		ProvisioningClassName: autoscalingv1.ClassAtomic,
		PodSets:               []autoscalingv1.PodSet{{PodTemplateRef: autoscalingv1.Reference{Name: template}, Count: count}},
	}}
}

// RequestCondition returns one of a request's conditions, or the zero one.
func (r *Rig) RequestCondition(name, kind string) v1.Condition {
	if c := v1.FindCondition(sandbox.Get[*autoscalingv1.ProvisioningRequest](r.Cluster, "default", name).Status.Conditions, kind); c != nil {
		return *c
	}
	return v1.Condition{}
}

// RequestIs reports whether one of a request's conditions is true.
func (r *Rig) RequestIs(name, kind string) bool {
	return r.RequestCondition(name, kind).Status == metav1.ConditionTrue
}
