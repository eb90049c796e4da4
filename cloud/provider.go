// Package cloud is what Joiner needs from a cloud: offerings, launches and machines.
package cloud

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
)

// Provider is one cloud account, seen from one cluster. It is safe for concurrent use, and neither
// side changes what it has handed to the other.
type Provider interface {
	// Traits never changes.
	Traits() Traits
	// Run does the provider's background work, and passes on notices, until ctx ends. A notice
	// whose handler fails is delivered again.
	Run(ctx context.Context, handle func(context.Context, Notice) error) error

	// ResolveClass looks up what a node class selects. Conditions are left to the caller. A class
	// that cannot work as written gives a *ConfigError.
	ResolveClass(ctx context.Context, class *api.NodeClass) (awsv1.EC2NodeClassStatus, error)
	// ReleaseClass removes what was created for a node class that is being deleted.
	ReleaseClass(ctx context.Context, class *api.NodeClass) error
	// InstanceTypes lists what the pool's class can launch, sized by its kubelet settings
	// and sorted by name. The pool's requirements are not applied.
	InstanceTypes(ctx context.Context, pool *api.Pool) ([]InstanceType, error)
	// Commitments lists what is paid for already, in the order in which the bill applies them. While they cannot be
	// read it returns the last that could. If there are none yet they are not known, and no launch waits for that.
	Commitments(ctx context.Context) (commitments []Commitment, known bool)

	// Prepare turns a specification into a request that can be stored. It starts no machine.
	Prepare(ctx context.Context, spec LaunchSpec) (json.RawMessage, error)
	// Launch asks for one machine for each of the launch's claims. Repeating a launch starts nothing
	// more and gives the same machines. An error means that the outcome is unknown; every definite
	// answer, a refusal too, is an Outcome.
	Launch(ctx context.Context, launch api.Launch) (Outcome, error)

	// Machines lists the live machines that carry the cluster's tag and a pool tag. It returns all of
	// them or an error.
	Machines(ctx context.Context) ([]Machine, error)
	// Machine returns a live machine of this cluster. It gives ErrTerminated for one known to have
	// ended, ErrNotFound for one that the cloud does not show, and ErrForeign for someone else's.
	Machine(ctx context.Context, providerID string) (Machine, error)
	// Terminate ends a machine. It may be repeated, and gives ErrNotFound as Machine does.
	Terminate(ctx context.Context, providerID string) error
}

// Traits are the ways in which clouds differ.
type Traits struct {
	// Scheme starts this cloud's provider IDs: "aws" for "aws:///zone/id".
	Scheme string
	// ReadLag is how long a new machine may be missing from reads.
	ReadLag time.Duration
	// NeedsClass is whether a pool can launch only with a node class.
	NeedsClass bool
}

// LaunchSpec describes equal machines.
type LaunchSpec struct {
	Pool *api.Pool
	// Choices come cheapest first.
	Choices []api.Choice
	// Labels and Taints are what the kubelet registers with, as far as a kubelet may.
	Labels map[string]string
	Taints []corev1.Taint
	// Requests is what the pods of one machine need. Devices among them may have to be attached.
	Requests corev1.ResourceList
	// Overlaid has, by instance type, the resources that NodeOverlays expect the node's own software to publish.
	Overlaid map[string]corev1.ResourceList
}

// Outcome is the definite answer to a launch. It may hold machines, failures or both.
type Outcome struct {
	// Machines are sorted by provider ID.
	Machines []Machine
	Failures []Failure
}

// Machine is one running or starting instance.
type Machine struct {
	ProviderID string
	// Pool has its JSON name from version 1 of the simulated cloud's ConfigMap.
	Pool api.Ref `json:"Provisioner"`
	// LaunchID is empty on a machine that Joiner did not launch.
	LaunchID     string
	LaunchedAt   time.Time
	InstanceType string
	Zone         string
	CapacityType string
	// Labels are node labels that only the launch could tell, such as a reservation's ID.
	Labels           map[string]string
	ImageID          string
	SubnetID         string
	SecurityGroupIDs []string
}

// NoticeKind is what a cloud announces about a machine.
type NoticeKind string

// The kinds of notice.
const (
	SpotInterruption NoticeKind = "SpotInterruption"
	Rebalance        NoticeKind = "RebalanceRecommendation"
	Maintenance      NoticeKind = "ScheduledMaintenance"
	Stopping         NoticeKind = "MachineStopping"
	ReservationEnds  NoticeKind = "ReservationInterruption"
	Impaired         NoticeKind = "StatusCheckFailed"
)

// Notice says that a machine is about to go. It may be repeated, or be about someone else's machine.
type Notice struct {
	Kind NoticeKind
	// MachineID is the last segment of the provider ID, because notices do not name the zone.
	MachineID string
	// Deadline is when the machine is taken away, or zero if the cloud names no time.
	Deadline time.Time
}
