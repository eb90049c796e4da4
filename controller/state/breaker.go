package state

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/controller/tuning"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// NotLanding is the code of a pod for which the breaker buys no more nodes.
const NotLanding scheduler.Code = "NotLanding"

// breaker stops buying for a workload whose pods keep staying away from the nodes bought for them,
// for some reason that the planner cannot see. Workloads are told apart by slot key. The state's lock guards it.
type breaker struct {
	options *tuning.Options
	bought  map[string]*boughtNode
	// announced is the misses as they were when they were last handed over to be stored.
	misses, announced api.Misses
}

// boughtNode is a claim that was bought for pods.
type boughtNode struct {
	planned, unused api.Slots
	// up is when its node was first seen initialised.
	up time.Time
	// unbound are the pods that it was bought for and that were not seen on any node.
	unbound []*scheduler.Pod
	// blamed are the slot keys that it has counted as a miss for.
	blamed  map[string]bool
	counted bool
}

func newBreaker(options *tuning.Options) breaker {
	return breaker{options: options, bought: map[string]*boughtNode{}, misses: api.Misses{}}
}

// restore goes on from the stored misses, and from the claims whose pods still wait. Without those, a
// process that restarts faster than a node boots would never count a miss.
func (b *breaker) restore(stored api.Misses, cluster *informers.Cluster) {
	maps.Copy(b.misses, stored)
	for _, node := range cluster.Nodes() {
		if node.Claim == nil || b.bought[node.Claim.Name] != nil || node.Claim.Annotations[api.AnnotationMove] != "" {
			continue
		}
		slots, _ := api.Stored[api.Slots](node.Claim.Annotations, api.AnnotationSlots)
		up, initialized := node.Claim.Since(v1.Initialized)
		planned, blamed := api.Slots{}, map[string]bool{}
		waiting := cluster.WaitingFor(slots)
		for _, pod := range waiting {
			key := pod.SlotKey()
			planned[key], blamed[key] = slots[key], initialized && !b.misses[key].Last.Before(up)
		}
		if len(planned) > 0 {
			b.bought[node.Claim.Name] = &boughtNode{planned: planned, unused: planned, unbound: waiting, blamed: blamed}
		}
	}
}

func (b *breaker) noteBought(claim string, planned *scheduler.PlannedNode) {
	slots := api.Slots{}
	p := &boughtNode{planned: slots, unused: slots, blamed: map[string]bool{}}
	for _, pod := range planned.Pods {
		// A request's pods never land, so it misses whenever it needs more nodes although its own are up.
		if !pod.IsSpare() && pod.NodeName == "" {
			slots[pod.SlotKey()]++
			p.counted = p.counted || pod.IsVirtual()
			p.unbound = append(p.unbound, pod)
		}
	}
	b.bought[claim] = p
}

// FollowSlots looks at the nodes that were bought for pods, until their slots are used or are too old to
// matter. It counts the slots of those whose outcome has become known since the last call.
func (s *State) FollowSlots() (used, unused float64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	b, cluster, now := &s.breaker, s.Cluster, s.Clock.Now()
	for name, p := range b.bought {
		node := cluster.Node(informers.Key{Claim: name})
		if node == nil && p.up.IsZero() {
			delete(b.bought, name)
			continue
		}
		if node != nil && node.Claim.Is(v1.Initialized) && !lifecycle.Deleting(node.NodeInput) {
			if p.up.IsZero() {
				p.up = now
			}
			b.countLanded(p, node)
		}
		p.unbound = slices.DeleteFunc(p.unbound, func(pod *scheduler.Pod) bool {
			current := cluster.Pod(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
			return current != nil && current.NodeName != ""
		})
		over := len(p.unused) == 0 || node == nil || node.Claim.Annotations[api.AnnotationSlots] == ""
		if over && !p.counted {
			p.counted = true
			used, unused = used+total(p.planned)-total(p.unused), unused+total(p.unused)
		}
		if len(p.unused) == 0 || over && now.Sub(p.up) > b.options.InitializationTimeout {
			delete(b.bought, name)
		}
	}
	maps.DeleteFunc(b.misses, func(_ string, m api.Miss) bool { return now.Sub(m.Last) > 2*b.options.BackoffMax })
	return used, unused
}

func (b *breaker) countLanded(p *boughtNode, node *scheduler.Node) {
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
func (b *breaker) hold(plan *scheduler.Plan, now time.Time) []scheduler.Refusal {
	if b.options.BreakerMisses == 0 || len(b.bought)+len(b.misses) == 0 {
		return nil
	}
	var held []scheduler.Refusal
	// reasons has the workloads that were judged, with "" for those that may have their nodes.
	reasons := map[string]string{}
	for _, node := range plan.Nodes {
		for _, pod := range node.Pods {
			key := pod.SlotKey()
			if _, judged := reasons[key]; !judged {
				b.countMiss(key, now)
				reasons[key] = pause(b.misses[key], now)
			}
			if reasons[key] != "" {
				held = append(held, scheduler.NewRefusal(pod, NotLanding, reasons[key]))
			}
		}
	}
	// Their twins that a limit left out would take the room that is now free.
	for _, refusal := range plan.Unschedulable {
		if reason := reasons[refusal.Pod.SlotKey()]; reason != "" {
			held = append(held, scheduler.NewRefusal(refusal.Pod, NotLanding, reason))
		}
	}
	return held
}

// pause says why nothing is bought for the workload just now, or returns "".
func pause(m api.Miss, now time.Time) string {
	if !now.Before(m.Until) {
		return ""
	}
	return fmt.Sprintf("%d times in a row, a node was bought for such pods and none landed there; the next is not bought before %s",
		m.Count, api.EncodeTime(m.Until))
}

func (b *breaker) countMiss(key string, now time.Time) {
	missed := false
	for _, p := range b.bought {
		// Pods that found room elsewhere while the node was on its way have not stayed away from it.
		if !p.up.IsZero() && p.unused[key] == p.planned[key] && !p.blamed[key] &&
			slices.ContainsFunc(p.unbound, func(pod *scheduler.Pod) bool { return pod.SlotKey() == key }) {
			p.blamed[key], missed = true, true
		}
	}
	if !missed {
		return
	}
	m := b.misses[key]
	m.Count, m.Last = m.Count+1, now
	if beyond := m.Count - b.options.BreakerMisses; beyond >= 0 {
		// The first pause is already long: each try costs a machine.
		m.Until = now.Add(b.options.Backoff(beyond + 5))
	}
	b.misses[key] = m
}
