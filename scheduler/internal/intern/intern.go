// Package intern lets equal values share one copy.
package intern

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"weak"
)

// Key encodes values so that different ones never read the same. Stored slot keys are hashed from it, so the
// encoding must not change.
type Key []byte

// Int appends a number.
func (k Key) Int(n int64) Key { return binary.AppendVarint(k, n) }

// Strings appends a list.
func (k Key) Strings(values ...string) Key {
	k = k.Int(int64(len(values)))
	for _, value := range values {
		k = append(k.Int(int64(len(value))), value...)
	}
	return k
}

// Map appends a map, sorted by key.
func (k Key) Map(m map[string]string) Key {
	k = k.Int(int64(len(m)))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		k = k.Strings(name, m[name])
	}
	return k
}

// Digest is the hash of a Key.
type Digest [16]byte

// Digest hashes the key.
func (k Key) Digest() Digest {
	sum := sha256.Sum256(k)
	return Digest(sum[:len(Digest{})])
}

// Table shares values for as long as something else holds them. It is safe for concurrent use.
type Table[V any] struct {
	mutex   sync.Mutex
	values  map[Digest]weak.Pointer[V]
	pruneAt int
}

// Get returns the value with a digest, and builds it if there is none.
func (t *Table[V]) Get(digest Digest, build func() *V) *V {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if value := t.values[digest].Value(); value != nil {
		return value
	}
	if len(t.values) >= t.pruneAt {
		t.prune()
	}
	value := build()
	t.values[digest] = weak.Make(value)
	return value
}

// prune forgets collected values. It runs each time the table has doubled.
func (t *Table[V]) prune() {
	live := map[Digest]weak.Pointer[V]{}
	for digest, pointer := range t.values {
		if pointer.Value() != nil {
			live[digest] = pointer
		}
	}
	t.values, t.pruneAt = live, 2*len(live)+1024
}
