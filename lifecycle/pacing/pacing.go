// Package pacing decides which pods leave the draining nodes now. A pod goes when its workload can spare it
// and its successor has a place. It is pure, and sees all nodes at once, so that no budget is spent twice.
package pacing

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Input is what a round is decided from.
type Input struct {
	// Snapshot has every pod without a node as its Pending, and Demand is the pods that nodes are bought for.
	Snapshot *scheduler.Snapshot
	Demand   []*scheduler.Pod
	Planner  scheduler.Options
	// Binds is whether Joiner binds pods to the nodes that it holds.
	Binds bool
	Nodes []Node
	// Released are all pods that are released from their ReplicaSets.
	Released  []*scheduler.Pod
	Evictions api.Evictions
	// Refused says why each pod that is not to be tried again yet could not be evicted or released.
	Refused map[types.UID]string
	// ReadyTimeout is how long a pod may take to turn Ready, and DrainTimeout how long a drain waits for anything.
	ReadyTimeout, DrainTimeout time.Duration
	Now                        time.Time
}

// Node is a node that is being drained.
type Node struct {
	*scheduler.Node
	Pool api.Ref
	// Cause is empty for a node that is in no move.
	Cause api.Cause
	Since time.Time
	// MustGo is set if the node is drained even though its pods can get no place.
	MustGo bool
}

// Round is what to do now.
type Round struct {
	// Evictions must be stored before any pod is evicted.
	Evictions api.Evictions
	Evict     []*scheduler.Pod
	// Release are pods to take from their ReplicaSets, and Restore released ones to give back.
	Release, Restore []*scheduler.Pod
	// Waits are the pods that stay for now, by node name. Each node that was looked at has an entry.
	Waits map[string][]Wait
}

// Wait is a pod that stays for now.
type Wait struct {
	Pod *scheduler.Pod
	For Reason
	Why string
	// Held is the replacement that must open first, if so.
	Held *scheduler.Node
}

// Reason is what a pod waits for.
type Reason int

// The reasons.
const (
	// Successor is another pod that is starting.
	Successor Reason = iota
	// Place is room for its own successor.
	Place
	// Turn is other pods that must have their places first.
	Turn
	// Permission is a PodDisruptionBudget, an annotation, or whatever refused its eviction.
	Permission
	// Stuck is something that is not worth waiting for any longer.
	Stuck
)

// candidate is a pod whose turn it is on its node.
type candidate struct {
	*scheduler.Pod
	node *Node
	// immovable is set for a pod that tolerates the taint, and so ends with its node.
	immovable bool
}

type planner struct {
	Input
	round      Round
	candidates []candidate
	workloads  map[scheduler.WorkloadKey]*lifecycle.Availability
	budgets    *lifecycle.Budgets
	// deferred are the pods that wait for their workloads, and for which the forecast has yet to keep room.
	deferred []*scheduler.Pod
	// These are made on first use, as each reads the whole cluster.
	forecast *scheduler.Forecast
	refusals map[types.UID]scheduler.Refusal
}

// Plan decides one round.
func Plan(input Input) Round {
	p := &planner{Input: input, budgets: lifecycle.NewBudgets(input.Snapshot), round: Round{Evictions: api.Evictions{}, Waits: map[string][]Wait{}}}
	p.Nodes = slices.SortedFunc(slices.Values(input.Nodes), func(a, b Node) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name)) })
	for i := range p.Nodes {
		p.addCandidates(&p.Nodes[i])
	}
	slices.SortStableFunc(p.candidates, func(a, b candidate) int {
		return cmp.Or(a.node.Since.Compare(b.node.Since), scheduler.LargestFirst(a.Pod, b.Pod))
	})
	p.workloads = lifecycle.Availabilities(p.Snapshot, p.pods(), p.Evictions, p.Now)
	for key, w := range p.workloads {
		// Successors that never come must not fill the record for good. No rollout stops for those of deleted nodes.
		expired := len(p.Evictions) >= maxRecorded && w.Eviction.Cause == "" && p.Now.Sub(w.Eviction.At) >= p.DrainTimeout
		if w.Awaited > 0 && !expired {
			p.round.Evictions[string(key)] = w.Eviction
		} else {
			w.Eviction, w.Awaited, w.Successors = api.Eviction{}, 0, nil
		}
	}
	for _, pod := range p.Released {
		if _, draining := p.round.Waits[pod.NodeName]; pod.DeletionTimestamp == nil && (!draining || !p.maySurge(pod)) {
			p.round.Restore = append(p.round.Restore, pod)
		}
	}
	for _, c := range p.candidates {
		if wait, waits := p.decide(c); waits {
			if wait.Pod = c.Pod; wait.For == Successor && !c.Released() && !slices.Contains(p.round.Release, c.Pod) {
				p.deferred = append(p.deferred, c.Pod)
			}
			p.round.Waits[c.node.Name] = append(p.round.Waits[c.node.Name], wait)
		}
	}
	return p.round
}

func (p *planner) addCandidates(node *Node) {
	step := lifecycle.Drain(node.Pods, time.Time{}, p.Now)
	p.round.Waits[node.Name] = nil
	for _, pod := range step.Protected {
		why := "the pod " + name(pod) + " has the annotation " + pod.Protection(p.Now).String()
		p.round.Waits[node.Name] = append(p.round.Waits[node.Name], Wait{Pod: pod, For: Permission, Why: why})
	}
	// DaemonSet pods stay for as long as the drain can be called off.
	if !step.WorkloadsGone || lifecycle.Deleting(node.NodeInput) {
		for _, pod := range step.Evict {
			p.candidates = append(p.candidates, candidate{Pod: pod, node: node})
		}
	}
	if step.WorkloadsGone {
		for _, pod := range lifecycle.Immovable(node.Pods) {
			p.candidates = append(p.candidates, candidate{Pod: pod, node: node, immovable: true})
		}
	}
}

func (p *planner) pods() []*scheduler.Pod {
	var pods []*scheduler.Pod
	for _, c := range p.candidates {
		if !c.IsDaemon() {
			pods = append(pods, c.Pod)
		}
	}
	return pods
}

// maySurge is false once a released pod's Deployment has gone or wants no pods, or a budget forbids its eviction.
func (p *planner) maySurge(pod *scheduler.Pod) bool {
	return p.Snapshot.CanSurge(pod) && !p.budgets.Forbids(pod)
}

func name(pod *scheduler.Pod) string { return pod.Namespace + "/" + pod.Name }
