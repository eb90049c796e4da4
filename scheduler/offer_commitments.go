package scheduler

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// typeInZone is what a reservation or a commitment is for.
type typeInZone struct{ instanceType, zone string }

func (o *offer) typeInZone() typeInZone { return typeInZone{o.instanceType.Name, o.Zone} }

// machineKind is machines that commitments treat alike. An overlay's discount lessens what covering one is worth.
type machineKind struct {
	typeInZone
	discount float64
}

// coverage applies commitments to a cluster's on-demand machines, as the bill does. A nil one has no commitments.
type coverage struct {
	commitments []cloud.Commitment
	snapshot    *Snapshot
	machines    map[machineKind]int32
	// unused is what is left of each commitment, or nil if the machines have changed since it was worked out.
	unused []float64
	// spared is the on-demand price that the commitments cover, in USD per hour.
	spared float64
}

func newCoverage(snapshot *Snapshot, counts func(*Node) bool) *coverage {
	if len(snapshot.Commitments) == 0 {
		return nil
	}
	c := &coverage{commitments: snapshot.Commitments, snapshot: snapshot, machines: map[machineKind]int32{}}
	for _, node := range snapshot.Nodes {
		if counts(node) {
			c.addNode(node, 1)
		}
	}
	return c
}

// Prepaid returns how much of its nodes' price a cluster's commitments cover, in USD per hour.
func (s *Snapshot) Prepaid() float64 {
	return newCoverage(s, func(*Node) bool { return true }).covered()
}

// PrepaidOf returns how much of some nodes' price would still be paid without them, in USD per hour.
func (s *Snapshot) PrepaidOf(nodes []*Node) float64 {
	c := newCoverage(s, func(node *Node) bool {
		return node.State != Leaving && !slices.ContainsFunc(nodes, func(other *Node) bool { return other.Name == node.Name })
	})
	without := c.covered()
	for _, node := range nodes {
		c.addNode(node, 1)
	}
	return c.covered() - without
}

// coverable reports whether commitments apply to a machine with these labels. Other owners' nodes use them up too,
// and have no capacity type or one of EKS's.
func coverable(label func(key string) (string, bool)) bool {
	is := func(key, value string) bool { got, _ := label(key); return got == value }
	_, typed := label(api.LabelCapacityType)
	return (is(api.LabelCapacityType, api.OnDemand) || !typed && !is("eks.amazonaws.com/capacityType", "SPOT")) &&
		!is(corev1.LabelOSStable, string(corev1.Windows)) && !is(api.LabelTenancy, api.Dedicated)
}

func (c *coverage) addNode(node *Node, times int32) {
	if c == nil || !coverable(node.expected.label) {
		return
	}
	kind := machineKind{typeInZone: typeInZone{node.Labels()[corev1.LabelInstanceTypeStable], node.Labels()[corev1.LabelTopologyZone]}}
	if t := c.snapshot.TypeOf(node); t != nil {
		offering, _ := t.Offering(kind.zone, api.OnDemand)
		kind.discount = max(0, -offering.Overlay)
	}
	c.add(kind, times)
}

func (c *coverage) addPlanned(h *host, times int32) {
	if c != nil && h.offer != nil && coverable(offerView{h.group.labelVariant, h.offer}.label) {
		c.add(machineKind{h.offer.typeInZone(), max(0, -h.offer.Overlay)}, times)
	}
}

func (c *coverage) add(machine machineKind, times int32) {
	addCount(c.machines, machine, times)
	c.unused = nil
}

// covered returns the on-demand price that the commitments spare.
func (c *coverage) covered() float64 {
	if c == nil {
		return 0
	}
	if c.unused == nil {
		c.apply()
	}
	return c.spared
}

// apply spends each commitment on the machines with the largest discount first. The last may be covered in part.
func (c *coverage) apply() {
	kinds := slices.SortedFunc(maps.Keys(c.machines), func(a, b machineKind) int {
		return cmp.Or(cmp.Compare(a.instanceType, b.instanceType), cmp.Compare(a.zone, b.zone), cmp.Compare(a.discount, b.discount))
	})
	uncovered := make([]float64, len(kinds))
	for i, kind := range kinds {
		uncovered[i] = float64(c.machines[kind])
	}
	type candidate struct {
		cloud.Rate
		kind int
	}
	c.unused, c.spared = make([]float64, len(c.commitments)), 0
	for i := range c.commitments {
		var candidates []candidate
		for j, kind := range kinds {
			if rate, ok := c.commitments[i].Rate(kind.instanceType, kind.zone); ok {
				candidates = append(candidates, candidate{rate, j})
			}
		}
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.Committed/a.OnDemand, b.Committed/b.OnDemand) })
		c.unused[i] = c.commitments[i].PerHour
		for _, m := range candidates {
			machines := max(0, min(uncovered[m.kind], c.unused[i]/m.Committed))
			uncovered[m.kind] -= machines
			c.unused[i] -= machines * m.Committed
			c.spared += machines * max(0, m.OnDemand-kinds[m.kind].discount)
		}
	}
}

// coversAnother reports whether what is unused would cover all of one more machine.
func (c *coverage) coversAnother(o *offer) bool {
	c.covered()
	var machines float64
	for i := range c.commitments {
		if rate, ok := c.commitments[i].Rate(o.instanceType.Name, o.Zone); ok {
			machines += c.unused[i] / rate.Committed
		}
	}
	return machines >= 1-priceSlack
}

// sharedBy reports whether one commitment covers both offers.
func (c *coverage) sharedBy(a, b *offer) bool {
	return a.CapacityType == b.CapacityType && slices.ContainsFunc(c.commitments, func(commitment cloud.Commitment) bool {
		_, first := commitment.Rate(a.instanceType.Name, a.Zone)
		_, second := commitment.Rate(b.instanceType.Name, b.Zone)
		return first && second
	})
}

// addPrepaidOffers offers each machine that a commitment covers a second time, at nearly no price and for as long as
// the commitment lasts.
func (cat *poolCatalog) addPrepaidOffers(commitments []cloud.Commitment) {
	for _, o := range cat.offers {
		covered := slices.ContainsFunc(commitments, func(c cloud.Commitment) bool { _, ok := c.Rate(o.instanceType.Name, o.Zone); return ok })
		if covered && o.CapacityType == api.OnDemand && o.instanceType.Labels[corev1.LabelOSStable] != string(corev1.Windows) {
			prepaid := *o
			prepaid.prepaid, prepaid.idlePrice = true, o.idlePrice-(o.Price+min(0, o.Overlay))*(1-prepaidShare)
			cat.offers = append(cat.offers, &prepaid)
		}
	}
}

// pricePlanned returns the price of each planned node. Commitments go to them in their order.
func (e *engine) pricePlanned() []cloud.Price {
	prices := make([]cloud.Price, len(e.planned()))
	for _, h := range e.planned() {
		e.coverage.addPlanned(h, -1)
	}
	for i, h := range e.planned() {
		before := e.coverage.covered()
		e.coverage.addPlanned(h, 1)
		prices[i] = h.offer.parts(h.used.common[cpu])
		prices[i].Prepaid = before - e.coverage.covered()
	}
	return prices
}

// lostCoverage returns how much less the commitments cover with the planned nodes in the place of some that were
// vacated. It is negative if they cover more.
func (e *engine) lostCoverage(vacated []*Node) float64 {
	swapBack := func(times int32) {
		for _, node := range vacated {
			e.coverage.addNode(node, times)
		}
		for _, h := range e.planned() {
			e.coverage.addPlanned(h, -times)
		}
	}
	after := e.coverage.covered()
	swapBack(1)
	defer swapBack(-1)
	return e.coverage.covered() - after
}
