package cloud

import (
	"errors"

	"joiner.dev/joiner/api"
)

var (
	// ErrNotFound means that the cloud does not show a machine. Within the read lag of a launch that
	// proves nothing.
	ErrNotFound = errors.New("the machine is not found")
	// ErrTerminated means that a machine has ended for certain.
	ErrTerminated = errors.New("the machine is terminated")
	// ErrForeign means that a machine lacks this cluster's tag or a pool tag.
	ErrForeign = errors.New("the machine is not tagged as this cluster's")
)

// ConfigError is a fault that only an edit or a change in the account can mend.
type ConfigError struct {
	// Reason is one CamelCase word, fit for a condition.
	Reason  string
	Message string
}

func (e *ConfigError) Error() string { return e.Message }

// FailureKind says how to react to a refused launch.
type FailureKind string

// The kinds of failure.
const (
	// OutOfStock and Quota rule out the offerings that the failure names for a while.
	OutOfStock FailureKind = "OutOfStock"
	Quota      FailureKind = "Quota"
	// Transient means that a newly prepared attempt may work.
	Transient FailureKind = "Transient"
	// Refused is anything else. The pool backs off.
	Refused FailureKind = "Refused"
)

// Failure is one reason why a launch gave fewer machines than were asked for.
type Failure struct {
	Kind FailureKind
	// These say which offerings failed. An empty one stands for all.
	InstanceType string
	Zone         string
	CapacityType string
	// Pool is set if the cause lies in its own settings, so that others can still buy those offerings.
	Pool    api.Ref `json:"Provisioner,omitzero"`
	Message string
}

// Covers reports whether the failure is about an offering of the named type.
func (f Failure) Covers(instanceType string, offering Offering) bool {
	return (f.InstanceType == "" || f.InstanceType == instanceType) &&
		(f.Zone == "" || f.Zone == offering.Zone) &&
		(f.CapacityType == "" || f.CapacityType == offering.CapacityType)
}
