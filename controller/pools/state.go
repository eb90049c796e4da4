package pools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/api"
)

// StateConfigMap holds the state that belongs to no other object.
const StateConfigMap = "joiner-state"

const (
	learnedKey  = "allocatable"
	backoffsKey = "backoffs"
	missesKey   = "misses"
)

// LoadState reads what earlier processes stored. It does so once.
func (r *Registry) LoadState(ctx context.Context) error {
	if _, loaded := r.Misses(); loaded {
		return nil
	}
	var data map[string]string
	if stored, err := r.Clients.Kube.CoreV1().ConfigMaps(r.Options.Namespace).Get(ctx, StateConfigMap, metav1.GetOptions{}); err == nil {
		data = stored.Data
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading the ConfigMap %s: %w", StateConfigMap, err)
	}
	learned, learnedText := storedOr(data, learnedKey, api.Learned{})
	backoffs, backoffsText := storedOr(data, backoffsKey, api.Backoffs{})
	misses, missesText := storedOr(data, missesKey, api.Misses{})
	pools := r.own()

	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.saved = map[string]string{learnedKey: learnedText, backoffsKey: backoffsText, missesKey: missesText}
	r.sizes.restore(learned, r.Clock.Now())
	r.misses = misses
	for _, pool := range pools {
		h, stored := &r.entry(pool.Spec.Ref).health, backoffs[pool.Spec.String()]
		if stored.Failures > h.Failures && h.lastSuccess.IsZero() && (h.Revision == "" || h.Revision == stored.Revision) {
			h.Backoff = stored
		}
	}
	return nil
}

// storedOr also returns the record's text, by which a change to it is told.
func storedOr[R api.Record](data map[string]string, key string, empty R) (R, string) {
	if record, ok := api.Stored[R](data, key); ok {
		return record, api.Encode(record)
	}
	return empty, api.Encode(empty)
}

// Misses returns the breaker's record, and false while the stored one has yet to be read.
func (r *Registry) Misses() (api.Misses, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return maps.Clone(r.misses), r.saved != nil
}

// SetMisses has the breaker's record stored.
func (r *Registry) SetMisses(misses api.Misses) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !maps.Equal(r.misses, misses) {
		r.misses = maps.Clone(misses)
		r.Queues.Status.Kick()
	}
}

// saveState writes the records that have changed.
func (r *Registry) saveState(ctx context.Context) error {
	if err := r.LoadState(ctx); err != nil {
		return err
	}
	changed := r.unsaved()
	var failures []error
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		if err := r.Write.ConfigMapKey(ctx, r.Options.Namespace, StateConfigMap, key, changed[key]); err != nil {
			failures = append(failures, err)
			continue
		}
		r.mutex.Lock()
		r.saved[key] = changed[key]
		r.mutex.Unlock()
	}
	return errors.Join(failures...)
}

func (r *Registry) unsaved() map[string]string {
	live := map[string]bool{}
	for _, pool := range r.own() {
		live[pool.Spec.String()] = true
	}
	nodes := r.Cluster.Nodes()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// A node may come and go between two plans.
	r.sizes.learn(nodes, r.entries)
	r.sizes.keepOnly(live)
	backoffs := api.Backoffs{}
	for ref, e := range r.entries {
		if e.health.Failures > 0 && live[ref.String()] {
			backoffs[ref.String()] = e.health.Backoff
		}
	}
	texts := map[string]string{learnedKey: api.Encode(r.sizes.record()), backoffsKey: api.Encode(backoffs), missesKey: api.Encode(r.misses)}
	maps.DeleteFunc(texts, func(key, text string) bool { return r.saved[key] == text })
	return texts
}
