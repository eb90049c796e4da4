// Package catalog holds instance types and prices that come from a file or are built in. It serves
// `joiner plan` and the simulated cloud.
package catalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

const (
	labelZoneID  = "topology.k8s.aws/zone-id"
	labelTenancy = "karpenter.k8s.aws/instance-tenancy"
	ebsDriver    = "ebs.csi.aws.com"
	// usualVolumes is the 27 attachments of most Nitro types, less the boot volume.
	usualVolumes = 26
)

// Catalog is a fixed set of instance types. It is safe for concurrent use.
type Catalog struct {
	types []cloud.InstanceType
}

// New validates a file and fills in its defaults.
func New(file File) (*Catalog, error) {
	if err := file.validate(); err != nil {
		return nil, err
	}
	return file.build(), nil
}

// InstanceTypes returns the types as the pool's kubelet settings size them, sorted by name.
// The pool may be nil. The result is shared and must not be changed.
func (c *Catalog) InstanceTypes(pool *api.Pool) []cloud.InstanceType {
	if pool == nil || !resizes(pool.Kubelet) {
		return c.types
	}
	types := slices.Clone(c.types)
	for i := range types {
		resize(&types[i], pool.Kubelet)
	}
	return types
}

var awsZone = regexp.MustCompile(`^([a-z]{2}(?:-[a-z]+)+-[0-9]+)[a-z-]`)

func (f *File) build() *Catalog {
	zoneLabels := map[string]map[string]string{}
	for _, zone := range f.Zones {
		zoneLabels[zone] = map[string]string{}
		if id, ok := f.ZoneIDs[zone]; ok {
			zoneLabels[zone][labelZoneID] = id
		}
		if match := awsZone.FindStringSubmatch(zone); match != nil {
			zoneLabels[zone][corev1.LabelTopologyRegion] = match[1]
		}
	}
	types := make([]cloud.InstanceType, len(f.InstanceTypes))
	for i, t := range f.InstanceTypes {
		if len(t.Zones) == 0 {
			t.Zones = f.Zones
		}
		types[i] = t.build(zoneLabels)
	}
	slices.SortFunc(types, func(a, b cloud.InstanceType) int { return cmp.Compare(a.Name, b.Name) })
	return &Catalog{types}
}

func (t *Type) build(zoneLabels map[string]map[string]string) cloud.InstanceType {
	built := cloud.InstanceType{
		Name:         t.Name,
		Labels:       map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", labelTenancy: "default"},
		Capacity:     t.capacity(),
		VolumeLimits: map[string]int32{ebsDriver: usualVolumes},
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		built.Labels[api.CanonicalLabel(key)] = t.Labels[key]
	}
	maps.Copy(built.VolumeLimits, t.VolumeLimits)
	built.Allocatable = usualAllocatable(built.Capacity)
	maps.Copy(built.Allocatable, t.Allocatable)
	for _, zone := range sortedSet(t.Zones) {
		offer := func(capacityType string, price float64) {
			if price > 0 {
				built.Offerings = append(built.Offerings,
					cloud.Offering{Zone: zone, CapacityType: capacityType, Price: price, Labels: zoneLabels[zone]})
			}
		}
		offer(api.OnDemand, t.OnDemandPrice)
		offer(api.Spot, t.SpotPrices[zone])
	}
	return built
}

// capacity returns the stated capacity, completed from the allocatable and the usual defaults.
func (t *Type) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourcePods:             amount(corev1.ResourcePods, 110),
		corev1.ResourceEphemeralStorage: amount(corev1.ResourceEphemeralStorage, 20<<30),
	}
	maps.Copy(capacity, t.Allocatable)
	maps.Copy(capacity, t.Capacity)
	return capacity
}
