package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
)

type rule func(*Facts) Changes

var (
	// dueRules read only what is stored, so that they can be asked of every node at little cost.
	dueRules = []rule{emptiness, expiry, repair, neverInitialized, driftDue}
	rules    = append([]rule{finalizer, registration, initialization, hold, slots, liveness, givenBack, outdatedLaunch, endedReservation, endingBlock, chosenPartition, drift, strayTaint, outdatedRecord}, dueRules...)
)

// Evaluate applies every rule to a node.
func Evaluate(f *Facts) Changes {
	if Deleting(f.NodeInput) {
		return apply(f, finalizer, cordon)
	}
	return apply(f, rules...)
}

// EvaluateUnmatched applies what is safe for a Node whose claim may be about to be found.
func EvaluateUnmatched(f *Facts) Changes { return apply(f, finalizer) }

// Due returns the most pressing cause, consolidation aside, for which the node should go, or "".
func Due(f *Facts) api.Cause {
	if Deleting(f.NodeInput) {
		return ""
	}
	return apply(f, dueRules...).Due
}

func apply(f *Facts, rules ...rule) Changes {
	var changes Changes
	for _, rule := range rules {
		changes.merge(rule(f))
	}
	return changes
}

// finalizer skips what is being deleted, on which the API server refuses a new one.
func finalizer(f *Facts) Changes {
	return Changes{
		Node:  Edit{AddFinalizer: f.Node != nil && f.Node.DeletionTimestamp == nil},
		Claim: Edit{AddFinalizer: f.Claim != nil && f.Claim.DeletionTimestamp == nil},
	}
}

// cordon keeps pods and load balancers away from a node that is being deleted.
func cordon(f *Facts) Changes {
	if f.Node == nil {
		return Changes{}
	}
	changes := Changes{AddTaints: []corev1.Taint{NoSchedule(api.TaintDisrupted)}, Cordon: true}
	if _, excluded := f.Node.Labels[corev1.LabelNodeExcludeBalancers]; !excluded {
		changes.Node.Labels = map[string]string{corev1.LabelNodeExcludeBalancers: "joiner"}
	}
	return changes
}

// strayTaint lifts a disruption taint that belongs to no move, as Karpenter may leave one.
func strayTaint(f *Facts) Changes {
	if _, moving := MoveOf(f.NodeInput); moving || !HasTaint(f.Node, api.TaintDisrupted) {
		return Changes{}
	}
	return Changes{RemoveTaints: []string{api.TaintDisrupted}, Node: Edit{DropAnnotations: []string{api.AnnotationMove}}}
}

// outdatedRecord drops what an earlier release stored for a cool-down. The time since a node's pods changed
// has taken its place, and starts afresh with each process.
func outdatedRecord(f *Facts) Changes {
	if f.Node == nil || f.Node.Annotations[api.AnnotationReceived] == "" {
		return Changes{}
	}
	return Changes{Node: Edit{DropAnnotations: []string{api.AnnotationReceived}}}
}
