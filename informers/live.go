package informers

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"joiner.dev/joiner/api"
)

func each[L runtime.Object](ctx context.Context, from client[L], selector string, visit func(runtime.Object)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return from.List(ctx, options)
	})
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		visit(item)
		return nil
	})
}

// LiveNodeIDs returns the provider IDs of the Nodes that match a label selector, past any cache.
func (c Clients) LiveNodeIDs(ctx context.Context, selector string) (map[string]bool, error) {
	ids := map[string]bool{}
	if err := each(ctx, c.Kube.CoreV1().Nodes(), selector, func(item runtime.Object) { ids[item.(*corev1.Node).Spec.ProviderID] = true }); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return ids, nil
}

// LiveProviderIDs returns the provider IDs of all Nodes and claims, past any cache.
func (c Clients) LiveProviderIDs(ctx context.Context) (map[string]bool, error) {
	ids, err := c.LiveNodeIDs(ctx, "")
	if err != nil {
		return nil, err
	}
	err = each(ctx, c.Custom(api.KindNodeClaim), "", func(item runtime.Object) {
		ids[readClaim(item.(*unstructured.Unstructured)).Status.ProviderID] = true
	})
	if err != nil {
		return nil, fmt.Errorf("listing claims: %w", err)
	}
	return ids, nil
}
