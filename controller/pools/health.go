package pools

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
	"joiner.dev/joiner/controller/events"
)

// health is how a pool's launches have fared since it was last edited.
type health struct {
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

// follow starts afresh if the pool has been edited, and reports whether it did.
func (h *health) follow(revision string, now time.Time) bool {
	switch h.Revision {
	case revision:
		return false
	case "":
		h.Revision = revision
	default:
		*h = health{Backoff: api.Backoff{Revision: revision}, edited: now}
	}
	return true
}

// isNews reports whether the failure of a claim created at that time says anything about the pool
// as it is now. Creation times are rounded down to the second.
func (h *health) isNews(created, now time.Time) bool {
	return !h.lastSuccess.After(created) && !created.Before(h.LastFailure.Truncate(time.Second)) &&
		!created.Before(h.edited.Truncate(time.Second)) && !now.Before(h.Until)
}

func (h *health) pause(now time.Time) *cloud.ConfigError {
	if !now.Before(h.Until) {
		return nil
	}
	return &cloud.ConfigError{
		Reason:  "BackingOff",
		Message: fmt.Sprintf("backing off until %s after failure %d (%s)", api.EncodeTime(h.Until), h.Failures, h.Message),
	}
}

// Failed counts a claim, created at the given time, that did not become a working node. One dud among
// nodes that do come up pauses nothing.
func (r *Registry) Failed(ref api.Ref, created time.Time, reason, message string) {
	now := r.Clock.Now()
	r.mutex.Lock()
	e := r.entries[ref]
	if e == nil || e.source == nil || !e.health.isNews(created, now) {
		r.mutex.Unlock()
		return
	}
	h := &e.health
	h.Failures++
	h.LastFailure, h.Until = now, now.Add(r.Options.Backoff(h.Failures))
	h.Reason, h.Message = reason, message
	subject, pause := events.Pool(e.source), h.pause(now)
	r.mutex.Unlock()
	r.Events.Warn(subject, pause.Reason, pause.Message)
	r.Queues.Status.Kick()
}

// Succeeded ends a pool's back-off, as one of its nodes has come up.
func (r *Registry) Succeeded(ref api.Ref) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if e := r.entries[ref]; e != nil {
		if e.health.Failures > 0 {
			r.Queues.Status.Kick()
		}
		e.health = health{Backoff: api.Backoff{Revision: e.health.Revision}, lastSuccess: r.Clock.Now()}
	}
}

// Outage rules out the offerings that a failure covers for a while.
func (r *Registry) Outage(failure cloud.Failure) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.outages[failure] = r.Clock.Now().Add(r.Options.OutageTTL)
}

func (r *Registry) currentOutages(now time.Time) []cloud.Failure {
	maps.DeleteFunc(r.outages, func(_ cloud.Failure, until time.Time) bool { return !now.Before(until) })
	return slices.SortedFunc(maps.Keys(r.outages), func(a, b cloud.Failure) int {
		return cmp.Or(cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone),
			cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Pool.String(), b.Pool.String()))
	})
}

// SetBlocked records why each pool's nodes that are due cannot go. Those left out have none such.
func (r *Registry) SetBlocked(reasons map[api.Ref]string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for ref, e := range r.entries {
		if e.blocked != reasons[ref] {
			e.blocked = reasons[ref]
			r.Queues.Status.Kick()
		}
	}
}
