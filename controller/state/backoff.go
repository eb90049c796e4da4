package state

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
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
