// Package memo remembers what AWS answered, so that many callers cost one call.
package memo

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud"
)

// staleLifetimes is for how many lifetimes an old value stands in while AWS fails to answer.
const staleLifetimes = 10

// Cache holds values by key for a fixed time.
type Cache[V any] struct {
	clock    clock.PassiveClock
	lifetime time.Duration
	mu       sync.Mutex
	entries  map[string]*entry[V]
}

type entry[V any] struct {
	// asked is guarded by the cache's mutex, and the rest by lock, a channel so that waiting can be cancelled.
	asked  time.Time
	lock   chan struct{}
	value  V
	loaded time.Time
	held   bool
}

// New returns an empty cache.
func New[V any](clock clock.PassiveClock, lifetime time.Duration) *Cache[V] {
	return &Cache[V]{clock: clock, lifetime: lifetime, entries: map[string]*entry[V]{}}
}

// Get returns the key's value, and loads it if it is old. Callers with one key take turns. An old
// value outlasts a passing fault, but never hides a *cloud.ConfigError.
func (c *Cache[V]) Get(ctx context.Context, key string, load func() (V, error)) (V, error) {
	var none V
	e := c.entry(key)
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	age := c.clock.Since(e.loaded)
	if e.held && age < c.lifetime {
		return e.value, nil
	}
	value, err := load()
	if err == nil {
		e.value, e.loaded, e.held = value, c.clock.Now(), true
		return value, nil
	}
	if _, lasting := errors.AsType[*cloud.ConfigError](err); lasting || age >= staleLifetimes*c.lifetime {
		e.held = false
	}
	if !e.held {
		return none, err
	}
	return e.value, nil
}

// Forget drops the values of the keys, or all values if none is named.
func (c *Cache[V]) Forget(keys ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(keys) == 0 {
		clear(c.entries)
	}
	for _, key := range keys {
		delete(c.entries, key)
	}
}

func (c *Cache[V]) entry(key string) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	if c.entries[key] == nil {
		maps.DeleteFunc(c.entries, func(_ string, e *entry[V]) bool { return now.Sub(e.asked) > staleLifetimes*c.lifetime })
		c.entries[key] = &entry[V]{lock: make(chan struct{}, 1)}
	}
	c.entries[key].asked = now
	return c.entries[key]
}

// Key hashes a value's JSON.
func Key[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("hashing %T: %v", value, err))
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}
