package manifest

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/autoscalingv1beta1"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// applier does to a cluster what its control plane would do with the input.
type applier struct {
	*Manifests
	cluster *informers.Cluster
	// before is the cluster as it was.
	before *scheduler.Snapshot
	isDump bool

	storage         storage
	defaultPriority *schedulingv1.PriorityClass
	// limitRanges and quotas are keyed by namespace.
	limitRanges map[string][]*corev1.LimitRange
	quotas      map[string][]*corev1.ResourceQuota
	// warned holds the warnings that are given only once.
	warned map[string]bool
	// replacedPods are in both the input and the cluster.
	replacedPods map[objectKey]bool
	// existingPods are the pods of each workload, in the input or the cluster, that count as its replicas.
	existingPods map[objectKey][]metav1.Object
	// takenPrefixes holds the prefixes of numbered pod names that are taken.
	takenPrefixes map[objectKey]bool
}

func find[T metav1.Object](m *Manifests, id objectKey) (object T, ok bool) {
	if i, listed := m.index[id]; listed {
		object, ok = m.objects[i].object.(T)
	}
	return object, ok
}

func (m *Manifests) lists(kind, namespace, name string) bool {
	_, listed := m.index[objectKey{kind, namespace, name}]
	return listed
}

// ApplyTo makes a cluster, which may be empty, what it would be once the input is applied to it and no scheduler has
// found a node for the new pods. It may add warnings, and takes over the input's objects, so it is called once.
//
// Only an unexpanded variable gets a node class with a problem this far. That is excused if no account is to resolve it.
func (m *Manifests) ApplyTo(cluster *informers.Cluster, excuseClasses bool) {
	a := &applier{
		Manifests: m, cluster: cluster, before: cluster.Snapshot(), isDump: m.HasNodes(),
		limitRanges: map[string][]*corev1.LimitRange{}, quotas: map[string][]*corev1.ResourceQuota{}, warned: map[string]bool{},
		replacedPods: map[objectKey]bool{}, existingPods: map[objectKey][]metav1.Object{}, takenPrefixes: map[objectKey]bool{},
	}
	namespaces := sets.KeySet(a.before.Namespaces).Insert("")
	for _, obj := range m.objects {
		if !namespaces.Has(obj.namespace) && !m.lists("Namespace", "", obj.namespace) {
			namespaces.Insert(obj.namespace)
			a.applyNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: obj.namespace}})
		}
		a.reserveName(obj.objectKey)
		a.applyDeclared(obj, excuseClasses)
	}
	a.storage = m.storageOf(cluster.Snapshot())
	for _, pod := range podsOf(a.before) {
		a.noteLive(pod)
	}
	for _, obj := range m.objects {
		a.applyPods(obj)
	}
	a.applyBudgets()
}

func podsOf(snapshot *scheduler.Snapshot) []*scheduler.Pod {
	pods := slices.Clone(snapshot.Pending)
	for _, node := range snapshot.Nodes {
		pods = append(pods, node.Pods...)
	}
	return pods
}

// applyDeclared applies an object that depends on no other, and takes note of what pods and claims refer to.
func (a *applier) applyDeclared(obj fileObject, excuseClasses bool) {
	applyClass := func(meta metav1.ObjectMeta, class *api.NodeClass) {
		if excuseClasses {
			class.Problem = ""
		}
		a.cluster.Apply(&informers.Class{ObjectMeta: meta, Class: class})
	}
	switch o := obj.object.(type) {
	case *v1.NodePool:
		a.applyPool(obj, o.ObjectMeta, api.FromNodePool(o))
	case *v1alpha5.Provisioner:
		a.applyPool(obj, o.ObjectMeta, api.FromProvisioner(o))
	case *v1alpha1.NodeOverlay:
		a.cluster.Apply(&informers.NodeOverlay{ObjectMeta: o.ObjectMeta, Spec: api.FromNodeOverlay(o)})
	case *awsv1.EC2NodeClass:
		applyClass(o.ObjectMeta, api.FromEC2NodeClass(o))
	case *awsv1alpha1.AWSNodeTemplate:
		applyClass(o.ObjectMeta, api.FromAWSNodeTemplate(o))
	case *corev1.Namespace:
		a.applyNamespace(o)
	case *corev1.Node:
		if o.Status.Allocatable.Pods().IsZero() {
			a.warn(obj.errorf("takes no pods, since status.allocatable.pods is 0 or missing"))
		}
		a.cluster.Apply(o)
	case *corev1.PersistentVolume:
		// A volume's manifest lacks what the cluster has since filled in.
		if a.before.Volumes[o.Name] == nil {
			a.cluster.Apply(o)
		}
	case *corev1.LimitRange:
		a.limitRanges[obj.namespace] = append(a.limitRanges[obj.namespace], o)
	case *corev1.ResourceQuota:
		a.noteQuota(obj, o)
	case *schedulingv1.PriorityClass:
		if o.GlobalDefault && (a.defaultPriority == nil || o.Value < a.defaultPriority.Value) {
			a.defaultPriority = o
		}
	case *appsv1.Deployment:
		a.cluster.Apply(a.cluster.Parser().Deployment(o))
	case *appsv1.StatefulSet:
		a.cluster.Apply(a.cluster.Parser().StatefulSet(o))
	case *corev1.Pod, *createdPod:
		if owner := a.controllerOf(o); owner != (objectKey{}) && obj.isActivePod() {
			a.existingPods[owner] = append(a.existingPods[owner], o)
		}
	case *corev1.PodTemplate:
		a.cluster.Apply(a.cluster.ParseTemplate(o))
	case *schedulingv1beta1.PodGroup:
		a.cluster.Apply(informers.GangOf(o))
	case *autoscalingv1.ProvisioningRequest:
		if class := o.Spec.ProvisioningClassName; class != autoscalingv1.ClassAtomic && class != autoscalingv1.ClassCheck {
			a.warn(obj.errorf("is left out, since its class %q is neither %s nor %s", class, autoscalingv1.ClassAtomic, autoscalingv1.ClassCheck))
		}
		a.cluster.Apply(&informers.Request{ProvisioningRequest: *o})
	case *autoscalingv1beta1.CapacityBuffer:
		if strategy := o.Spec.ProvisioningStrategy; strategy != "" && strategy != autoscalingv1beta1.ActiveCapacity {
			a.warn(obj.errorf("is left out, since its strategy %q is not %s", strategy, autoscalingv1beta1.ActiveCapacity))
		}
		a.cluster.Apply(&informers.Buffer{CapacityBuffer: *o})
	case *resourcev1.ResourceClaim:
		// A claim's manifest lacks its allocation, and its spec cannot change.
		if a.before.Devices.Claims[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] == nil {
			a.cluster.Apply(o)
		}
	case *resourcev1.DeviceClass, *resourcev1.ResourceClaimTemplate, *resourcev1.ResourceSlice,
		*v1.NodeClaim, *storagev1.StorageClass, *storagev1.CSIDriver, *storagev1.CSINode, *storagev1.CSIStorageCapacity, *storagev1.VolumeAttachment:
		a.cluster.Apply(o)
	}
}

func (a *applier) applyPool(obj fileObject, meta metav1.ObjectMeta, pool *api.Pool) {
	if ref := pool.ClassRef; api.IsForeign(ref) {
		a.warn(obj.errorf("is left out, since its node class, a %q of %q, is another product's", ref.Kind, ref.Group))
	}
	a.cluster.Apply(&informers.Pool{ObjectMeta: meta, Spec: pool})
}

func (a *applier) applyNamespace(namespace *corev1.Namespace) {
	namespace.Labels = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	a.cluster.Apply(namespace)
}

func (a *applier) warnOnce(obj fileObject, format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !a.warned[message] {
		a.warned[message] = true
		a.warn(obj.errorf("%s", message))
	}
}

// applyPods applies pods, what makes them, and their claims.
func (a *applier) applyPods(obj fileObject) {
	switch o := obj.object.(type) {
	case *corev1.Pod:
		a.applyNewPod(obj, o)
	case *createdPod:
		a.applyCreatedPod(obj, o)
	case *appsv1.DaemonSet:
		// The daemon takes a cluster's DaemonSet as it is stored.
		if obj.isDumped() && a.isDump || a.admitTemplate(obj, o) {
			a.applyDaemonSet(a.cluster.Parser().DaemonSet(o))
		}
	case *corev1.PersistentVolumeClaim:
		a.applyVolumeClaim(obj, *o)
	default:
		if w, ok := workloadOf(o); ok {
			a.addReplicas(obj, w)
		} else if scaler := autoscalerOf(o); scaler != nil && obj.object.GetUID() == "" && !a.lists(scaler.target.kind, obj.namespace, scaler.target.name) {
			a.warn(obj.errorf("is left out of the plan, since %s is not in the input", scaler.target))
		}
	}
}

// applyDaemonSet deletes the cluster's pods of a DaemonSet whose requests change, as its rollout would.
func (a *applier) applyDaemonSet(set *scheduler.DaemonSet) {
	resized := slices.ContainsFunc(a.before.DaemonSets, func(live *scheduler.DaemonSet) bool {
		return live.Namespace == set.Namespace && live.Name == set.Name && !equality.Semantic.DeepEqual(live.Requests(), set.Requests())
	})
	if a.cluster.Apply(set); resized {
		for _, pod := range podsOf(a.before) {
			if set.Owns(pod) {
				a.cluster.ForgetPod(pod)
			}
		}
	}
}

func (a *applier) parse(pod *corev1.Pod) *scheduler.Pod { return parse(a.cluster.Parser(), pod) }

func (a *applier) applyNewPod(obj fileObject, pod *corev1.Pod) {
	assumeServing(pod)
	if a.admit(obj, pod) && (a.replacedPods[obj.objectKey] || a.chargeQuotas(obj, pod, 1) > 0) {
		a.applyEphemeralClaims(obj, pod.Name, pod.Spec.Volumes)
		a.cluster.Apply(a.parse(pod))
	}
}
