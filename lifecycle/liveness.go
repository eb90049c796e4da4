package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/scheduler"
)

const (
	reasonNeverUpdated = "NodeStatusNeverUpdated"
	// outageGrace is the time that kubelets get to report once the API server can be reached again.
	outageGrace = time.Minute
)

// liveness removes a node whose Node is gone, or that never came up and runs nothing.
func liveness(f *Facts) Changes {
	if f.Node == nil && f.Claim.Is(v1.Registered) {
		return Changes{Removal: &Removal{Warning: Warning{"NodeDeleted", "its Node is gone"}}}
	}
	if f.runsWorkloads() {
		return Changes{}
	}
	return f.failedStart()
}

// neverInitialized makes a node due that did not come up in time and yet runs pods, as one of Karpenter's may.
func neverInitialized(f *Facts) Changes {
	if f.Node == nil || !f.hasValidPool() || f.servedBefore() || !f.runsWorkloads() {
		return Changes{}
	}
	failed := f.failedStart()
	if failed.Removal == nil {
		return failed
	}
	return Changes{Due: api.Unhealthy}
}

func (f *Facts) runsWorkloads() bool {
	return slices.ContainsFunc(f.Pods, func(pod *scheduler.Pod) bool { return isWorkload(pod) && pod.Phase == corev1.PodRunning })
}

// failedStart returns the removal of a node that has not come up in time, or else when its time is over.
func (f *Facts) failedStart() Changes {
	if f.Claim != nil && f.adopted() && f.Claim.Status.ProviderID == "" {
		return Changes{} // Its Node is up, and only the cloud's answer is missing.
	}
	if f.started().IsZero() {
		return Changes{} // A manifest written by hand has no age.
	}
	if f.servedBefore() || f.Claim == nil && IsReady(f.Node) || f.Claim != nil && f.Node != nil && f.initBlocker() == nil {
		return Changes{}
	}
	timeout, failure := f.joinTimeout(), Warning{"NeverJoined", "the machine did not join the cluster"}
	switch {
	case ProviderID(f.NodeInput) == "" && f.Claim != nil:
		failure = Warning{"NeverLaunched", "no machine was launched"}
	case joined(f.Node):
		timeout, failure = max(timeout, f.InitializationTimeout), Warning{"NeverInitialized", "the node did not become Ready"}
		if f.Claim != nil {
			failure.Message = f.initBlocker().Message
		}
	}
	// Stored times are rounded down to the second.
	deadline := f.started().Add(timeout + time.Second)
	if graceEnds := f.SteadySince.Add(min(outageGrace, f.LivenessTimeout)); graceEnds.After(deadline) {
		deadline = graceEnds
	}
	if f.Now.Before(deadline) {
		return Changes{Next: deadline}
	}
	failure.Message = fmt.Sprintf("after %s, %s", timeout, failure.Message)
	return Changes{Removal: &Removal{Warning: failure, Failed: true}}
}

func joined(node *corev1.Node) bool {
	ready := readyCondition(node)
	return ready != nil && ready.Reason != reasonNeverUpdated
}

// NeverRan reports whether no kubelet has ever reported for the node, so that no pod runs there.
func (f *Facts) NeverRan() bool {
	return !joined(f.Node) && !f.servedBefore() &&
		!slices.ContainsFunc(f.Pods, func(pod *scheduler.Pod) bool { return pod.Phase == corev1.PodRunning })
}

func (f *Facts) started() time.Time {
	if f.Claim != nil && !f.adopted() {
		if launched, ok := f.Claim.Since(v1.Launched); ok {
			return launched
		}
	}
	return Born(f.NodeInput)
}

func (f *Facts) adopted() bool { return f.Claim.Annotations[api.AnnotationAdopted] != "" }

func (f *Facts) joinTimeout() time.Duration {
	if labels := f.labels(); strings.Contains(labels[corev1.LabelInstanceTypeStable], "metal") || labels[corev1.LabelOSStable] == string(corev1.Windows) {
		return max(f.LivenessTimeout, f.MetalLivenessTimeout)
	}
	return f.LivenessTimeout
}

func (f *Facts) labels() map[string]string {
	if f.Node == nil {
		return f.Claim.Labels
	}
	if f.Claim == nil {
		return f.Node.Labels
	}
	return mergedMaps(f.Claim.Labels, f.Node.Labels)
}

// servedBefore reports whether the node once took pods, whatever has become of it since.
func (f *Facts) servedBefore() bool {
	if f.taintedBeforeUse() {
		return false
	}
	if f.Claim != nil && f.Claim.Is(v1.Initialized) || f.Node != nil && f.Node.Labels[api.LabelInitialized] == "true" {
		return true
	}
	if f.Claim != nil && !f.adopted() || !joined(f.Node) || HasTaint(f.Node, api.TaintNotReady) || HasTaint(f.Node, api.TaintUnregistered) {
		return false
	}
	// We did not see this node start. A kubelet that has never been Ready has said False from the first.
	ready := readyCondition(f.Node)
	return ready.Status != corev1.ConditionFalse || ready.LastTransitionTime.After(f.Node.CreationTimestamp.Add(time.Minute))
}

// taintedBeforeUse reports whether an agent's taint came just after the node was initialised, and before
// any of its pods. The node then counts as starting again.
func (f *Facts) taintedBeforeUse() bool {
	return IsReady(f.Node) && len(f.Waiting) > 0 && !slices.ContainsFunc(f.Pods, isWorkload) &&
		slices.ContainsFunc(f.Node.Spec.Taints, f.blocksWaitingPod)
}
