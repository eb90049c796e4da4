package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli/report/bill"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/lifecycle/savings"
)

// Change compares the bill with a base and with the manifests, in USD per hour.
type Change struct {
	BeforePerHour float64 `json:"beforePerHour"`
	AfterPerHour  float64 `json:"afterPerHour"`
	NodesBefore   int     `json:"nodesBefore"`
	NodesAfter    int     `json:"nodesAfter"`
	// Workloads are those whose pods change, the largest change in price first. One more row has all the rest.
	Workloads []WorkloadChange `json:"workloads"`

	// nodes counts each instance type and capacity type, before and after.
	nodes map[[2]string][2]int
}

// WorkloadChange is one workload's share of the bill on both sides.
type WorkloadChange struct {
	Name          string  `json:"name"`
	PodsBefore    int     `json:"podsBefore"`
	PodsAfter     int     `json:"podsAfter"`
	BeforePerHour float64 `json:"beforePerHour"`
	AfterPerHour  float64 `json:"afterPerHour"`
}

// rest names the row of all that does not change by itself.
const rest = "(other workloads, DaemonSets and idle room)"

// NewChange compares two fleets.
func NewChange(before, after *savings.Fleet) *Change {
	c := &Change{BeforePerHour: cloud.Round(before.Price()), AfterPerHour: cloud.Round(after.Price()), NodesBefore: len(before.Nodes), NodesAfter: len(after.Nodes)}
	c.nodes = map[[2]string][2]int{}
	sides := map[string][2]bill.Row{}
	// surplus counts the pods of each workload and slot key, which covers all that bears on scheduling, before less after.
	surplus := map[[2]string]int{}
	for i, fleet := range []*savings.Fleet{before, after} {
		for _, n := range fleet.Nodes {
			kind := [2]string{n.Labels()[corev1.LabelInstanceTypeStable], n.CapacityType()}
			counts := c.nodes[kind]
			counts[i]++
			c.nodes[kind] = counts
			for _, pod := range lifecycle.Workloads(n.Pods) {
				surplus[[2]string{string(pod.WorkloadOrSelf()), pod.SlotKey()}] += 1 - 2*i
			}
		}
		for _, row := range bill.Split(fleet.Snapshot(), fleet.Nodes, bill.ByWorkload).Rows {
			both := sides[row.Name]
			both[i] = row
			sides[row.Name] = both
		}
	}
	changed := map[string]bool{}
	for key, pods := range surplus {
		changed[key[0]] = changed[key[0]] || pods != 0
	}
	others := WorkloadChange{Name: rest, BeforePerHour: c.BeforePerHour, AfterPerHour: c.AfterPerHour}
	for _, name := range slices.Sorted(maps.Keys(sides)) {
		switch a, b := sides[name][0], sides[name][1]; {
		case name == bill.Idle || name == bill.DaemonSets:
		case !changed[name]:
			others.PodsBefore, others.PodsAfter = others.PodsBefore+a.Pods, others.PodsAfter+b.Pods
		default:
			c.Workloads = append(c.Workloads, WorkloadChange{name, a.Pods, b.Pods, a.PricePerHour, b.PricePerHour})
			others.BeforePerHour, others.AfterPerHour = cloud.Round(others.BeforePerHour-a.PricePerHour), cloud.Round(others.AfterPerHour-b.PricePerHour)
		}
	}
	slices.SortStableFunc(c.Workloads, func(a, b WorkloadChange) int {
		return cmp.Compare(math.Abs(b.AfterPerHour-b.BeforePerHour), math.Abs(a.AfterPerHour-a.BeforePerHour))
	})
	c.Workloads = append(c.Workloads, others)
	return c
}

// ChangesAnything reports whether the bill is another than before, or any workload has other pods.
func (c *Change) ChangesAnything() bool {
	return c != nil && (len(c.Workloads) > 1 || c.AfterPerHour != c.BeforePerHour)
}

// PerMonth is the increase in USD a month.
func (c *Change) PerMonth() float64 { return (c.AfterPerHour - c.BeforePerHour) * text.HoursPerMonth }

// section has whole dollars that add up, across and down.
func (c *Change) section() section {
	s := section{"Change by workload", [][]string{{"Workload", "Pods before", "Pods after", "USD a month before", "After", "Change"}}}
	if len(c.Workloads) == 1 {
		return s
	}
	var before, after []float64
	for _, w := range c.Workloads {
		before, after = append(before, w.BeforePerHour*text.HoursPerMonth), append(after, w.AfterPerHour*text.HoursPerMonth)
	}
	before, after = bill.RoundTogether(before, 1), bill.RoundTogether(after, 1)
	for i, w := range c.Workloads {
		from, to := int(before[i]), int(after[i])
		s.rows = append(s.rows, []string{w.Name, fmt.Sprint(w.PodsBefore), fmt.Sprint(w.PodsAfter), fmt.Sprint(from), fmt.Sprint(to), fmt.Sprintf("%+d", to-from)})
	}
	return s
}

func (c *Change) nodeSection() section {
	s := section{"Change in nodes", [][]string{{"Type", "Capacity", "Nodes before", "Nodes after"}}}
	for _, kind := range slices.SortedFunc(maps.Keys(c.nodes), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		if counts := c.nodes[kind]; counts[0] != counts[1] {
			s.rows = append(s.rows, []string{kind[0], kind[1], fmt.Sprint(counts[0]), fmt.Sprint(counts[1])})
		}
	}
	return s
}

func (c *Change) sentence() string {
	difference := c.AfterPerHour - c.BeforePerHour
	span := fmt.Sprintf("from %s to %s, and from %d to %s", monthly(c.BeforePerHour), monthly(c.AfterPerHour), c.NodesBefore, quantity.Count(c.NodesAfter, "node"))
	switch {
	case monthly(difference) == "0":
		return fmt.Sprintf("This change leaves the bill at %s USD a month.", monthly(c.AfterPerHour))
	case difference > 0:
		return fmt.Sprintf("This change costs %s USD more a month: %s.", monthly(difference), span)
	default:
		return fmt.Sprintf("This change costs %s USD less a month: %s.", monthly(-difference), span)
	}
}
