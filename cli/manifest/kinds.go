package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	hpav1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/api/v1alpha5"
)

// knownKind is a kind that is decoded into a type of its own.
type knownKind struct {
	version    schema.GroupVersion
	namespaced bool
	empty      func() metav1.Object
}

const namespaced, global = true, false

var kinds = map[string]knownKind{
	"Pod":                       {corev1.SchemeGroupVersion, namespaced, empty[corev1.Pod]},
	"PersistentVolumeClaim":     {corev1.SchemeGroupVersion, namespaced, empty[corev1.PersistentVolumeClaim]},
	"PersistentVolume":          {corev1.SchemeGroupVersion, global, empty[corev1.PersistentVolume]},
	"Node":                      {corev1.SchemeGroupVersion, global, empty[corev1.Node]},
	"Namespace":                 {corev1.SchemeGroupVersion, global, empty[corev1.Namespace]},
	"Deployment":                {appsv1.SchemeGroupVersion, namespaced, empty[appsv1.Deployment]},
	"ReplicaSet":                {appsv1.SchemeGroupVersion, namespaced, empty[appsv1.ReplicaSet]},
	"StatefulSet":               {appsv1.SchemeGroupVersion, namespaced, empty[appsv1.StatefulSet]},
	"DaemonSet":                 {appsv1.SchemeGroupVersion, namespaced, empty[appsv1.DaemonSet]},
	"Job":                       {batchv1.SchemeGroupVersion, namespaced, empty[batchv1.Job]},
	"CronJob":                   {batchv1.SchemeGroupVersion, namespaced, empty[batchv1.CronJob]},
	"ReplicationController":     {corev1.SchemeGroupVersion, namespaced, empty[corev1.ReplicationController]},
	"PodTemplate":               {corev1.SchemeGroupVersion, namespaced, empty[corev1.PodTemplate]},
	"LimitRange":                {corev1.SchemeGroupVersion, namespaced, empty[corev1.LimitRange]},
	"ResourceQuota":             {corev1.SchemeGroupVersion, namespaced, empty[corev1.ResourceQuota]},
	"RuntimeClass":              {nodev1.SchemeGroupVersion, global, empty[nodev1.RuntimeClass]},
	"HorizontalPodAutoscaler":   {autoscalingv2.SchemeGroupVersion, namespaced, empty[autoscalingv2.HorizontalPodAutoscaler]},
	"ScaledObject":              {schema.GroupVersion{Group: "keda.sh", Version: "v1alpha1"}, namespaced, empty[scaledObject]},
	"PodDisruptionBudget":       {policyv1.SchemeGroupVersion, namespaced, empty[policyv1.PodDisruptionBudget]},
	"PriorityClass":             {schedulingv1.SchemeGroupVersion, global, empty[schedulingv1.PriorityClass]},
	"StorageClass":              {storagev1.SchemeGroupVersion, global, empty[storagev1.StorageClass]},
	"CSIDriver":                 {storagev1.SchemeGroupVersion, global, empty[storagev1.CSIDriver]},
	"CSIStorageCapacity":        {storagev1.SchemeGroupVersion, namespaced, empty[storagev1.CSIStorageCapacity]},
	"CSINode":                   {storagev1.SchemeGroupVersion, global, empty[storagev1.CSINode]},
	"VolumeAttachment":          {storagev1.SchemeGroupVersion, global, empty[storagev1.VolumeAttachment]},
	"DeviceClass":               {resourcev1.SchemeGroupVersion, global, empty[resourcev1.DeviceClass]},
	"ResourceSlice":             {resourcev1.SchemeGroupVersion, global, empty[resourcev1.ResourceSlice]},
	"ResourceClaim":             {resourcev1.SchemeGroupVersion, namespaced, empty[resourcev1.ResourceClaim]},
	"ResourceClaimTemplate":     {resourcev1.SchemeGroupVersion, namespaced, empty[resourcev1.ResourceClaimTemplate]},
	api.KindPodGroup:            {schedulingv1beta1.SchemeGroupVersion, namespaced, empty[schedulingv1beta1.PodGroup]},
	api.KindProvisioningRequest: {autoscalingv1.GroupVersion, namespaced, empty[autoscalingv1.ProvisioningRequest]},
	api.KindCapacityBuffer:      {autoscalingv1beta1.GroupVersion, namespaced, empty[autoscalingv1beta1.CapacityBuffer]},
	api.KindNodePool:            {v1.GroupVersion, global, empty[v1.NodePool]},
	api.KindNodeClaim:           {v1.GroupVersion, global, empty[v1.NodeClaim]},
	api.KindNodeOverlay:         {v1alpha1.GroupVersion, global, empty[v1alpha1.NodeOverlay]},
	api.KindProvisioner:         {v1alpha5.GroupVersion, global, empty[v1alpha5.Provisioner]},
	api.KindEC2NodeClass:        {awsv1.GroupVersion, global, empty[awsv1.EC2NodeClass]},
	api.KindAWSNodeTemplate:     {awsv1alpha1.GroupVersion, global, empty[awsv1alpha1.AWSNodeTemplate]},
}

// alikeVersions are further versions of a kind that have the same fields.
var alikeVersions = map[string][]string{
	api.KindPodGroup:            {"scheduling.k8s.io/v1alpha2", "scheduling.k8s.io/v1alpha3"},
	api.KindProvisioningRequest: {"autoscaling.x-k8s.io/v1beta1"},
	api.KindCapacityBuffer:      {"autoscaling.x-k8s.io/v1alpha1"},
}

func empty[T any, P interface {
	*T
	metav1.Object
}]() metav1.Object {
	return P(new(T))
}

// keyOf adds the API group to a custom kind that has the name of a known one, as in Job.batch.volcano.sh.
func keyOf(apiVersion, kind, namespace, name string) objectKey {
	group, _, _ := strings.Cut(apiVersion, "/")
	if k, known := kinds[kind]; known && group != k.version.Group && strings.Contains(group, ".") {
		kind += "." + group
	}
	return objectKey{kind, namespace, name}
}

// lookUp tells a kind that Joiner has no type for, which gives false, from one that is mistyped.
func lookUp(meta metav1.TypeMeta) (knownKind, bool, error) {
	k, known := kinds[meta.Kind]
	switch {
	case meta.Kind == "":
		return k, false, errors.New("kind: is required")
	case meta.APIVersion == "":
		return k, false, errors.New("apiVersion: is required")
	case known && (meta.APIVersion == k.version.String() || slices.Contains(alikeVersions[meta.Kind], meta.APIVersion)):
		return k, true, nil
	case meta.Kind == "HorizontalPodAutoscaler" && meta.APIVersion == hpav1.SchemeGroupVersion.String():
		return knownKind{hpav1.SchemeGroupVersion, namespaced, empty[hpav1.HorizontalPodAutoscaler]}, true, nil
	}
	version, err := schema.ParseGroupVersion(meta.APIVersion)
	karpenter := version.Group == v1.GroupVersion.Group || version.Group == awsv1.GroupVersion.Group
	builtIn := !strings.Contains(version.Group, ".") || scheme.Scheme.IsGroupRegistered(version.Group)
	switch {
	case err != nil || strings.ContainsAny(meta.APIVersion+meta.Kind, "${ \n"):
		return k, false, fmt.Errorf("apiVersion %q and kind %q are not valid", meta.APIVersion, meta.Kind)
	case known && (builtIn || strings.HasPrefix(version.Group, "karpent")):
		return k, false, fmt.Errorf("apiVersion: a %s must be %s, not %s", meta.Kind, k.version, meta.APIVersion)
	case karpenter && meta.Kind != "Machine", complete(version) && !scheme.Scheme.Recognizes(meta.GroupVersionKind()):
		return k, false, fmt.Errorf("kind: %s has no kind %q", meta.APIVersion, meta.Kind)
	}
	return k, false, nil
}

// complete reports whether all kinds of a version are known, so that any other is a slip.
func complete(version schema.GroupVersion) bool {
	for _, k := range kinds {
		if k.version == version {
			return scheme.Scheme.IsVersionRegistered(version)
		}
	}
	return false
}
