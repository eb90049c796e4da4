package controller

import (
	"math"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle/moves"
	"joiner.dev/joiner/lifecycle/savings"
	"joiner.dev/joiner/scheduler"
)

// Status is what a controller sees at one moment.
type Status struct {
	// Nodes are Joiner's own, launches in flight included. Cluster has no nodes.
	Nodes   []savings.Node
	Cluster *scheduler.Snapshot
	Waiting []scheduler.Refusal
	Blocked []moves.Blocked
	History api.History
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
	status := Status{Nodes: c.pricedNodes(), Blocked: c.state.Blocked(), History: c.events.History(), Cluster: c.cluster.SnapshotWithoutNodes()}
	for _, waiting := range c.state.LastPlan().Waiting {
		if !waiting.Pod.IsVirtual() {
			status.Waiting = append(status.Waiting, waiting)
		}
	}
	return status
}

func (c *Controller) pricedNodes() (nodes []savings.Node) {
	for _, node := range c.cluster.Nodes() {
		if c.state.Ours(node.NodeInput) {
			nodes = append(nodes, savings.Node{Node: node, Price: c.state.Price(node)})
		}
	}
	return nodes
}
