package manifest

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	"joiner.dev/joiner/api/defaults"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/scheduler"
)

// builder turns an input into a snapshot.
type builder struct {
	*Input
	snapshot *scheduler.Snapshot
	parser   *scheduler.Parser
	// live is the cluster that the input is laid over, if any, and dropped its pods that the input replaces.
	live    *scheduler.Snapshot
	dropped map[*scheduler.Pod]bool

	defaultPriority int32
	defaultStorage  *string
	// unknownPriority holds the missing classes that have had their warning.
	unknownPriority map[string]bool
	// members are the listed pods of each workload that count as its replicas.
	members map[identity][]metav1.Object
	// numbered holds the prefixes of numbered pod names that are taken.
	numbered    map[identity]bool
	bound       map[string][]*scheduler.Pod
	attachments map[string][]*storagev1.VolumeAttachment
}

func find[T metav1.Object](in *Input, id identity) (object T, ok bool) {
	if i, listed := in.index[id]; listed {
		object, ok = in.entries[i].object.(T)
	}
	return object, ok
}

func newBuilder(in *Input, parser *scheduler.Parser) *builder {
	return &builder{
		Input: in, parser: parser, dropped: map[*scheduler.Pod]bool{}, unknownPriority: map[string]bool{}, members: map[identity][]metav1.Object{},
		numbered: map[identity]bool{}, bound: map[string][]*scheduler.Pod{}, attachments: map[string][]*storagev1.VolumeAttachment{},
		snapshot: &scheduler.Snapshot{
			Namespaces: map[string]labels.Set{}, VolumeClaims: map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
			Volumes: map[string]*corev1.PersistentVolume{}, StorageClasses: map[string]*storagev1.StorageClass{},
			CSIDrivers: map[string]*storagev1.CSIDriver{},
			Workloads:  map[scheduler.WorkloadKey]*scheduler.Workload{},
		},
	}
}

// Snapshot returns the cluster that the input describes. It may add warnings, and takes over the
// input's objects, so it is called once.
func (in *Input) Snapshot(offered *catalog.Catalog) *scheduler.Snapshot {
	b := newBuilder(in, scheduler.NewParser())
	b.parser.SetDefaultSpread(in.Planner.DefaultSpread)
	for _, e := range in.entries {
		b.addSetting(e)
		switch o := e.object.(type) {
		case *v1.NodePool:
			b.addPool(e, in.Planner.Admit(api.FromNodePool(o)), offered)
		case *v1alpha5.Provisioner:
			b.addPool(e, api.FromProvisioner(o), offered)
		}
	}
	for _, e := range in.entries {
		b.addDemand(e)
	}
	b.addNodes()
	b.countBudgets()
	return b.snapshot
}

// addSetting takes in what pods and claims refer to.
func (b *builder) addSetting(e entry) {
	b.reserveName(e.identity)
	if e.namespace != "" && b.snapshot.Namespaces[e.namespace] == nil {
		b.snapshot.Namespaces[e.namespace] = labels.Set{corev1.LabelMetadataName: e.namespace}
	}
	switch o := e.object.(type) {
	case *corev1.Namespace:
		b.snapshot.Namespaces[o.Name] = labels.Merge(o.Labels, labels.Set{corev1.LabelMetadataName: o.Name})
	case *corev1.PersistentVolume:
		b.snapshot.Volumes[o.Name] = o
	case *storagev1.StorageClass:
		b.addStorageClass(o)
	case *storagev1.CSIDriver:
		b.snapshot.CSIDrivers[o.Name] = o
	case *storagev1.CSIStorageCapacity:
		b.snapshot.StorageCapacities = append(b.snapshot.StorageCapacities, o)
	case *storagev1.VolumeAttachment:
		b.attachments[o.Spec.NodeName] = append(b.attachments[o.Spec.NodeName], o)
	case *schedulingv1.PriorityClass:
		if o.GlobalDefault {
			b.defaultPriority = o.Value
		}
	case *policyv1.PodDisruptionBudget:
		b.snapshot.Budgets = append(b.snapshot.Budgets, o)
	case *appsv1.Deployment:
		b.addWorkload(scheduler.ParseDeployment(o))
	case *appsv1.StatefulSet:
		b.addWorkload(scheduler.ParseStatefulSet(o))
	case *corev1.Pod:
		if owner := b.controllerOf(o); owner != (identity{}) && active(o) {
			b.members[owner] = append(b.members[owner], o)
		}
	}
}

func (b *builder) addWorkload(workload *scheduler.Workload) {
	b.snapshot.Workloads[workload.Key] = workload
}

func (b *builder) addStorageClass(class *storagev1.StorageClass) {
	b.snapshot.StorageClasses[class.Name] = class
	if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
		b.defaultStorage = &class.Name
	}
}

func (b *builder) addPool(e entry, pool *api.Pool, offered *catalog.Catalog) {
	ref := pool.ClassRef
	if api.IsForeign(ref) {
		b.warn(e.errorf("is left out, since its node class, a %q of %q, is another product's", ref.Kind, ref.Group))
		return
	}
	switch class, _ := find[metav1.Object](b.Input, identity{kind: ref.Kind, name: ref.Name}); class := class.(type) {
	case *awsv1.EC2NodeClass:
		pool = pool.WithClass(api.FromEC2NodeClass(class))
	case *awsv1alpha1.AWSNodeTemplate:
		pool = pool.WithClass(api.FromAWSNodeTemplate(class))
	}
	if pool.Class != nil {
		pool.Class.Problem = "" // Only an unexpanded variable gets a class with one this far.
	}
	b.snapshot.Pools = append(b.snapshot.Pools, scheduler.Pool{Spec: pool, InstanceTypes: offered.InstanceTypes(pool)})
}

// addDemand takes in pods, what makes them, and their claims.
func (b *builder) addDemand(e entry) {
	switch o := e.object.(type) {
	case *corev1.Pod:
		if o.Spec.NodeName != "" || active(o) {
			b.admit(e, o)
			b.place(b.parser.Pod(o))
		}
	case *appsv1.DaemonSet:
		b.addDaemonSet(b.parser.DaemonSet(o))
	case *corev1.PersistentVolumeClaim:
		b.addVolumeClaim(*o)
	default:
		if w, ok := workloadOf(o); ok {
			b.addReplicas(e, w)
		}
	}
}

func (b *builder) addDaemonSet(set *scheduler.DaemonSet) {
	if b.live != nil {
		for _, live := range b.live.DaemonSets {
			if live.Namespace == set.Namespace && live.Name == set.Name {
				set = set.AppliedOver(live)
			}
		}
	}
	b.snapshot.DaemonSets = append(b.snapshot.DaemonSets, set)
}

var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

// admit gives a pod what the API server would. One that has a UID has been there already.
func (b *builder) admit(e entry, pod *corev1.Pod) {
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
	if class, ok := find[*schedulingv1.PriorityClass](b.Input, identity{kind: "PriorityClass", name: name}); ok {
		priority = class.Value
	} else if name == "" {
		priority = b.defaultPriority
	} else if !known && !b.unknownPriority[name] {
		b.unknownPriority[name] = true
		b.warn(e.errorf("the PriorityClass %q is not in the input, and counts as 0", name))
	}
	pod.Spec.Priority = &priority
}

// place leaves out a DaemonSet's pending pod: nothing is bought for one, and its node keeps room for it.
func (b *builder) place(pods ...*scheduler.Pod) {
	for _, pod := range pods {
		if pod.NodeName != "" {
			b.bound[pod.NodeName] = append(b.bound[pod.NodeName], pod)
		} else if !pod.IsDaemon() {
			b.snapshot.Pending = append(b.snapshot.Pending, pod)
		}
	}
}

func (b *builder) addVolumeClaim(claim corev1.PersistentVolumeClaim) {
	name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
	if b.live != nil && b.live.VolumeClaims[name] != nil {
		return
	}
	claim.Spec.StorageClassName = cmp.Or(claim.Spec.StorageClassName, b.defaultStorage)
	if b.snapshot.Volumes[claim.Spec.VolumeName] != nil {
		// A cluster binds such a claim by itself, and nobody writes this annotation by hand.
		claim.Annotations = labels.Merge(claim.Annotations, labels.Set{volume.AnnBindCompleted: "yes"})
	}
	if pv, listed := find[*corev1.PersistentVolume](b.Input, identity{kind: "PersistentVolume", name: claim.Spec.VolumeName}); listed {
		pv.Status.Phase = corev1.VolumeBound
	}
	b.snapshot.VolumeClaims[name] = &claim
}

// addNodes joins Nodes and claims by provider ID. Pods on a node that is not in the input count nowhere.
func (b *builder) addNodes() {
	claims, joined := map[string]*v1.NodeClaim{}, map[*v1.NodeClaim]bool{}
	for _, e := range b.entries {
		if claim, ok := e.object.(*v1.NodeClaim); ok && claim.Status.ProviderID != "" {
			claims[claim.Status.ProviderID] = claim
		}
	}
	for _, e := range b.entries {
		if node, ok := e.object.(*corev1.Node); ok {
			if node.Status.Allocatable.Pods().IsZero() {
				b.warn(e.errorf("takes no pods, since status.allocatable.pods is 0 or missing"))
			}
			input := scheduler.NodeInput{Node: node, Claim: claims[node.Spec.ProviderID], Pods: b.bound[node.Name], Attachments: b.attachments[node.Name]}
			input.CSINode, _ = find[*storagev1.CSINode](b.Input, identity{kind: "CSINode", name: node.Name})
			joined[input.Claim] = true
			b.snapshot.Nodes = append(b.snapshot.Nodes, scheduler.NewNode(input))
		}
	}
	for _, e := range b.entries {
		if claim, ok := e.object.(*v1.NodeClaim); ok && !joined[claim] && !api.IsForeign(claim.Spec.NodeClassRef) {
			b.snapshot.Nodes = append(b.snapshot.Nodes, scheduler.NewNode(scheduler.NodeInput{Claim: claim}))
		}
	}
}
