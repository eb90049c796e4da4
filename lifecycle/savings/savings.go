package savings

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/scheduler"
)

// Estimate is what Joiner would save on a fleet. All amounts are in USD per hour.
type Estimate struct {
	// After is the fleet once consolidation has come to rest, under the cluster's protections and Joiner's own rules.
	Before, After *Fleet
	// Complete is false if the fleet is too large for that to be followed to its end, so that more would be saved.
	Complete bool
	Pools    []PoolSaving
	// Obstacles come dearest first.
	Obstacles []Obstacle
}

// PoolSaving is one pool's part. Packing, OtherTypes and Spot add up to Before less After.
type PoolSaving struct {
	Pool                      api.Ref
	Before, After             float64
	Packing, OtherTypes, Spot float64
}

// Estimate follows the daemon's moves on the fleet. fresh is its Repacked, and drifted tells the nodes that are to be replaced.
func (f *Fleet) Estimate(fresh Repacking, drifted func(Node) bool, now time.Time) Estimate {
	f = f.withLikeliestPools(fresh)
	e := Estimate{Before: f}
	e.After, e.Complete = f.atRest(now).rolledOut(drifted, now).settled(now)
	for _, pool := range f.cluster.Pools {
		before, after := f.sum(pool), e.After.sum(pool)
		if before.price+after.price == 0 {
			continue
		}
		saving := PoolSaving{Pool: pool.Spec.Ref, Before: before.price, After: after.price}
		// Both are at today's mix of capacity types, so that a smaller spot fleet does not seem to lose by spot.
		if before.size > 0 && before.onDemand > 0 {
			saving.Packing = before.price * (1 - after.size/before.size)
			saving.Spot = after.onDemand*before.price/before.onDemand - after.price
		}
		saving.OtherTypes = before.price - after.price - saving.Packing - saving.Spot
		e.Pools = append(e.Pools, saving)
	}
	slices.SortFunc(e.Pools, func(a, b PoolSaving) int { return cmp.Compare(a.Pool.String(), b.Pool.String()) })
	e.Obstacles = slices.Concat(e.After.protections(fresh, now), f.requirements(fresh))
	e.Obstacles = slices.DeleteFunc(e.Obstacles, func(o Obstacle) bool { return o.Cost < negligible })
	slices.SortFunc(e.Obstacles, func(a, b Obstacle) int { return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Name, b.Name)) })
	return e
}

// negligible is less than a dollar a month.
const negligible = 0.001

// poolSum adds up a pool's nodes: their price, what they would cost on demand, and their size.
type poolSum struct{ price, onDemand, size float64 }

func (f *Fleet) sum(pool scheduler.Pool) (sum poolSum) {
	types := map[string]int{}
	for i := range pool.InstanceTypes {
		types[pool.InstanceTypes[i].Name] = i
	}
	for _, n := range f.Nodes {
		if n.Pool == nil || n.Pool.Ref != pool.Spec.Ref {
			continue
		}
		zone := n.Labels()[corev1.LabelTopologyZone]
		sum.price, sum.onDemand, sum.size = sum.price+n.Price, sum.onDemand+n.Price, sum.size+n.size()
		if i, known := types[n.Labels()[corev1.LabelInstanceTypeStable]]; known && n.CapacityType() == api.Spot {
			spot, sold := pool.InstanceTypes[i].Offering(zone, api.Spot)
			if onDemand, listed := pool.InstanceTypes[i].Offering(zone, api.OnDemand); sold && listed {
				sum.onDemand += onDemand.Price - spot.Price
			}
		}
	}
	return sum
}

// Repacking compares the pools' nodes with a fresh plan for their pods. Prices are in USD per hour, before commitments.
type Repacking struct {
	Nodes, FreshNodes int
	Price, FreshPrice float64
	// Unplaced counts the pods for which the fresh plan has no node, and which its price leaves out.
	Unplaced int
	// shares has what each repacked pod's part of a fresh node costs.
	shares map[podID]float64
	// pools has the pool of that node.
	pools    map[podID]api.Ref
	unplaced map[podID]bool
}

type podID struct{ namespace, name string }

func idOf(pod *scheduler.Pod) podID { return podID{pod.Namespace, pod.Name} }

func (r Repacking) unplacedOn(n Node) []*scheduler.Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod *scheduler.Pod) bool { return !r.unplaced[idOf(pod)] })
}

// Repacked plans the pods of the pools' nodes, and the virtual ones, as if those nodes did not exist. Static pools
// and other owners' nodes stay as they are, and take no more pods.
func (f *Fleet) Repacked() Repacking {
	r := Repacking{shares: map[podID]float64{}, pools: map[podID]api.Ref{}, unplaced: map[podID]bool{}}
	for _, n := range f.Nodes {
		if n.Pool != nil {
			r.Nodes, r.Price = r.Nodes+1, r.Price+n.Price
		}
		if n.Pool != nil && !repackable(n) {
			r.FreshNodes, r.FreshPrice = r.FreshNodes+1, r.FreshPrice+n.Price
		}
	}
	plan := f.freshPlan(podsOf(f.repackable()), f.cluster.Pools)
	r.FreshNodes, r.FreshPrice, r.Unplaced = r.FreshNodes+len(plan.Nodes), r.FreshPrice+plan.Parts().BeforeCommitments(), unplaced(plan)
	for _, node := range plan.Nodes {
		var whole float64
		for _, pod := range node.Pods {
			whole += pod.Size()
		}
		for _, pod := range node.Pods {
			r.shares[idOf(pod)], r.pools[idOf(pod)] = node.Price.BeforeCommitments()*pod.Size()/whole, node.Pool.Ref
		}
	}
	for _, refusal := range plan.Unschedulable {
		r.unplaced[idOf(refusal.Pod)] = true
	}
	return r
}

func repackable(n Node) bool { return n.Pool != nil && n.Pool.Replicas == nil }

func (f *Fleet) repackable() []Node {
	return f.Without(func(n Node) bool { return !repackable(n) }).Nodes
}

func (f *Fleet) freshPlan(pods []*scheduler.Pod, pools []scheduler.Pool) *scheduler.Plan {
	snapshot := *f.cluster
	snapshot.Nodes, snapshot.Pools, snapshot.Pending = nil, pools, slices.Concat(snapshot.Pending, pods)
	snapshot.Devices = snapshot.Devices.Unallocated()
	for _, n := range f.Nodes {
		if !repackable(n) && n.Node.Node != nil {
			closed := *n.Node
			closed.State = scheduler.Unavailable
			snapshot.Nodes = append(snapshot.Nodes, &closed)
		}
	}
	return scheduler.Solve(&snapshot, f.options)
}
