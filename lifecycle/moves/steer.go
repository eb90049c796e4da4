package moves

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Releases, scale-downs and ending jobs replace pods for free. Steering lets that empty the nodes which
// Joiner would rather lose: kube-scheduler avoids them, and ReplicaSets delete their pods first.

const (
	// overfill is how many times the other nodes' spare room the load of the avoided nodes may be. They do not all
	// run dry at once, and a pod that fits nowhere else still goes there.
	overfill = 1.5
	// stickiness keeps a node avoided against one that is about as useful, which saves writes.
	stickiness = 0.05
)

// steers reports whether the pool's nodes would go once they are empty. A rollout has its own use for the taints.
func (d *decider) steers(p *pool) bool {
	return d.Steer && p.Problem == "" && !p.Settings.Paused && p.EmptyAfter != nil && p.Replicas == nil &&
		p.inRollout == 0 && d.Halted(p.Ref, api.Empty) == ""
}

// steer picks the least useful nodes of a pool, as long as their pods would mostly fit on the others in their zone.
// A node that is mostly prepaid would leave its commitment idle, and is never picked.
// The taint outweighs a pod's wish to spread, so every zone, and two nodes at least, must have room without it.
func (d *decider) steer(p *pool) {
	if !d.steers(p) {
		return
	}
	use := func(n *poolNode) float64 {
		share := n.estimate.Packed / d.Price(n.node)
		if n.node.Avoided() {
			share -= stickiness
		}
		return share
	}
	var nodes group
	zone := func(n *poolNode) string { return n.node.Labels()[corev1.LabelTopologyZone] }
	// room is what each zone's other nodes can still be asked to take, in USD per hour.
	room := map[string]float64{}
	spare := func(n *poolNode) float64 { return overfill * max(0, d.Price(n.node)-n.estimate.Packed) }
	for _, n := range p.nodes {
		if n.leaving || n.node.State != scheduler.Running || !lifecycle.InService(n.node.NodeInput) || lifecycle.Replacing(n.node.Claim) || d.Price(n.node) <= 0 {
			continue
		}
		room[zone(n)] += spare(n)
		if lifecycle.NodeBlocker(n.node.NodeInput, api.Empty, d.Now) == "" && !n.facts.Awaited && n.estimate.Prepaid < d.Price(n.node)/2 && !d.mayBePrepaid(n.node) {
			nodes = append(nodes, n)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *poolNode) int { return cmp.Compare(use(a), use(b)) })
	for _, n := range nodes[:min(len(nodes), max(0, p.spare()-2))] {
		if room[zone(n)] -= spare(n) + n.estimate.Packed; room[zone(n)] >= 0 {
			d.decision.Avoided[n.node] = true
		}
	}
}

// Steered reports whether a pod has the deletion cost that Joiner gave it.
func Steered(pod *scheduler.Pod) bool {
	return pod.Annotations[api.AnnotationSteered] != "" && pod.Annotations[corev1.PodDeletionCost] == api.SteeredDeletionCost
}

// findExpendable lists the pods that a scale-down should take first: those of avoided nodes, unless the
// others of their workload would then be on one node, or be in fewer zones.
func (d *decider) findExpendable() {
	type spread struct {
		pods         []*scheduler.Pod
		nodes, zones map[string]bool
	}
	workloads := map[scheduler.WorkloadKey]*spread{}
	for node := range d.decision.Avoided {
		for _, pod := range lifecycle.Successors(node.Pods) {
			if _, own := pod.Annotations[corev1.PodDeletionCost]; pod.OwnerReferences[0].Kind != "ReplicaSet" || own && !Steered(pod) {
				continue
			}
			if workloads[pod.Workload()] == nil {
				workloads[pod.Workload()] = &spread{nodes: map[string]bool{}, zones: map[string]bool{}}
			}
			workloads[pod.Workload()].pods = append(workloads[pod.Workload()].pods, pod)
		}
	}
	if len(workloads) == 0 {
		return
	}
	zones := map[string]string{}
	for _, node := range d.Snapshot.Nodes {
		zones[node.Name] = node.Labels()[corev1.LabelTopologyZone]
		if d.decision.Avoided[node] || node.State != scheduler.Running {
			continue
		}
		for _, pod := range node.Pods {
			if w := workloads[pod.Workload()]; w != nil && pod.DeletionTimestamp == nil {
				w.nodes[node.Name], w.zones[zones[node.Name]] = true, true
			}
		}
	}
	for _, w := range workloads {
		for _, pod := range w.pods {
			if len(w.nodes) > 1 && w.zones[zones[pod.NodeName]] {
				d.decision.Expendable[pod] = true
			}
		}
	}
}
