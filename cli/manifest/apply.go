package manifest

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	"joiner.dev/joiner/api/defaults"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// applier does to a cluster what its control plane would do with the input.
type applier struct {
	*Input
	cluster *informers.Cluster
	// before is the cluster as it was.
	before *scheduler.Snapshot

	defaultPriority int32
	defaultStorage  *string
	// unknownPriority holds the missing classes that have had their warning.
	unknownPriority map[string]bool
	// members are the pods of each workload, in the input or the cluster, that count as its replicas.
	members map[identity][]metav1.Object
	// numbered holds the prefixes of numbered pod names that are taken.
	numbered map[identity]bool
}

func find[T metav1.Object](in *Input, id identity) (object T, ok bool) {
	if i, listed := in.index[id]; listed {
		object, ok = in.entries[i].object.(T)
	}
	return object, ok
}

func (in *Input) lists(kind, namespace, name string) bool {
	_, listed := in.index[identity{kind, namespace, name}]
	return listed
}

// ApplyTo makes a cluster, which may be empty, what it would be once the input is applied to it and no scheduler has
// found a node for the new pods. It may add warnings, and takes over the input's objects, so it is called once.
//
// Only an unexpanded variable gets a node class with a problem this far. That is excused if no account is to resolve it.
func (in *Input) ApplyTo(cluster *informers.Cluster, excuseClasses bool) {
	a := &applier{
		Input: in, cluster: cluster, before: cluster.Snapshot(),
		unknownPriority: map[string]bool{}, members: map[identity][]metav1.Object{}, numbered: map[identity]bool{},
	}
	for _, class := range a.before.StorageClasses {
		a.noteStorageClass(class)
	}
	namespaces := sets.KeySet(a.before.Namespaces).Insert("")
	for _, e := range in.entries {
		if !namespaces.Has(e.namespace) && !in.lists("Namespace", "", e.namespace) {
			namespaces.Insert(e.namespace)
			a.applyNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.namespace}})
		}
		a.reserveName(e.identity)
		a.applyDeclared(e, excuseClasses)
	}
	for _, pod := range podsOf(a.before) {
		a.noteLive(pod)
	}
	for _, e := range in.entries {
		a.applyPods(e)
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
func (a *applier) applyDeclared(e entry, excuseClasses bool) {
	applyClass := func(meta metav1.ObjectMeta, class *api.NodeClass) {
		if excuseClasses {
			class.Problem = ""
		}
		a.cluster.Apply(&informers.Class{ObjectMeta: meta, Class: class})
	}
	switch o := e.object.(type) {
	case *v1.NodePool:
		a.applyPool(e, o.ObjectMeta, api.FromNodePool(o))
	case *v1alpha5.Provisioner:
		a.applyPool(e, o.ObjectMeta, api.FromProvisioner(o))
	case *awsv1.EC2NodeClass:
		applyClass(o.ObjectMeta, api.FromEC2NodeClass(o))
	case *awsv1alpha1.AWSNodeTemplate:
		applyClass(o.ObjectMeta, api.FromAWSNodeTemplate(o))
	case *corev1.Namespace:
		a.applyNamespace(o)
	case *corev1.Node:
		if o.Status.Allocatable.Pods().IsZero() {
			a.warn(e.errorf("takes no pods, since status.allocatable.pods is 0 or missing"))
		}
		a.cluster.Apply(o)
	case *corev1.PersistentVolume:
		// A volume's manifest lacks what the cluster has since filled in.
		if a.before.Volumes[o.Name] == nil {
			a.cluster.Apply(o)
		}
	case *storagev1.StorageClass:
		a.noteStorageClass(o)
		a.cluster.Apply(o)
	case *schedulingv1.PriorityClass:
		if o.GlobalDefault {
			a.defaultPriority = o.Value
		}
	case *appsv1.Deployment:
		a.cluster.Apply(scheduler.ParseDeployment(o))
	case *appsv1.StatefulSet:
		a.cluster.Apply(scheduler.ParseStatefulSet(o))
	case *corev1.Pod:
		if owner := a.controllerOf(o); owner != (identity{}) && active(o) {
			a.members[owner] = append(a.members[owner], o)
		}
	case *v1.NodeClaim, *storagev1.CSIDriver, *storagev1.CSINode, *storagev1.CSIStorageCapacity, *storagev1.VolumeAttachment:
		a.cluster.Apply(o)
	}
}

func (a *applier) applyPool(e entry, meta metav1.ObjectMeta, pool *api.Pool) {
	if ref := pool.ClassRef; api.IsForeign(ref) {
		a.warn(e.errorf("is left out, since its node class, a %q of %q, is another product's", ref.Kind, ref.Group))
	}
	a.cluster.Apply(&informers.Pool{ObjectMeta: meta, Spec: pool})
}

func (a *applier) applyNamespace(namespace *corev1.Namespace) {
	namespace.Labels = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	a.cluster.Apply(namespace)
}

func (a *applier) noteStorageClass(class *storagev1.StorageClass) {
	if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
		a.defaultStorage = &class.Name
	}
}

// applyPods applies pods, what makes them, and their claims.
func (a *applier) applyPods(e entry) {
	switch o := e.object.(type) {
	case *corev1.Pod:
		a.admit(e, o)
		a.cluster.Apply(a.parse(o))
	case *appsv1.DaemonSet:
		a.cluster.Apply(a.cluster.Parser().DaemonSet(o))
	case *corev1.PersistentVolumeClaim:
		a.applyVolumeClaim(*o)
	default:
		if w, ok := workloadOf(o); ok {
			a.addReplicas(e, w)
		}
	}
}

// parse marks a pod without a node as its scheduler would on finding none. Where there is one, the plan finds it too.
func (a *applier) parse(pod *corev1.Pod) *scheduler.Pod {
	parsed := a.cluster.Parser().Pod(pod)
	parsed.Unschedulable = parsed.NodeName == ""
	return parsed
}

var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

// admit gives a pod what the API server would. One that has a UID has been there already.
func (a *applier) admit(e entry, pod *corev1.Pod) {
	if pod.UID == "" {
		defaults.Pod(pod)
	}
	// Nobody writes conditions by hand, and a pod that is put on a node is meant to serve.
	if pod.Spec.NodeName != "" && len(pod.Status.Conditions) == 0 && cmp.Or(pod.Status.Phase, corev1.PodRunning) == corev1.PodRunning {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	if pod.Spec.Priority != nil {
		return
	}
	name := pod.Spec.PriorityClassName
	priority, known := systemPriorities[name]
	if class, ok := find[*schedulingv1.PriorityClass](a.Input, identity{kind: "PriorityClass", name: name}); ok {
		priority = class.Value
	} else if name == "" {
		priority = a.defaultPriority
	} else if !known && !a.unknownPriority[name] {
		a.unknownPriority[name] = true
		a.warn(e.errorf("the PriorityClass %q is not in the input, and counts as 0", name))
	}
	pod.Spec.Priority = &priority
}

func (a *applier) applyVolumeClaim(claim corev1.PersistentVolumeClaim) {
	if a.before.VolumeClaims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] != nil {
		return
	}
	claim.Spec.StorageClassName = cmp.Or(claim.Spec.StorageClassName, a.defaultStorage)
	pv, listed := find[*corev1.PersistentVolume](a.Input, identity{kind: "PersistentVolume", name: claim.Spec.VolumeName})
	if listed {
		pv.Status.Phase = corev1.VolumeBound
	}
	if listed || a.before.Volumes[claim.Spec.VolumeName] != nil {
		// A cluster binds such a claim by itself, and nobody writes this annotation by hand.
		claim.Annotations = labels.Merge(claim.Annotations, labels.Set{volume.AnnBindCompleted: "yes"})
	}
	a.cluster.Apply(&claim)
}
