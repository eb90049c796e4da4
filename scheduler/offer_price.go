package scheduler

import (
	"iter"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// prepaidShare of its price is what a prepaid machine is compared by. That is below any spot price, above a
// reservation's, and enough for a commitment to be spent sparingly.
const prepaidShare = 0.05

// creditTiers is into how many steps the packer's view of a burstable type divides the CPU above its baseline.
const creditTiers = 4

// parts returns what a node of the offer costs while some CPU is requested, before commitments.
func (o *offer) parts(milliCPU int64) cloud.Price { return o.instanceType.Price(*o.Offering, milliCPU) }

// priceAt returns what the offer is compared by while some CPU is requested.
func (o *offer) priceAt(milliCPU int64) float64 {
	return o.idlePrice + o.instanceType.Credits.At(milliCPU)
}

// highestPrice is what the offer counts for against a cap on the price.
func (o *offer) highestPrice() float64 {
	return o.parts(o.instanceType.allocatable.common[cpu]).BeforeCommitments()
}

// price returns what a planned node is compared by.
func (h *host) price() float64 { return h.offer.priceAt(h.used.common[cpu]) }

// ownPrice returns what an offer would cost for a planned node's pods, before commitments.
func (h *host) ownPrice(o *offer) float64 { return o.parts(h.used.common[cpu]).BeforeCommitments() }

func priceOf(hosts []*host) (price float64) {
	for _, h := range hosts {
		price += h.price()
	}
	return price
}

// cheapestFirst yields the usable ones of some offers, which are sorted by their idle price, in the order of their
// price while some CPU is requested.
func cheapestFirst(offers []*offer, milliCPU int64, usable func(*offer) bool) iter.Seq[*offer] {
	return func(yield func(*offer) bool) {
		// These need credits, and wait until no offer can be cheaper.
		var waiting []*offer
		for _, o := range offers {
			for ; len(waiting) > 0 && waiting[0].priceAt(milliCPU) <= o.idlePrice; waiting = waiting[1:] {
				if !yield(waiting[0]) {
					return
				}
			}
			if !usable(o) {
				continue
			}
			if price := o.priceAt(milliCPU); price > o.idlePrice {
				at := len(waiting)
				for at > 0 && waiting[at-1].priceAt(milliCPU) > price {
					at--
				}
				waiting = slices.Insert(waiting, at, o)
			} else if !yield(o) {
				return
			}
		}
		slices.Values(waiting)(yield)
	}
}

// cheapest returns the first of cheapestFirst, or nil.
func cheapest(offers []*offer, milliCPU int64, usable func(*offer) bool) *offer {
	for o := range cheapestFirst(offers, milliCPU, usable) {
		return o
	}
	return nil
}

// Price returns what a node costs in USD per hour before commitments, or 0 if that is not known. The type may be nil.
// An offering that is no longer listed has the price at the node's launch.
func (n *Node) Price(t *cloud.InstanceType) float64 {
	if t != nil {
		if offering, ok := t.Offering(n.Labels()[corev1.LabelTopologyZone], n.Labels()[api.LabelCapacityType]); ok {
			return t.Price(offering, n.used.common[cpu]).BeforeCommitments()
		}
	}
	if n.Claim == nil {
		return 0
	}
	price, _ := strconv.ParseFloat(n.Claim.Annotations[api.AnnotationPrice], 64)
	return max(0, price)
}

// highestPrice returns what a node costs, or the most that it may if it has no machine yet.
func (s *Snapshot) highestPrice(node *Node) float64 {
	most := node.Price(s.TypeOf(node))
	for _, choice := range node.choices {
		if t := s.instanceType(node, choice.InstanceType); t != nil {
			for _, zone := range choice.Zones {
				offering, _ := t.Offering(zone, choice.CapacityType)
				most = max(most, t.Price(offering, t.Allocatable.Cpu().MilliValue()).BeforeCommitments())
			}
		}
	}
	return most
}

// addedCredits is what the pods placed on nodes that are there add to those nodes' price.
func (e *engine) addedCredits(pods []*pendingPod) (price float64) {
	added := map[*host]int64{}
	for _, p := range pods {
		if p.host != nil && p.host.node != nil {
			added[p.host] += p.Shape.requests.common[cpu]
		}
	}
	// The pods' order keeps the sum the same from run to run.
	for _, p := range pods {
		if more, ok := added[p.host]; ok {
			delete(added, p.host)
			if t := e.typeOf(p.host); t != nil {
				price += t.Credits.At(p.host.used.common[cpu]) - t.Credits.At(p.host.used.common[cpu]-more)
			}
		}
	}
	return price
}

// typeOf returns the type of a node of the snapshot, or nil. It is looked up once.
func (e *engine) typeOf(h *host) *cloud.InstanceType {
	if !h.typeKnown {
		h.instanceType, h.typeKnown = e.snapshot.TypeOf(h.node), true
	}
	return h.instanceType
}
