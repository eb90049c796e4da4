package cloud

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Correction says why an instance type is planned with less allocatable than the cloud lists.
type Correction struct {
	Listed corev1.ResourceList
	// Cause is about this type, or about another of its size.
	Cause SizeReport
}

// SizeReport is what the newest nodes of a type reported, where that was less than listed.
type SizeReport struct {
	InstanceType string
	Allocatable  corev1.ResourceList
	// Confirmed is false while it is the word of one node.
	Confirmed bool
	// Until is when the listed size is tried again.
	Until time.Time
}
