// Package savings works out what a cluster's nodes will cost once Joiner's decisions are carried out. It is pure, and
// asks the planner and the consolidation that the daemon asks.
package savings

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Node is a node with its price in USD per hour, before commitments.
type Node struct {
	*scheduler.Node
	Price float64
	// Pool is nil for a node that Joiner leaves alone.
	Pool *api.Pool
	// Planned is set for a node that does not exist yet.
	Planned bool
	// takenOver is set for another owner's node that counts as a pool's. It is irreplaceable if no pool can hold one of its pods.
	takenOver, irreplaceable bool
}

// size is in CPUs, one of which costs about as much as 8 GiB.
func (n Node) size() float64 {
	room := n.Allocatable()
	return room.Cpu().AsApproximateFloat64() + room.Memory().AsApproximateFloat64()/(8<<30)
}

// Fleet is a cluster's nodes at one moment. It never changes.
type Fleet struct {
	Nodes []Node
	// cluster has everything else. Its Pending holds the virtual pods.
	cluster *scheduler.Snapshot
	options scheduler.Options
	// bought counts the planned nodes so far, to name them.
	bought int
}

// NewFleet takes a snapshot whose Pending holds the pods to buy for. ours reports whether Joiner may touch a node.
func NewFleet(snapshot *scheduler.Snapshot, options scheduler.Options, price func(*scheduler.Node) float64, ours func(scheduler.NodeInput) bool) *Fleet {
	f := &Fleet{cluster: new(*snapshot), options: options}
	f.cluster.Pending = slices.DeleteFunc(slices.Clone(snapshot.Pending), func(pod *scheduler.Pod) bool { return !pod.IsVirtual() })
	for _, node := range slices.SortedFunc(slices.Values(snapshot.Nodes), func(a, b *scheduler.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		n := Node{Node: node, Price: price(node)}
		if ref, _ := lifecycle.Owner(node.NodeInput); ours(node.NodeInput) {
			n.Pool = f.pool(ref)
		}
		f.Nodes = append(f.Nodes, n)
	}
	return f
}

func (f *Fleet) pool(ref api.Ref) *api.Pool {
	if i := slices.IndexFunc(f.cluster.Pools, func(p scheduler.Pool) bool { return p.Spec.Ref == ref }); i >= 0 {
		return f.cluster.Pools[i].Spec
	}
	return nil
}

// Snapshot returns the cluster with these nodes.
func (f *Fleet) Snapshot() *scheduler.Snapshot {
	snapshot := *f.cluster
	snapshot.Nodes = make([]*scheduler.Node, len(f.Nodes))
	for i, n := range f.Nodes {
		snapshot.Nodes[i] = n.Node
	}
	return &snapshot
}

// Price is what the nodes add to the bill, in USD per hour: their price less what commitments cover.
func (f *Fleet) Price() float64 { return priceOf(f.Nodes) - f.Snapshot().Prepaid() }

func priceOf(nodes []Node) (price float64) {
	for _, n := range nodes {
		price += n.Price
	}
	return price
}

// Without returns the fleet without some nodes.
func (f *Fleet) Without(goes func(Node) bool) *Fleet {
	next := *f
	next.Nodes = slices.DeleteFunc(slices.Clone(f.Nodes), goes)
	return &next
}

// With returns the fleet once a plan's nodes are up and its real pods are in their places. A pod whose node is still in
// the fleet stays there.
func (f *Fleet) With(plan *scheduler.Plan) *Fleet {
	next := *f
	next.Nodes = slices.Clone(f.Nodes)
	index := make(map[string]int, len(f.Nodes))
	for i, n := range f.Nodes {
		index[n.Name] = i
	}
	filled := func(input scheduler.NodeInput, name string, pods []*scheduler.Pod) *scheduler.Node {
		input.Pods = slices.Clip(input.Pods)
		for _, pod := range pods {
			if _, stays := index[pod.NodeName]; stays || pod.IsVirtual() {
				continue
			}
			moved := *pod
			moved.NodeName, moved.Ready, moved.Phase = name, true, corev1.PodRunning
			// Which devices it gets is not known, so none may be counted on as free.
			if input.Pods = append(input.Pods, &moved); len(pod.ResourceClaims()) > 0 {
				input.Slices = nil
			}
		}
		return scheduler.NewNode(input)
	}
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		n := &next.Nodes[index[placement.Node.Name]]
		n.Node = filled(n.NodeInput, n.Name, placement.Pods)
	}
	for _, planned := range plan.Nodes {
		next.bought++
		name := planned.Pool.Name + "-new-" + strconv.Itoa(next.bought)
		next.Nodes = append(next.Nodes, Node{
			Node: filled(planned.Running(name), name, planned.Pods), Price: planned.Price.BeforeCommitments(), Pool: f.pool(planned.Pool.Ref), Planned: true,
		})
	}
	return &next
}

// solve plans some pods, and the virtual ones.
func (f *Fleet) solve(pods []*scheduler.Pod) *scheduler.Plan {
	snapshot := f.Snapshot()
	snapshot.Pending = slices.Concat(snapshot.Pending, pods)
	return scheduler.Solve(snapshot, f.options)
}

// Replacing returns the fleet once some nodes have gone and their pods have new places. If one would have none, all stay.
func (f *Fleet) Replacing(goes func(Node) bool) *Fleet {
	rest, pods := f.Without(goes), podsOf(slices.DeleteFunc(slices.Clone(f.Nodes), func(n Node) bool { return !goes(n) }))
	if len(rest.Nodes) == len(f.Nodes) {
		return f
	}
	if plan := rest.solve(pods); unplaced(plan) == 0 {
		return rest.With(plan)
	}
	return f
}

func podsOf(nodes []Node) (pods []*scheduler.Pod) {
	for _, n := range nodes {
		pods = append(pods, lifecycle.Workloads(n.Pods)...)
	}
	return pods
}

func unplaced(plan *scheduler.Plan) (count int) {
	for _, refusal := range plan.Unschedulable {
		if !refusal.Pod.IsVirtual() {
			count++
		}
	}
	return count
}
