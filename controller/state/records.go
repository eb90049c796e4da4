package state

import (
	"joiner.dev/joiner/api"
)

// ConfigMap holds the records that belong to no other object.
const ConfigMap = "joiner-state"

// HistoryKey and FlagsKey hold records that are for people and for the commands. No decision of the daemon reads them.
const HistoryKey, FlagsKey = "history", "flags"

// OutagesKey holds the stock-outs.
const OutagesKey = "outages"

const (
	allocatableKey = "allocatable"
	backoffsKey    = "backoffs"
	missesKey      = "misses"
	devicesKey     = "devices"
)

// Restore takes in the ConfigMap's data. It returns the records' texts, by which a change to them is told.
func (s *State) Restore(data map[string]string) map[string]string {
	learned, backoffs, misses := storedOr(data, allocatableKey, api.Learned{}), storedOr(data, backoffsKey, api.Backoffs{}), storedOr(data, missesKey, api.Misses{})
	pools := s.Cluster.Pools()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.evictions, _ = api.Stored[api.Evictions](data, api.EvictionsKey)
	s.allocatable.restore(learned, s.Clock.Now())
	s.breaker.restore(misses, s.Cluster)
	outages := storedOr(data, OutagesKey, api.Outages{})
	s.outages.restore(outages)
	devices := storedOr(data, devicesKey, api.LearnedDevices{})
	if len(devices) > 0 {
		s.devices = devices // The nodes that are there will teach theirs again.
	}
	for _, pool := range pools {
		b, stored := &s.pool(pool.Spec.Ref).backoff, backoffs[pool.Spec.String()]
		if stored.Failures > b.Failures && b.lastSuccess.IsZero() && (b.Revision == "" || b.Revision == stored.Revision) {
			b.Backoff = stored
		}
	}
	return encode(learned, backoffs, misses, devices, outages)
}

func storedOr[R api.Record](data map[string]string, key string, empty R) R {
	if record, ok := api.Stored[R](data, key); ok {
		return record
	}
	return empty
}

func encode(learned api.Learned, backoffs api.Backoffs, misses api.Misses, devices api.LearnedDevices, outages api.Outages) map[string]string {
	return map[string]string{
		allocatableKey: api.Encode(learned), backoffsKey: api.Encode(backoffs), missesKey: api.Encode(misses), devicesKey: api.Encode(devices), OutagesKey: api.Encode(outages),
	}
}

// Records returns what the ConfigMap should hold. The evictions are left out, as each is stored before it is sent.
func (s *State) Records() map[string]string {
	live := map[string]bool{}
	for _, pool := range s.Cluster.Pools() {
		live[pool.Spec.String()] = true
	}
	nodes := s.Cluster.Nodes()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// A node may come and go between two plans.
	s.allocatable.learn(nodes, s.pools)
	s.allocatable.keepOnly(live)
	backoffs := api.Backoffs{}
	for ref, p := range s.pools {
		if p.backoff.Failures > 0 && live[ref.String()] {
			backoffs[ref.String()] = p.backoff.Backoff
		}
	}
	return encode(s.allocatable.record(), backoffs, s.breaker.misses, devicesRecord(s.devices, live), s.outages.record(s.Clock.Now()))
}

// Evictions returns the evictions whose successors are awaited.
func (s *State) Evictions() api.Evictions {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.evictions
}

// SetEvictions replaces them, once they are stored.
func (s *State) SetEvictions(evictions api.Evictions) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.evictions = evictions
}
