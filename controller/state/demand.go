package state

import (
	"iter"
	"slices"

	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Wanted is the requests and buffers behind a snapshot's virtual pods.
type Wanted struct {
	Requests []*Request
	Buffers  []*Buffer
	// held are the pods that were left out, because they wait for their requests.
	held []scheduler.Refusal
}

// Demand returns a snapshot whose Pending holds the pods to buy for, the virtual ones included.
func (s *State) Demand() *scheduler.Snapshot {
	snapshot, _ := s.demand()
	return snapshot
}

func (s *State) demand() (snapshot *scheduler.Snapshot, wanted Wanted) {
	snapshot = s.Snapshot()
	snapshot.Refused = s.refusals.nodes()
	pods := lifecycle.Demand(snapshot, s.Ours)
	var requested, buffered []*scheduler.Pod
	wanted.Requests, requested, wanted.held = s.planRequests(snapshot, &pods)
	wanted.Buffers, buffered = s.planBuffers(snapshot)
	snapshot.Pending = slices.Concat(pods, requested, buffered, scheduler.HeadroomPods(snapshot, s.Cluster.Parser(), s.Options.Planner))
	return snapshot, wanted
}

// judge gives the requests and buffers the conditions that follow from a plan, and adds the pods that were left out to it.
func (w Wanted) judge(demand *scheduler.Snapshot, plan *scheduler.Plan) {
	outcomes := map[*scheduler.Gang]scheduler.GangOutcome{}
	for _, outcome := range plan.Gangs {
		outcomes[outcome.Gang] = outcome
	}
	for _, refusal := range plan.Unschedulable {
		if gang := demand.GangOf(refusal.Pod); gang != nil && refusal.Code == NotLanding {
			outcomes[gang] = scheduler.GangOutcome{Gang: gang, Code: scheduler.Paused, Reason: refusal.Reason()}
		}
	}
	for _, r := range w.Requests {
		r.judge(outcomes[r.gang])
	}
	judgeBuffers(w.Buffers, plan)
	plan.Unschedulable = append(plan.Unschedulable, w.held...)
}

func allPods(snapshot *scheduler.Snapshot) iter.Seq[*scheduler.Pod] {
	return func(yield func(*scheduler.Pod) bool) {
		stops := func(pod *scheduler.Pod) bool { return !yield(pod) }
		_ = slices.ContainsFunc(snapshot.Pending, stops) ||
			slices.ContainsFunc(snapshot.Nodes, func(node *scheduler.Node) bool { return slices.ContainsFunc(node.Pods, stops) })
	}
}
