package source

import (
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/pools"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/rehearsal"
)

// rehearse brings a live node's facts to where the daemon would have them, first under its pool
// as the cluster has it and then as the manifests would leave it. It reports whether those make it drift.
func (w *World) rehearse(facts *lifecycle.Facts) (byEdit bool) {
	ref, _ := lifecycle.Owner(facts.NodeInput)
	p, stored := w.pools[ref], facts.Claim
	if p == nil {
		return false
	}
	var notes rehearsal.Notes
	driftsUnder := func(version *pools.Resolved) bool {
		if version != nil {
			facts.Pool, facts.Template = version.Spec, version.Template
			notes, _ = rehearsal.Rehearse(facts, notes)
		}
		return drifted(facts.Claim)
	}
	pool := facts.Pool
	before := driftsUnder(p.before) || drifted(stored)
	after := driftsUnder(p.after)
	if p.after == nil {
		facts.Pool, facts.Template = pool, nil
	}
	// The cluster's autoscaler sees the machine and its image, so its word stands for an unedited pool.
	if p.before == p.after && drifted(stored) {
		facts.Claim = stored
	}
	return after && !before
}

func drifted(claim *v1.NodeClaim) bool { return claim != nil && claim.Is(v1.ConditionDrifted) }
