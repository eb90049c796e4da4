package provision

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/scheduler"
)

// plan makes one plan, drafts its claims, which the node workers then create, and reports on it.
func (p *Planner) plan() {
	p.purchase.Lock()
	defer p.purchase.Unlock()
	started, room := p.Clock.Now(), p.LaunchRoom()
	used, unused := p.State.FollowPurchases()
	p.Metrics.Slots.WithLabelValues("used").Add(used)
	p.Metrics.Slots.WithLabelValues("unused").Add(unused)

	purchases := p.State.Purchases(min(room, p.Options.LaunchBurst))
	launched := purchases.Nodes[:min(len(purchases.Nodes), room)]
	for _, node := range launched {
		p.reportPurchase(node, purchases.Purpose(node))
	}
	if p.Options.DryRun {
		launched = nil
	}
	plan := p.State.Commit(purchases, len(launched))
	p.drafted.Add(uint64(len(launched)))
	for _, key := range plan.Changed {
		p.EnqueueNode(key)
	}

	pending := len(purchases.Demand.Pending)
	if pending > 0 {
		p.Metrics.SolveSeconds.WithLabelValues("provision").Observe(p.Clock.Since(started).Seconds())
		p.Metrics.BatchPods.WithLabelValues().Observe(float64(pending))
	}
	p.Metrics.PendingPods.WithLabelValues().Set(float64(pending))
	for _, shortfall := range purchases.Shortfalls {
		if pool := p.State.LastResolved(shortfall.Pool); pool != nil {
			p.Events.Warn(events.Pool(pool.Spec), "TooFewNodes", shortfall.Message)
		}
	}
	p.warn(plan.Replanned, "Planning without the nodes that are there: ")
	p.warn(plan.Waiting, "No node is launched: ")
	p.Metrics.UnschedulablePods.Reset()
	for _, waiting := range plan.Waiting {
		if !waiting.Pod.IsHeadroom() {
			p.Metrics.UnschedulablePods.WithLabelValues(string(waiting.Code)).Inc()
		}
	}
}

func (p *Planner) reportPurchase(node *scheduler.PlannedNode, purpose string) {
	if p.Options.DryRun {
		p.Events.Decide(events.Pool(node.Pool), "WouldLaunch", fmt.Sprintf("Would launch %s as %s (%s, %s, %.4f USD/h) %s",
			node.Name, node.InstanceType.Name, node.Offering.CapacityType, node.Offering.Zone, node.Offering.Price, purpose))
		return
	}
	for _, pod := range node.Pods {
		if pod.NodeName == "" && !pod.IsHeadroom() {
			p.Metrics.PendingToClaim.WithLabelValues().Observe(p.Clock.Since(pod.CreationTimestamp.Time).Seconds())
		}
	}
}

// warn tells each pod why it waits. The log gets each workload once.
func (p *Planner) warn(pods []scheduler.Refusal, prefix string) {
	logged := map[string]bool{}
	for _, w := range pods {
		switch workload := state.WorkloadOf(w.Pod); {
		case w.Pod.IsHeadroom():
		case logged[workload]:
			p.Events.Mention(events.Pod(w.Pod), corev1.EventTypeWarning, string(w.Code), prefix+w.Reason())
		default:
			logged[workload] = true
			p.Events.Warn(events.Pod(w.Pod), string(w.Code), prefix+w.Reason())
		}
	}
}

// Exclusively runs a function that takes a snapshot and drafts claims, while no plan is made.
func (p *Planner) Exclusively(buy func()) {
	p.purchase.Lock()
	defer p.purchase.Unlock()
	buy()
}

// Drafted counts the claims drafted so far.
func (p *Planner) Drafted() uint64 { return p.drafted.Load() }

// Draft drafts the claim for one of a move's replacements. It is called within Exclusively.
func (p *Planner) Draft(planned *scheduler.PlannedNode, purpose, move string) *v1.NodeClaim {
	p.drafted.Add(1)
	return p.State.Draft(planned, purpose, move)
}
