// Package records keeps what belongs to no other object, such as back-offs, in Joiner's ConfigMap.
package records

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/write"
)

// Store reads and writes the state's records.
type Store struct {
	State     *state.State
	Write     *write.Writer
	Namespace string

	restore sync.Once
	loaded  atomic.Bool
	// saved is each record's text as last read or written.
	saved map[string]string
}

// Load gives the state what earlier processes stored. It does so once.
func (s *Store) Load(ctx context.Context) error {
	if s.loaded.Load() {
		return nil
	}
	// Each caller reads for itself, so that none waits for another's slow request. The first answer counts.
	data, err := s.Write.ConfigMapData(ctx, s.Namespace, state.ConfigMap)
	if err != nil {
		return err
	}
	s.restore.Do(func() { s.saved = s.State.Restore(data) })
	s.loaded.Store(true)
	return nil
}

// Save writes the records that have changed. Only one goroutine may call it.
func (s *Store) Save(ctx context.Context) error {
	if err := s.Load(ctx); err != nil {
		return err
	}
	records := s.State.Records()
	var failures []error
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if records[key] == s.saved[key] {
			continue
		}
		if err := s.Write.ConfigMapKey(ctx, s.Namespace, state.ConfigMap, key, records[key]); err != nil {
			failures = append(failures, err)
		} else {
			s.saved[key] = records[key]
		}
	}
	return errors.Join(failures...)
}
