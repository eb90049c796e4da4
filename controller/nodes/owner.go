package nodes

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/write"
	"joiner.dev/joiner/lifecycle"
)

// followOwner deletes a claim whose pool was deleted, without waiting for Kubernetes' collector,
// which takes a while to learn of a new CRD. An orphaned claim is adopted by the pool that it names.
func (r *Reconciler) followOwner(ctx context.Context, facts *lifecycle.Facts) error {
	ref, _ := api.Owner(facts.Claim.Labels)
	i := slices.IndexFunc(facts.Claim.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == ref.Kind && o.Name == ref.Name })
	if i < 0 {
		return r.adoptOrphan(ctx, facts)
	}
	owner := facts.Claim.OwnerReferences[i].UID
	if facts.Pool != nil && facts.Pool.UID == owner {
		return nil
	}
	live, err := r.Clients.Custom(ref.Kind).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading %s: %w", ref, err)
	}
	if err == nil && live.GetUID() == owner {
		return nil
	}
	if err := r.Remove(ctx, facts.NodeInput, "ProvisionerDeleted", ref.String()+" was deleted"); err != nil {
		return err
	}
	return write.ErrGone
}

func (r *Reconciler) adoptOrphan(ctx context.Context, facts *lifecycle.Facts) error {
	p := facts.Pool
	if p == nil || p.Deleting || p.HasForeignClass() {
		return nil
	}
	// The cache may not show yet that this is the very pool whose deletion orphaned the claim.
	live, err := r.Clients.Custom(p.Kind).Get(ctx, p.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading %s: %w", p.Ref, err)
	}
	if err != nil || live.GetUID() != p.UID || live.GetDeletionTimestamp() != nil {
		return nil
	}
	adopted := *facts.Claim
	adopted.OwnerReferences = append(slices.Clip(adopted.OwnerReferences), lifecycle.OwnerReference(p))
	facts.Claim, err = r.Write.Claim(ctx, facts.Claim, &adopted)
	return err
}
