package pacing

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// reservePlace reports whether a pod's successor has a place now, and reserves it. Otherwise it says why not.
func (p *planner) reservePlace(c candidate, stays bool) (placed bool, wait Wait) {
	switch prediction := p.getForecast().Predict(c.Pod, stays); {
	case prediction.Ready:
		return true, Wait{}
	case prediction.Held != nil:
		return false, Wait{For: Place, Held: prediction.Held, Why: fmt.Sprintf("the pod %s waits for %s to open", name(c.Pod), prediction.Held.Name)}
	case prediction.Busy:
		return false, Wait{For: Turn, Why: fmt.Sprintf("the pod %s waits until others have their places", name(c.Pod))}
	}
	var refusal scheduler.Refusal
	if lifecycle.BuysForPods(c.node.NodeInput) {
		refusal = p.refusal(c.Pod)
	}
	if refusal.Code == "" {
		return false, Wait{For: Place, Why: fmt.Sprintf("the pod %s waits for a place", name(c.Pod))}
	}
	wait = Wait{For: Place, Why: fmt.Sprintf("the pod %s would have no place: %s", name(c.Pod), refusal.Reason())}
	if isPermanent(refusal.Code) && !c.node.MustGo {
		wait.For = Stuck
	}
	return false, wait
}

// goesWithoutPlace reports whether a pod of a node that must go has waited for a place as long as is of any use.
// At a limit the pool's nodes go one by one, as each makes room for the replacement that the next can use.
func (p *planner) goesWithoutPlace(c candidate, wait Wait) bool {
	if !c.node.MustGo {
		return false
	}
	if p.Now.Sub(c.node.Since) >= p.DrainTimeout && !p.othersDrain(c.node) {
		return true
	}
	if wait.Held != nil || wait.For == Turn {
		return false
	}
	first := slices.IndexFunc(p.Nodes, func(node Node) bool { return node.MustGo && node.Pool == c.node.Pool })
	code := p.refusal(c.Pod).Code
	return isPermanent(code) && (code != scheduler.LimitReached || p.Nodes[first].Name == c.node.Name)
}

// othersDrain reports whether another node of the pool has lost a pod within the drain timeout.
func (p *planner) othersDrain(node *Node) bool {
	pool := node.Pool.String()
	for _, eviction := range p.round.Evictions {
		if eviction.Pool == pool && eviction.Node != node.Name && p.Now.Sub(eviction.At) < p.DrainTimeout {
			return true
		}
	}
	return false
}

// isPermanent reports whether there is a refusal that waiting does not lift.
func isPermanent(code scheduler.Code) bool {
	return code != "" && code != scheduler.Paused && code != scheduler.OutOfStock
}

func (p *planner) getForecast() *scheduler.Forecast {
	if p.forecast == nil {
		// A StatefulSet makes a successor only when the old pod has gone, and that one's room must stay free.
		coming := *p.Snapshot
		coming.Pending = slices.Clone(coming.Pending)
		for _, node := range p.Nodes {
			ending := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *scheduler.Pod) bool { return pod.DeletionTimestamp == nil })
			coming.Pending = append(coming.Pending, lifecycle.Successors(ending)...)
		}
		p.forecast = scheduler.NewForecast(&coming, p.pods(), p.Planner, p.Binds)
	}
	for ; len(p.deferred) > 0; p.deferred = p.deferred[1:] {
		p.forecast.Keep(p.deferred[0])
	}
	return p.forecast
}

// refusal says why no node is bought for a pod. Its code is empty if the pod has a place or gets one.
func (p *planner) refusal(pod *scheduler.Pod) scheduler.Refusal {
	if p.refusals == nil {
		p.refusals = map[types.UID]scheduler.Refusal{}
		demand := *p.Snapshot
		demand.Pending = p.Demand
		for _, refusal := range scheduler.Solve(&demand, p.Planner).Unschedulable {
			p.refusals[refusal.Pod.UID] = refusal
		}
	}
	return p.refusals[pod.UID]
}
