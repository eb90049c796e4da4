package scheduler

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"joiner.dev/joiner/api"
)

// describe fills in where the placed pods go.
func (e *engine) describe(plan *Plan, nominated map[*host][]*Pod) {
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
	planned := e.planned()
	nodes := make([]*PlannedNode, len(planned))
	serials := map[string]int{}
	for i, h := range planned {
		pool := h.site.Spec
		serials[pool.Name]++
		requests := h.load
		requests.add(&h.site.siteOf[h.offer.index].overhead, 1)
		n := &PlannedNode{
			Name: pool.Name + "-" + strconv.Itoa(serials[pool.Name]), Pool: pool,
			InstanceType: h.offer.machine.InstanceType, Offering: *h.offer.Offering,
			Labels: maps.Clone(h.site.labels), Requests: requests.list(), Pods: make([]*Pod, len(h.placed)),
		}
		for j, p := range h.placed {
			n.Pods[j] = p.Pod
		}
		if e.limited(h.site.market) {
			choices := e.choices(h)
			n.order = func() api.Order { return h.order(choices) }
		} else {
			n.order = func() api.Order { return h.order(e.choices(h)) }
		}
		nodes[i] = n
	}
	return nodes
}

// choices returns what a node's launch may pick from, with its first choice first. Where there are
// limits, it charges the node for the largest.
func (e *engine) choices(h *host) []*offer {
	m, limited := h.site.market, e.limited(h.site.market)
	required := []*offer{h.offer}
	if !h.fewerChoices || !limited {
		// Otherwise the node may not have been charged for them.
		required, _ = e.requiredChoices(h, h.offer)
	}
	machines := map[*machine]bool{}
	for _, o := range required {
		machines[o.machine] = true
	}
	chosen, most := slices.Clone(required), h.charge
	for o := range e.fallbacks(h) {
		full := e.options.MaxInstanceTypes > 0 && len(machines) >= e.options.MaxInstanceTypes
		if o.Price < h.offer.Price || full && !machines[o.machine] || slices.Contains(required, o) {
			continue
		}
		if limited {
			more := most.with(o)
			if _, over := e.overruns(m, &h.charge, &more); over {
				continue
			}
			most = more
		}
		machines[o.machine], chosen = true, append(chosen, o)
	}
	if limited {
		e.assign(h, h.offer, most)
	}
	slices.SortFunc(chosen[1:], func(a, b *offer) int { return a.index - b.index })
	return chosen
}

func (h *host) order(choices []*offer) api.Order {
	type id struct {
		machine      *machine
		capacityType string
	}
	first := choices[0]
	order := api.Order{Labels: first.machine.NodeLabels(*first.Offering), Allocatable: first.machine.Allocatable.DeepCopy()}
	maps.Copy(order.Labels, h.site.labels)
	var most charge
	index := map[id]int{}
	for _, o := range choices {
		i, ok := index[id{o.machine, o.CapacityType}]
		if !ok {
			i, most = len(order.Choices), most.with(o)
			index[id{o.machine, o.CapacityType}] = i
			order.Choices = append(order.Choices, api.Choice{InstanceType: o.machine.Name, CapacityType: o.CapacityType})
		}
		order.Choices[i].Zones = append(order.Choices[i].Zones, o.Zone)
	}
	order.Capacity = most.capacity.list()
	return order
}
