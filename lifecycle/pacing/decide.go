package pacing

import (
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

const (
	// maxRecorded workloads may await successors at once. More might not fit in the ConfigMap that holds their record.
	maxRecorded = 1000
	// longestStart bounds what a pod is taken to have needed to start, as one that was unready later looks the same.
	longestStart = 30 * time.Minute
)

// decide evicts or releases a pod, or says why it waits.
func (p *planner) decide(c candidate) (wait Wait, waits bool) {
	if why, refused := p.Refused[c.UID]; refused {
		return Wait{For: Permission, Why: why}, true
	}
	w := p.workloads[c.Workload()]
	switch {
	case c.Released():
		return p.decideReleased(c, w)
	case w == nil || c.IsDaemon() || c.Priority < p.Planner.PriorityCutoff || c.node.MustGo && !lifecycle.IsReady(c.node.Node.Node):
		// No successor is to be waited for, or the pod serves nobody.
		return p.evict(c)
	case slices.Contains(w.Eviction.Ending, c.UID):
		return Wait{}, false
	}
	serving := lifecycle.IsReady(c.node.Node.Node) && c.Ready
	if serving && !lifecycle.Available(p.Snapshot, c.Pod, p.Now) {
		// It serves already, and its workload does not count it yet.
		if wait, waits := p.waitForWorkload(c, w, "the pod "+name(c.Pod)+" has not been Ready for its minReadySeconds"); waits {
			return wait, true
		}
	}
	var tied []*scheduler.Pod
	if c.MayBeTiedToOthers() {
		tied = p.getForecast().TiedPods(c.Pod)
	}
	surge := serving && w.Ready <= 1 && !c.immovable && len(tied) == 0 && p.Snapshot.CanSurge(c.Pod)
	// Replicas that must share a node cannot take turns: no successor starts while one of them stays.
	together := slices.ContainsFunc(tied, func(pod *scheduler.Pod) bool { return pod.Workload() == w.Key })
	if serving && !together {
		if wait, waits := p.checkAvailability(c, w, surge); waits {
			return wait, true
		}
	}
	if why := p.budgets.Blocker(c.Pod, surge); why != "" && !c.immovable {
		if w.Awaited > 0 && p.Now.Sub(w.Eviction.At) < p.DrainTimeout {
			return Wait{For: Successor, Why: w.Awaiting()}, true
		}
		return Wait{For: Permission, Why: why}, true
	}
	_, recorded := p.round.Evictions[string(w.Key)]
	full := serving && !surge && !recorded && len(p.round.Evictions) >= maxRecorded
	if full && (!c.node.MustGo || p.Now.Sub(c.node.Since) < p.DrainTimeout && !isPermanent(p.refusal(c.Pod).Code)) {
		return Wait{For: Successor, Why: fmt.Sprintf("the pod %s waits, as %d other workloads await successors", name(c.Pod), maxRecorded)}, true
	}
	placed, wait := p.reservePlace(c, surge)
	switch {
	case placed && surge:
		w.Ready--
		p.round.Release = append(p.round.Release, c.Pod)
		return Wait{For: Successor, Why: "the pod " + name(c.Pod) + " serves until its successor is Ready"}, true
	case !placed && !p.goesWithoutPlace(c, wait):
		return wait, true
	}
	if wait, waits = p.evict(c); !waits && serving && !full {
		p.record(c, w)
	}
	return wait, waits
}

func (p *planner) decideReleased(c candidate, w *lifecycle.Availability) (wait Wait, waits bool) {
	since, _ := api.StoredTime(c.Annotations, api.AnnotationReleased)
	// A successor will be no quicker to start than the pod itself was.
	timeout := p.ReadyTimeout + min(c.ReadyChanged.Sub(c.CreationTimestamp.Time), longestStart)
	if c.node.MustGo {
		timeout = max(timeout, p.DrainTimeout)
	}
	late := p.Now.Sub(since) >= timeout
	switch {
	case w == nil || !p.maySurge(c.Pod):
		return Wait{For: Successor, Why: "the pod " + name(c.Pod) + " goes back to its ReplicaSet"}, true
	case w.Ready > 0 || c.node.MustGo && (late || !c.Ready):
		return p.evict(c)
	case late:
		return Wait{For: Stuck, Why: fmt.Sprintf("no successor of the pod %s was Ready within %s (see --surge-timeout)", name(c.Pod), timeout.Round(time.Second))}, true
	}
	return Wait{For: Successor, Why: "the pod " + name(c.Pod) + " serves until its successor is Ready"}, true
}

// checkAvailability says why a workload cannot do without one more Ready pod.
func (p *planner) checkAvailability(c candidate, w *lifecycle.Availability, surge bool) (wait Wait, waits bool) {
	awaited, last := p.awaited(c, w), w.Ready <= 1 && !surge
	overBudget := awaited >= w.Budget() && (c.immovable || !p.budgets.Covers(c.Pod))
	if overBudget || last && awaited > 0 {
		switch late := p.Now.Sub(w.Eviction.At) >= p.DrainTimeout; {
		case !late:
			return Wait{For: Successor, Why: w.Awaiting()}, true
		case !c.node.MustGo:
			return Wait{For: Stuck, Why: w.Awaiting()}, true
		}
	}
	if why := w.Irreplaceable(c.Pod); why != "" && (!c.node.MustGo || p.recovering(c, w)) {
		return p.waitForWorkload(c, w, why)
	}
	if last && p.recovering(c, w) {
		return p.waitForWorkload(c, w, fmt.Sprintf("the pod %s is the last Ready one of %s, and another is starting", name(c.Pod), w.Key))
	}
	return Wait{}, false
}

// waitForWorkload makes a pod wait for its workload to recover. If that takes too long, its move is given up, or else the pod goes.
func (p *planner) waitForWorkload(c candidate, w *lifecycle.Availability, why string) (wait Wait, waits bool) {
	if min(p.Now.Sub(c.node.Since), p.Now.Sub(w.Eviction.At)) < p.DrainTimeout {
		return Wait{For: Successor, Why: why}, true
	}
	return Wait{For: Stuck, Why: why}, !c.node.MustGo
}

// awaited counts the successors that a pod has to wait for. A node that must go does not wait for those that
// will get no node, nor for those that a StatefulSet makes only after them.
func (p *planner) awaited(c candidate, w *lifecycle.Availability) int {
	unplaceable := 0
	for _, successor := range w.Successors {
		if p.getsNoNode(c, w, successor) {
			unplaceable++
		}
	}
	if unplaceable > 0 {
		return min(w.Awaited, len(w.Successors)-unplaceable)
	}
	return w.Awaited
}

// getsNoNode reports whether a pending pod gets no node while the candidate's stays. At a limit that holds for
// the node's own pods: those of a node that went before it are about to get that one's share.
func (p *planner) getsNoNode(c candidate, w *lifecycle.Availability, pending *scheduler.Pod) bool {
	if !c.node.MustGo || pending.NodeName != "" {
		return false
	}
	code := p.refusal(pending).Code
	return isPermanent(code) && (code != scheduler.LimitReached || w.Eviction.Node == c.node.Name)
}

// recovering reports whether another replica may soon be Ready. One that has not been for long holds nothing up.
func (p *planner) recovering(c candidate, w *lifecycle.Availability) bool {
	if slices.ContainsFunc(w.Unready, func(pod *scheduler.Pod) bool { return p.getsNoNode(c, w, pod) }) {
		return false
	}
	return w.Missing > 0 && p.Now.Sub(c.node.Since) < p.ReadyTimeout ||
		slices.ContainsFunc(w.Unready, func(pod *scheduler.Pod) bool { return p.Now.Sub(pod.ReadyChanged) < p.ReadyTimeout })
}

func (p *planner) evict(c candidate) (wait Wait, waits bool) {
	if c.immovable {
		return Wait{}, false
	}
	if why := p.budgets.Blocker(c.Pod, false); why != "" {
		return Wait{For: Permission, Why: why}, true
	}
	p.budgets.Spend(c.Pod)
	p.round.Evict = append(p.round.Evict, c.Pod)
	return Wait{}, false
}

// record notes that a workload is about to lose a Ready pod.
func (p *planner) record(c candidate, w *lifecycle.Availability) {
	e := &w.Eviction
	if e.Count == 0 {
		// Creation times are the API server's, whose clock may be behind ours.
		e.Ready, e.SuccessorsFrom = w.Ready, lifecycle.Sooner(w.Newest.Add(time.Second), p.Now.Truncate(time.Second)).UTC()
	}
	if c.immovable {
		e.Ending = append(slices.Clip(e.Ending), c.UID)
	}
	e.Count++
	e.At, e.Node, e.Pool, e.Cause = p.Now.UTC(), c.node.Name, c.node.Pool.String(), c.node.Cause
	w.Ready--
	w.Awaited++
	p.round.Evictions[string(w.Key)] = *e
}
