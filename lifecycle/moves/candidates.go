package moves

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// A move must save more than its nodes' hurdles. A hurdle is a share of the node's price, plus a share
// of the pool's price per pod for each pod that it moves.
const (
	nodeShare = 0.04
	// unchangedShare is for a node that still runs all that it was bought for, or that a move left there.
	// A slightly better packing is no reason to evict.
	unchangedShare = 0.25
	podShare       = 0.04
	// balancedPodShare asks a move to save half as large a part of the pool's price as it moves of its pods.
	balancedPodShare = 0.5
	// begunShare is what is left of the hurdle once a node is fenced or tainted, so that a close call
	// is not made and unmade.
	begunShare = 0.5
)

// candidate is a node that consolidation may remove.
type candidate struct {
	*member
	pods          []*scheduler.Pod
	price, hurdle float64
	// settled marks a node that is as the last move left it, and in no campaign.
	settled bool
	scheduler.Appraisal
}

// consolidates reports whether the pool's nodes are removed for waste alone.
func (p *pool) consolidates() bool {
	return p.Policy != v1.WhenEmpty && p.ConsolidateAfter != nil && p.Replicas == nil
}

// spared says why consolidation leaves a node alone, or returns "". A timer also gives its end.
func (s *survey) spared(m *member) (why string, until time.Time) {
	node := m.node
	switch {
	case !lifecycle.InService(node.NodeInput):
		return "it is still starting", time.Time{}
	case lifecycle.Replacing(node.Claim):
		return "it waits for the pods of a move", time.Time{}
	case node.State != scheduler.Running && !node.Node.Spec.Unschedulable:
		return "it is not Ready", time.Time{}
	case s.Price(node) <= 0:
		return "it costs nothing, or its price is not known", time.Time{}
	}
	timer := func(from time.Time, length time.Duration, what string) {
		if end := from.Add(length); s.Now.Before(end) && end.After(until) {
			why, until = fmt.Sprintf("%s, until %s", what, api.EncodeTime(end)), end
		}
	}
	timer(lifecycle.Born(node.NodeInput), s.MinNodeAge, "it is below the minimum node age")
	if receipt, ok := receiptOf(node); ok {
		timer(receipt.At, s.CoolDown, "it took moved pods and is cooling down")
	}
	timer(s.stalled(m), s.CoolDown, "its last drain was given up, and it is cooling down")
	timer(s.podsChanged(node), *m.pool.ConsolidateAfter, "its pods changed, and consolidateAfter runs")
	if why != "" {
		return why, until
	}
	if blocker := Blocker(m.facts, api.Underutilized, s.budgets); blocker != "" {
		return blocker, protectedUntil(m, s.Now)
	}
	if s.awaited()[node] {
		return "a pending pod is planned for it", time.Time{}
	}
	return "", time.Time{}
}

func (s *survey) podsChanged(node *scheduler.Node) (changed time.Time) {
	if s.PodsChanged != nil {
		return s.PodsChanged(node.Name)
	}
	for _, pod := range node.Pods {
		if !pod.IsDaemon() && pod.CreationTimestamp.After(changed) {
			changed = pod.CreationTimestamp.Time
		}
	}
	return changed
}

// protectedUntil returns when the first timed protection on the node ends, or zero.
func protectedUntil(m *member, now time.Time) time.Time {
	born := lifecycle.Born(m.node.NodeInput)
	until := api.ProtectionOf(m.node.Node.Annotations, born, now).Until
	for _, pod := range m.node.Pods {
		until = lifecycle.Sooner(until, pod.Protection(now).Until)
	}
	return until
}

// candidates returns the nodes of a pool that nothing spares.
func (s *survey) candidates(pool *pool) []*candidate {
	var found []*candidate
	for _, m := range pool.members {
		if m.leaving || m.doomed() {
			continue
		}
		why, until := s.spared(m)
		if s.decision.Recheck = lifecycle.Sooner(s.decision.Recheck, until); why == "" {
			found = append(found, s.weigh(m))
		}
	}
	return found
}

func (s *survey) weigh(m *member) *candidate {
	c := &candidate{member: m, pods: lifecycle.Successors(m.node.Pods), price: s.Price(m.node)}
	ofNode, ofPod := nodeShare, podShare
	moved := asMoved(m.node)
	if c.settled = moved && !m.fenced(); moved || asBought(m.node) {
		ofNode = unchangedShare
	}
	if m.pool.Policy == v1.Balanced {
		ofPod = balancedPodShare
	}
	var pods float64
	for _, pod := range c.pods {
		pods += weight(pod)
	}
	c.hurdle = ofNode*c.price + ofPod*s.pricePerPod(m.pool)*pods*s.lifeLeft(m)
	if m.leaving || m.fenced() {
		c.hurdle *= begunShare
	}
	return c
}

// weight is 1 for an ordinary pod. A priority or deletion cost of 1,000 adds 1, of a million 2, and
// a negative one takes as much away.
func weight(pod *scheduler.Pod) float64 {
	scale := func(value float64) float64 { return math.Copysign(math.Log10(1+math.Abs(value))/3, value) }
	sum := 1 + scale(float64(pod.Priority))
	if text, ok := pod.Annotations[corev1.PodDeletionCost]; ok {
		cost, _ := strconv.ParseInt(text, 10, 32) // The API server admits only numbers.
		sum += scale(float64(cost))
	}
	return max(0.1, sum)
}

// lifeLeft is the share of its TTL that a node has before it. Its pods move when that ends anyway.
func (s *survey) lifeLeft(m *member) float64 {
	expires, ok := m.facts.Expires()
	if life := expires.Sub(lifecycle.Born(m.node.NodeInput)); ok && life > 0 {
		return max(0, min(1, float64(expires.Sub(s.Now))/float64(life)))
	}
	return 1
}

func (s *survey) pricePerPod(p *pool) float64 {
	if p.price == 0 {
		for _, m := range p.members {
			p.price += s.Price(m.node)
			p.pods += len(lifecycle.Successors(m.node.Pods))
		}
	}
	return p.price / float64(max(1, p.pods))
}

// leastSaving is what a campaign must save to begin. Without it, the slack that any packing leaves would
// keep a steady cluster moving.
func (s *survey) leastSaving(p *pool) float64 {
	if slices.ContainsFunc(p.members, func(m *member) bool { return m.fenced() && !m.doomed() }) {
		return 0
	}
	return p.share(s.MinSaving)
}

// leastRepeatSaving is what a campaign must save to take in settled nodes. Waves pack less well than one
// plan, and what they leave over would otherwise start the next campaign when the cool-down ends.
func (s *survey) leastRepeatSaving(p *pool) float64 { return p.share(max(s.MinSaving, s.RepeatSaving)) }

// share returns a part of the pool's price. A pool of over largePool nodes counts as one of that size.
func (p *pool) share(part float64) float64 {
	const largePool = 100
	return part * p.price * min(1, largePool/float64(len(p.members)))
}
