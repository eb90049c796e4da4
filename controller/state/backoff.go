package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// ReasonBackingOff is why a pool is not Ready after failed launches.
const ReasonBackingOff = "BackingOff"

// backoff is how a pool's launches have fared since it was last edited.
type backoff struct {
	api.Backoff
	// edited is zero unless this process saw the edit.
	edited      time.Time
	lastSuccess time.Time
}

// revision changes with every edit that may mend a pool's launches.
func (r *Resolved) revision() string {
	parts := []string{string(r.Spec.UID), strconv.FormatInt(r.Spec.Generation, 10), r.Template.Hash.String()}
	for _, image := range r.Template.Class.AMIs {
		parts = append(parts, image.ID)
	}
	slices.Sort(parts[3:])
	sum := sha256.Sum256([]byte(strings.Join(parts, " ")))
	return hex.EncodeToString(sum[:8])
}

// resetIfEdited starts afresh if the pool has been edited, and reports whether it did.
func (b *backoff) resetIfEdited(revision string, now time.Time) bool {
	switch b.Revision {
	case revision:
		return false
	case "":
		b.Revision = revision
	default:
		*b = backoff{Backoff: api.Backoff{Revision: revision}, edited: now}
	}
	return true
}

// counts reports whether the failure of a claim created at that time says anything about the pool
// as it is now. Creation times are rounded down to the second.
func (b *backoff) counts(created, now time.Time) bool {
	return !b.lastSuccess.After(created) && !created.Before(b.LastFailure.Truncate(time.Second)) &&
		!created.Before(b.edited.Truncate(time.Second)) && !now.Before(b.Until)
}

func (b *backoff) pause(now time.Time) *cloud.ConfigError {
	if !now.Before(b.Until) {
		return nil
	}
	return &cloud.ConfigError{
		Reason:  ReasonBackingOff,
		Message: fmt.Sprintf("backing off until %s after failure %d (%s)", api.EncodeTime(b.Until), b.Failures, b.Message),
	}
}

// Failed counts a claim, created at the given time, that did not become a working node. One dud among
// nodes that do come up pauses nothing.
func (s *State) Failed(ref api.Ref, created time.Time, reason, message string) {
	now := s.Clock.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if p := s.pools[ref]; p != nil && p.source != nil && p.backoff.counts(created, now) {
		b := &p.backoff
		b.Failures++
		b.LastFailure, b.Until = now, now.Add(s.Options.Backoff(b.Failures))
		b.Reason, b.Message = reason, message
		s.Changed()
	}
}

// Succeeded ends a pool's back-off, as one of its nodes has come up.
func (s *State) Succeeded(ref api.Ref) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if p := s.pools[ref]; p != nil {
		if p.backoff.Failures > 0 {
			s.Changed()
		}
		p.backoff = backoff{Backoff: api.Backoff{Revision: p.backoff.Revision}, lastSuccess: s.Clock.Now()}
	}
}

// Outage rules out the offerings that a failure covers for a while.
func (s *State) Outage(failure cloud.Failure) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.outages[failure] = s.Clock.Now().Add(s.Options.OutageTTL)
}

// GangOutage is Outage for a gang's launch, and ends with the last outage that is running. A gang gives back what it
// cannot complete, so it would never try two scarce types together if their outages took turns.
func (s *State) GangOutage(failure cloud.Failure) {
	now := s.Clock.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	until := now.Add(s.Options.OutageTTL)
	if len(s.currentOutages(now)) > 0 {
		until = slices.MaxFunc(slices.Collect(maps.Values(s.outages)), time.Time.Compare)
	}
	s.outages[failure] = until
}

func (s *State) currentOutages(now time.Time) []cloud.Failure {
	maps.DeleteFunc(s.outages, func(_ cloud.Failure, until time.Time) bool { return !now.Before(until) })
	return slices.SortedFunc(maps.Keys(s.outages), func(a, b cloud.Failure) int {
		return cmp.Or(cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone),
			cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Pool.String(), b.Pool.String()))
	})
}
