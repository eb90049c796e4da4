package scheduler

import (
	"slices"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// Admit sets the Problem of a newly converted pool if it uses a feature that is switched off.
func (o *Options) Admit(p *api.Pool) *api.Pool {
	if o.NoStaticCapacity && p.Replicas != nil && p.Problem == "" {
		p.Problem = "spec.replicas: is switched off by the feature gate StaticCapacity=false"
	}
	return p
}

// usable returns the pool without the offerings that are switched off.
func (o *Options) usable(pool Pool) Pool {
	if !o.NoReservations {
		return pool
	}
	reserved := func(offering cloud.Offering) bool { return offering.CapacityType == api.Reserved }
	pool.InstanceTypes = slices.Clone(pool.InstanceTypes)
	for i := range pool.InstanceTypes {
		if t := &pool.InstanceTypes[i]; slices.ContainsFunc(t.Offerings, reserved) {
			t.Offerings = slices.DeleteFunc(slices.Clone(t.Offerings), reserved)
		}
	}
	return pool
}
