package manifest

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/api/v1alpha5"
	"joiner.dev/joiner/scheduler"
)

// Settings returns the input's pools and node classes. Only an unexpanded variable gets a class
// with a problem this far, and that is excused if the class is not to be resolved.
func (in *Input) Settings(excused bool) (pools []*api.Pool, classes []*api.NodeClass) {
	for _, e := range in.entries {
		switch o := e.object.(type) {
		case *v1.NodePool:
			pools = append(pools, in.Planner.Admit(api.FromNodePool(o)))
		case *v1alpha5.Provisioner:
			pools = append(pools, api.FromProvisioner(o))
		case *awsv1.EC2NodeClass:
			classes = append(classes, api.FromEC2NodeClass(o))
		case *awsv1alpha1.AWSNodeTemplate:
			classes = append(classes, api.FromAWSNodeTemplate(o))
		}
	}
	for _, class := range classes {
		if excused {
			class.Problem = ""
		}
	}
	return pools, classes
}

// Over returns a cluster as it would be once the input is applied to it, without pools. The parser is
// the one that made the cluster's pods. Like Snapshot, it is called once.
func (in *Input) Over(live *scheduler.Snapshot, parser *scheduler.Parser) *scheduler.Snapshot {
	b := newBuilder(in, parser)
	b.live = live
	maps.Copy(b.snapshot.Namespaces, live.Namespaces)
	maps.Copy(b.snapshot.VolumeClaims, live.VolumeClaims)
	maps.Copy(b.snapshot.CSIDrivers, live.CSIDrivers)
	for _, capacity := range live.StorageCapacities {
		if !in.lists("CSIStorageCapacity", capacity.Namespace, capacity.Name) {
			b.snapshot.StorageCapacities = append(b.snapshot.StorageCapacities, capacity)
		}
	}
	maps.Copy(b.snapshot.Workloads, live.Workloads)
	for _, class := range live.StorageClasses {
		b.addStorageClass(class)
	}
	for _, e := range in.entries {
		b.addSetting(e)
	}
	// A volume's manifest lacks what the cluster has since filled in.
	maps.Copy(b.snapshot.Volumes, live.Volumes)
	b.keepSettings()

	pods := slices.Clone(live.Pending)
	for _, node := range live.Nodes {
		pods = append(pods, node.Pods...)
	}
	for _, pod := range pods {
		b.noteLive(pod)
	}
	for _, e := range in.entries {
		b.addDemand(e)
	}
	b.place(slices.DeleteFunc(pods, func(pod *scheduler.Pod) bool { return b.dropped[pod] })...)
	b.addNodes()
	b.countBudgets()
	for _, node := range live.Nodes {
		if input := node.NodeInput; !b.lists("Node", "", node.Name) {
			input.Pods = b.bound[node.Name]
			b.snapshot.Nodes = append(b.snapshot.Nodes, scheduler.NewNode(input))
		}
	}
	return b.snapshot
}

func (in *Input) lists(kind, namespace, name string) bool {
	_, listed := in.index[identity{kind, namespace, name}]
	return listed
}

// keepSettings takes in the cluster's DaemonSets and PodDisruptionBudgets that the input does not change.
func (b *builder) keepSettings() {
	for _, set := range b.live.DaemonSets {
		if !b.lists("DaemonSet", set.Namespace, set.Name) {
			b.snapshot.DaemonSets = append(b.snapshot.DaemonSets, set)
		}
	}
	for _, budget := range b.live.Budgets {
		edited, listed := find[*policyv1.PodDisruptionBudget](b.Input, identity{"PodDisruptionBudget", budget.Namespace, budget.Name})
		if !listed {
			b.snapshot.Budgets = append(b.snapshot.Budgets, budget)
		} else if equality.Semantic.DeepEqual(edited.Spec, budget.Spec) {
			edited.Status = budget.Status
		}
	}
}

func (b *builder) noteLive(pod *scheduler.Pod) {
	b.reserveName(identity{"Pod", pod.Namespace, pod.Name})
	if b.lists("Pod", pod.Namespace, pod.Name) {
		b.dropped[pod] = true
	} else if owner := b.controllerOf(pod); owner != (identity{}) && pod.DeletionTimestamp == nil && !pod.Finished() {
		b.members[owner] = append(b.members[owner], pod)
	}
}

// rollOut drops a workload's running pods that its template no longer describes, or that are too many,
// and returns its other members.
func (b *builder) rollOut(e entry, template *corev1.Pod, replicas int) []metav1.Object {
	members := b.members[e.identity]
	if b.live == nil {
		return members
	}
	// A StatefulSet keeps its lowest numbers.
	slices.SortFunc(members, func(a, b metav1.Object) int {
		return cmp.Or(len(a.GetName())-len(b.GetName()), cmp.Compare(a.GetName(), b.GetName()))
	})
	shape, changed := b.parser.Pod(template).Shape, 0
	var kept []metav1.Object
	for _, member := range members {
		switch pod, running := member.(*scheduler.Pod); {
		case running && pod.Shape != shape:
			b.dropped[pod] = true
			changed++
		case running && len(kept) >= replicas:
			b.dropped[pod] = true
		default:
			kept = append(kept, member)
		}
	}
	if changed > 0 {
		b.warn(e.errorf("its template differs from %d of its pods in the cluster, so they are planned anew", changed))
	}
	return kept
}
