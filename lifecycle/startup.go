package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

// registration gives a Node what its kubelet could not.
func registration(f *Facts) Changes {
	if f.Node == nil || f.Claim == nil {
		return Changes{}
	}
	var changes Changes
	if !f.Claim.Is(v1.Registered) {
		changes.Conditions = []v1.Condition{trueCondition(v1.Registered)}
	}
	if f.Node.Labels[api.LabelRegistered] == "true" {
		return changes
	}
	changes.Node.Labels = mergedMaps(missing(f.Claim.Labels, f.Node.Labels), map[string]string{api.LabelRegistered: "true"})
	delete(changes.Node.Labels, api.LabelInitialized)
	changes.Node.Annotations = missing(f.Claim.Annotations, f.Node.Annotations)
	maps.DeleteFunc(changes.Node.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, "joiner.dev/") })
	changes.AddTaints = f.registrationTaints()
	if HasTaint(f.Node, api.TaintUnregistered) {
		changes.AddTaints = append(changes.AddTaints, NoSchedule(api.TaintNotReady))
		changes.RemoveTaints = []string{api.TaintUnregistered}
	}
	return changes
}

// registrationTaints has the startup taints only where the user data is not Joiner's. Elsewhere the
// kubelet has set them, and an agent may have removed them already.
func (f *Facts) registrationTaints() []corev1.Taint {
	switch {
	case f.Node.Labels[api.LabelDoNotSyncTaints] == "true":
		return nil
	case f.Claim.Annotations[api.AnnotationCustomUserData] == "true":
		return slices.Concat(f.Claim.Spec.Taints, f.Claim.Spec.StartupTaints)
	}
	return slices.Clone(f.Claim.Spec.Taints)
}

func missing(wanted, present map[string]string) map[string]string {
	absent := maps.Clone(wanted)
	maps.DeleteFunc(absent, func(key, _ string) bool { _, ok := present[key]; return ok })
	return absent
}

// initialization records, once, that a node can take the pods that it was bought for.
func initialization(f *Facts) Changes {
	if f.Node == nil || f.Claim == nil {
		return Changes{}
	}
	initBlocker := f.initBlocker()
	if initBlocker == nil {
		changes := Changes{Node: Edit{Labels: map[string]string{api.LabelInitialized: "true"}}}
		if !f.Claim.Is(v1.Initialized) {
			changes.Conditions = []v1.Condition{trueCondition(v1.Initialized), trueCondition(v1.Ready)}
		}
		return changes
	}
	var changes Changes
	for _, kind := range []string{v1.Initialized, v1.Ready} {
		changes.Conditions = append(changes.Conditions,
			v1.Condition{Type: kind, Status: metav1.ConditionUnknown, Reason: initBlocker.Reason, Message: initBlocker.Message})
	}
	if late := f.since(v1.Registered).Add(f.BindHold); f.Now.Before(late) {
		changes.Next = late
	} else if IsReady(f.Node) {
		changes.Warnings = []Warning{*initBlocker}
	}
	return changes
}

// transientTaints are put on a new node by Kubernetes, and go by themselves.
var transientTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
	"node.cloudprovider.kubernetes.io/uninitialized",
}

// initBlocker returns what keeps a Node that has a claim from being initialised, or nil.
func (f *Facts) initBlocker() *Warning {
	if f.servedBefore() {
		return nil
	}
	if !IsReady(f.Node) {
		return &Warning{"NodeNotReady", "the node is not Ready"}
	}
	taints := f.Node.Spec.Taints
	if f.Node.Labels[api.LabelRegistered] != "true" {
		taints = slices.Concat(taints, f.registrationTaints())
	}
	for _, taint := range taints {
		same := func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
		switch {
		case slices.Contains(transientTaints, taint.Key):
			return &Warning{"NodeNotReady", "the node is not Ready"}
		case slices.ContainsFunc(f.Claim.Spec.StartupTaints, same):
			return &Warning{"StartupTaint", fmt.Sprintf("the startup taint %s is still on the node", taint.ToString())}
		case f.blocksWaitingPod(taint):
			return &Warning{"UndeclaredTaint", fmt.Sprintf(
				"the taint %s keeps the node's pods away, and is not among its pool's taints or startupTaints", taint.ToString())}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Claim.Spec.Resources.Requests)) {
		wanted, have := f.Claim.Spec.Resources.Requests[name], f.Node.Status.Allocatable[name]
		if strings.Contains(string(name), "/") && !wanted.IsZero() && have.IsZero() && !f.Cluster.ServesByDevices(f.NodeInput, name) {
			return &Warning{"MissingResource", fmt.Sprintf("the node does not report %s; is its device plugin running?", name)}
		}
	}
	for driver := range strings.FieldsFuncSeq(f.Claim.Annotations[api.AnnotationDrivers], func(r rune) bool { return r == ',' }) {
		if !f.Publishes(driver) {
			return &Warning{"MissingDevices", fmt.Sprintf("the node has no ResourceSlice of %s; is that driver running there?", driver)}
		}
	}
	return nil
}

// blocksWaitingPod reports whether someone else's taint keeps out a pod that has a slot. If the node counted as
// initialised then, another would be bought for that pod, and another.
func (f *Facts) blocksWaitingPod(taint corev1.Taint) bool {
	switch taint.Key {
	case api.TaintNotReady, api.TaintUnregistered, api.TaintDisrupted, api.TaintQueued, corev1.TaintNodeUnschedulable:
		return false
	}
	declared := slices.ContainsFunc(f.Claim.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	return !declared && !slices.Contains(transientTaints, taint.Key) && taint.Effect != corev1.TaintEffectPreferNoSchedule &&
		slices.ContainsFunc(f.Waiting, func(pod *scheduler.Pod) bool { return !pod.Tolerates(taint) })
}

// hold lifts the not-ready taint.
func hold(f *Facts) Changes {
	lift := Changes{RemoveTaints: []string{api.TaintNotReady}}
	switch {
	case !HasTaint(f.Node, api.TaintNotReady):
		return Changes{}
	case f.Claim == nil && IsReady(f.Node), f.Claim != nil && f.Claim.Is(v1.Initialized) && f.BinderDone:
		return lift
	case f.Claim == nil || f.initBlocker() == nil || !f.ourTaintBlocksDaemonSet():
		return Changes{}
	}
	if late := f.since(v1.Registered).Add(f.BindHold); f.Now.Before(late) {
		return Changes{Next: late}
	}
	return lift
}

// ourTaintBlocksDaemonSet reports whether our taint keeps away a DaemonSet that the node may be waiting for.
func (f *Facts) ourTaintBlocksDaemonSet() bool {
	return slices.ContainsFunc(f.Cluster.DaemonSets, func(set *scheduler.DaemonSet) bool {
		return !set.Tolerates(NoSchedule(api.TaintNotReady)) && f.shouldRun(set)
	})
}

// shouldRun reports whether a DaemonSet is meant to run on the node.
func (f *Facts) shouldRun(set *scheduler.DaemonSet) bool {
	return set.DeletionTimestamp == nil && set.Matches(f.Node) && !slices.ContainsFunc(f.Claim.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !set.Tolerates(t)
	})
}

// missesPodOf reports whether a DaemonSet is meant to run on the node and has no pod there.
func (f *Facts) missesPodOf(set *scheduler.DaemonSet) bool {
	return !slices.ContainsFunc(f.Pods, set.Owns) && f.shouldRun(set)
}

// AwaitsDaemon reports whether a DaemonSet's pod that can come to a held node has yet to. If the node
// opened now, kube-scheduler could give that pod's room away.
func AwaitsDaemon(node scheduler.NodeInput, sets []*scheduler.DaemonSet) bool {
	f := &Facts{NodeInput: node}
	return slices.ContainsFunc(sets, func(set *scheduler.DaemonSet) bool {
		return set.Tolerates(NoSchedule(api.TaintNotReady)) && f.missesPodOf(set)
	})
}

// slots keeps a claim's slots current until the node is open, and lets them lapse after that.
func slots(f *Facts) Changes {
	if f.Claim == nil {
		return Changes{}
	}
	if _, has := f.Claim.Annotations[api.AnnotationSlots]; !has {
		return Changes{}
	}
	if !InService(f.NodeInput) || HasTaint(f.Node, api.TaintUnregistered) {
		if f.Slots == nil {
			return Changes{}
		}
		return Changes{Claim: Edit{Annotations: map[string]string{api.AnnotationSlots: api.Encode(f.Slots)}}}
	}
	if _, replacing := f.Claim.Annotations[api.AnnotationMove]; replacing {
		return Changes{}
	}
	opened, stamped := api.StoredTime(f.Claim.Annotations, api.AnnotationOpened)
	if !stamped {
		return Changes{Next: f.Now.Add(f.SlotLapse), Claim: Edit{
			Annotations:     map[string]string{api.AnnotationOpened: api.EncodeTime(f.Now)},
			DropAnnotations: []string{api.AnnotationOrder, api.AnnotationLaunch},
		}}
	}
	if lapse := opened.Add(f.SlotLapse); f.Now.Before(lapse) {
		return Changes{Next: lapse}
	}
	if f.Reserved {
		// Without its slot, the pod's preferences could buy it one node after another while its drain is blocked.
		return Changes{Next: f.Now.Add(f.SlotLapse)}
	}
	return Changes{Claim: Edit{DropAnnotations: []string{api.AnnotationSlots}}}
}
