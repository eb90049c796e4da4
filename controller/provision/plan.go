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
func (b *Batcher) plan() {
	b.purchase.Lock()
	defer b.purchase.Unlock()
	started, room := b.Clock.Now(), b.LaunchRoom()
	used, unused := b.State.FollowSlots()
	b.Metrics.Slots.WithLabelValues("used").Add(used)
	b.Metrics.Slots.WithLabelValues("unused").Add(unused)

	purchases := b.State.Purchases()
	launched := purchases.Nodes[:min(len(purchases.Nodes), room)]
	for _, node := range launched {
		b.reportPurchase(node, purchases.Purpose(node))
	}
	if b.Options.DryRun {
		launched = nil
	}
	plan := b.State.Commit(purchases, len(launched))
	b.drafted.Add(uint64(len(launched)))
	for _, key := range plan.Changed {
		b.EnqueueNode(key)
	}
	if len(plan.Wanted.Requests)+len(plan.Wanted.Buffers) > 0 {
		b.WakeReporter()
	}

	pending := len(purchases.Demand.Pending)
	if pending > 0 {
		b.Metrics.SolveSeconds.WithLabelValues("provision").Observe(b.Clock.Since(started).Seconds())
		b.Metrics.BatchPods.WithLabelValues().Observe(float64(pending))
	}
	b.Metrics.PendingPods.WithLabelValues().Set(float64(pending))
	for _, shortfall := range purchases.Shortfalls {
		// A claim without a machine counts against the limits as its largest fallback, so room may yet come free.
		if pool := b.State.LastResolved(shortfall.Pool); pool != nil && len(b.Cluster.Unlaunched()) == 0 {
			b.Events.Warn(events.Pool(pool.Spec), "TooFewNodes", shortfall.Message)
		}
	}
	b.tellAwaited(plan.Awaiting)
	b.warn(plan.Replanned, "Planning without the nodes that are there: ")
	b.warn(plan.Waiting, "No node is launched: ")
	b.Metrics.UnschedulablePods.Reset()
	for _, waiting := range plan.Waiting {
		if !waiting.Pod.IsVirtual() {
			b.Metrics.UnschedulablePods.WithLabelValues(string(waiting.Code)).Inc()
		}
	}
}

func (b *Batcher) reportPurchase(node *scheduler.PlannedNode, purpose string) {
	if b.Options.DryRun {
		b.Events.Decide(events.Pool(node.Pool), "WouldLaunch", fmt.Sprintf("Would launch %s as %s (%s, %s, %.4f USD/h) %s",
			node.Name, node.InstanceType.Name, node.Offering.CapacityType, node.Offering.Zone, node.Price.Total(), purpose))
		return
	}
	for _, pod := range node.Pods {
		if pod.NodeName == "" && !pod.IsVirtual() {
			b.Metrics.PendingToClaim.WithLabelValues().Observe(b.Clock.Since(pod.CreationTimestamp.Time).Seconds())
		}
	}
}

// mostTold bounds the events of one plan, so that those of a burst leave room for others. Later plans tell the rest.
const mostTold = 100

// tellAwaited tells pods which node they wait for.
func (b *Batcher) tellAwaited(awaiting []state.Awaiting) {
	told := 0
	for _, a := range awaiting {
		for _, pod := range a.Pods {
			if told >= mostTold || b.Options.DryRun {
				return
			}
			if !pod.IsVirtual() && pod.NodeName == "" &&
				b.Events.Mention(events.Pod(pod), corev1.EventTypeNormal, "WaitingForNode", "Waiting for the NodeClaim "+a.Claim+" to start, or another that was bought for its workload") {
				told++
			}
		}
	}
}

// warn tells each pod why it waits. The log gets each workload once.
func (b *Batcher) warn(pods []scheduler.Refusal, prefix string) {
	logged := map[string]bool{}
	for _, w := range pods {
		switch workload := state.WorkloadOf(w.Pod); {
		case w.Pod.IsVirtual():
		case logged[workload]:
			b.Events.Mention(events.Pod(w.Pod), corev1.EventTypeWarning, string(w.Code), prefix+w.Reason())
		default:
			logged[workload] = true
			b.Events.Warn(events.Pod(w.Pod), string(w.Code), prefix+w.Reason())
		}
	}
}

// Exclusively runs a function that takes a snapshot and drafts claims, while no plan is made.
func (b *Batcher) Exclusively(buy func()) {
	b.purchase.Lock()
	defer b.purchase.Unlock()
	buy()
}

// Drafted counts the claims drafted so far.
func (b *Batcher) Drafted() uint64 { return b.drafted.Load() }

// Draft drafts the claim for one of a move's replacements. It is called within Exclusively.
func (b *Batcher) Draft(planned *scheduler.PlannedNode, purpose, move string) *v1.NodeClaim {
	b.drafted.Add(1)
	return b.State.Draft(planned, purpose, move)
}
