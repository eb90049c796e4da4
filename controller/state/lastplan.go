package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/informers"
	"joiner.dev/joiner/scheduler"
)

// LastPlan is what the latest plan expects. It never changes.
type LastPlan struct {
	// Waiting are the pods for which there is no place.
	Waiting []scheduler.Refusal
	// Replanned are those that kube-scheduler keeps refusing, and that the next plan places elsewhere.
	Replanned []scheduler.Refusal
	// Changed are the nodes of which it expects something else than the plan before.
	Changed []informers.Key
	Wanted  Wanted
	// Awaiting are the pods whose nodes are on their way.
	Awaiting []Awaiting

	// These give each node's lifecycle.Facts of the same names.
	awaited, reserved map[informers.Key]bool
	slots             map[informers.Key]api.Slots
	// incomplete has since when each PodGroup has had too few pods.
	incomplete map[string]time.Time
}

// Awaiting is the pods that are planned for one claim.
type Awaiting struct {
	Claim string
	Pods  []*scheduler.Pod
}

// LastPlan returns what the latest plan expects.
func (s *State) LastPlan() *LastPlan { return s.lastPlan.Load() }

// Commit drafts the claims for the first nodes of a plan, and makes it the last plan. Only one goroutine may call it.
func (s *State) Commit(p *Purchases, launch int) *LastPlan {
	next := newLastPlan(p.Plan)
	next.Wanted = p.Wanted
	next.awaitMembers(p, s.LastPlan(), s.Clock.Now())
	replanned, stuck := s.refusals.observe(p.Demand, p.Plan, s.Cluster.Pod, s.Clock.Now())
	next.Replanned, next.Waiting = refusalsOf(replanned), slices.Concat(p.Unschedulable, refusalsOf(stuck))
	// Facts waits for the lock, so no node worker sees a draft before the plan that awaits it.
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, planned := range p.Nodes[:min(len(p.Nodes), launch)] {
		claim := s.Draft(planned, p.Purpose(planned), "")
		if len(planned.Pods) > 0 {
			next.awaited[informers.Key{Claim: claim.Name}] = true
			next.Awaiting = append(next.Awaiting, Awaiting{claim.Name, planned.Pods})
			s.breaker.noteBought(claim.Name, planned)
		}
	}
	if !maps.Equal(s.breaker.misses, s.breaker.announced) {
		s.breaker.announced = maps.Clone(s.breaker.misses)
		s.Changed()
	}
	last := s.LastPlan()
	for key := range last.awaited {
		if !next.awaited[key] {
			next.Changed = append(next.Changed, key)
		}
	}
	for key := range next.awaited {
		if !last.awaited[key] || next.slots[key] != nil {
			next.Changed = append(next.Changed, key)
		}
	}
	s.lastPlan.Store(next)
	return next
}

// memberTimeout is how long a PodGroup's unused nodes are kept while one of its pods is made anew.
const memberTimeout = time.Minute

func (next *LastPlan) awaitMembers(p *Purchases, last *LastPlan, now time.Time) {
	next.incomplete = map[string]time.Time{}
	for _, gang := range p.Gangs {
		if gang.Kind == api.KindPodGroup && gang.Code == scheduler.IncompleteGang {
			next.incomplete[gang.String()] = cmp.Or(last.incomplete[gang.String()], now)
		}
	}
	for _, node := range p.Demand.Nodes {
		if len(next.incomplete) > 0 && node.Claim != nil && now.Sub(next.incomplete[node.Claim.Annotations[api.AnnotationGang]]) < memberTimeout {
			next.awaited[informers.KeyOf(node)] = true
		}
	}
}

func newLastPlan(plan *scheduler.Plan) *LastPlan {
	next := &LastPlan{awaited: map[informers.Key]bool{}, reserved: map[informers.Key]bool{}, slots: map[informers.Key]api.Slots{}}
	expected := map[*scheduler.Node][]*scheduler.Pod{}
	for _, placement := range slices.Concat(plan.Slotted, plan.Existing) {
		next.awaited[informers.KeyOf(placement.Node)] = true
		expected[placement.Node] = append(expected[placement.Node], placement.Pods...)
		if node := placement.Node; node.State == scheduler.Ordered || node.State == scheduler.Starting {
			next.Awaiting = append(next.Awaiting, Awaiting{node.Claim.Name, placement.Pods})
		}
	}
	for _, placement := range plan.Slotted {
		next.reserved[informers.KeyOf(placement.Node)] = slices.ContainsFunc(placement.Pods, func(pod *scheduler.Pod) bool {
			return pod.NodeName != "" || pod.IsVirtual() && !pod.IsSpare()
		})
	}
	for _, placement := range plan.Existing {
		if node := placement.Node; node.Claim != nil {
			next.slots[informers.KeyOf(node)] = widened(node, expected[node])
		}
	}
	return next
}

// widened returns a claim's slots, raised to cover the pods that are there and those that are expected.
func widened(node *scheduler.Node, expected []*scheduler.Pod) api.Slots {
	slots := api.Slots{}
	for _, pod := range expected {
		slots[pod.SlotKey()]++
	}
	for _, pod := range node.Pods {
		if key := pod.SlotKey(); slots[key] > 0 {
			slots[key]++
		}
	}
	stored, _ := api.Stored[api.Slots](node.Claim.Annotations, api.AnnotationSlots)
	for key, count := range stored {
		slots[key] = max(slots[key], count)
	}
	return slots
}
