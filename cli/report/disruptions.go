package report

import (
	"fmt"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// Disruption is some nodes that would go together.
type Disruption struct {
	Nodes        []string  `json:"nodes"`
	Reason       api.Cause `json:"reason"`
	Replacements []Node    `json:"replacements"`
	// Pods are those that would be moved.
	Pods          []string `json:"pods"`
	SavingPerHour float64  `json:"savingPerHour"`
	// Later are the nodes that would follow as the budget allows.
	Later []string `json:"later"`
}

func disruptions(plan *scheduler.Plan) []Disruption {
	all := []Disruption{}
	for _, d := range plan.Disruptions {
		all = append(all, Disruption{
			Nodes: nodeNames(d.Nodes), Reason: d.Cause, Replacements: plannedNodes(d.Replacements), Pods: podNames(d.Pods),
			SavingPerHour: cloud.Round(d.Saving), Later: nodeNames(d.Later),
		})
	}
	return all
}

func plannedNodes(planned []*scheduler.PlannedNode) []Node {
	nodes := []Node{}
	for _, n := range planned {
		nodes = append(nodes, Node{
			Name: n.Name, Pool: n.Pool.Name, InstanceType: n.InstanceType.Name, Zone: n.Offering.Zone,
			CapacityType: n.Offering.CapacityType, PricePerHour: cloud.Round(n.Price.Total()), PriceParts: n.Price.Rounded(),
			Labels: n.Labels, Pods: podNames(n.Pods),
		})
	}
	return nodes
}

func nodeNames(nodes []*scheduler.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

func disruptionSection(plan *scheduler.Plan) section {
	s := section{"Nodes that would be removed now", [][]string{{"Nodes to remove", "Why", "Replaced by", "Pods moved", "Saves USD/h"}}}
	for _, d := range disruptions(plan) {
		types := []string{"-"}
		for i, n := range d.Replacements {
			types = append(types[:i], n.InstanceType)
		}
		s.rows = append(s.rows, []string{text.List(d.Nodes, 4), string(d.Reason), text.List(types, 4), fmt.Sprint(len(d.Pods)), fmt.Sprintf("%.4f", d.SavingPerHour)})
	}
	return s
}
