package scheduler

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Jobs that arrive one by one would each wait for a small machine of their own. As many are expected again as came in
// the quietest of the last few spans, so that a single burst predicts none.
const arrivalSpan, arrivalSpans = 30 * time.Second, 3

// SizeForArrivals returns a plan for the same pods whose new nodes also have room for the jobs that are expected
// soon. It has no more nodes, and leaves no more pods without a place.
func SizeForArrivals(plan *Plan, snapshot *Snapshot, options Options, now time.Time) *Plan {
	if len(plan.Nodes) == 0 {
		return plan
	}
	expected := expectedJobs(snapshot, options, now)
	if len(expected) == 0 {
		return plan
	}
	with := *snapshot
	with.Pending = slices.Concat(snapshot.Pending, expected)
	sized := Solve(&with, options)
	sized.drop(expected)
	if len(sized.Nodes) > len(plan.Nodes) || len(sized.Unschedulable) > len(plan.Unschedulable) {
		return plan
	}
	return sized
}

// expectedJobs returns virtual pods in the shapes of recent jobs. Jobs with claims, gangs or rules about other pods are
// left out, because their copies could block real pods.
func expectedJobs(snapshot *Snapshot, options Options, now time.Time) (expected []*Pod) {
	var spans [arrivalSpans][]*Pod
	for _, node := range snapshot.Nodes {
		for _, pod := range node.Pods {
			if span := max(0, now.Sub(pod.CreationTimestamp.Time)/arrivalSpan); span < arrivalSpans && node.owned &&
				!pod.meta.controller().hasReplicas() && len(pod.Claims)+len(pod.Shape.resourceClaims) == 0 && !pod.DependsOnOthers() && pod.meta.podGroup+pod.Consumes() == "" {
				spans[span] = append(spans[span], pod)
			}
		}
	}
	for i, pod := range slices.MinFunc(spans[:], func(a, b []*Pod) int { return cmp.Compare(len(a), len(b)) }) {
		name := "expected-" + strconv.Itoa(i)
		standIn := &Pod{Shape: pod.Shape, Priority: options.PriorityCutoff, meta: pod.meta, virtual: true, slot: ^pod.slot}
		standIn.Namespace, standIn.Name, standIn.UID, standIn.Labels = headroomNamespace, name, types.UID(name), pod.Labels
		expected = append(expected, standIn)
	}
	return expected
}

// drop takes some pods out of the plan, and the new nodes that were for them alone.
func (p *Plan) drop(pods []*Pod) {
	dropped := sets.New(pods...)
	for _, node := range p.Nodes {
		node.Pods = slices.DeleteFunc(node.Pods, dropped.Has)
	}
	for i := range p.Existing {
		p.Existing[i].Pods = slices.DeleteFunc(p.Existing[i].Pods, dropped.Has)
	}
	p.Nodes = slices.DeleteFunc(p.Nodes, func(node *PlannedNode) bool { return len(node.Pods) == 0 })
	p.Existing = slices.DeleteFunc(p.Existing, func(placement Placement) bool { return len(placement.Pods) == 0 })
	p.Unschedulable = slices.DeleteFunc(p.Unschedulable, func(refusal Refusal) bool { return dropped.Has(refusal.Pod) })
	p.Order = slices.DeleteFunc(p.Order, dropped.Has)
}
