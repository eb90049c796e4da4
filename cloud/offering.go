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
	// Devices are those that a catalog states. sizing.DevicesOf adds those that follow from the labels.
	Devices   []api.Devices
	Offerings []Offering
	// DiskPrice and LicencePrice are added to each offering's, in USD per hour.
	DiskPrice, LicencePrice float64
	Credits                 Credits
	// LaunchLabels are the values that a launch can ask for, by label. Unasked, a node has what Labels says.
	LaunchLabels map[string][]string
	// Overlaid is the part of Capacity that NodeOverlays add.
	Overlaid corev1.ResourceList
	// Correction is nil unless Allocatable was lowered to what nodes reported.
	Correction *Correction
}

// Offering is one way to buy an instance type. A type has at most one per zone and capacity type.
type Offering struct {
	Zone         string
	CapacityType string
	// Price is the cloud's for the machine alone, and Overlay what a NodeOverlay adds to it, in USD per hour.
	Price, Overlay float64
	// Suspended says why no machine may be launched or ended in the zone for now, if so.
	Suspended string
	// Labels are those that depend on the offering, beyond its zone and capacity type.
	Labels map[string]string
	// Remaining is how many more machines a reserved offering holds. Other offerings ignore it.
	Remaining int
	// EndsSoon is set for a reservation whose nodes will be drained within the hour.
	EndsSoon bool
	// Lacks are those of the type's Overlaid resources that no overlay gives this offering.
	Lacks []corev1.ResourceName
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

// Without returns the type as it is without some resources.
func (t *InstanceType) Without(names []corev1.ResourceName) *InstanceType {
	if len(names) == 0 {
		return t
	}
	less := *t
	less.Capacity, less.Allocatable = maps.Clone(t.Capacity), maps.Clone(t.Allocatable)
	for _, name := range names {
		delete(less.Capacity, name)
		delete(less.Allocatable, name)
	}
	return &less
}

// Label returns one of NodeLabels.
func (t *InstanceType) Label(offering *Offering, key string) (string, bool) {
	if value, ok := offering.Label(key); ok {
		return value, true
	}
	return t.OwnLabel(key)
}

// OwnLabel returns a label that is the same for all of the type's offerings.
func (t *InstanceType) OwnLabel(key string) (string, bool) {
	if key == corev1.LabelInstanceTypeStable {
		return t.Name, true
	}
	value, ok := t.Labels[key]
	return value, ok
}

// Label returns a label that depends on the offering.
func (o *Offering) Label(key string) (string, bool) {
	switch key {
	case corev1.LabelTopologyZone:
		return o.Zone, true
	case api.LabelCapacityType:
		return o.CapacityType, true
	}
	value, ok := o.Labels[key]
	return value, ok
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
