package manifest

import (
	"cmp"
	"strconv"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// autoscaler is the range within which a HorizontalPodAutoscaler or a ScaledObject keeps a workload.
type autoscaler struct {
	target      objectKey
	least, most int
	// scalesFromZero is false for one that leaves a workload without replicas alone.
	scalesFromZero bool
}

// scaledObject has the fields of KEDA's ScaledObject that a plan needs.
type scaledObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ScaleTargetRef  autoscalingv1.CrossVersionObjectReference `json:"scaleTargetRef"`
		MinReplicaCount int32                                     `json:"minReplicaCount"`
		MaxReplicaCount *int32                                    `json:"maxReplicaCount"`
	} `json:"spec"`
}

// autoscalerOf returns nil for an object that is none.
func autoscalerOf(object metav1.Object) *autoscaler {
	of := func(ref autoscalingv1.CrossVersionObjectReference, least *int32, most int32) *autoscaler {
		target := keyOf(ref.APIVersion, cmp.Or(ref.Kind, "Deployment"), object.GetNamespace(), ref.Name)
		return &autoscaler{target: target, least: int(ptr.Deref(least, 1)), most: int(most)}
	}
	switch o := object.(type) {
	case *autoscalingv1.HorizontalPodAutoscaler:
		return of(o.Spec.ScaleTargetRef, o.Spec.MinReplicas, o.Spec.MaxReplicas)
	case *autoscalingv2.HorizontalPodAutoscaler:
		return of(autoscalingv1.CrossVersionObjectReference(o.Spec.ScaleTargetRef), o.Spec.MinReplicas, o.Spec.MaxReplicas)
	case *scaledObject:
		a := of(o.Spec.ScaleTargetRef, &o.Spec.MinReplicaCount, ptr.Deref(o.Spec.MaxReplicaCount, 100))
		if paused, err := strconv.ParseUint(o.Annotations["autoscaling.keda.sh/paused-replicas"], 10, 31); err == nil {
			a.least, a.most = int(paused), int(paused)
		}
		a.scalesFromZero = true
		return a
	}
	return nil
}

// bound keeps a workload's replicas within the range. Where in it they lie depends on load, which a plan cannot know.
func (a *autoscaler) bound(replicas int) int {
	if a == nil || replicas == 0 && !a.scalesFromZero {
		return replicas
	}
	return min(max(replicas, a.least), a.most)
}
