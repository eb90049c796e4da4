package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	v1 "joiner.dev/joiner/api/v1"
)

// outdatedTimeoutDivisor divides the time that a node gets to come up, once its pool has been edited.
// What is left is enough for a sound machine, so an edit does not restart the launches under way.
const outdatedTimeoutDivisor = 5

// outdatedLaunch gives up early on a node that is slow to come up and is no longer what its pool
// would launch. The edit may have been made to fix it, and drift would replace the node anyway. Its
// removal does not count against the pool.
func outdatedLaunch(f *Facts) Changes {
	if !f.comparable() || f.storedHash().Sum == "" || f.adopted() || f.Claim.Is(v1.Initialized) || slices.ContainsFunc(f.Pods, isWorkload) {
		return Changes{}
	}
	launched, ok := f.Claim.Since(v1.Launched)
	if !ok || f.Node != nil && f.initBlocker() == nil {
		return Changes{}
	}
	difference := cmp.Or(f.templateDrift(), f.machineDrift(), f.claimLabelDrift())
	if difference == nil {
		return Changes{}
	}
	timeout := f.joinTimeout()
	if joined(f.Node) {
		timeout = max(timeout, f.InitializationTimeout)
	}
	if deadline := launched.Add(timeout / outdatedTimeoutDivisor); f.Now.Before(deadline) {
		return Changes{Next: deadline}
	}
	return Changes{Removal: &Removal{Warning: Warning{"Outdated", "it has not come up, and " + difference.Message}}}
}

// claimLabelDrift goes by the claim's labels alone. A label that the node has yet to get must not count, or
// each replacement would be given up in its turn.
func (f *Facts) claimLabelDrift() *Warning {
	for _, requirement := range f.Pool.Requirements {
		if value, present := f.Claim.Labels[requirement.Key]; present && !requirement.Allows(value, true) {
			return &Warning{"RequirementsDrift", fmt.Sprintf("%s no longer allows %s=%s", f.Pool.Ref, requirement.Key, value)}
		}
	}
	return nil
}
