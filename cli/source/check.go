package source

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// CheckPools returns a usage error if a pool is invalid or leaves no instance type.
func (s *Source) CheckPools(pools []scheduler.Pool) error {
	for _, pool := range pools {
		if pool.Spec.Problem != "" {
			return cli.Usagef("%s: %s", pool.Spec.Ref, pool.Spec.Problem)
		}
		if pool.Paused != "" && len(pool.InstanceTypes) == 0 {
			continue // Its node class does not resolve, which the plan says.
		}
		if s.types.builtin {
			pool.Spec = pool.Spec.DeepCopy()
			pool.Spec.Requirements = slices.DeleteFunc(pool.Spec.Requirements, func(r v1.Requirement) bool {
				return beyondBuiltinCatalog(r, pool.InstanceTypes)
			})
		}
		if cause := scheduler.Unsatisfiable(pool); cause != "" {
			return cli.Usagef("%s: %s (types are from %s)", pool.Spec.Ref, cause, s.Prices)
		}
	}
	return nil
}

// beyondBuiltinCatalog reports whether only an account can tell if a requirement is met: the built-in
// catalog has one region, no reservations and not every label.
func beyondBuiltinCatalog(r v1.Requirement, types []cloud.InstanceType) bool {
	switch r.Key {
	case corev1.LabelInstanceTypeStable:
		return false
	case api.LabelCapacityType:
		return r.Allows(api.Reserved, true)
	}
	return api.IsWellKnownLabel(r.Key) && !slices.ContainsFunc(types, func(t cloud.InstanceType) bool {
		_, labelled := t.Labels[r.Key]
		return labelled
	})
}
