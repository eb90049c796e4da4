package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle/savings"
)

// Savings is what Joiner would save on a cluster. Amounts are in USD per hour.
type Savings struct {
	// BeforePerHour and AfterPerHour are the price of all nodes, less what commitments cover.
	BeforePerHour float64 `json:"beforePerHour"`
	AfterPerHour  float64 `json:"afterPerHour"`
	NodesBefore   int     `json:"nodesBefore"`
	NodesAfter    int     `json:"nodesAfter"`
	// Complete is false if consolidation was not followed to its end.
	Complete  bool         `json:"complete"`
	Pools     []PoolSaving `json:"pools"`
	Obstacles []Obstacle   `json:"obstacles"`
	Exposed   []Exposed    `json:"exposed"`

	before, after []savings.Node
}

// PoolSaving is one pool's saving before commitments, by cause.
type PoolSaving struct {
	Pool              string  `json:"pool"`
	BeforePerHour     float64 `json:"beforePerHour"`
	AfterPerHour      float64 `json:"afterPerHour"`
	PackingPerHour    float64 `json:"packingPerHour"`
	OtherTypesPerHour float64 `json:"otherTypesPerHour"`
	SpotPerHour       float64 `json:"spotPerHour"`
}

// Obstacle is something that keeps the bill up.
type Obstacle struct {
	Name        string  `json:"name"`
	Nodes       int     `json:"nodes"`
	CostPerHour float64 `json:"costPerHour"`
}

// Exposed is a workload that the loss of one node or one zone would take down today.
type Exposed struct {
	Workload string `json:"workload"`
	Pods     int    `json:"pods"`
	Node     string `json:"node,omitempty"`
	Zone     string `json:"zone,omitempty"`
}

// NewSavings describes an estimate.
func NewSavings(e savings.Estimate) *Savings {
	s := &Savings{
		BeforePerHour: cloud.Round(e.Before.Price()), AfterPerHour: cloud.Round(e.After.Price()), NodesBefore: len(e.Before.Nodes), NodesAfter: len(e.After.Nodes),
		Complete: e.Complete, Pools: []PoolSaving{}, Obstacles: []Obstacle{}, Exposed: []Exposed{}, before: e.Before.Nodes, after: e.After.Nodes,
	}
	for _, p := range e.Pools {
		s.Pools = append(s.Pools, PoolSaving{p.Pool.String(), cloud.Round(p.Before), cloud.Round(p.After), cloud.Round(p.Packing), cloud.Round(p.OtherTypes), cloud.Round(p.Spot)})
	}
	for _, o := range e.Obstacles {
		s.Obstacles = append(s.Obstacles, Obstacle{o.Name, o.Nodes, cloud.Round(o.Cost)})
	}
	for _, x := range e.Before.Exposures() {
		s.Exposed = append(s.Exposed, Exposed{string(x.Workload), x.Pods, x.Node, x.Zone})
	}
	return s
}

// monthly gives an hourly amount in whole dollars a month.
func monthly(perHour float64) string {
	return strconv.Itoa(int(math.Round(perHour * text.HoursPerMonth)))
}

func (s *Savings) sections() []section {
	today := "USD a month today"
	if slices.ContainsFunc(s.before, func(n savings.Node) bool { return n.Planned }) {
		today += ", with the new nodes"
	}
	pools := section{"Savings by pool and cause, in USD a month", [][]string{{"Pool", today, "With Joiner", "Saved by packing", "By other types", "By spot"}}}
	for _, p := range s.Pools {
		if s.AfterPerHour < s.BeforePerHour {
			pools.rows = append(pools.rows, []string{p.Pool, monthly(p.BeforePerHour), monthly(p.AfterPerHour), monthly(p.PackingPerHour), monthly(p.OtherTypesPerHour), monthly(p.SpotPerHour)})
		}
	}
	obstacles := section{"What keeps the bill up", [][]string{{"USD a month", "Nodes kept", "What keeps the bill up"}}}
	for _, o := range s.Obstacles {
		kept := "-"
		if o.Nodes > 0 {
			kept = strconv.Itoa(o.Nodes)
		}
		obstacles.rows = append(obstacles.rows, []string{monthly(o.CostPerHour), kept, o.Name})
	}
	exposed := section{"Workloads that one loss would take down", [][]string{{"Workload", "Pods", "Goes down with"}}}
	for _, x := range s.Exposed {
		with := "the node " + x.Node
		if x.Node == "" {
			with = "the zone " + x.Zone
		}
		exposed.rows = append(exposed.rows, []string{x.Workload, strconv.Itoa(x.Pods), with})
	}
	return []section{pools, obstacles, exposed}
}

func (s *Savings) sentence() string {
	saving := s.BeforePerHour - s.AfterPerHour
	if saving < 0 {
		return fmt.Sprintf("Joiner would save nothing here: replacing the drifted nodes raises the bill by about %s USD a month.", monthly(-saving))
	} else if saving == 0 && s.Complete {
		return "Joiner would save nothing more here: no move that the cluster allows pays back."
	}
	amount := fmt.Sprintf("%.0f%%, about %s USD a month", 100*saving/s.BeforePerHour, monthly(saving))
	if !s.Complete {
		return "Joiner would save at least " + amount + ". The cluster is too large to follow all of its moves."
	}
	return fmt.Sprintf("Joiner would save %s, with %s at %.4f USD/h.", amount, quantity.Count(s.NodesAfter, "node"), s.AfterPerHour)
}
