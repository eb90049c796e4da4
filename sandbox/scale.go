package sandbox

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"joiner.dev/joiner/sandbox/store"
)

// scale reads or updates a Deployment's scale.
func (x *exchange) scale(s *store.Store) (runtime.Object, error) {
	object, err := s.Current(x.resource, x.key(), "", "")
	if err != nil {
		return nil, err
	}
	if x.Verb == "update" {
		var wanted autoscalingv1.Scale
		if err := x.decodeNamed(x.Body, &wanted); err != nil {
			return nil, err
		}
		next := object.(*appsv1.Deployment).DeepCopy()
		next.ResourceVersion, next.Spec.Replicas = wanted.ResourceVersion, &wanted.Spec.Replicas
		if object, err = s.Update(x.client.name, next, store.AllButStatus); err != nil {
			return nil, err
		}
	}
	d := object.(*appsv1.Deployment)
	return &autoscalingv1.Scale{
		TypeMeta:   metav1.TypeMeta{APIVersion: autoscalingv1.SchemeGroupVersion.String(), Kind: "Scale"},
		ObjectMeta: metav1.ObjectMeta{Name: d.Name, Namespace: d.Namespace, UID: d.UID, ResourceVersion: d.ResourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: *d.Spec.Replicas}, Status: autoscalingv1.ScaleStatus{Replicas: d.Status.Replicas},
	}, nil
}
