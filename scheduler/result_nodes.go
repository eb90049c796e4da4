package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"joiner.dev/joiner/api"
)

// describePlacements fills in where the placed pods go.
func (e *engine) describePlacements(plan *Plan, nominated map[*host][]*Pod) {
	for _, h := range e.existing() {
		var slotted []*Pod
		others := nominated[h]
		for _, p := range h.placed {
			if p.slotted {
				slotted = append(slotted, p.Pod)
			} else {
				others = append(others, p.Pod)
			}
		}
		if len(slotted) > 0 {
			plan.Slotted = append(plan.Slotted, Placement{h.node, slotted})
		}
		if len(others) > 0 {
			plan.Existing = append(plan.Existing, Placement{h.node, others})
		}
	}
	for _, p := range e.placements(0) {
		plan.Order = append(plan.Order, p.Pod)
	}
	e.spreadReplicas(math.Inf(1))
	plan.Nodes = e.plannedNodes()
}

// plannedNodes describes the planned nodes. Nothing may be placed afterwards, because their fallbacks
// are given what is left of the limits.
func (e *engine) plannedNodes() []*PlannedNode {
	planned, prices, labels := e.planned(), e.pricePlanned(), e.spreadPartitions()
	nodes := make([]*PlannedNode, len(planned))
	serials := map[string]int{}
	for i, h := range planned {
		pool := h.group.Spec
		serials[pool.Name]++
		requests := h.load
		requests.add(&h.group.groupOf[h.offer.index].overhead, 1)
		n := &PlannedNode{
			Name: pool.Name + "-" + strconv.Itoa(serials[pool.Name]), Pool: pool,
			InstanceType: h.offer.instanceType.InstanceType, Offering: *h.offer.Offering, Price: prices[i],
			Labels: labels[i], Requests: requests.list(), Pods: make([]*Pod, len(h.placed)),
		}
		for j, p := range h.placed {
			if n.Pods[j] = p.Pod; n.Gang == nil && p.NodeName == "" {
				n.Gang = e.snapshot.GangOf(p.Pod)
			}
		}
		if len(h.devices) > 0 {
			n.Drivers = h.claimedDrivers()
		}
		if e.limited(h.group.poolCatalog) {
			choices := e.choices(h)
			n.order = func() api.Order { return orderOf(choices, n.Labels) }
		} else {
			n.order = func() api.Order { return orderOf(e.choices(h), n.Labels) }
		}
		nodes[i] = n
	}
	return nodes
}

// choices returns what a node's launch may pick from, with its first choice first. Where there are limits, it raises
// the node's usage to the largest choice.
func (e *engine) choices(h *host) []*offer {
	catalog, limited := h.group.poolCatalog, e.limited(h.group.poolCatalog)
	required := []*offer{h.offer}
	if !h.belowMinValues || !limited {
		// Otherwise the node's usage may not cover them.
		required, _ = e.requiredChoices(h, h.offer)
	}
	instanceTypes := map[*instanceType]bool{}
	for _, o := range required {
		instanceTypes[o.instanceType] = true
	}
	chosen, most := slices.Clone(required), h.usage
	for _, o := range e.goodFallbacks(h) {
		full := e.options.MaxInstanceTypes > 0 && len(instanceTypes) >= e.options.MaxInstanceTypes
		if full && !instanceTypes[o.instanceType] || slices.Contains(required, o) {
			continue
		}
		if limited {
			more := most.with(o)
			if _, over := e.exceedsLimit(catalog, &h.usage, &more); over {
				continue
			}
			most = more
		}
		instanceTypes[o.instanceType], chosen = true, append(chosen, o)
	}
	if limited {
		e.setOffer(h, h.offer, most)
	}
	slices.SortFunc(chosen[1:], func(a, b *offer) int { return cmp.Or(cmp.Compare(h.ownPrice(a), h.ownPrice(b)), a.index-b.index) })
	return chosen
}

// goodFallbacks returns the fallbacks that a launch may pick without undoing the plan.
func (e *engine) goodFallbacks(h *host) []*offer {
	first, fallbacks, ceiling := h.offer, slices.Collect(e.fallbacks(h)), math.Inf(1)
	for _, o := range fallbacks {
		if onDemand, sold := o.instanceType.Offering(o.Zone, api.OnDemand); sold {
			ceiling = min(ceiling, o.instanceType.Price(onDemand, h.used.common[cpu]).BeforeCommitments())
		}
	}
	return slices.DeleteFunc(fallbacks, func(o *offer) bool {
		// EC2 picks among spot types by its own prices and spare capacity. So none may be dearer than an on-demand
		// machine, be metal or have GPUs beside a plain first choice, or only look cheaper to EC2.
		poorSpot := o.CapacityType == api.Spot && (h.ownPrice(o) > ceiling || !o.standsInFor(first) || o.Price < first.Price)
		return poorSpot || h.ownPrice(o) < h.ownPrice(first) || first.prepaid && (o.Offering == first.Offering || !e.coverage.sharedBy(first, o))
	})
}

func orderOf(choices []*offer, labels map[string]string) api.Order {
	type id struct {
		instanceType *instanceType
		capacityType string
	}
	first := choices[0]
	order := api.Order{Labels: first.instanceType.NodeLabels(*first.Offering), Allocatable: first.instanceType.Allocatable.DeepCopy()}
	maps.Copy(order.Labels, labels)
	var most limitUsage
	index := map[id]int{}
	for _, o := range choices {
		i, ok := index[id{o.instanceType, o.CapacityType}]
		if !ok {
			i, most = len(order.Choices), most.with(o)
			index[id{o.instanceType, o.CapacityType}] = i
			order.Choices = append(order.Choices, api.Choice{InstanceType: o.instanceType.Name, CapacityType: o.CapacityType})
		}
		order.Choices[i].Zones = append(order.Choices[i].Zones, o.Zone)
	}
	order.Capacity = most.capacity.list()
	return order
}
