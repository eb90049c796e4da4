// Package scenario builds clusters for the planner's tests, by hand or from a seed, and plays plans
// out on them.
package scenario

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/test/checker"
)

// Case is a cluster with pods to place.
type Case struct {
	checker.Cluster
	// Prefix starts the names of the nodes that plans add.
	Prefix     string
	Pools      []scheduler.Pool
	Outages    []cloud.Failure
	DaemonSets []*appsv1.DaemonSet
	Classes    []*storagev1.StorageClass
	// NodeClaims go with the Node of the same name, if there is one.
	NodeClaims []*v1.NodeClaim
	Pending    []*corev1.Pod
	Options    scheduler.Options
}

// New returns an empty cluster with the default options.
func New(pools ...scheduler.Pool) *Case {
	return &Case{Pools: pools, Options: scheduler.DefaultOptions()}
}

// Clone returns a case to which objects can be added without adding them to this one.
func (c *Case) Clone() *Case {
	clone := *c
	clone.Nodes, clone.Pods, clone.CSINodes = slices.Clone(c.Nodes), slices.Clone(c.Pods), slices.Clone(c.CSINodes)
	clone.NodeClaims, clone.Pending = slices.Clone(c.NodeClaims), slices.Clone(c.Pending)
	return &clone
}

// Add adds pods: those with a node name as bound, and the others as pending.
func (c *Case) Add(workloads ...[]*corev1.Pod) *Case {
	for _, pod := range slices.Concat(workloads...) {
		if pod.Spec.NodeName == "" {
			c.Pending = append(c.Pending, pod)
		} else {
			c.Pods = append(c.Pods, pod)
		}
	}
	return c
}

// Snapshot parses the case.
func (c *Case) Snapshot() *scheduler.Snapshot {
	parser := scheduler.NewParser()
	parser.SetDefaultSpread(c.Options.DefaultSpread)
	s := &scheduler.Snapshot{
		Pools: c.Pools, Outages: c.Outages, Nodes: c.parseNodes(parser), Namespaces: map[string]labels.Set{},
		VolumeClaims: map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		Volumes:      map[string]*corev1.PersistentVolume{}, StorageClasses: map[string]*storagev1.StorageClass{},
	}
	for _, pod := range c.Pending {
		s.Pending = append(s.Pending, parser.Pod(pod))
	}
	for _, set := range c.DaemonSets {
		s.DaemonSets = append(s.DaemonSets, parser.DaemonSet(set))
	}
	for _, namespace := range c.Namespaces {
		s.Namespaces[namespace.Name] = namespace.Labels
	}
	for _, claim := range c.Claims {
		s.VolumeClaims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, pv := range c.Volumes {
		s.Volumes[pv.Name] = pv
	}
	for _, class := range c.Classes {
		s.StorageClasses[class.Name] = class
	}
	return s
}

func (c *Case) parseNodes(parser *scheduler.Parser) []*scheduler.Node {
	inputs := map[string]*scheduler.NodeInput{}
	for _, node := range c.Nodes {
		inputs[node.Name] = &scheduler.NodeInput{Node: node}
	}
	for _, claim := range c.NodeClaims {
		if inputs[claim.Name] == nil {
			inputs[claim.Name] = &scheduler.NodeInput{}
		}
		inputs[claim.Name].Claim = claim
	}
	for _, csiNode := range c.CSINodes {
		inputs[csiNode.Name].CSINode = csiNode
	}
	for _, pod := range c.Pods {
		if input := inputs[pod.Spec.NodeName]; input != nil {
			input.Pods = append(input.Pods, parser.Pod(pod))
		}
	}
	var nodes []*scheduler.Node
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		nodes = append(nodes, scheduler.NewNode(*inputs[name]))
	}
	return nodes
}

// Solve plans the case.
func (c *Case) Solve() *scheduler.Plan { return scheduler.Solve(c.Snapshot(), c.Options) }

// Machine is one way for a pool to make a node.
type Machine struct {
	Pool     scheduler.Pool
	Type     *cloud.InstanceType
	Offering cloud.Offering
	// Labels are added to the pool's and the type's.
	Labels map[string]string
}

// MachineOf returns a pool's on-demand offering of a type in a zone.
func MachineOf(pool scheduler.Pool, typeName, zone string) Machine {
	return machineOf(pool, typeName, zone, api.OnDemand)
}

func machineOf(pool scheduler.Pool, typeName, zone, capacityType string) Machine {
	t := &pool.InstanceTypes[slices.IndexFunc(pool.InstanceTypes, func(t cloud.InstanceType) bool { return t.Name == typeName })]
	offering, ok := t.Offering(zone, capacityType)
	if !ok {
		panic(fmt.Sprintf("%s is not offered as %s in %s", typeName, capacityType, zone))
	}
	return Machine{Pool: pool, Type: t, Offering: offering}
}

// AddNode adds a Ready node with its CSINode and its DaemonSet pods.
func (c *Case) AddNode(name string, m Machine) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: m.Type.NodeLabels(m.Offering)},
		Spec:       corev1.NodeSpec{Taints: slices.Clone(m.Pool.Spec.Taints)},
		Status:     corev1.NodeStatus{Capacity: m.Type.Capacity.DeepCopy(), Allocatable: m.Type.Allocatable.DeepCopy()},
	}
	maps.Copy(node.Labels, m.Pool.Spec.Labels)
	maps.Copy(node.Labels, m.Labels)
	node.Labels[Host] = name
	c.Nodes = append(c.Nodes, node)
	if limit, ok := m.Type.VolumeLimits[Driver]; ok {
		c.CSINodes = append(c.CSINodes, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: Driver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}},
		}})
	}
	for _, set := range c.DaemonSets {
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.Name, pod.Namespace, pod.Spec.NodeName = set.Name+"-"+name, set.Namespace, name
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: set.Name, UID: "uid", Controller: new(true)}}
		if c.Admits(pod, node) == nil {
			c.Pods = append(c.Pods, pod)
		}
	}
	return node
}

// PendingPod returns the pending pod behind a parsed one.
func (c *Case) PendingPod(parsed *scheduler.Pod) *corev1.Pod {
	return c.Pending[slices.IndexFunc(c.Pending, func(p *corev1.Pod) bool { return p.Name == parsed.Name && p.Namespace == parsed.Namespace })]
}
