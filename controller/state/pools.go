package state

import (
	"cmp"
	"errors"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// poolState is what is known of one pool.
type poolState struct {
	// source is the version that was last looked up, and problem why it cannot launch, if so.
	source  *api.Pool
	problem *cloud.ConfigError
	// resolved is the last version that resolved. Launches in flight go on with it.
	resolved *Resolved
	overlaid overlaid
	// editSeen is when a version was first seen that is yet to be looked up.
	editSeen time.Time
	backoff  backoff
	// paused is a reason not to launch that only another process can see.
	paused *cloud.ConfigError
}

// pool is called with the lock held.
func (s *State) pool(ref api.Ref) *poolState {
	if s.pools[ref] == nil {
		s.pools[ref] = &poolState{}
	}
	return s.pools[ref]
}

// notReady says why the pool launches nothing for now, or returns nil.
func (p *poolState) notReady(source *api.Pool, now time.Time) *cloud.ConfigError {
	switch {
	case source.Deleting:
		return &cloud.ConfigError{Reason: "Terminating", Message: "it is being deleted"}
	case p.source != source:
		return &cloud.ConfigError{Reason: "Resolving", Message: "its node class and offerings are being looked up"}
	case p.problem != nil:
		return p.problem
	default:
		return cmp.Or(p.resolved.Unsatisfiable(), p.backoff.pause(now), p.paused)
	}
}

// SetResolved keeps what Resolve gave for a pool, and reports whether anything changed. A passing
// error leaves an unchanged pool with what it had.
func (s *State) SetResolved(source *api.Pool, resolved *Resolved, err error) (changed bool) {
	class, overlays := s.Cluster.ClassOf(source), s.sortedOverlays()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p := s.pool(source.Ref)
	problem, definite := errors.AsType[*cloud.ConfigError](err)
	if err != nil && !definite {
		if p.problem == nil && p.resolved != nil && p.resolved.source == source && reflect.DeepEqual(p.resolved.class, class) {
			return false
		}
		problem = &cloud.ConfigError{Reason: "CloudError", Message: err.Error()}
	}
	changed = p.source != source || !reflect.DeepEqual(p.problem, problem)
	if resolved != nil {
		edited := p.backoff.resetIfEdited(resolved.revision(), s.Clock.Now())
		changed = changed || edited || p.resolved == nil || p.resolved.Template.Unsatisfiable != resolved.Template.Unsatisfiable ||
			!reflect.DeepEqual(p.resolved.Template.Class, resolved.Template.Class)
		p.resolved, p.overlaid = resolved, overlaid{listed: resolved}
		s.commitments, s.commitmentsUnknown = resolved.Commitments, !resolved.CommitmentsKnown
		s.applyOverlays(overlays)
	}
	p.source, p.problem, p.editSeen = source, problem, time.Time{}
	return changed
}

// ForgetPool drops what is known of a pool that has gone.
func (s *State) ForgetPool(ref api.Ref) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.pools, ref)
}

// Pause launches nothing for a pool, because the cluster's own autoscaler reports that it cannot.
func (s *State) Pause(ref api.Ref, why *cloud.ConfigError) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.pool(ref).paused = why
}

// LastResolved returns the latest version of a pool that resolved, or nil.
func (s *State) LastResolved(ref api.Ref) *Resolved {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if p := s.pools[ref]; p != nil {
		return p.resolved
	}
	return nil
}

// Resolving reports whether a pool was edited a moment ago and is yet to be resolved. A plan made
// now would pass it over.
func (s *State) Resolving() (resolving bool) {
	pools, now := s.Cluster.Pools(), s.Clock.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, pool := range pools {
		if p := s.pool(pool.Spec.Ref); p.source != pool.Spec {
			if p.editSeen.IsZero() {
				p.editSeen = now
			}
			resolving = resolving || now.Sub(p.editSeen) < s.Options.BatchMax
		}
	}
	return resolving
}

// PoolStatus is what a pool's conditions are made from.
type PoolStatus struct {
	// Resolved is false while the pool's latest version is yet to be looked up.
	Resolved bool
	// NotReady says why it launches nothing for now, or is nil.
	NotReady *cloud.ConfigError
	Backoff  api.Backoff
	// Succeeded is whether one of its nodes has come up since the last edit.
	Succeeded bool
	// Blocked says why nodes that are due cannot go, if so.
	Blocked string
}

// PoolStatus returns how a pool stands.
func (s *State) PoolStatus(source *api.Pool) PoolStatus {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p := s.pool(source.Ref)
	return PoolStatus{p.source == source, p.notReady(source, s.Clock.Now()), p.backoff.Backoff, !p.backoff.lastSuccess.IsZero(), firstBlocked(s.blocked, source.Ref)}
}

// SetBlocked records the nodes that are due and cannot go.
func (s *State) SetBlocked(blocked []moves.Blocked) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	before := s.blocked
	s.blocked = blocked
	for ref := range s.pools {
		if firstBlocked(before, ref) != firstBlocked(blocked, ref) {
			s.Changed()
		}
	}
}

// Blocked returns them.
func (s *State) Blocked() []moves.Blocked {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.blocked
}

// firstBlocked describes the first of a pool's nodes that waits for more than its turn, or returns "".
func firstBlocked(all []moves.Blocked, pool api.Ref) string {
	for _, blocked := range all {
		if blocked.Pool == pool && !blocked.Waiting {
			return blocked.Node.Name + " " + blocked.String()
		}
	}
	return ""
}

// Price returns what a node costs in USD per hour before commitments, or 0 if that is not known.
func (s *State) Price(node *scheduler.Node) float64 {
	if ref, ok := lifecycle.Owner(node.NodeInput); ok {
		if pool := s.LastResolved(ref); pool != nil {
			return node.Price(pool.Template.Types[node.Labels()[corev1.LabelInstanceTypeStable]])
		}
	}
	return node.Price(nil)
}
