package controller

import (
	"math"

	"joiner.dev/joiner/controller/events"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/scheduler"
)

// Status is what a controller sees at one moment.
type Status struct {
	// Nodes are Joiner's own, launches in flight included.
	Nodes   []PricedNode
	Waiting []scheduler.Refusal
	Blocked []moves.Blocked
	Journal []events.Entry
}

// PricedNode is a node and what it costs in USD per hour.
type PricedNode struct {
	Node  *scheduler.Node
	Price float64
}

// Price is what all nodes cost. It is rounded, so that their order does not show in it.
func (s Status) Price() float64 {
	var price float64
	for _, node := range s.Nodes {
		price += node.Price
	}
	return math.Round(price*1e6) / 1e6
}

// Status returns what the controller sees now.
func (c *Controller) Status() Status {
	status := Status{Blocked: c.state.Blocked(), Journal: c.events.Journal()}
	for _, node := range c.cluster.Nodes() {
		if c.state.Ours(node.NodeInput) {
			status.Nodes = append(status.Nodes, PricedNode{node, c.state.Price(node)})
		}
	}
	for _, waiting := range c.state.LastPlan().Waiting {
		if !waiting.Pod.IsVirtual() {
			status.Waiting = append(status.Waiting, waiting)
		}
	}
	return status
}
