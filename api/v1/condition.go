package v1

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Condition is one fact about an object. Unlike metav1.Condition it accepts the empty reasons that
// stored claims may have.
type Condition struct {
	Type string `json:"type"`
	// +kubebuilder:validation:Enum=True;False;Unknown
	Status metav1.ConditionStatus `json:"status"`
	// +optional
	Reason string `json:"reason"`
	// +optional
	Message            string      `json:"message"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	// +kubebuilder:validation:Minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// FindCondition returns the condition of a type, or nil.
func FindCondition(conditions []Condition, kind string) *Condition {
	for i := range conditions {
		if conditions[i].Type == kind {
			return &conditions[i]
		}
	}
	return nil
}

// WithCondition returns a copy of conditions that holds next. The transition time moves to now only
// if the status changes.
func WithCondition(conditions []Condition, next Condition, now time.Time) []Condition {
	conditions = slices.Clone(conditions)
	next.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
	current := FindCondition(conditions, next.Type)
	if current == nil {
		return append(conditions, next)
	}
	if current.Status == next.Status {
		next.LastTransitionTime = current.LastTransitionTime
	}
	*current = next
	return conditions
}

// Since returns when the claim's condition became true, and whether it is.
func (c *NodeClaim) Since(kind string) (time.Time, bool) {
	condition := FindCondition(c.Status.Conditions, kind)
	if condition == nil || condition.Status != metav1.ConditionTrue {
		return time.Time{}, false
	}
	return condition.LastTransitionTime.Time, true
}

// Is reports whether the claim's condition is true.
func (c *NodeClaim) Is(kind string) bool {
	_, is := c.Since(kind)
	return is
}
