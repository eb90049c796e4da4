package store

import (
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/api/v1alpha5"
)

// Object is a pointer to an API type.
type Object interface {
	metav1.Object
	runtime.Object
}

// Resource is one kind of object that the store holds.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Custom is whether a CRD defines it.
	Custom bool
	goType reflect.Type
}

// Resources lists all that the store holds.
var Resources = []*Resource{
	namespaced[corev1.Pod](corev1.SchemeGroupVersion, "pods"),
	namespaced[corev1.Event](corev1.SchemeGroupVersion, "events"),
	namespaced[corev1.ConfigMap](corev1.SchemeGroupVersion, "configmaps"),
	namespaced[corev1.PersistentVolumeClaim](corev1.SchemeGroupVersion, "persistentvolumeclaims"),
	namespaced[coordinationv1.Lease](coordinationv1.SchemeGroupVersion, "leases"),
	namespaced[appsv1.DaemonSet](appsv1.SchemeGroupVersion, "daemonsets"),
	namespaced[appsv1.Deployment](appsv1.SchemeGroupVersion, "deployments"),
	namespaced[appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "replicasets"),
	namespaced[appsv1.StatefulSet](appsv1.SchemeGroupVersion, "statefulsets"),
	namespaced[policyv1.PodDisruptionBudget](policyv1.SchemeGroupVersion, "poddisruptionbudgets"),
	global[corev1.Node](corev1.SchemeGroupVersion, "nodes"),
	global[corev1.Namespace](corev1.SchemeGroupVersion, "namespaces"),
	global[corev1.PersistentVolume](corev1.SchemeGroupVersion, "persistentvolumes"),
	global[schedulingv1.PriorityClass](schedulingv1.SchemeGroupVersion, "priorityclasses"),
	global[storagev1.StorageClass](storagev1.SchemeGroupVersion, "storageclasses"),
	namespaced[storagev1.CSIStorageCapacity](storagev1.SchemeGroupVersion, "csistoragecapacities"),
	global[storagev1.CSIDriver](storagev1.SchemeGroupVersion, "csidrivers"),
	global[storagev1.CSINode](storagev1.SchemeGroupVersion, "csinodes"),
	global[storagev1.VolumeAttachment](storagev1.SchemeGroupVersion, "volumeattachments"),
	namespaced[corev1.PodTemplate](corev1.SchemeGroupVersion, "podtemplates"),
	namespaced[schedulingv1beta1.PodGroup](schedulingv1beta1.SchemeGroupVersion, "podgroups"),
	global[resourcev1.DeviceClass](resourcev1.SchemeGroupVersion, "deviceclasses"),
	global[resourcev1.ResourceSlice](resourcev1.SchemeGroupVersion, "resourceslices"),
	namespaced[resourcev1.ResourceClaim](resourcev1.SchemeGroupVersion, "resourceclaims"),
	namespaced[resourcev1.ResourceClaimTemplate](resourcev1.SchemeGroupVersion, "resourceclaimtemplates"),
	custom[autoscalingv1.ProvisioningRequest](), custom[autoscalingv1beta1.CapacityBuffer](),
	custom[v1.NodeClaim](), custom[v1.NodePool](), custom[v1alpha1.NodeOverlay](), custom[v1alpha5.Provisioner](),
	custom[awsv1.EC2NodeClass](), custom[awsv1alpha1.AWSNodeTemplate](),
}

func global[T any](version schema.GroupVersion, plural string) *Resource {
	goType := reflect.TypeFor[T]()
	return &Resource{GroupVersionResource: version.WithResource(plural), Kind: goType.Name(), goType: goType}
}

func namespaced[T any](version schema.GroupVersion, plural string) *Resource {
	r := global[T](version, plural)
	r.Namespaced = true
	return r
}

func custom[T any]() *Resource {
	goType := reflect.TypeFor[T]()
	resource := api.Resources[goType.Name()]
	return &Resource{GroupVersionResource: resource, Kind: goType.Name(), Namespaced: resource.Group == autoscalingv1.GroupVersion.Group, Custom: true, goType: goType}
}

var byType = func() map[reflect.Type]*Resource {
	resources := map[reflect.Type]*Resource{}
	for _, r := range Resources {
		resources[reflect.PointerTo(r.goType)] = r
	}
	return resources
}()

// ResourceOf returns the resource of an object, which may be a nil pointer.
func ResourceOf(object Object) *Resource {
	r, ok := byType[reflect.TypeOf(object)]
	if !ok {
		panic(fmt.Sprintf("the sandbox does not hold %T", object))
	}
	return r
}

// GroupVersionKind returns what the resource's objects call themselves.
func (r *Resource) GroupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(r.Kind)
}

// New returns an empty object.
func (r *Resource) New() Object {
	object := reflect.New(r.goType).Interface().(Object)
	object.GetObjectKind().SetGroupVersionKind(r.GroupVersionKind())
	return object
}

// HasStatus reports whether the resource has a status subresource.
func (r *Resource) HasStatus() bool {
	_, ok := r.goType.FieldByName("Status")
	return ok
}

// Copy returns a shallow copy of an object. What it points to is still shared.
func Copy[T Object](object T) T {
	original := reflect.ValueOf(object).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	return copied.Interface().(T)
}

// part returns an object's Spec or Status, or the zero Value.
func part(object Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

// CopyStatus gives one object the status of another, if their kind has one.
func CopyStatus(to, from Object) {
	if status := part(to, "Status"); status.IsValid() {
		status.Set(part(from, "Status"))
	}
}
