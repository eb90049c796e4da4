package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"joiner.dev/joiner/cloud"
)

// Commitments are a cluster's share of what its account has paid for, as a catalog file states it.
type Commitments struct {
	SavingsPlans      []SavingsPlan       `json:"savingsPlans,omitempty"`
	ReservedInstances []ReservedInstances `json:"reservedInstances,omitempty"`
}

// SavingsPlan has either Rates or a DiscountPercent.
type SavingsPlan struct {
	// CommitmentPerHour is in USD.
	CommitmentPerHour float64 `json:"commitmentPerHour"`
	// Rates has the plan's hourly price for each instance type that it covers.
	Rates map[string]float64 `json:"rates,omitempty"`
	// DiscountPercent gives every type a rate of so much below its on-demand price.
	DiscountPercent float64 `json:"discountPercent,omitempty"`
}

// ReservedInstances are some machines of one type.
type ReservedInstances struct {
	InstanceType string `json:"instanceType"`
	// Count may have a fraction, as a share of the account's may.
	Count float64 `json:"count"`
	// Zone is left out for regional ones.
	Zone string `json:"zone,omitempty"`
}

// fixedSizeFamilies are those whose regional Reserved Instances cover no other size of the family.
var fixedSizeFamilies = []string{"g4ad", "g4dn", "g5", "g5g", "g6", "g6e", "g6f", "gr6", "gr6f", "hpc7a", "p5", "inf1", "inf2"}

// Resolve returns the commitments in the order in which AWS applies them, given each type's on-demand price.
func (c Commitments) Resolve(onDemand map[string]float64) []cloud.Commitment {
	var zonal, regional, plans []cloud.Commitment
	for _, reserved := range c.ReservedInstances {
		// Within a family the on-demand price grows with the size, so it serves as the unit by which sizes are exchanged.
		commitment := cloud.Commitment{PerHour: reserved.Count * onDemand[reserved.InstanceType], Zone: reserved.Zone, Rates: map[string]cloud.Rate{}}
		family, _, _ := strings.Cut(reserved.InstanceType, ".")
		flexible := reserved.Zone == "" && !slices.Contains(fixedSizeFamilies, family)
		for name, price := range onDemand {
			if price > 0 && (name == reserved.InstanceType || flexible && strings.HasPrefix(name, family+".")) {
				commitment.Rates[name] = cloud.Rate{Committed: price, OnDemand: price}
			}
		}
		if reserved.Zone != "" {
			zonal = append(zonal, commitment)
		} else {
			regional = append(regional, commitment)
		}
	}
	for _, plan := range c.SavingsPlans {
		commitment := cloud.Commitment{PerHour: plan.CommitmentPerHour, Rates: map[string]cloud.Rate{}}
		for name, price := range onDemand {
			rate := plan.Rates[name]
			if len(plan.Rates) == 0 {
				rate = price * (1 - plan.DiscountPercent/100)
			}
			if rate > 0 && price > 0 {
				commitment.Rates[name] = cloud.Rate{Committed: rate, OnDemand: price}
			}
		}
		plans = append(plans, commitment)
	}
	// A plan for one family comes before one for all.
	slices.SortStableFunc(plans, func(a, b cloud.Commitment) int { return len(a.Rates) - len(b.Rates) })
	return slices.Concat(zonal, regional, plans)
}

func (c Commitments) validate(onDemand map[string]float64, zones []string) error {
	inRange := func(value float64) bool { return value > 0 && value <= maxPrice }
	for i, plan := range c.SavingsPlans {
		switch {
		case !inRange(plan.CommitmentPerHour):
			return fmt.Errorf("savingsPlans[%d].commitmentPerHour: must be above 0 and at most %.0f", i, maxPrice)
		case len(plan.Rates) > 0 == (plan.DiscountPercent != 0):
			return fmt.Errorf("savingsPlans[%d]: needs either rates or a discountPercent, and not both", i)
		case len(plan.Rates) == 0 && (plan.DiscountPercent < 1 || plan.DiscountPercent >= 100):
			return fmt.Errorf("savingsPlans[%d].discountPercent: must be from 1 to below 100; write 28 for 28%%", i)
		}
		for _, name := range slices.Sorted(maps.Keys(plan.Rates)) {
			if onDemand[name] == 0 {
				return fmt.Errorf("savingsPlans[%d].rates: %q is not an instance type with an onDemandPrice", i, name)
			} else if rate := plan.Rates[name]; rate <= 0 || rate > onDemand[name] {
				return fmt.Errorf("savingsPlans[%d].rates.%s: must be above 0 and at most the on-demand price of %v", i, name, onDemand[name])
			}
		}
	}
	for i, reserved := range c.ReservedInstances {
		switch {
		case onDemand[reserved.InstanceType] == 0:
			return fmt.Errorf("reservedInstances[%d].instanceType: %q is not an instance type with an onDemandPrice", i, reserved.InstanceType)
		case !inRange(reserved.Count):
			return fmt.Errorf("reservedInstances[%d].count: must be above 0 and at most %.0f", i, maxPrice)
		case reserved.Zone != "" && !slices.Contains(zones, reserved.Zone):
			return fmt.Errorf("reservedInstances[%d].zone: %w", i, checkZones([]string{reserved.Zone}, zones))
		}
	}
	return nil
}

func (c Commitments) empty() bool { return len(c.SavingsPlans)+len(c.ReservedInstances) == 0 }

// Covering drops what covers none of the types and zones of a file.
func (c Commitments) Covering(file File) (kept Commitments) {
	onDemand := file.onDemandPrices()
	for _, plan := range c.SavingsPlans {
		plan.Rates = maps.Clone(plan.Rates)
		if maps.DeleteFunc(plan.Rates, func(name string, rate float64) bool { return onDemand[name] < rate }); len(plan.Rates) > 0 {
			kept.SavingsPlans = append(kept.SavingsPlans, plan)
		}
	}
	for _, reserved := range c.ReservedInstances {
		if onDemand[reserved.InstanceType] > 0 && (reserved.Zone == "" || slices.Contains(file.Zones, reserved.Zone)) {
			kept.ReservedInstances = append(kept.ReservedInstances, reserved)
		}
	}
	return kept
}
