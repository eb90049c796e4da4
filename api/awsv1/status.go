package awsv1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "joiner.dev/joiner/api/v1"
)

// EC2NodeClassStatus lists what the selectors found.
type EC2NodeClassStatus struct {
	AMIs                 []AMI                 `json:"amis,omitempty"`
	CapacityReservations []CapacityReservation `json:"capacityReservations,omitempty"`
	Conditions           []v1.Condition        `json:"conditions,omitempty"`
	InstanceProfile      string                `json:"instanceProfile,omitempty"`
	SecurityGroups       []SecurityGroup       `json:"securityGroups,omitempty"`
	Subnets              []Subnet              `json:"subnets,omitempty"`
}

// AMI is an image that nodes boot from.
type AMI struct {
	Deprecated bool   `json:"deprecated,omitempty"`
	ID         string `json:"id"`
	Name       string `json:"name,omitempty"`
	// Requirements select the instance types that the image suits.
	Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
}

// CapacityReservation is capacity that is paid for in advance.
type CapacityReservation struct {
	AvailabilityZone string       `json:"availabilityZone"`
	EndTime          *metav1.Time `json:"endTime,omitempty"`
	ID               string       `json:"id"`
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string `json:"instanceMatchCriteria"`
	InstanceType          string `json:"instanceType"`
	Interruptible         bool   `json:"interruptible,omitempty"`
	OwnerID               string `json:"ownerID"`
	// +kubebuilder:default=default
	// +kubebuilder:validation:Enum=default;capacity-block
	ReservationType string `json:"reservationType,omitempty"`
	// +kubebuilder:default=active
	// +kubebuilder:validation:Enum=active;expiring
	State string `json:"state,omitempty"`
}

// SecurityGroup is a group that nodes join.
type SecurityGroup struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// Subnet is a subnet that nodes may start in.
type Subnet struct {
	ID     string `json:"id"`
	Zone   string `json:"zone"`
	ZoneID string `json:"zoneID,omitempty"`
}

// DrainsAt returns when the nodes in a capacity block are drained, and after which none is launched there. It
// reports false for other reservations, whose machines run on.
func (r *CapacityReservation) DrainsAt() (time.Time, bool) {
	if r.ReservationType != "capacity-block" || r.EndTime == nil {
		return time.Time{}, false
	}
	return r.EndTime.Add(-40 * time.Minute), true
}
