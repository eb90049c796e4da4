// Package lifecycle holds the rules for one node. Each is a pure function of Facts that returns Changes.
package lifecycle

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// Facts is all that the rules know. Node or Claim may be nil, but not both.
type Facts struct {
	scheduler.NodeInput
	// Pool is nil if the node's is gone.
	Pool *api.Pool
	// Template is nil while the pool cannot be resolved.
	Template *Template
	// Machine is nil until a listing has shown it.
	Machine *cloud.Machine
	// MachineListed is when that listing was made.
	MachineListed time.Time
	// Cluster is a snapshot without nodes and pods.
	Cluster *scheduler.Snapshot

	// Waiting has a pod without a node for each of the claim's slots that has any.
	Waiting []*scheduler.Pod
	// Planned is whether there has been a plan, and Awaited whether the latest counts on the node for a pod that is not there yet.
	Planned, Awaited bool
	// Reserved is whether it fills one of the slots for a request, or with a pod that has yet to leave its old node.
	Reserved bool
	// Slots replaces the claim's slots, unless it is nil.
	Slots api.Slots
	// BinderDone is whether the binder is done with the node.
	BinderDone bool

	// SteadySince is when the API server was last out of reach.
	SteadySince time.Time
	Now         time.Time
	Timing
}

// Template is what a pool would launch today.
type Template struct {
	Hash  api.StoredHash
	Class awsv1.EC2NodeClassStatus
	Types map[string]*cloud.InstanceType
	// Unsatisfiable says why the pool's requirements leave no instance type, if so.
	Unsatisfiable string
	// Offline is set if it was made without asking the cloud that the nodes run in.
	Offline bool
	// ClassUnknown is set if the node class may merely have been left out of the input. The hash covers the class.
	ClassUnknown bool
}

// Timing holds the rules' settings.
type Timing struct {
	BindHold              time.Duration
	SlotLapse             time.Duration
	LivenessTimeout       time.Duration
	MetalLivenessTimeout  time.Duration
	InitializationTimeout time.Duration
	ExpiryDeadline        time.Duration
	VolumeDetachTimeout   time.Duration
	// RepairAfter is zero if unhealthy nodes stay.
	RepairAfter time.Duration
}

// Owner returns the pool that the node's claim, or else its Node, names.
func Owner(node scheduler.NodeInput) (api.Ref, bool) {
	if node.Claim != nil {
		return api.Owner(node.Claim.Labels)
	}
	return api.Owner(node.Node.Labels)
}

// ProviderID returns the ID of the node's machine, or "".
func ProviderID(node scheduler.NodeInput) string {
	if node.Claim != nil {
		return node.Claim.Status.ProviderID
	}
	return node.Node.Spec.ProviderID
}

// Ours reports whether Joiner, on a cloud with the given scheme, may touch a node. The pool
// may be nil, and an empty scheme stands for any.
func Ours(node scheduler.NodeInput, pool *api.Pool, scheme string) bool {
	if _, labelled := Owner(node); !labelled {
		return false
	}
	if id := ProviderID(node); id != "" && scheme != "" && !strings.HasPrefix(id, scheme+"://") {
		return false
	}
	if node.Claim != nil {
		return !api.IsForeign(node.Claim.Spec.NodeClassRef)
	}
	return node.Node.Labels["eks.amazonaws.com/compute-type"] != "auto" && (pool == nil || !api.IsForeign(pool.ClassRef))
}

// Disowned reports whether someone took the pool's label off a registered Node. Such a node is
// left alone until it is deleted.
func Disowned(node scheduler.NodeInput) bool {
	if node.Node == nil || node.Node.Labels[api.LabelRegistered] != "true" {
		return false
	}
	_, labelled := api.Owner(node.Node.Labels)
	return !labelled
}

// Deleting reports whether the Node or the claim is being deleted.
func Deleting(node scheduler.NodeInput) bool {
	return node.Node != nil && node.Node.DeletionTimestamp != nil || node.Claim != nil && node.Claim.DeletionTimestamp != nil
}

// DeletedAt returns when the Node or the claim was first deleted, or zero.
func DeletedAt(node scheduler.NodeInput) (at time.Time) {
	if node.Node != nil && node.Node.DeletionTimestamp != nil {
		at = node.Node.DeletionTimestamp.Time
	}
	if node.Claim != nil && node.Claim.DeletionTimestamp != nil {
		at = Sooner(at, node.Claim.DeletionTimestamp.Time)
	}
	return at
}

// MoveOf returns the move that a node is in, and whether there is one.
func MoveOf(node scheduler.NodeInput) (api.Move, bool) {
	if node.Node == nil {
		return api.Move{}, false
	}
	return api.Stored[api.Move](node.Node.Annotations, api.AnnotationMove)
}

// Draining reports whether the node's pods are being taken off, for its deletion or for a move.
func Draining(node scheduler.NodeInput) bool {
	move, _ := MoveOf(node)
	return move.Phase == api.Draining || Deleting(node)
}

// Born returns when the node was first recorded. An adopted Node is older than its claim.
func Born(node scheduler.NodeInput) time.Time {
	if node.Claim == nil || node.Node != nil && node.Node.CreationTimestamp.Before(&node.Claim.CreationTimestamp) {
		return node.Node.CreationTimestamp.Time
	}
	return node.Claim.CreationTimestamp.Time
}

// LastPodEvent returns the latest time at which the objects alone show that a pod came to the node or left it.
func LastPodEvent(node scheduler.NodeInput) time.Time {
	times := []time.Time{Born(node)}
	if node.Claim != nil && node.Claim.Status.LastPodEventTime != nil {
		times = append(times, node.Claim.Status.LastPodEventTime.Time)
	}
	for _, pod := range node.Pods {
		if !pod.IsDaemon() {
			times = append(times, pod.CreationTimestamp.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// HasTaint reports whether there is a Node with a taint of that key.
func HasTaint(node *corev1.Node, key string) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// IsReady reports whether there is a Node whose Ready condition is true.
func IsReady(node *corev1.Node) bool {
	ready := readyCondition(node)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

func readyCondition(node *corev1.Node) *corev1.NodeCondition {
	if node == nil {
		return nil
	}
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == corev1.NodeReady {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

// InService reports whether the node has a Node that has finished starting.
func InService(node scheduler.NodeInput) bool {
	return node.Node != nil && (node.Claim == nil || node.Claim.Is(v1.Initialized)) && !HasTaint(node.Node, api.TaintNotReady)
}

// hasValidPool reports whether a valid pool owns the node.
func (f *Facts) hasValidPool() bool { return f.Pool != nil && f.Pool.Problem == "" }

// since returns when a condition of the claim became true, or now if that is still to be written.
func (f *Facts) since(condition string) time.Time {
	if at, ok := f.Claim.Since(condition); ok {
		return at
	}
	return f.Now
}
