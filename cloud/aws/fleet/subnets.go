package fleet

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud/aws/nodeclass"
)

const (
	// addressesPerMachine is a guess that spreads launches until EC2 is next asked.
	addressesPerMachine = 30
	// eventLifetime is how long launches and full subnets are remembered.
	eventLifetime = 3 * time.Minute
)

type subnetEvent struct {
	at       time.Time
	subnet   string
	machines int
	full     bool
}

// subnets remembers what has happened to subnets since their free addresses were read.
type subnets struct {
	clock  clock.PassiveClock
	mu     sync.Mutex
	events []subnetEvent
}

func (s *subnets) note(event subnetEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	event.at = s.clock.Now()
	s.events = append(slices.DeleteFunc(s.events, s.expired), event)
}

func (s *subnets) expired(event subnetEvent) bool { return s.clock.Since(event.at) >= eventLifetime }

// choose returns the roomiest subnet of each zone, and a full one only where there is no other.
func (s *subnets) choose(class *nodeclass.Resolved) map[string]Subnet {
	s.mu.Lock()
	defer s.mu.Unlock()
	spent, full := map[string]int64{}, map[string]bool{}
	for _, event := range s.events {
		full[event.subnet] = full[event.subnet] || event.full && !s.expired(event)
		if !event.at.Before(class.At) {
			spent[event.subnet] += int64(event.machines) * addressesPerMachine
		}
	}
	ranked := slices.Clone(class.Subnets)
	slices.SortStableFunc(ranked, func(a, b nodeclass.Subnet) int { return cmp.Compare(b.Free-spent[b.ID], a.Free-spent[a.ID]) })
	chosen := map[string]Subnet{}
	for _, subnet := range ranked {
		switch best, taken := chosen[subnet.Zone]; {
		case !taken, full[best.ID] && !full[subnet.ID]:
			chosen[subnet.Zone] = Subnet{ID: subnet.ID}
		case !full[subnet.ID]:
			chosen[subnet.Zone] = Subnet{ID: best.ID, Spare: true}
		}
	}
	return chosen
}
