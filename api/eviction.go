package api

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// AnnotationSurge is "false" on a pod, or its Deployment, of which two copies must never run at once. On a pod
// it may be "true", to allow that although the Deployment's strategy does not.
const AnnotationSurge = "joiner.dev/surge"

// A pod is released from its ReplicaSet so that its successor starts while it still serves.
const (
	// LabelReleased takes the place of a released pod's label pod-template-hash, and has its value.
	LabelReleased = "joiner.dev/released"
	// AnnotationReleased is when the pod was released (RFC 3339).
	AnnotationReleased = "joiner.dev/released-at"
)

// EvictionsKey is where Joiner's ConfigMap has the Evictions.
const EvictionsKey = "evictions"

// Evictions holds the workloads that lack Ready pods because Joiner evicted some, by "namespace/kind/name".
type Evictions map[string]Eviction

// Eviction is what Joiner has taken from one workload, and has yet to see come back.
type Eviction struct {
	// Ready is how many of its pods were Ready before the first was evicted, and Count how many have been since.
	Ready int `json:"ready"`
	Count int `json:"count"`
	// SuccessorsFrom is the earliest creation time of a successor.
	SuccessorsFrom time.Time `json:"successorsFrom"`
	// Ending are pods that no eviction can move, and that count as gone because their node is about to be.
	Ending []types.UID `json:"ending,omitempty"`

	// The rest is about the latest eviction. Cause is empty for a node that was deleted.
	At    time.Time `json:"at"`
	Node  string    `json:"node"`
	Pool  string    `json:"pool"`
	Cause Cause     `json:"cause,omitempty"`
}

// Surges are the Deployments that an earlier release scaled to two replicas for a move, by "namespace/name".
type Surges map[string]Surge

// Surge names the pod that a second replica was to succeed.
type Surge struct {
	Pod    string    `json:"pod"`
	PodUID types.UID `json:"podUID"`
	Since  time.Time `json:"since"`
}
