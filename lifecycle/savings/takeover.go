package savings

import (
	"maps"
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// TakenOver hands every worker node with a known price to the first pool, unless pools have nodes already.
func (f *Fleet) TakenOver() *Fleet {
	first := slices.IndexFunc(f.cluster.Pools, func(pool scheduler.Pool) bool { return pool.Spec.Replicas == nil })
	if first < 0 || slices.ContainsFunc(f.Nodes, func(n Node) bool { return n.Pool != nil && !n.Planned }) {
		return f
	}
	next := *f
	next.Nodes = slices.Clone(f.Nodes)
	for i, n := range next.Nodes {
		if _, controlPlane := n.Labels()["node-role.kubernetes.io/control-plane"]; n.Price > 0 && n.Node.Node != nil && n.Pool == nil && !controlPlane {
			next.Nodes[i] = n.handedTo(f.cluster.Pools[first].Spec)
		}
	}
	return &next
}

func (n Node) handedTo(pool *api.Pool) Node {
	input := n.NodeInput
	input.Node, input.Claim = new(*input.Node), nil
	input.Node.Labels = maps.Clone(input.Node.Labels)
	delete(input.Node.Labels, api.LabelNodePool)
	delete(input.Node.Labels, api.LabelProvisioner)
	input.Node.Labels[pool.Label()], input.Node.Labels[api.LabelCapacityType] = pool.Name, n.CapacityType()
	return Node{Node: scheduler.NewNode(input), Price: n.Price, Pool: pool, takenOver: true}
}

// withLikeliestPools gives each node that was taken over to the pool where a fresh plan puts most of its pods.
func (f *Fleet) withLikeliestPools(fresh Repacking) *Fleet {
	next := *f
	next.Nodes = slices.Clone(f.Nodes)
	for i, n := range f.Nodes {
		if !n.takenOver {
			continue
		}
		pods, likeliest := map[api.Ref]int{}, n.Pool.Ref
		for _, pod := range lifecycle.Workloads(n.Pods) {
			if ref, placed := fresh.pools[idOf(pod)]; placed {
				if pods[ref]++; pods[ref] > pods[likeliest] {
					likeliest = ref
				}
			}
		}
		next.Nodes[i] = n.handedTo(f.pool(likeliest))
		next.Nodes[i].irreplaceable = len(fresh.unplacedOn(n)) > 0
	}
	return &next
}
