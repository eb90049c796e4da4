package evict

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/pools"
)

// record is the evictions whose successors are awaited. It is kept in Joiner's ConfigMap, because it outlives
// the nodes that they were made on.
type record struct {
	// evictions is nil until it is read.
	evictions atomic.Pointer[api.Evictions]
	// stored is the text that this process last wrote to the ConfigMap. Only rounds use it.
	stored string
}

// Evictions returns the evictions whose successors are awaited.
func (e *Evictor) Evictions(ctx context.Context) (api.Evictions, error) {
	if e.record.evictions.Load() == nil {
		data, err := e.state(ctx)
		if err != nil {
			return nil, err
		}
		evictions, _ := api.Stored[api.Evictions](data, api.EvictionsKey)
		e.record.evictions.CompareAndSwap(nil, &evictions)
	}
	return *e.record.evictions.Load(), nil
}

// Awaits reports whether pods that were evicted from one of the nodes have successors that are not Ready yet.
func (e *Evictor) Awaits(nodes []string) bool {
	for _, eviction := range ptr.Deref(e.record.evictions.Load(), nil) {
		if slices.Contains(nodes, eviction.Node) {
			return true
		}
	}
	return false
}

func (e *Evictor) store(ctx context.Context, evictions api.Evictions) error {
	if text := api.Encode(evictions); text != e.record.stored {
		e.record.stored = ""
		if err := e.writer.ConfigMapKey(ctx, e.Options.Namespace, pools.StateConfigMap, api.EvictionsKey, text); err != nil {
			return err
		}
		e.record.stored = text
	}
	e.record.evictions.Store(&evictions)
	return nil
}

func (e *Evictor) state(ctx context.Context) (map[string]string, error) {
	stored, err := e.Clients.Kube.CoreV1().ConfigMaps(e.Options.Namespace).Get(ctx, pools.StateConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s: %w", pools.StateConfigMap, err)
	}
	return stored.Data, nil
}
