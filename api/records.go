package api

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Slots says how many pods of each slot key a node was bought for. Pods bound there use them up.
type Slots map[string]int32

// Order is what a claim is to launch.
type Order struct {
	// Choices all hold the claim's pods, and come cheapest first.
	Choices []Choice `json:"choices"`
	// Labels and Allocatable are the first choice's: what the node is expected to be.
	Labels      map[string]string   `json:"labels"`
	Allocatable corev1.ResourceList `json:"allocatable"`
	// Capacity is the most of each resource among the choices, so that no fallback passes a limit.
	Capacity corev1.ResourceList `json:"capacity"`
}

// Choice is one instance type that an order accepts.
type Choice struct {
	InstanceType string   `json:"type"`
	CapacityType string   `json:"capacityType"`
	Zones        []string `json:"zones"`
}

// Launch is one call to the cloud, stored on every claim that it serves before it is made.
type Launch struct {
	// ID is the call's idempotency token, and a tag on its machines.
	ID      string    `json:"id"`
	Attempt int       `json:"attempt"`
	Started time.Time `json:"started"`
	// Claims take the machines in this order, the machines being sorted by provider ID.
	Claims []string `json:"claims"`
	// Request is the cloud's own record of the call.
	Request json.RawMessage `json:"request"`
}

// Learned is the allocatable that nodes really reported where it was below the catalog's, by
// pool ("NodePool/default").
type Learned map[string]LearnedPool

// LearnedPool is what one pool's nodes reported, by instance type. It holds for one template.
type LearnedPool struct {
	TemplateHash string `json:"templateHash"`
	// Reports are those of each type's two newest nodes, the newest first.
	Reports map[string][]NodeReport `json:"reports,omitempty"`
	// Types holds figures that name no node. Each is read as one node's report.
	Types map[string]corev1.ResourceList `json:"types,omitempty"`
}

// NodeReport is what one node last said of its allocatable.
type NodeReport struct {
	Claim      string    `json:"claim"`
	Registered time.Time `json:"registered"`
	// Allocatable has only the resources of which the node has less than the catalog says.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
}

// Outages holds what the cloud has lately been unable to give.
type Outages []Outage

// Outage rules out some offerings until a time. An empty type, zone, capacity type or pool stands for all.
type Outage struct {
	Kind         string    `json:"kind"`
	InstanceType string    `json:"type,omitempty"`
	Zone         string    `json:"zone,omitempty"`
	CapacityType string    `json:"capacityType,omitempty"`
	Pool         Ref       `json:"pool,omitzero"`
	Message      string    `json:"message"`
	Until        time.Time `json:"until"`
}

// Backoffs holds the pools whose latest launches failed, by name ("NodePool/default").
type Backoffs map[string]Backoff

// Backoff is how a pool's launches have failed since it was last edited.
type Backoff struct {
	// Revision identifies the pool's settings and images. A back-off ends when it changes.
	Revision string `json:"revision"`
	// Failures counts waves in a row, as the claims of one batch tend to fail together.
	Failures    int       `json:"failures"`
	LastFailure time.Time `json:"lastFailure"`
	Until       time.Time `json:"until"`
	Reason      string    `json:"reason"`
	Message     string    `json:"message"`
}

// Misses holds the workloads whose pods stayed away from the nodes bought for them, by slot key.
type Misses map[string]Miss

// Miss counts such nodes in a row. Nothing is bought for the workload before Until.
type Miss struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
	Until time.Time `json:"until,omitzero"`
}

// Record is a value that Joiner stores in an annotation or in its ConfigMap.
type Record interface {
	Slots | Order | Launch | Move | Learned | LearnedDevices | Backoffs | Misses | Evictions | Surges | History | Flags | Outages
}

const recordVersion = 1

type envelope[R Record] struct {
	Version int `json:"version"`
	Value   R   `json:"value"`
}

// Encode renders a record as an annotation's value.
func Encode[R Record](record R) string {
	text, err := json.Marshal(envelope[R]{recordVersion, record})
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", record, err))
	}
	return string(text)
}

// Decode reads what Encode wrote.
func Decode[R Record](text string) (R, error) {
	var stored envelope[R]
	var none R
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return none, fmt.Errorf("reading %T: %w", none, err)
	}
	if stored.Version != recordVersion {
		return none, fmt.Errorf("reading %T: version %d is not known", none, stored.Version)
	}
	switch any(none).(type) {
	case Learned, Backoffs, Misses, Launch, Move, Evictions, Surges, History:
		// Go reads times that it cannot write, and Encode must not fail on what a Node says of itself.
		if _, err := json.Marshal(stored); err != nil {
			return none, fmt.Errorf("reading %T: %w", none, err)
		}
	}
	return stored.Value, nil
}

// Stored returns the record in an annotation, and whether a readable one is there.
func Stored[R Record](annotations map[string]string, key string) (R, bool) {
	text, ok := annotations[key]
	if !ok {
		var none R
		return none, false
	}
	record, err := Decode[R](text)
	return record, err == nil
}

// StoredTime returns the time in an annotation, and whether a readable one is there.
func StoredTime(annotations map[string]string, key string) (time.Time, bool) {
	text, ok := annotations[key]
	if !ok {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339, text)
	return at, err == nil
}

// EncodeTime renders a time as an annotation's value, to the second.
func EncodeTime(at time.Time) string { return at.UTC().Format(time.RFC3339) }
