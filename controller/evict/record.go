package evict

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/pools"
)

const evictionsKey = "evictions"

// record is the evictions whose successors are awaited. It is kept in Joiner's ConfigMap, because it outlives
// the nodes that they were made on.
type record struct {
	mutex sync.Mutex
	// evictions is nil until it is read. It is replaced, never changed.
	evictions api.Evictions
	// stored is the text that the ConfigMap is known to have.
	stored string
}

// Evictions returns the evictions whose successors are awaited.
func (e *Evictor) Evictions(ctx context.Context) (api.Evictions, error) {
	e.record.mutex.Lock()
	defer e.record.mutex.Unlock()
	if e.record.evictions == nil {
		data, err := e.state(ctx)
		if err != nil {
			return nil, err
		}
		if e.record.evictions, _ = api.Stored[api.Evictions](data, evictionsKey); e.record.evictions == nil {
			e.record.evictions = api.Evictions{}
		}
		e.record.stored = api.Encode(e.record.evictions)
	}
	return e.record.evictions, nil
}

// Awaits reports whether pods that were evicted from one of the nodes have successors that are not Ready yet.
func (e *Evictor) Awaits(nodes []string) bool {
	e.record.mutex.Lock()
	defer e.record.mutex.Unlock()
	for _, eviction := range e.record.evictions {
		if slices.Contains(nodes, eviction.Node) {
			return true
		}
	}
	return false
}

func (e *Evictor) store(ctx context.Context, evictions api.Evictions) error {
	if text := api.Encode(evictions); text != e.record.stored {
		e.record.stored = ""
		if err := e.writer.ConfigMapKey(ctx, e.Options.Namespace, pools.StateConfigMap, evictionsKey, text); err != nil {
			return err
		}
		e.record.stored = text
	}
	e.record.mutex.Lock()
	defer e.record.mutex.Unlock()
	e.record.evictions = evictions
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
