package catalog

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/document"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sizing"
)

// File is a catalog as it is written down.
type File struct {
	Zones []string `json:"zones"`
	// ZoneIDs gives the label topology.k8s.aws/zone-id of each zone.
	ZoneIDs map[string]string `json:"zoneIDs,omitempty"`
	// SpotPricesAssumed marks spot prices that are guesses, so that a plan can say so.
	SpotPricesAssumed bool `json:"spotPricesAssumed,omitempty"`
	// DiskPricePerGiBMonth is that of gp3, in USD, and other volumes cost in proportion. Without it disks are free.
	DiskPricePerGiBMonth float64 `json:"diskPricePerGiBMonth,omitempty"`
	Commitments          `json:",inline"`
	InstanceTypes        []Type `json:"instanceTypes"`
}

func (f *File) onDemandPrices() map[string]float64 {
	prices := make(map[string]float64, len(f.InstanceTypes))
	for _, t := range f.InstanceTypes {
		prices[t.Name] = t.OnDemandPrice
	}
	return prices
}

// Type is one instance type. Prices are in USD per hour.
type Type struct {
	Name        string              `json:"name"`
	Labels      map[string]string   `json:"labels,omitempty"`
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// OnDemandPrice is left out for a type that is only sold as spot.
	OnDemandPrice float64 `json:"onDemandPrice,omitempty"`
	// Zones are those that offer the type. The default is all.
	Zones      []string           `json:"zones,omitempty"`
	SpotPrices map[string]float64 `json:"spotPrices,omitempty"`
	// Credits is stated for a burstable type.
	Credits cloud.Credits `json:"credits,omitzero"`
	// VolumeLimits is how many volumes each CSI driver can attach.
	VolumeLimits map[string]int32 `json:"volumeLimits,omitempty"`
	// Devices are what drivers will publish for resource claims.
	Devices []Devices `json:"devices,omitempty"`
}

// Load reads a catalog from a file.
func Load(path string) (*Catalog, error) {
	data, err := document.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	catalog, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return catalog, nil
}

// Parse reads a File written as JSON or YAML.
func Parse(data []byte) (*Catalog, error) {
	var documents []document.Value
	err := document.Each(data, func(d document.Value) error {
		if documents = append(documents, d); len(documents) > 1 {
			return d.Errorf("a catalog is one document with zones and instanceTypes, and a second one starts here")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("a catalog is one document with zones and instanceTypes, found 0 documents")
	}
	var file File
	variables, err := documents[0].Decode(&file)
	if err != nil {
		return nil, err
	}
	if len(variables) > 0 {
		return nil, variables[0].Unexpanded()
	}
	return New(file)
}

// New validates a file and fills in its defaults. One that states commitments alone adds them to the built-in catalog.
func New(file File) (*Catalog, error) {
	if !file.empty() && reflect.DeepEqual(file, File{Commitments: file.Commitments}) {
		c := *Builtin()
		c.Commitments = file.Commitments
		return &c, c.Commitments.validate(c.onDemandPrices(), c.zones)
	}
	if err := file.validate(); err != nil {
		return nil, err
	}
	labels := map[string]map[string]string{}
	for _, zone := range file.Zones {
		labels[zone] = zoneLabels(zone, file.ZoneIDs[zone])
	}
	entries := make([]Entry, len(file.InstanceTypes))
	for i, t := range file.InstanceTypes {
		if len(t.Zones) == 0 {
			t.Zones = file.Zones
		}
		entries[i] = Entry{stated: t.size(), Offerings: t.offerings(labels)}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.name(), b.name()) })
	c := Catalog{Guesses: Guesses{Spot: file.SpotPricesAssumed}, Commitments: file.Commitments, entries: entries, diskPrice: file.DiskPricePerGiBMonth}
	return c.complete(), nil
}

// defaultVolumes is the 27 attachments of most Nitro types, less the boot volume.
const defaultVolumes = 26

func (t *Type) size() cloud.InstanceType {
	sized := cloud.InstanceType{
		Name:         t.Name,
		Labels:       map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", api.LabelTenancy: "default"},
		Capacity:     t.capacity(),
		Credits:      t.Credits,
		Devices:      t.devices(),
		VolumeLimits: map[string]int32{sizing.EBSDriver: defaultVolumes},
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		sized.Labels[api.CanonicalLabel(key)] = t.Labels[key]
	}
	maps.Copy(sized.VolumeLimits, t.VolumeLimits)
	sized.Allocatable = sizing.DefaultAllocatable(sized.Capacity)
	maps.Copy(sized.Allocatable, t.Allocatable)
	return sized
}

// capacity returns the stated capacity, completed from the allocatable and the defaults.
func (t *Type) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourcePods:             *resource.NewQuantity(110, resource.DecimalSI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(sizing.DefaultDisk, resource.BinarySI),
	}
	maps.Copy(capacity, t.Allocatable)
	maps.Copy(capacity, t.Capacity)
	return capacity
}

func (t *Type) offerings(labels map[string]map[string]string) (offerings []cloud.Offering) {
	for _, zone := range sortedSet(t.Zones) {
		offer := func(capacityType string, price float64) {
			if price > 0 {
				offerings = append(offerings, cloud.Offering{Zone: zone, CapacityType: capacityType, Price: price, Labels: labels[zone]})
			}
		}
		offer(api.OnDemand, t.OnDemandPrice)
		offer(api.Spot, t.SpotPrices[zone])
	}
	return offerings
}

// Describe writes down what a cloud offers to a pool without a node class. Reserved offerings are left out.
func Describe(types []cloud.InstanceType) File {
	file := File{ZoneIDs: map[string]string{}}
	for _, t := range types {
		entry := Type{
			Name: t.Name, Labels: t.Labels, Capacity: t.Capacity, Allocatable: t.Allocatable,
			Credits: t.Credits, VolumeLimits: t.VolumeLimits, SpotPrices: map[string]float64{},
		}
		file.DiskPricePerGiBMonth = sizing.PerGiBMonth(t.DiskPrice)
		for _, offering := range t.Offerings {
			switch offering.CapacityType {
			case api.OnDemand:
				entry.OnDemandPrice = offering.Price
			case api.Spot:
				entry.SpotPrices[offering.Zone] = offering.Price
			default:
				continue
			}
			entry.Zones = append(entry.Zones, offering.Zone)
			if id := offering.Labels[sizing.LabelZoneID]; id != "" {
				file.ZoneIDs[offering.Zone] = id
			}
		}
		if len(entry.Zones) > 0 {
			entry.Zones = sortedSet(entry.Zones)
			file.Zones = sortedSet(append(file.Zones, entry.Zones...))
			file.InstanceTypes = append(file.InstanceTypes, entry)
		}
	}
	return file
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
