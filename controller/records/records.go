// Package records keeps what belongs to no other object, such as back-offs, in Joiner's ConfigMap.
package records

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/controller/state"
	"joiner.dev/joiner/controller/write"
)

// Store reads and writes the state's records.
type Store struct {
	State     *state.State
	Write     *write.Writer
	Events    *events.Recorder
	Namespace string
	// Flags are stored for plan and explain, which decide as this process does.
	Flags api.Flags

	restore sync.Once
	loaded  atomic.Bool
	// saved is each record's text as last read or written.
	saved        map[string]string
	savedHistory string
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
	s.restore.Do(func() {
		history, _ := api.Stored[api.History](data, state.HistoryKey)
		flags, _ := api.Stored[api.Flags](data, state.FlagsKey)
		s.Events.Restore(history)
		s.saved, s.savedHistory = s.State.Restore(data), api.Encode(history)
		s.saved[state.FlagsKey] = encodeFlags(flags)
	})
	s.loaded.Store(true)
	return nil
}

// Save writes the records that have changed. Only one goroutine may call it.
func (s *Store) Save(ctx context.Context) error {
	if err := s.Load(ctx); err != nil {
		return err
	}
	records := s.State.Records()
	records[state.FlagsKey] = encodeFlags(s.Flags)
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

func encodeFlags(flags api.Flags) string {
	all := api.Flags{}
	maps.Copy(all, flags)
	return api.Encode(all)
}

// SaveHistory writes the history if it has changed. Only one goroutine may call it.
func (s *Store) SaveHistory(ctx context.Context) (time.Time, error) {
	if err := s.Load(ctx); err != nil {
		return time.Time{}, err
	}
	if history := api.Encode(s.Events.History()); history != s.savedHistory {
		if err := s.Write.ConfigMapKey(ctx, s.Namespace, state.ConfigMap, state.HistoryKey, history); err != nil {
			return time.Time{}, err
		}
		s.savedHistory = history
	}
	return time.Time{}, nil
}
