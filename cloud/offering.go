package cloud

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
)

// InstanceType is one size of machine as a given pool would run it.
type InstanceType struct {
	Name string
	// Labels are the well-known labels that hold in every zone.
	Labels      map[string]string
	Capacity    corev1.ResourceList
	Allocatable corev1.ResourceList
	// VolumeLimits is how many volumes each CSI driver can attach. A driver left out has no limit.
	VolumeLimits map[string]int32
	Offerings    []Offering
	// Correction is nil unless Allocatable was lowered to what nodes reported.
	Correction *Correction
}

// Offering is one way to buy an instance type. A type has at most one per zone and capacity type.
type Offering struct {
	Zone         string
	CapacityType string
	// Price is in USD per hour.
	Price float64
	// Labels are those that depend on the offering, beyond its zone and capacity type.
	Labels map[string]string
	// Remaining is how many more machines a reserved offering holds. Other offerings ignore it.
	Remaining int
}

// NodeLabels returns the labels of a node of this type that was bought through the offering.
func (t *InstanceType) NodeLabels(offering Offering) map[string]string {
	labels := make(map[string]string, len(t.Labels)+len(offering.Labels)+3)
	maps.Copy(labels, t.Labels)
	maps.Copy(labels, offering.Labels)
	labels[corev1.LabelInstanceTypeStable] = t.Name
	labels[corev1.LabelTopologyZone] = offering.Zone
	labels[api.LabelCapacityType] = offering.CapacityType
	return labels
}

// Offering returns the type's offering in a zone.
func (t *InstanceType) Offering(zone, capacityType string) (Offering, bool) {
	for _, offering := range t.Offerings {
		if offering.Zone == zone && offering.CapacityType == capacityType {
			return offering, true
		}
	}
	return Offering{}, false
}
