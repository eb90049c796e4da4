package pools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/controller/events"
)

// health is how a provisioner's launches have fared since it was last edited.
type health struct {
	// failures counts waves in a row, as the claims of one batch tend to fail together.
	failures    int
	lastFailure time.Time
	lastSuccess time.Time
	until       time.Time
	cause       cloud.ConfigError
}

func (h *health) pause(now time.Time) *cloud.ConfigError {
	if !now.Before(h.until) {
		return nil
	}
	return &cloud.ConfigError{
		Reason:  "BackingOff",
		Message: fmt.Sprintf("backing off until %s after failure %d (%s)", api.EncodeTime(h.until), h.failures, h.cause.Message),
	}
}

// Failed counts a claim, created at the given time, that did not become a working node. One dud among
// nodes that do come up pauses nothing.
func (r *Registry) Failed(ref api.Ref, created time.Time, reason, message string) {
	now := r.Clock.Now()
	r.mutex.Lock()
	e := r.entries[ref]
	if e == nil || e.source == nil || e.health.lastSuccess.After(created) || created.Before(e.health.lastFailure.Truncate(time.Second)) ||
		now.Before(e.health.until) {
		r.mutex.Unlock()
		return
	}
	h := &e.health
	h.failures++
	h.lastFailure, h.until = now, now.Add(r.Options.Backoff(h.failures))
	h.cause = cloud.ConfigError{Reason: reason, Message: message}
	subject, pause := events.Pool(e.source), h.pause(now)
	r.mutex.Unlock()
	r.Events.Warn(subject, pause.Reason, pause.Message)
	r.Queues.Status.Kick()
}

// Succeeded ends a provisioner's back-off, as one of its nodes has come up.
func (r *Registry) Succeeded(ref api.Ref) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if e := r.entries[ref]; e != nil {
		e.health = health{lastSuccess: r.Clock.Now()}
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
			cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Provisioner.String(), b.Provisioner.String()))
	})
}

// SetBlocked records why each provisioner's nodes that are due cannot go. Those left out have none such.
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
