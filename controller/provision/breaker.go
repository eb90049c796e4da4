package provision

import (
	"fmt"
	"maps"
	"time"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// NotLanding is the code of a pod for which the breaker buys no more nodes.
const NotLanding scheduler.Code = "NotLanding"

// breaker stops buying for a workload whose pods keep staying away from the nodes bought for them,
// for some reason that the planner cannot see. Workloads are told apart by slot key.
type breaker struct {
	options   *core.Options
	purchases map[string]*purchase
	misses    map[string]*misses
}

// purchase is a claim that was bought for pods.
type purchase struct {
	planned, unused api.Slots
	// up is when its node was first seen initialised.
	up time.Time
	// blamed are the slot keys that it has counted as a miss for.
	blamed  map[string]bool
	counted bool
}

type misses struct {
	count       int
	last, until time.Time
}

func newBreaker(options *core.Options) *breaker {
	return &breaker{options: options, purchases: map[string]*purchase{}, misses: map[string]*misses{}}
}

func (b *breaker) bought(claim *v1.NodeClaim, planned *scheduler.PlannedNode) {
	slots := api.Slots{}
	for _, pod := range planned.Pods {
		if !pod.IsHeadroom() && pod.NodeName == "" {
			slots[pod.SlotKey()]++
		}
	}
	b.purchases[claim.Name] = &purchase{planned: slots, unused: slots, blamed: map[string]bool{}}
}

// watch follows the purchases until their slots are used, or are too old to matter.
func (b *breaker) watch(cluster *informers.Cluster, m *metrics.Metrics, now time.Time) {
	for name, p := range b.purchases {
		node := cluster.Node(informers.Key{Claim: name})
		if node == nil && p.up.IsZero() {
			delete(b.purchases, name)
			continue
		}
		if node != nil && node.Claim.Is(v1.Initialized) && !lifecycle.Deleting(node.NodeInput) {
			if p.up.IsZero() {
				p.up = now
			}
			b.tally(p, node)
		}
		over := len(p.unused) == 0 || node == nil || node.Claim.Annotations[api.AnnotationSlots] == ""
		if over && !p.counted {
			p.counted = true
			m.Slots.WithLabelValues("used").Add(total(p.planned) - total(p.unused))
			m.Slots.WithLabelValues("unused").Add(total(p.unused))
		}
		if len(p.unused) == 0 || over && now.Sub(p.up) > b.options.InitializationTimeout {
			delete(b.purchases, name)
		}
	}
	maps.DeleteFunc(b.misses, func(_ string, m *misses) bool { return now.Sub(m.last) > 2*b.options.BackoffMax })
}

func (b *breaker) tally(p *purchase, node *scheduler.Node) {
	unused := maps.Clone(p.planned)
	for _, pod := range node.Pods {
		unused[pod.SlotKey()]--
	}
	for key, count := range unused {
		// A pod that came and went has landed all the same.
		if unused[key] = min(count, p.unused[key]); unused[key] <= 0 {
			delete(unused, key)
			if p.unused[key] > 0 {
				delete(b.misses, key)
			}
		}
	}
	p.unused = unused
}

func total(slots api.Slots) (sum float64) {
	for _, count := range slots {
		sum += float64(count)
	}
	return sum
}

// hold counts a miss for each workload that needs new nodes although one bought for it came up and
// got none of its pods. It returns the pods that must go without.
func (b *breaker) hold(plan *scheduler.Plan, now time.Time) []Waiting {
	if b.options.BreakerMisses == 0 {
		return nil
	}
	var held []Waiting
	// reasons has the workloads that were judged, with "" for those that may have their nodes.
	reasons := map[string]string{}
	for _, node := range plan.Nodes {
		for _, pod := range node.Pods {
			key := pod.SlotKey()
			if _, judged := reasons[key]; !judged {
				b.judge(key, now)
				reasons[key] = b.misses[key].pause(now)
			}
			if reasons[key] != "" {
				held = append(held, Waiting{pod, NotLanding, reasons[key]})
			}
		}
	}
	// Their twins that a limit left out would take the room that is now free.
	for _, refusal := range plan.Unschedulable {
		if reason := reasons[refusal.Pod.SlotKey()]; reason != "" {
			held = append(held, Waiting{refusal.Pod, NotLanding, reason})
		}
	}
	return held
}

// pause says why nothing is bought for the workload just now, or returns "".
func (m *misses) pause(now time.Time) string {
	if m == nil || !now.Before(m.until) {
		return ""
	}
	return fmt.Sprintf("%d times in a row, a node was bought for such pods and none landed there; the next is not bought before %s",
		m.count, api.EncodeTime(m.until))
}

func (b *breaker) judge(key string, now time.Time) {
	missed := false
	for _, p := range b.purchases {
		if !p.up.IsZero() && p.planned[key] > 0 && p.unused[key] == p.planned[key] && !p.blamed[key] {
			p.blamed[key], missed = true, true
		}
	}
	if !missed {
		return
	}
	if b.misses[key] == nil {
		b.misses[key] = &misses{}
	}
	m := b.misses[key]
	m.count, m.last = m.count+1, now
	if beyond := m.count - b.options.BreakerMisses; beyond >= 0 {
		// The first pause is already long: each try costs a machine.
		m.until = now.Add(b.options.Backoff(beyond + 5))
	}
}
