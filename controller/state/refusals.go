package state

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// SchedulerRefuses is the code of a pod that its scheduler keeps off a node on which it seems to fit.
const SchedulerRefuses scheduler.Code = "SchedulerRefuses"

const (
	// schedulerTimeout is how long a scheduler gets to put a pod on an open node that seems to fit.
	schedulerTimeout = time.Minute
	// refusalMemory is how long a workload's refused nodes are remembered after its last pod has gone.
	refusalMemory = 10 * time.Minute
)

// refusals notices pods that kube-scheduler keeps refusing for a reason that the planner cannot see, and has
// them planned without the nodes that were open meanwhile. A pod gets one new node that way. If that is
// refused too, more would not help.
type refusals struct {
	pods map[types.UID]*refusedPod
	// workloads are by slot key. They outlast the wait, or consolidation would send the pods back.
	workloads map[string]*refusedWorkload
	// published is a copy of the workloads' nodes, for other goroutines.
	published atomic.Pointer[map[string]sets.Set[string]]
}

// refusedPod is an unschedulable pod that a plan has placed.
type refusedPod struct {
	name types.NamespacedName
	// outdated is what its scheduler said while the pod's node was on its way. As long as it says the
	// same, it has not tried that node, and may not be running at all.
	outdated string
	// since is when plans began to put the pod on an open node. It is zero while they do not.
	since time.Time
	// warned is set once it has waited too long, and bought once a new node was planned for it after that.
	warned, bought bool
}

type refusedWorkload struct {
	// nodes is replaced, never changed.
	nodes             sets.Set[string]
	refused, lastSeen time.Time
}

// overdue is a pod that has waited too long for a node on which it seems to fit.
type overdue struct {
	pod  *scheduler.Pod
	node *scheduler.Node
}

func refusalsOf(pods []overdue) (all []scheduler.Refusal) {
	for _, o := range pods {
		all = append(all, scheduler.NewRefusal(o.pod, SchedulerRefuses,
			fmt.Sprintf("it seems to fit on the node %s, but its scheduler has refused it for over a minute: %s", o.node.Name, o.pod.SchedulerMessage())))
	}
	return all
}

func newRefusals() *refusals {
	r := &refusals{pods: map[types.UID]*refusedPod{}, workloads: map[string]*refusedWorkload{}}
	r.publish()
	return r
}

// nodes returns the refused nodes by slot key.
func (r *refusals) nodes() map[string]sets.Set[string] { return *r.published.Load() }

func (r *refusals) publish() {
	nodes := map[string]sets.Set[string]{}
	for key, w := range r.workloads {
		nodes[key] = w.nodes
	}
	r.published.Store(&nodes)
}

// observe follows a plan. It returns the pods that the next one places elsewhere, and those that can only wait.
func (r *refusals) observe(snapshot *scheduler.Snapshot, plan *scheduler.Plan, current func(types.NamespacedName) *scheduler.Pod, now time.Time) (replanned, waiting []overdue) {
	defer r.publish()
	r.forgetPods(current, now)
	r.forgetNodes(snapshot, now)
	for _, node := range plan.Nodes {
		for _, pod := range node.Pods {
			if pod.Unschedulable {
				p := r.track(pod)
				p.bought, p.outdated = p.warned, pod.SchedulerMessage()
			}
		}
	}
	for _, o := range r.overdue(plan, now) {
		p := r.pods[o.pod.UID]
		p.warned = true
		switch {
		case p.bought:
			waiting = append(waiting, o)
			delete(r.workloads, o.pod.SlotKey())
		// Joiner cannot tell what another scheduler waits for, such as a quota or the rest of a gang.
		case !o.pod.Bindable(), p.outdated != "" && p.outdated == o.pod.SchedulerMessage():
			waiting = append(waiting, o)
		default:
			p.since, replanned = time.Time{}, append(replanned, o)
		}
	}
	r.exclude(snapshot, replanned, now)
	return replanned, waiting
}

func (r *refusals) track(pod *scheduler.Pod) *refusedPod {
	if r.pods[pod.UID] == nil {
		r.pods[pod.UID] = &refusedPod{name: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}}
	}
	return r.pods[pod.UID]
}

// forgetPods drops the pods that wait no more. One that was bound late shows that kube-scheduler is working
// through a backlog, and may not have tried the others again, so their time starts anew.
func (r *refusals) forgetPods(current func(types.NamespacedName) *scheduler.Pod, now time.Time) {
	behind := false
	for uid, p := range r.pods {
		pod := current(p.name)
		gone := pod == nil || pod.UID != uid
		if gone || pod.NodeName != "" {
			behind = behind || !gone && !p.warned && !p.since.IsZero() && now.Sub(p.since) >= schedulerTimeout/2
			delete(r.pods, uid)
		}
	}
	for _, p := range r.pods {
		if behind && !p.warned && !p.since.IsZero() {
			p.since = now
		}
	}
}

// forgetNodes drops the nodes that have taken such a pod after all, and the workloads that are gone.
func (r *refusals) forgetNodes(snapshot *scheduler.Snapshot, now time.Time) {
	if len(r.workloads) == 0 {
		return
	}
	see := func(pod *scheduler.Pod) {
		if w := r.workloads[pod.SlotKey()]; w != nil {
			if w.lastSeen = now; w.nodes.Has(pod.NodeName) && pod.CreationTimestamp.After(w.refused) {
				w.nodes = w.nodes.Clone().Delete(pod.NodeName)
			}
		}
	}
	for _, pod := range snapshot.Pending {
		see(pod)
	}
	for _, node := range snapshot.Nodes {
		for _, pod := range node.Pods {
			see(pod)
		}
	}
	maps.DeleteFunc(r.workloads, func(_ string, w *refusedWorkload) bool { return now.Sub(w.lastSeen) > refusalMemory })
}

// overdue times the pods that the plan leaves to kube-scheduler, and returns those whose time is up.
func (r *refusals) overdue(plan *scheduler.Plan, now time.Time) (late []overdue) {
	inFlux, timed := namespacesInFlux(plan), sets.New[types.UID]()
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		open := isOpen(placement.Node)
		for _, pod := range placement.Pods {
			if !pod.Unschedulable || pod.NodeName != "" || pod.NominatedNodeName != "" {
				continue
			}
			p := r.track(pod)
			if !open {
				p.outdated = pod.SchedulerMessage()
			}
			if !open || pod.DependsOnOthers() && inFlux.Has(pod.Namespace) {
				continue
			}
			if timed.Insert(pod.UID); p.since.IsZero() {
				p.since = now
			} else if now.Sub(p.since) >= schedulerTimeout {
				late = append(late, overdue{pod, placement.Node})
			}
		}
	}
	for uid, p := range r.pods {
		if !timed.Has(uid) {
			p.since = time.Time{}
		}
	}
	return late
}

// namespacesInFlux returns those in which pods are yet to leave a node, or wait for one that is on its
// way. A pod with spread or affinity may have to wait for them.
func namespacesInFlux(plan *scheduler.Plan) sets.Set[string] {
	namespaces := sets.New[string]()
	for _, node := range plan.Nodes {
		for _, pod := range node.Pods {
			namespaces.Insert(pod.Namespace)
		}
	}
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		open := isOpen(placement.Node)
		for _, pod := range placement.Pods {
			if !open || pod.NodeName != "" || pod.NominatedNodeName != "" {
				namespaces.Insert(pod.Namespace)
			}
		}
	}
	return namespaces
}

// exclude rules out, for the pods' workloads, every node that was open all the while: kube-scheduler has
// refused them all, not only the one that the plan chose.
func (r *refusals) exclude(snapshot *scheduler.Snapshot, pods []overdue, now time.Time) {
	if len(pods) == 0 {
		return
	}
	tried := sets.New[string]()
	for _, o := range pods {
		tried.Insert(o.node.Name)
	}
	for _, node := range snapshot.Nodes {
		if isOpen(node) && now.Sub(upSince(node)) >= schedulerTimeout {
			tried.Insert(node.Name)
		}
	}
	for _, o := range pods {
		r.workloads[o.pod.SlotKey()] = &refusedWorkload{nodes: tried, refused: now, lastSeen: now}
	}
}

func isOpen(node *scheduler.Node) bool {
	return node.State == scheduler.Running && !lifecycle.HasTaint(node.Node, api.TaintNotReady)
}

func upSince(node *scheduler.Node) time.Time {
	if node.Claim == nil {
		return node.Node.CreationTimestamp.Time
	}
	initialized, _ := node.Claim.Since(v1.Initialized)
	return initialized
}
