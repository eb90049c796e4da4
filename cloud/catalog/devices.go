package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.dev/joiner/api"
)

// Devices is a number of equal devices. Attributes and capacity are written as in a ResourceSlice.
type Devices struct {
	Driver                   string                                                  `json:"driver"`
	Count                    int                                                     `json:"count"`
	Attributes               map[resourcev1.QualifiedName]resourcev1.DeviceAttribute `json:"attributes,omitempty"`
	Capacity                 map[resourcev1.QualifiedName]resourcev1.DeviceCapacity  `json:"capacity,omitempty"`
	AllowMultipleAllocations *bool                                                   `json:"allowMultipleAllocations,omitempty"`
}

func (t *Type) validateDevices() error {
	total := 0
	for i, d := range t.Devices {
		if len(validation.IsDNS1123Subdomain(d.Driver)) > 0 {
			return fmt.Errorf("devices[%d].driver: %q is not a driver's name, such as gpu.example.com", i, d.Driver)
		}
		if d.Count < 1 || d.Count > resourcev1.ResourceSliceMaxDevices-total {
			return fmt.Errorf("devices[%d].count: must be at least 1, and a type has at most %d devices", i, resourcev1.ResourceSliceMaxDevices)
		}
		total += d.Count
		for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
			a := d.Attributes[name]
			if given := []bool{a.IntValue != nil, a.BoolValue != nil, a.StringValue != nil, a.VersionValue != nil}; len(slices.DeleteFunc(given, isFalse)) != 1 {
				return fmt.Errorf("devices[%d].attributes.%s: needs one of int, bool, string and version", i, name)
			}
		}
	}
	return nil
}

func isFalse(b bool) bool { return !b }

// devices lists the type's devices one by one, by driver.
func (t *Type) devices() (all []api.Devices) {
	for _, d := range t.Devices {
		i := slices.IndexFunc(all, func(other api.Devices) bool { return other.Driver == d.Driver })
		if i < 0 {
			i, all = len(all), append(all, api.Devices{Driver: d.Driver})
		}
		for range d.Count {
			all[i].Devices = append(all[i].Devices, resourcev1.Device{
				Name: "device-" + strconv.Itoa(len(all[i].Devices)), Attributes: d.Attributes, Capacity: d.Capacity, AllowMultipleAllocations: d.AllowMultipleAllocations,
			})
		}
	}
	return all
}
