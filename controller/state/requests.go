package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/autoscalingv1"
	"joiner.dev/joiner/api/quantity"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

const (
	// bookingTime is how long a provisioned request's room is kept for its pods.
	bookingTime = 10 * time.Minute
	// requestTimeout is how long a request is tried, unless it says otherwise.
	requestTimeout = 30 * time.Minute
	// maxVirtualPods is the most that one request or buffer may ask for.
	maxVirtualPods = 20_000

	parameterTimeout, parameterNoRetry = "ValidUntilSeconds", "noRetry"
)

// AwaitsRequest is the code of a pod whose ProvisioningRequest has not got its nodes.
const AwaitsRequest scheduler.Code = "AwaitsRequest"

// Request is a ProvisioningRequest of a class that Joiner serves, as one plan sees it.
type Request struct {
	*informers.Request
	// Conditions are what its status should hold, and Verdict is the one that sums them up.
	Conditions []v1.Condition
	Verdict    v1.Condition
	// Count is how many pods it asks for.
	Count int
	// Unmet is set if the room that it asks for cannot be had now.
	Unmet bool

	// gang is nil unless it has virtual pods.
	gang *scheduler.Gang
	// consumers are the pods that name it, and placed those among them that are on a node or about to be planned.
	consumers, placed []*scheduler.Pod
	now               time.Time
}

func (r *Request) set(kind string, holds bool, reason, message string) {
	r.Verdict = condition(kind, holds, reason, message, r.Generation)
	r.Conditions = v1.WithCondition(r.Conditions, r.Verdict, r.now)
}

func condition(kind string, holds bool, reason, message string, generation int64) v1.Condition {
	c := v1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: generation}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	return c
}

// since returns when a condition became true, and whether it is.
func (r *Request) since(kind string) (time.Time, bool) {
	if c := v1.FindCondition(r.Conditions, kind); c != nil && c.Status == metav1.ConditionTrue {
		return c.LastTransitionTime.Time, true
	}
	return time.Time{}, false
}

// planRequests returns the requests and their virtual pods. It takes out of demand, and returns as refused, the pods
// whose requests are not provisioned: to buy for those one by one would defeat the request.
func (s *State) planRequests(snapshot *scheduler.Snapshot, demand *[]*scheduler.Pod) (requests []*Request, virtual []*scheduler.Pod, held []scheduler.Refusal) {
	byName := map[types.NamespacedName]*Request{}
	for _, stored := range s.Cluster.Requests() {
		if class := stored.Spec.ProvisioningClassName; stored.DeletionTimestamp == nil && (class == autoscalingv1.ClassAtomic || class == autoscalingv1.ClassCheck) {
			r := &Request{Request: stored, Conditions: stored.Status.Conditions, now: s.Clock.Now()}
			requests, byName[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}] = append(requests, r), r
		}
	}
	if len(requests) == 0 {
		return nil, nil, nil
	}
	requestOf := func(pod *scheduler.Pod) *Request {
		return byName[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Consumes()}]
	}
	for pod := range allPods(snapshot) {
		if r := requestOf(pod); r != nil {
			if r.consumers = append(r.consumers, pod); pod.NodeName != "" {
				r.placed = append(r.placed, pod)
			}
		}
	}
	*demand = slices.DeleteFunc(*demand, func(pod *scheduler.Pod) bool {
		r := requestOf(pod)
		if r == nil || pod.NodeName != "" {
			return false
		}
		if _, provisioned := r.since(autoscalingv1.Provisioned); provisioned {
			r.placed = append(r.placed, pod)
			return false
		}
		held = append(held, scheduler.NewRefusal(pod, AwaitsRequest, "its ProvisioningRequest "+r.Name+" is not provisioned"))
		return true
	})
	snapshot.Bookings = map[types.NamespacedName]*scheduler.Gang{}
	for name, r := range byName {
		if _, booked := r.since(autoscalingv1.Provisioned); booked {
			snapshot.Bookings[name] = &scheduler.Gang{Kind: api.KindProvisioningRequest, ObjectMeta: r.ObjectMeta, Booked: true}
		}
	}
	for _, r := range requests {
		virtual = append(virtual, s.podsOfRequest(r)...)
	}
	return requests, virtual, held
}

// podsOfRequest settles what needs no plan, and otherwise returns the pods for which the request still wants room.
func (s *State) podsOfRequest(r *Request) []*scheduler.Pod {
	for _, set := range r.Spec.PodSets {
		r.Count += int(set.Count)
	}
	for _, final := range []string{autoscalingv1.Failed, autoscalingv1.CapacityRevoked, autoscalingv1.BookingExpired} {
		if _, over := r.since(final); over {
			r.Verdict = *v1.FindCondition(r.Conditions, final)
			r.Verdict.Message = "it is over (" + final + "): " + r.Verdict.Message
			return nil
		}
	}
	provisioned, booked := r.since(autoscalingv1.Provisioned)
	arrived := len(slices.DeleteFunc(slices.Clone(r.placed), func(pod *scheduler.Pod) bool { return pod.NodeName == "" }))
	switch problem := r.problem(); {
	case problem != "":
		r.set(autoscalingv1.Failed, true, "InvalidRequest", problem)
		r.Unmet = true
		return nil
	case booked && arrived >= r.Count:
		r.set(autoscalingv1.BookingExpired, true, "Consumed", "all of its pods have their nodes")
		return nil
	case booked && !r.now.Before(provisioned.Add(bookingTime)):
		r.set(autoscalingv1.BookingExpired, true, "CapacityReservationTimeExpired", fmt.Sprintf("%d of its pods came within %s", arrived, bookingTime))
		// Its room is kept until that is stored, so that a crash leaves no booking without its machines.
	case booked:
		r.Verdict = *v1.FindCondition(r.Conditions, autoscalingv1.Provisioned)
	default:
		r.set(autoscalingv1.Accepted, true, autoscalingv1.Accepted, "Joiner serves this class")
	}
	templates := make([]*scheduler.Pod, len(r.Spec.PodSets))
	for i, set := range r.Spec.PodSets {
		if templates[i] = s.Cluster.PodTemplate(r.Namespace, set.PodTemplateRef.Name); templates[i] != nil {
			continue
		}
		problem := fmt.Sprintf("the PodTemplate %s does not exist", set.PodTemplateRef.Name)
		if r.Unmet = !booked || len(r.consumers) == 0; !booked {
			r.wait("PodTemplateNotFound", problem) // It may only have been seen later than the request.
		} else if r.Unmet {
			r.set(autoscalingv1.CapacityRevoked, true, "PodTemplateNotFound", problem)
		}
		return nil
	}
	r.gang = &scheduler.Gang{Kind: api.KindProvisioningRequest, ObjectMeta: r.ObjectMeta, Booked: booked, NoPurchase: r.Spec.ProvisioningClassName == autoscalingv1.ClassCheck}
	var pods []*scheduler.Pod
	for i, count := range r.remaining(templates) {
		pods = append(pods, templates[i].Virtual(api.KindProvisioningRequest, &r.ObjectMeta, r.Name+"-"+strconv.Itoa(i), count, r.gang, s.Options.Planner)...)
	}
	// Once the job has begun, whatever is left of its room is worth keeping.
	if !booked || len(r.consumers) == 0 {
		r.gang.MinCount = len(pods)
	}
	return pods
}

func (r *Request) problem() string {
	switch {
	case r.Problem != "":
		return r.Problem
	case len(r.Spec.PodSets) == 0 || slices.ContainsFunc(r.Spec.PodSets, func(set autoscalingv1.PodSet) bool { return set.Count < 1 }):
		return "spec.podSets: needs at least one, each with a count of at least 1"
	case r.Count > maxVirtualPods:
		return fmt.Sprintf("spec.podSets: asks for %d pods, and the limit is %d", r.Count, maxVirtualPods)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Spec.Parameters)) {
		switch value := r.Spec.Parameters[name]; {
		case name == parameterTimeout && r.timeout() <= 0:
			return fmt.Sprintf("spec.parameters.%s: %q is not a number of seconds above 0", name, value)
		case name == parameterNoRetry && value != "true" && value != "false":
			return fmt.Sprintf("spec.parameters.%s: %q is neither true nor false", name, value)
		case name != parameterTimeout && name != parameterNoRetry:
			return fmt.Sprintf("spec.parameters.%s: is not supported; there are %s and %s", name, parameterTimeout, parameterNoRetry)
		}
	}
	return ""
}

func (r *Request) timeout() time.Duration {
	text, given := r.Spec.Parameters[parameterTimeout]
	if !given {
		return requestTimeout
	}
	seconds, _ := strconv.ParseInt(text, 10, 32)
	return time.Duration(seconds) * time.Second
}

// remaining returns how many pods of each set have yet to come. A pod counts for the first set with its requests, or
// else for the first with any left, since admission may have changed them.
func (r *Request) remaining(templates []*scheduler.Pod) []int {
	counts := make([]int, len(templates))
	for i, set := range r.Spec.PodSets {
		counts[i] = int(set.Count)
	}
	take := func(matches func(template *scheduler.Pod) bool) bool {
		for i, template := range templates {
			if counts[i] > 0 && matches(template) {
				counts[i]--
				return true
			}
		}
		return false
	}
	unmatched := 0
	for _, pod := range r.placed {
		if !take(func(template *scheduler.Pod) bool {
			return equality.Semantic.DeepEqual(template.Requests(), pod.Requests())
		}) {
			unmatched++
		}
	}
	for range unmatched {
		take(func(*scheduler.Pod) bool { return true })
	}
	return counts
}

// wait says why the request is not provisioned yet, or fails it if its time is over. A manifest has no age.
func (r *Request) wait(reason, message string) {
	r.set(autoscalingv1.Provisioned, false, reason, message)
	if !r.CreationTimestamp.IsZero() && !r.now.Before(r.CreationTimestamp.Add(r.timeout())) {
		r.set(autoscalingv1.Failed, true, "TimedOut", fmt.Sprintf("after %s, %s", r.timeout(), message))
	}
}

// judge sets the conditions that depend on the plan.
func (r *Request) judge(outcome scheduler.GangOutcome) {
	switch awaited := outcome.NewNodes + outcome.StartingNodes; {
	case r.gang == nil:
	case r.gang.Booked && outcome.Reason != "" && outcome.Code != scheduler.Paused:
		r.Unmet = true
		r.set(autoscalingv1.CapacityRevoked, true, "CapacityIsLost", "its room was lost before its pods came, and "+outcome.Reason)
	case r.gang.Booked:
	case outcome.Reason != "":
		// A pool that is being looked up is no answer yet.
		if r.Unmet = true; r.Spec.Parameters[parameterNoRetry] == "true" && outcome.Code != scheduler.Paused {
			r.set(autoscalingv1.Failed, true, "CapacityIsNotFound", outcome.Reason)
		} else {
			r.wait("CapacityIsNotFound", outcome.Reason)
		}
	case awaited > 0:
		r.wait("NodesAreStarting", "it waits for "+quantity.Count(awaited, "node"))
	default:
		reason := map[bool]string{true: "CapacityIsFound"}[r.gang.NoPurchase]
		r.set(autoscalingv1.Provisioned, true, cmp.Or(reason, "CapacityIsProvisioned"), fmt.Sprintf("room for %s is kept for %s", quantity.Count(r.Count, "pod"), bookingTime))
	}
}
