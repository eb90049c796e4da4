// Package bill shares out the price of nodes among the pods that request them. docs/costs.md has the method.
package bill

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle/savings"
	"joiner.dev/joiner/scheduler"
)

// The rows that stand apart. No name in a cluster has brackets.
const (
	DaemonSets = "(DaemonSets)"
	Idle       = "(idle)"
	unnamed    = "(none)"
)

// Row is one part of a bill.
type Row struct {
	Name string `json:"name"`
	Pods int    `json:"pods"`
	// These are the cores, GiB and GPUs that are requested, or that are free for Idle.
	CPU          float64 `json:"cpu"`
	MemoryGiB    float64 `json:"memoryGiB"`
	GPUs         float64 `json:"gpus"`
	PricePerHour float64 `json:"pricePerHour"`
}

// Bill is what some nodes cost in USD per hour, before commitments. Its rows add up to that.
type Bill struct {
	By           string  `json:"by"`
	PricePerHour float64 `json:"pricePerHour"`
	// Rows come dearest first, and end with DaemonSets and Idle. By pool, there are two such for each pool.
	Rows  []Row `json:"rows"`
	Nodes int   `json:"nodes"`
	// Unpriced counts the nodes whose price is not known, and whose pods seem to cost nothing.
	Unpriced int `json:"unpriced"`
}

// Grouping says which row a pod belongs to.
type Grouping struct {
	name  string
	rowOf func(*scheduler.Snapshot, *scheduler.Node, *scheduler.Pod) string
}

// The groupings that need no argument.
var (
	ByNamespace = Grouping{"namespace", func(_ *scheduler.Snapshot, _ *scheduler.Node, pod *scheduler.Pod) string { return pod.Namespace }}
	ByWorkload  = Grouping{"workload", func(_ *scheduler.Snapshot, _ *scheduler.Node, pod *scheduler.Pod) string {
		return string(pod.WorkloadOrSelf())
	}}
	byPool = Grouping{"pool", func(_ *scheduler.Snapshot, node *scheduler.Node, _ *scheduler.Pod) string {
		if ref, owned := api.Owner(node.Labels()); owned {
			return ref.String()
		}
		return ""
	}}
)

// ParseGrouping reads "namespace", "workload", "pool" or "label:KEY".
func ParseGrouping(text string) (Grouping, error) {
	for _, known := range []Grouping{ByNamespace, ByWorkload, byPool} {
		if text == known.name {
			return known, nil
		}
	}
	key, isLabel := strings.CutPrefix(text, "label:")
	if !isLabel || len(validation.IsQualifiedName(key)) > 0 {
		return Grouping{}, fmt.Errorf("%q is not one of namespace, workload, pool and label:KEY, as in label:team", text)
	}
	return Grouping{text, func(cluster *scheduler.Snapshot, node *scheduler.Node, pod *scheduler.Pod) string {
		return cmp.Or(pod.Labels[key], cluster.Namespaces[pod.Namespace][key], node.Labels()[key])
	}}, nil
}

// amounts are cores, GiB and GPUs.
type amounts [3]float64

// weights are OpenCost's default prices for each. Only their ratios count here.
var weights = amounts{0.031611, 0.004237, 0.95}

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{list.Cpu().AsApproximateFloat64(), list.Memory().AsApproximateFloat64() / (1 << 30)}
	for name, quantity := range list {
		if strings.HasSuffix(string(name), "/gpu") || name == "aws.amazon.com/neuron" {
			a[2] += quantity.AsApproximateFloat64()
		}
	}
	return a
}

func (r *Row) add(a amounts, price float64) {
	r.CPU, r.MemoryGiB, r.GPUs, r.PricePerHour = r.CPU+a[0], r.MemoryGiB+a[1], r.GPUs+a[2], r.PricePerHour+price
}

// Split makes the bill of some of a cluster's nodes.
func Split(cluster *scheduler.Snapshot, nodes []savings.Node, by Grouping) Bill {
	b, rows := Bill{By: by.name, Rows: []Row{}, Nodes: len(nodes)}, map[string]*Row{}
	apart := map[string]*Row{}
	rowIn := func(rows map[string]*Row, name string) *Row {
		rows[name] = cmp.Or(rows[name], &Row{Name: name})
		return rows[name]
	}
	requests := map[*scheduler.Shape]amounts{}
	for _, n := range nodes {
		if b.PricePerHour += n.Price; n.Price == 0 {
			b.Unpriced++
		}
		pods := slices.DeleteFunc(slices.Clone(n.Pods), (*scheduler.Pod).Finished)
		taken, room := make([]amounts, len(pods)), amountsOf(n.Allocatable())
		room[2] = max(room[2], float64(n.GPUDevices()))
		var used amounts
		for i, pod := range pods {
			if _, known := requests[pod.Shape]; !known {
				requests[pod.Shape] = amountsOf(pod.Requests())
			}
			taken[i] = requests[pod.Shape]
			taken[i][2] += cluster.ClaimedGPUs(pod)
			for r := range used {
				used[r] += taken[i][r]
			}
		}
		priceOf, left, owner := unitPrices(n.Price, room, used), n.Price, ""
		if by.name == byPool.name {
			owner = " " + cmp.Or(by.rowOf(cluster, n.Node, nil), unnamed)
		}
		daemons, idle := rowIn(apart, DaemonSets+owner), rowIn(apart, Idle+owner)
		for i, pod := range pods {
			row := daemons
			if !pod.IsDaemon() {
				row = rowIn(rows, cmp.Or(by.rowOf(cluster, n.Node, pod), unnamed))
			}
			// The DaemonSets of a planned node are one pod without a namespace.
			if pod.Namespace != "" {
				row.Pods++
			}
			row.add(taken[i], priceOf(taken[i]))
			left -= priceOf(taken[i])
		}
		idle.add(amounts{max(0, room[0]-used[0]), max(0, room[1]-used[1]), max(0, room[2]-used[2])}, max(0, left))
	}
	sorted := slices.SortedFunc(maps.Values(rows), func(a, b *Row) int {
		return cmp.Or(cmp.Compare(micros(b.PricePerHour), micros(a.PricePerHour)), cmp.Compare(a.Name, b.Name))
	})
	sorted = append(sorted, slices.SortedFunc(maps.Values(apart), func(a, b *Row) int { return cmp.Compare(a.Name, b.Name) })...)
	prices := make([]float64, 0, len(sorted))
	for _, row := range sorted {
		row.CPU, row.MemoryGiB, row.GPUs = micros(row.CPU), micros(row.MemoryGiB), micros(row.GPUs)
		b.Rows, prices = append(b.Rows, *row), append(prices, row.PricePerHour)
	}
	for i, price := range RoundTogether(prices, 1e6) {
		b.Rows[i].PricePerHour = price
	}
	b.PricePerHour = micros(b.PricePerHour)
	return b
}

// unitPrices returns what some amounts cost on a node. Where its pods request more than it has, they share its price.
func unitPrices(price float64, room, used amounts) func(amounts) float64 {
	var whole float64
	for r := range room {
		whole += weights[r] * room[r]
	}
	return func(a amounts) (sum float64) {
		for r := range a {
			if a[r] > 0 && whole > 0 {
				sum += price * weights[r] * room[r] / whole * a[r] / max(room[r], used[r])
			}
		}
		return sum
	}
}

func micros(value float64) float64 { return math.Round(value*1e6) / 1e6 }

// RoundTogether rounds each value to one of so many steps per unit, up or down, so that they add up to their rounded sum.
func RoundTogether(values []float64, steps float64) []float64 {
	rounded := make([]float64, len(values))
	var sum float64
	for i, value := range values {
		rounded[i] = (math.Round((sum+value)*steps) - math.Round(sum*steps)) / steps
		sum += value
	}
	return rounded
}
