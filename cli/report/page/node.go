package page

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// Node is a node to draw.
type Node struct {
	name, instanceType, zone, capacityType string
	// state is empty for a node that is simply running, or planned.
	state      string
	price      float64
	room, used size
	// pods leaves out those of DaemonSets, which are the rest of used.
	pods []*scheduler.Pod
}

// size is in cores and GiB.
type size struct{ cpu, memory float64 }

func sizeOf(list corev1.ResourceList) size {
	return size{list.Cpu().AsApproximateFloat64(), list.Memory().AsApproximateFloat64() / (1 << 30)}
}

func (s size) plus(other size) size { return size{s.cpu + other.cpu, s.memory + other.memory} }

// Planned describes a node that is to be launched. Among existing nodes it is marked as new.
func Planned(n *scheduler.PlannedNode, marked bool) Node {
	return Node{
		state: map[bool]string{true: "new"}[marked],
		name:  n.Name, instanceType: n.InstanceType.Name, zone: n.Offering.Zone, capacityType: n.Offering.CapacityType,
		price: n.Price.Total(), room: sizeOf(n.InstanceType.Allocatable), used: sizeOf(n.Requests), pods: n.Pods,
	}
}

// Existing describes a node that is there or on its way, with its price in USD per hour.
func Existing(n *scheduler.Node, price float64) Node {
	labels, state := n.Labels(), ""
	if n.State != scheduler.Running {
		state = n.State.String()
	}
	return Node{
		name: n.Name, instanceType: labels[corev1.LabelInstanceTypeStable], zone: labels[corev1.LabelTopologyZone],
		capacityType: labels[api.LabelCapacityType], state: state, price: price, room: sizeOf(n.Allocatable()), used: sizeOf(n.Requests()),
		pods: slices.DeleteFunc(slices.Clone(n.Pods), func(pod *scheduler.Pod) bool { return pod.IsDaemon() || pod.Finished() }),
	}
}

// waste is the price times the mean of the shares of CPU and of memory that nothing requests. A node
// that is on its way has none.
func (n Node) waste() float64 {
	if n.state == scheduler.Ordered.String() || n.state == scheduler.Starting.String() {
		return 0
	}
	idle := func(used, room float64) float64 {
		if room <= 0 {
			return 0
		}
		return max(0, 1-used/room)
	}
	return n.price * (idle(n.used.cpu, n.room.cpu) + idle(n.used.memory, n.room.memory)) / 2
}

type totals struct {
	pods         int
	price, waste float64
	room, used   size
}

func (t *totals) add(n Node) {
	t.pods, t.price, t.waste = t.pods+len(n.pods), t.price+n.price, t.waste+n.waste()
	t.room, t.used = t.room.plus(n.room), t.used.plus(n.used)
}

// workloadOf names a pod's owner, and for a ReplicaSet its Deployment.
func workloadOf(pod *scheduler.Pod) string {
	name := pod.Name
	if len(pod.OwnerReferences) > 0 {
		owner := pod.OwnerReferences[0]
		if name = owner.Name; owner.Kind == "ReplicaSet" {
			name = strings.TrimSuffix(name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		}
	}
	return pod.Namespace + "/" + name
}

// compareNames puts web-9 before web-10.
func compareNames(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
