package provision

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Exclusively runs a function that takes a snapshot and drafts claims, while no other does.
func (p *Planner) Exclusively(buy func()) {
	p.purchase.Lock()
	defer p.purchase.Unlock()
	buy()
}

// Purchases counts the claims drafted so far.
func (p *Planner) Purchases() uint64 { return p.purchases.Load() }

// Snapshot returns the cluster with the pods to buy for as its Pending, headroom included.
func (p *Planner) Snapshot() *scheduler.Snapshot {
	snapshot := p.pools.Snapshot()
	snapshot.Refused = p.refusals.nodes()
	snapshot.Pending = append(lifecycle.Demand(snapshot, p.Ours), scheduler.HeadroomPods(snapshot, p.Cluster.Parser(), p.Options.Planner)...)
	return snapshot
}

func (p *Planner) plan() {
	p.purchase.Lock()
	defer p.purchase.Unlock()
	started := p.Clock.Now()
	snapshot := p.Snapshot()
	p.breaker.watch(p.Cluster, p.Metrics, started)
	plan, held := p.solve(snapshot)
	outlook := newOutlook(plan, append(held, p.noteRefusals(snapshot, plan)...))
	for _, planned := range plan.Nodes[:min(len(plan.Nodes), p.launchable())] {
		if claim := p.Buy(planned, purpose(planned.Pods), ""); claim != nil {
			outlook.awaited[informers.Key{Claim: claim.Name}] = true
			p.breaker.bought(claim, planned)
		}
	}
	p.keepFloors(snapshot, plan.Nodes)
	p.publish(outlook)
	if len(snapshot.Pending) > 0 {
		p.Metrics.SolveSeconds.WithLabelValues("provision").Observe(p.Clock.Since(started).Seconds())
		p.Metrics.BatchPods.WithLabelValues().Observe(float64(len(snapshot.Pending)))
	}
	p.Metrics.PendingPods.WithLabelValues().Set(float64(len(snapshot.Pending)))
	p.reportWaiting(outlook.Waiting)
}

// noteRefusals warns of the pods that kube-scheduler keeps refusing, and returns those for which nothing is bought.
func (p *Planner) noteRefusals(snapshot *scheduler.Snapshot, plan *scheduler.Plan) (waiting []Waiting) {
	replanned, stuck := p.refusals.observe(snapshot, plan, p.Cluster.Pod, p.Clock.Now())
	logged := map[string]bool{}
	for _, o := range replanned {
		p.warn(o.pod, SchedulerRefuses, "Planning without the nodes that are there: "+o.String(), logged)
	}
	for _, o := range stuck {
		waiting = append(waiting, Waiting{o.pod, SchedulerRefuses, o.String()})
	}
	return waiting
}

// launchable returns how many more claims the launch rate can serve well before they would time out.
// The pods of the others are planned again later.
func (p *Planner) launchable() int {
	room := p.Launches.TokensAt(p.Clock.Now()) + p.Options.LaunchRate*p.Options.LivenessTimeout.Seconds()/2
	for _, claim := range p.Cluster.Unlaunched() {
		if claim.Annotations[api.AnnotationLaunch] == "" && p.Ours(scheduler.NodeInput{Claim: claim}) {
			room--
		}
	}
	return int(min(max(room, 0), math.MaxInt32))
}

// solve plans, and plans again until no new node is for a workload that the breaker holds.
func (p *Planner) solve(snapshot *scheduler.Snapshot) (*scheduler.Plan, []Waiting) {
	if len(snapshot.Pending) == 0 {
		return &scheduler.Plan{}, nil
	}
	var held []Waiting
	for rest := *snapshot; ; {
		plan := scheduler.Solve(&rest, p.Options.Planner)
		more := p.breaker.hold(plan, p.Clock.Now())
		if len(more) == 0 {
			return scheduler.SizeForArrivals(plan, &rest, p.Options.Planner, p.Clock.Now()), held
		}
		dropped := map[*scheduler.Pod]bool{}
		for _, waiting := range more {
			dropped[waiting.Pod] = true
		}
		held = append(held, more...)
		rest.Pending = slices.DeleteFunc(slices.Clone(rest.Pending), func(pod *scheduler.Pod) bool { return dropped[pod] })
	}
}

// Buy drafts the claim for a planned node, which a node worker then creates. A replacement names its
// move. In a dry run it only says what it would buy, and returns nil.
func (p *Planner) Buy(planned *scheduler.PlannedNode, purpose, move string) *v1.NodeClaim {
	machine := fmt.Sprintf("%s (%s, %s, %.4f USD/h)", planned.InstanceType.Name, planned.Offering.CapacityType, planned.Offering.Zone, planned.Offering.Price)
	if p.Options.DryRun {
		p.Events.Decide(events.Pool(planned.Pool), "WouldLaunch", fmt.Sprintf("Would launch %s as %s %s", planned.Name, machine, purpose))
		return nil
	}
	now, name := p.Clock.Now(), ""
	for name == "" || p.Cluster.Claim(name) != nil {
		name = planned.Pool.Name + "-" + rand.String(6)
	}
	claim := lifecycle.NewClaim(planned, name, purpose, now)
	if move != "" {
		claim.Annotations[api.AnnotationMove], claim.Annotations[api.AnnotationReplacement] = move, "true"
	}
	p.Cluster.AddDraft(claim)
	p.purchases.Add(1)
	for _, pod := range planned.Pods {
		if pod.NodeName == "" && !pod.IsHeadroom() {
			p.Metrics.PendingToClaim.WithLabelValues().Observe(now.Sub(pod.CreationTimestamp.Time).Seconds())
		}
	}
	p.Log.Debug("drafted a claim", "claim", name, "machine", machine, "purpose", purpose)
	return claim
}

// purpose names the workloads that a node is bought for.
func purpose(pods []*scheduler.Pod) string {
	const named = 3
	var workloads []string
	real := 0
	for _, pod := range pods {
		if !pod.IsHeadroom() {
			real++
			workloads = append(workloads, workloadOf(pod))
		}
	}
	if real == 0 {
		return "for headroom"
	}
	slices.Sort(workloads)
	workloads = slices.Compact(workloads)
	list := strings.Join(workloads[:min(named, len(workloads))], ", ")
	if len(workloads) > named {
		list += fmt.Sprintf(" and %d more", len(workloads)-named)
	}
	if real == 1 {
		return "for 1 pod of " + list
	}
	return fmt.Sprintf("for %d pods of %s", real, list)
}

func workloadOf(pod *scheduler.Pod) string {
	if len(pod.OwnerReferences) > 0 {
		return pod.Namespace + "/" + pod.OwnerReferences[0].Name
	}
	return pod.Namespace + "/" + pod.Name
}

// keepFloors launches what static pools and minimum node counts lack.
func (p *Planner) keepFloors(snapshot *scheduler.Snapshot, planned []*scheduler.PlannedNode) {
	for _, pool := range snapshot.Pools {
		ref, floor := pool.Spec.Ref, lifecycle.Floor(pool.Spec)
		if floor == 0 {
			continue
		}
		lacking := floor - lifecycle.CountOf(planned, ref)
		for _, node := range snapshot.Nodes {
			if owner, ok := lifecycle.Owner(node.NodeInput); ok && owner == ref && !lifecycle.Deleting(node.NodeInput) {
				lacking--
			}
		}
		added := lifecycle.TopUp(snapshot, planned, ref, min(lacking, p.Options.LaunchBurst, p.launchable()), p.Options.Planner)
		for _, node := range added {
			p.Buy(node, fmt.Sprintf("to keep %s at %d nodes", ref, floor), "")
		}
		if planned = slices.Concat(planned, added); len(added) == 0 && lacking > 0 && pool.Paused == "" && p.launchable() > 0 {
			p.Events.Warn(events.Pool(pool.Spec), "TooFewNodes",
				fmt.Sprintf("%d of its %d nodes cannot be launched: a limit is reached, or no offering is to be had", lacking, floor))
		}
	}
}

// reportWaiting tells each pod why it waits. The log gets each workload once.
func (p *Planner) reportWaiting(waiting []Waiting) {
	p.Metrics.UnschedulablePods.Reset()
	logged := map[string]bool{}
	for _, w := range waiting {
		if w.Pod.IsHeadroom() {
			continue
		}
		p.Metrics.UnschedulablePods.WithLabelValues(string(w.Code)).Inc()
		p.warn(w.Pod, w.Code, "No node is launched: "+w.Reason, logged)
	}
}

// warn gives a pod an event, and logs it unless the pod's workload is among those logged.
func (p *Planner) warn(pod *scheduler.Pod, code scheduler.Code, message string, logged map[string]bool) {
	if workload := workloadOf(pod); logged[workload] {
		p.Events.Mention(events.Pod(pod), corev1.EventTypeWarning, string(code), message)
	} else {
		logged[workload] = true
		p.Events.Warn(events.Pod(pod), string(code), message)
	}
}
