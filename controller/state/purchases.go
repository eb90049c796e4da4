package state

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// mostForFloor is twice the nodes that Kubernetes supports. It bounds the work of a plan for a mistyped count.
const mostForFloor = 10_000

// Purchases is the decision what to launch now.
type Purchases struct {
	// Plan has the nodes for real and virtual pods, and those that bring pools up to their floors: their
	// minimum or fixed numbers of nodes.
	*scheduler.Plan
	// Demand is the snapshot that it was made for.
	Demand *scheduler.Snapshot
	// Shortfalls are about the pools that cannot reach their floors.
	Shortfalls []scheduler.Warning
	Wanted

	forFloor map[*scheduler.PlannedNode]bool
}

// Purchases decides what to launch.
func (s *State) Purchases() *Purchases {
	p := &Purchases{Plan: &scheduler.Plan{}, forFloor: map[*scheduler.PlannedNode]bool{}}
	p.Demand, p.Wanted = s.demand()
	// A static pool's nodes come whatever the pods need, so pods are planned onto them before any other is bought.
	p.topUp(true, 0, s.Options.Planner)
	static := p.Nodes
	snapshot, asClaims := asLaunched(p.Demand, static)
	p.Plan = s.solve(snapshot)
	p.judge(p.Demand, p.Plan)
	p.Existing = slices.DeleteFunc(p.Existing, func(placement scheduler.Placement) bool {
		planned := asClaims[placement.Node]
		if planned != nil {
			addPods(planned, placement.Pods)
		}
		return planned != nil
	})
	p.Nodes = append(p.Nodes, static...)
	p.topUp(false, 0, s.Options.Planner)
	return p
}

// asLaunched returns a snapshot in which some planned nodes have got their first choice of machine, and which of its
// nodes is which.
func asLaunched(snapshot *scheduler.Snapshot, planned []*scheduler.PlannedNode) (*scheduler.Snapshot, map[*scheduler.Node]*scheduler.PlannedNode) {
	with, asClaims := *snapshot, map[*scheduler.Node]*scheduler.PlannedNode{}
	with.Nodes = slices.Clip(with.Nodes)
	for _, node := range planned {
		claim := lifecycle.NewClaim(node, "planned:"+node.Name, "", time.Time{})
		maps.Copy(claim.Labels, node.InstanceType.NodeLabels(node.Offering))
		maps.Copy(claim.Labels, node.Labels)
		claim.Status = v1.NodeClaimStatus{ProviderID: claim.Name, Capacity: node.InstanceType.Capacity, Allocatable: node.InstanceType.Allocatable}
		launched := scheduler.NewNode(scheduler.NodeInput{Claim: claim})
		with.Nodes, asClaims[launched] = append(with.Nodes, launched), node
	}
	return &with, asClaims
}

func addPods(node *scheduler.PlannedNode, pods []*scheduler.Pod) {
	node.Pods = append(node.Pods, pods...)
	for _, pod := range pods {
		for name, request := range pod.Requests() {
			request.Add(node.Requests[name])
			node.Requests[name] = request
		}
	}
}

// solve plans, and plans again until no new node is for a workload that the breaker holds.
func (s *State) solve(snapshot *scheduler.Snapshot) *scheduler.Plan {
	if len(snapshot.Pending) == 0 {
		return &scheduler.Plan{}
	}
	var held []scheduler.Refusal
	for rest := *snapshot; ; {
		plan := scheduler.Solve(&rest, s.Options.Planner)
		s.mutex.Lock()
		more := s.breaker.hold(plan, s.Clock.Now())
		s.mutex.Unlock()
		if len(more) == 0 {
			plan = scheduler.SizeForArrivals(plan, &rest, s.Options.Planner, s.Clock.Now())
			plan.Unschedulable = append(held, plan.Unschedulable...)
			return plan
		}
		dropped := map[*scheduler.Pod]bool{}
		for _, waiting := range more {
			dropped[waiting.Pod] = true
		}
		held = append(held, more...)
		rest.Pending = slices.DeleteFunc(slices.Clone(rest.Pending), func(pod *scheduler.Pod) bool { return dropped[pod] })
	}
}

// topUp plans the empty nodes that the static pools lack, or else those with a minimum number of nodes. The first
// of the planned nodes count as launched, and the others as ordered.
func (p *Purchases) topUp(static bool, launched int, options scheduler.Options) {
	for _, pool := range p.Demand.Pools {
		ref, floor := pool.Spec.Ref, lifecycle.Floor(pool.Spec)
		if floor == 0 || static != (pool.Spec.Replicas != nil) {
			continue
		}
		lacking := floor - lifecycle.CountOf(p.Nodes, ref)
		for _, node := range p.Demand.Nodes {
			if owner, ok := lifecycle.Owner(node.NodeInput); ok && owner == ref && !lifecycle.Deleting(node.NodeInput) {
				lacking--
			}
		}
		snapshot, _ := asLaunched(p.Demand, p.Nodes[:launched])
		added := lifecycle.TopUp(snapshot, p.Nodes[launched:], ref, min(lacking, mostForFloor), options)
		for _, node := range added {
			p.Nodes, p.forFloor[node] = append(p.Nodes, node), true
		}
		if len(added) < min(lacking, mostForFloor) && pool.Paused == "" {
			p.Shortfalls = append(p.Shortfalls, scheduler.Warning{Pool: ref, Message: fmt.Sprintf(
				"%d of its %d nodes cannot be launched: a limit is reached, or no offering is to be had", lacking-len(added), floor)})
		}
	}
	serials := map[string]int{}
	for _, node := range p.Nodes {
		serials[node.Pool.Name]++
		node.Name = node.Pool.Name + "-" + strconv.Itoa(serials[node.Pool.Name])
	}
}

// Draft makes a planned node count as a claim from now on. A replacement names its move.
func (s *State) Draft(planned *scheduler.PlannedNode, purpose, move string) *v1.NodeClaim {
	name := ""
	for name == "" || s.Cluster.Claim(name) != nil {
		name = planned.Pool.Name + "-" + rand.String(6)
	}
	claim := lifecycle.NewClaim(planned, name, purpose, s.Clock.Now())
	if move != "" {
		claim.Annotations[api.AnnotationMove] = move
	}
	if move != "" || len(planned.Pods) > 0 && !slices.ContainsFunc(planned.Pods, func(pod *scheduler.Pod) bool { return pod.NodeName == "" }) {
		claim.Annotations[api.AnnotationReplacement] = "true"
	}
	s.Cluster.AddDraft(claim)
	return claim
}

// Purpose says what one of the planned nodes is bought for, in a phrase that begins with "for" or "to".
func (p *Purchases) Purpose(node *scheduler.PlannedNode) string {
	const named = 3
	if p.forFloor[node] {
		return fmt.Sprintf("to keep %s at %s", node.Pool.Ref, quantity.Count(lifecycle.Floor(node.Pool), "node"))
	}
	var workloads, asking []string
	for _, pod := range node.Pods {
		if !pod.IsVirtual() {
			workloads = append(workloads, WorkloadOf(pod))
		} else if len(pod.OwnerReferences) > 0 && len(asking) == 0 {
			asking = append(asking, "the "+pod.OwnerReferences[0].Kind+" "+WorkloadOf(pod))
		}
	}
	pods := len(workloads)
	if pods == 0 {
		return "for " + append(asking, "headroom")[0]
	}
	slices.Sort(workloads)
	workloads = slices.Compact(workloads)
	list := strings.Join(workloads[:min(named, len(workloads))], ", ")
	if len(workloads) > named {
		list += fmt.Sprintf(" and %d more", len(workloads)-named)
	}
	return fmt.Sprintf("for %s of %s", quantity.Count(pods, "pod"), list)
}

// WorkloadOf names a pod's controller, or else the pod, with its namespace.
func WorkloadOf(pod *scheduler.Pod) string {
	if len(pod.OwnerReferences) > 0 {
		return pod.Namespace + "/" + pod.OwnerReferences[0].Name
	}
	return pod.Namespace + "/" + pod.Name
}
