package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.dev/joiner/api"
)

func (f *File) validate() error {
	if len(f.Zones) == 0 {
		return errors.New("zones: at least one is required")
	}
	for i, zone := range f.Zones {
		if err := checkName(zone); err != nil {
			return fmt.Errorf("zones[%d]: %w", i, err)
		}
	}
	if err := checkZones(slices.Collect(maps.Keys(f.ZoneIDs)), f.Zones); err != nil {
		return fmt.Errorf("zoneIDs: %w", err)
	}
	if len(f.InstanceTypes) == 0 {
		return errors.New("instanceTypes: at least one is required")
	}
	seen := map[string]bool{}
	for i, t := range f.InstanceTypes {
		if err := checkName(t.Name); err != nil {
			return fmt.Errorf("instanceTypes[%d].name: %w", i, err)
		}
		if seen[t.Name] {
			return fmt.Errorf("instanceTypes[%d].name: %q is listed twice", i, t.Name)
		}
		seen[t.Name] = true
		if err := cmp.Or(t.validatePrices(f.Zones), t.validateSize(), t.validateLabels(), t.validateDevices()); err != nil {
			return fmt.Errorf("instanceTypes[%d].%w (%s)", i, err, t.Name)
		}
	}
	if f.DiskPricePerGiBMonth < 0 || f.DiskPricePerGiBMonth > maxPrice {
		return fmt.Errorf("diskPricePerGiBMonth: must be from 0 to %.0f", maxPrice)
	}
	return f.Commitments.validate(f.onDemandPrices(), f.Zones)
}

// These bounds are far above any machine, and keep sums of prices and sizes from overflowing.
const maxPrice = 1e6

var maxSize = resource.MustParse("1Pi")

func (t *Type) validatePrices(zones []string) error {
	if t.OnDemandPrice < 0 || t.OnDemandPrice > maxPrice || t.OnDemandPrice == 0 && len(t.SpotPrices) == 0 {
		return fmt.Errorf("onDemandPrice: must be above 0 and at most %.0f", maxPrice)
	}
	if c := t.Credits; min(c.BaselineCPUs, c.PricePerCPU) < 0 || max(c.BaselineCPUs, c.PricePerCPU) > maxPrice {
		return fmt.Errorf("credits: baselineCPUs and pricePerCPU must be from 0 to %.0f", maxPrice)
	}
	if err := checkZones(t.Zones, zones); err != nil {
		return fmt.Errorf("zones: %w", err)
	}
	if len(t.Zones) > 0 {
		zones = t.Zones
	}
	spotZones := slices.Sorted(maps.Keys(t.SpotPrices))
	if err := checkZones(spotZones, zones); err != nil {
		return fmt.Errorf("spotPrices: %w", err)
	}
	for _, zone := range spotZones {
		if price := t.SpotPrices[zone]; price <= 0 || price > maxPrice {
			return fmt.Errorf("spotPrices.%s: must be above 0 and at most %.0f", zone, maxPrice)
		}
	}
	return nil
}

func (t *Type) validateSize() error {
	capacity := t.capacity()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if size := capacity[name]; size.Sign() <= 0 {
			return fmt.Errorf("capacity.%s: must be above 0", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(capacity)) {
		size, room := capacity[name], t.Allocatable[name]
		switch {
		case !api.IsResource(name):
			return fmt.Errorf("capacity: %q is neither a standard resource nor of the form domain/name", name)
		case size.Cmp(maxSize) > 0:
			return fmt.Errorf("capacity.%s: must be at most %s", name, &maxSize)
		case room.Cmp(size) > 0:
			return fmt.Errorf("allocatable.%s: %s is more than the capacity of %s", name, &room, &size)
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(t.VolumeLimits)) {
		if t.VolumeLimits[driver] < 0 {
			return fmt.Errorf("volumeLimits.%s: must not be negative", driver)
		}
	}
	return nil
}

func (t *Type) validateLabels() error {
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(t.Labels[key])) > 0 {
			return fmt.Errorf("labels: %q: %q is not a valid label", key, t.Labels[key])
		}
	}
	return nil
}

func checkName(name string) error {
	if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
		return fmt.Errorf("%q must be 1 to 63 letters, digits, dots, dashes or underscores", name)
	}
	return nil
}

func checkZones(used, known []string) error {
	for _, zone := range sortedSet(used) {
		if !slices.Contains(known, zone) {
			return fmt.Errorf("%q is not one of the zones %s", zone, strings.Join(known, ", "))
		}
	}
	return nil
}
