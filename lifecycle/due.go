package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// emptiness stamps a node that runs nothing of its own, and makes it due when its TTL has passed.
func emptiness(f *Facts) Changes {
	if f.Node == nil {
		return Changes{}
	}
	occupied, recheck := Occupied(f.Pods, f.Now)
	if occupied || f.Awaited || !IsReady(f.Node) || f.Claim != nil && !InService(f.NodeInput) || Replacing(f.Claim) ||
		!f.hasValidPool() || f.Pool.EmptyAfter == nil || f.Pool.Replicas != nil {
		if _, stamped := f.Node.Annotations[api.AnnotationEmptySince]; !stamped {
			return Changes{Next: recheck}
		}
		return Changes{Node: Edit{DropAnnotations: []string{api.AnnotationEmptySince}}, Next: recheck}
	}
	var changes Changes
	since, stamped := api.StoredTime(f.Node.Annotations, api.AnnotationEmptySince)
	if !stamped {
		since = f.Now
		changes.Node.Annotations = map[string]string{api.AnnotationEmptySince: api.EncodeTime(since)}
	}
	changes.merge(f.dueAt(since.Add(*f.Pool.EmptyAfter), api.Empty))
	return changes
}

// Replacing reports whether there is a claim that waits for the pods of a move.
func Replacing(claim *v1.NodeClaim) bool {
	return claim != nil && claim.Annotations[api.AnnotationMove] != ""
}

// DueIfKept returns the cause for which an empty node should go even though it is wanted, or "".
func DueIfKept(f *Facts) api.Cause { return apply(f, expiry, driftDue).Due }

func (f *Facts) dueAt(at time.Time, cause api.Cause) Changes {
	if f.Now.Before(at) {
		return Changes{Next: at}
	}
	return Changes{Due: cause}
}

// Expires returns when the node's TTL ends, and whether it has one. A Node written by hand may have no age.
func (f *Facts) Expires() (time.Time, bool) {
	if !f.hasValidPool() || Born(f.NodeInput).IsZero() {
		return time.Time{}, false
	}
	ttl := f.Pool.ExpireAfter
	if f.Claim != nil && f.Pool.Kind == api.KindNodePool {
		ttl, _ = api.ParseDuration(f.Claim.Spec.ExpireAfter)
	}
	if ttl == nil {
		return time.Time{}, false
	}
	return Born(f.NodeInput).Add(*ttl), true
}

// Overdue reports whether the node expired so long ago that it no longer waits for a budget or a window.
func (f *Facts) Overdue() bool {
	expires, ok := f.Expires()
	return ok && !f.Now.Before(expires.Add(f.ExpiryDeadline))
}

// expiry makes a node due at its TTL.
func expiry(f *Facts) Changes {
	expires, ok := f.Expires()
	if !ok || f.Node == nil {
		return Changes{}
	}
	return f.dueAt(expires, api.Expired)
}

// healthConditions are those that EKS's node monitoring agent keeps true on a sound node.
var healthConditions = []corev1.NodeConditionType{
	"AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady", "NetworkingReady", "StorageReady",
}

// UnhealthySince returns since when a Node has been unhealthy, and whether it is.
func UnhealthySince(node *corev1.Node) (since time.Time, unhealthy bool) {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue ||
			c.Status == corev1.ConditionFalse && slices.Contains(healthConditions, c.Type) {
			since, unhealthy = Sooner(since, c.LastTransitionTime.Time), true
		}
	}
	return since, unhealthy
}

// repair makes a node due that has served and then stayed unhealthy.
func repair(f *Facts) Changes {
	if f.RepairAfter == 0 || f.Node == nil || !f.hasValidPool() || !f.servedBefore() {
		return Changes{}
	}
	since, unhealthy := UnhealthySince(f.Node)
	if !unhealthy {
		return Changes{}
	}
	at := since.Add(f.RepairAfter)
	if graceEnds := f.SteadySince.Add(min(outageGrace, f.RepairAfter)); graceEnds.After(at) {
		at = graceEnds
	}
	return f.dueAt(at, api.Unhealthy)
}

func driftDue(f *Facts) Changes {
	if f.Claim != nil && f.Claim.Is(v1.ConditionDrifted) && f.hasValidPool() {
		return Changes{Due: api.Drifted}
	}
	return Changes{}
}
