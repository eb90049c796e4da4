package write

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
)

// CreateClaim stores a draft. It may be repeated after any error.
func (w *Writer) CreateClaim(ctx context.Context, draft *v1.NodeClaim) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(draft)
	if err != nil {
		return err
	}
	raw := &unstructured.Unstructured{Object: content}
	raw.SetGroupVersionKind(v1.GroupVersion.WithKind(api.KindNodeClaim))
	claims := w.clients.Custom(api.KindNodeClaim)
	created, err := claims.Create(ctx, raw, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		created, err = claims.Get(ctx, draft.Name, metav1.GetOptions{})
	}
	if err != nil {
		return fmt.Errorf("creating the claim %s: %w", draft.Name, err)
	}
	w.cluster.ObserveClaim(created)
	return nil
}

// Claim turns one version of a claim into another: its metadata first, then its status.
func (w *Writer) Claim(ctx context.Context, before, after *v1.NodeClaim) (*v1.NodeClaim, error) {
	type meta = document[none, none]
	patch, err := diff(meta{Metadata: metadataOf(&before.ObjectMeta)}, meta{Metadata: metadataOf(&after.ObjectMeta)}, before.ResourceVersion)
	if err != nil {
		return nil, err
	}
	current, err := w.patchClaim(ctx, before, patch)
	if err != nil {
		return nil, err
	}
	if current.DeletionTimestamp != nil && len(after.Finalizers) == 0 {
		w.cluster.ForgetClaim(current)
		return current, nil
	}
	type status = document[none, v1.NodeClaimStatus]
	if patch, err = diff(status{Status: &before.Status}, status{Status: &after.Status}, current.ResourceVersion); err != nil {
		return nil, err
	}
	return w.patchClaim(ctx, current, patch, "status")
}

func (w *Writer) patchClaim(ctx context.Context, claim *v1.NodeClaim, patch []byte, subresources ...string) (*v1.NodeClaim, error) {
	if patch == nil {
		return claim, nil
	}
	patched, err := w.clients.Custom(api.KindNodeClaim).Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{}, subresources...)
	if err != nil {
		return nil, refreshAfterFailure(ctx, "patching the claim "+claim.Name, err, func(ctx context.Context) error { return w.RefreshClaim(ctx, claim) })
	}
	return w.cluster.ObserveClaim(patched), nil
}

// DeleteClaim deletes a claim, unless it has changed since it was read.
func (w *Writer) DeleteClaim(ctx context.Context, claim *v1.NodeClaim) error {
	refresh := func(ctx context.Context) error { return w.RefreshClaim(ctx, claim) }
	options := onlyIf(claim.UID)
	options.Preconditions.ResourceVersion = &claim.ResourceVersion
	if err := w.clients.Custom(api.KindNodeClaim).Delete(ctx, claim.Name, options); err != nil {
		return refreshAfterFailure(ctx, "deleting the claim "+claim.Name, err, refresh)
	}
	_ = refresh(ctx) // Failing that, the watch shows the deletion.
	return nil
}

// RefreshClaim reads a claim into the cache.
func (w *Writer) RefreshClaim(ctx context.Context, claim *v1.NodeClaim) error {
	live, err := w.clients.Custom(api.KindNodeClaim).Get(ctx, claim.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.GetUID() != claim.UID {
		w.cluster.ForgetClaim(claim)
		return ErrGone
	}
	if err == nil {
		w.cluster.ObserveClaim(live)
	}
	return err
}
