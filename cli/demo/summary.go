package demo

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// result is what was measured in one chapter.
type result struct {
	chapter string
	// nodes and bill, in USD per hour, are those at its end.
	nodes int
	bill  float64
	// fewestReady is nil for the first chapter, in which the services start.
	fewestReady map[string]int
}

func summarize(results []result) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AFTER\tNODES\tUSD/H\tFEWEST READY PODS")
	var down []string
	for _, r := range results {
		counts := []string{"-"}
		if r.fewestReady != nil {
			counts = nil
			for _, service := range services {
				counts = append(counts, fmt.Sprintf("%s %d", service, r.fewestReady[service]))
				if r.fewestReady[service] == 0 && !slices.Contains(down, service) {
					down = append(down, service)
				}
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%.4f\t%s\n", r.chapter, r.nodes, r.bill, strings.Join(counts, ", "))
	}
	table.Flush()
	before, after := results[0].bill, results[len(results)-1].bill
	fmt.Fprintf(&text, "\nThe bill went from %.4f to %.4f USD/h (%+.0f%%). ", before, after, 100*(after/before-1))
	if down != nil {
		return text.String() + "Without a Ready pod for a time: " + strings.Join(down, ", ") + "."
	}
	return text.String() + "No service was ever without a Ready pod."
}
