package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/launch"
	"joiner.dev/joiner/controller/queue"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// reconcileUnclaimed looks after a Node of ours that has no claim. It gets one if its machine is ours.
// Until it is clear that no claim will turn up, only the finalizer is safe to add.
func (r *Reconciler) reconcileUnclaimed(ctx context.Context, facts *lifecycle.Facts, m *memory) (time.Time, error) {
	if !facts.Now.Before(m.nextAdoption) {
		if pending, err := r.adopt(ctx, facts); errors.Is(err, queue.ErrDone) {
			return time.Time{}, nil
		} else if pending || err != nil {
			return facts.Now.Add(recheck), cmp.Or(r.patch(ctx, facts, lifecycle.EvaluateUnmatched(facts)), err)
		}
		m.nextAdoption = facts.Now.Add(r.Options.CollectInterval)
	}
	if r.Cluster.Node(informers.Key{Node: facts.Node.Name}) == nil {
		return time.Time{}, nil // Its claim has turned up meanwhile.
	}
	next, err := r.applyRules(ctx, facts, lifecycle.Evaluate(facts), m)
	if facts.Node != nil && facts.Node.Spec.ProviderID != "" {
		next = lifecycle.Sooner(next, m.nextAdoption)
	}
	return next, err
}

// adopt reports whether the Node is about to have a claim, or to go.
func (r *Reconciler) adopt(ctx context.Context, facts *lifecycle.Facts) (pending bool, err error) {
	ref, _ := lifecycle.Owner(facts.NodeInput)
	providerID := facts.Node.Spec.ProviderID
	if providerID == "" {
		// A cloud controller may fill the ID in later.
		return lifecycle.HasTaint(facts.Node, api.TaintNotReady) && r.expectsNode(ref), nil
	}
	if !r.holdsMachine(facts) {
		return false, nil
	}
	name := lifecycle.AdoptionName(ref, providerID)
	if r.Cluster.Claim(name) != nil {
		return true, nil
	}
	machine, err := r.Cloud.Machine(ctx, providerID)
	switch {
	case errors.Is(err, cloud.ErrTerminated):
		return true, cmp.Or(r.Remove(ctx, facts.NodeInput, "MachineGone", "its machine no longer exists"), queue.ErrDone)
	case errors.Is(err, cloud.ErrNotFound):
		young := facts.Now.Sub(facts.Node.CreationTimestamp.Time) < r.Cloud.Traits().ReadLag
		return young && len(launch.InFlight(r.Cluster)) > 0, nil
	case errors.Is(err, cloud.ErrForeign):
		return false, nil
	case err != nil:
		return true, fmt.Errorf("looking up the machine of %s: %w", facts.Node.Name, err)
	}
	// In this order: a launch is in flight until its claim holds the machine.
	if launch.InFlight(r.Cluster)[machine.LaunchID] || !r.holdsMachine(facts) {
		return true, nil
	}
	if facts.Pool == nil || facts.Pool.Problem != "" || facts.Pool.Deleting {
		return false, nil
	}
	r.Cluster.AddDraft(lifecycle.AdoptingClaim(facts.Node, machine, facts.Pool, facts.Now))
	return true, nil
}

// expectsNode reports whether one of a pool's machines has yet to register.
func (r *Reconciler) expectsNode(ref api.Ref) bool {
	return slices.ContainsFunc(r.Cluster.Nodes(), func(node *scheduler.Node) bool {
		owner, _ := lifecycle.Owner(node.NodeInput)
		return owner == ref && node.Node == nil && (node.Claim.Is(v1.Launched) || launch.OutcomeUnknown(node.Claim))
	})
}
