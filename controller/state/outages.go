package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// storedOutages keeps the record well within a ConfigMap.
const storedOutages = 200

// outages has the time until which each failure rules its offerings out.
type outages map[cloud.Failure]time.Time

// Outage rules out the offerings that a failure covers for a while.
func (s *State) Outage(failure cloud.Failure) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.outages[failure] = s.Clock.Now().Add(s.Options.OutageTTL)
	s.Changed()
}

// GangOutage is Outage for a gang's launch, and ends with the last outage that is running. A gang gives back what it
// cannot complete, so it would never try two scarce types together if their outages took turns.
func (s *State) GangOutage(failure cloud.Failure) {
	now := s.Clock.Now()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	until := now.Add(s.Options.OutageTTL)
	if len(s.outages.current(now)) > 0 {
		until = slices.MaxFunc(slices.Collect(maps.Values(s.outages)), time.Time.Compare)
	}
	s.outages[failure] = until
	s.Changed()
}

// current forgets those that have ended, and returns the others in a fixed order.
func (o outages) current(now time.Time) []cloud.Failure {
	maps.DeleteFunc(o, func(_ cloud.Failure, until time.Time) bool { return !now.Before(until) })
	return slices.SortedFunc(maps.Keys(o), func(a, b cloud.Failure) int {
		return cmp.Or(cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.CapacityType, b.CapacityType),
			cmp.Compare(a.Message, b.Message), cmp.Compare(a.Pool.String(), b.Pool.String()), cmp.Compare(a.Kind, b.Kind))
	})
}

func (o outages) record(now time.Time) api.Outages {
	record, current := api.Outages{}, o.current(now)
	for _, f := range current[:min(len(current), storedOutages)] {
		record = append(record, api.Outage{
			Kind: string(f.Kind), InstanceType: f.InstanceType, Zone: f.Zone, CapacityType: f.CapacityType, Pool: f.Pool, Message: f.Message, Until: o[f].UTC(),
		})
	}
	return record
}

func (o outages) restore(record api.Outages) {
	for _, r := range record {
		f := cloud.Failure{Kind: cloud.FailureKind(r.Kind), InstanceType: r.InstanceType, Zone: r.Zone, CapacityType: r.CapacityType, Pool: r.Pool, Message: r.Message}
		if r.Until.After(o[f]) {
			o[f] = r.Until
		}
	}
}
