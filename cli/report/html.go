package report

import (
	"io"
	"strings"

	"joiner.dev/joiner/cli/report/page"
	"joiner.dev/joiner/lifecycle/savings"
)

// HTML writes the report as a page. It draws the new nodes, and with them those that are there. Where Joiner would save
// something, the fleet that it would leave stands beside those.
func (r Report) HTML(w io.Writer) error {
	drawn := "The nodes that would be launched. "
	if r.Cluster != nil {
		drawn = "The cluster's nodes, and those that would be launched. "
	}
	shown := page.Page{Title: "Joiner plan", Verdict: r.verdict(), Subtitle: drawn + strings.Join(r.notes(), " "), Waiting: r.Plan.Unschedulable}
	for _, node := range r.Plan.Nodes {
		shown.Nodes = append(shown.Nodes, page.Planned(node, r.Cluster != nil))
	}
	if r.Cluster != nil {
		for _, n := range r.Cluster.Nodes {
			shown.Nodes = append(shown.Nodes, page.Existing(n.Node, n.Price))
		}
		if s := r.Cluster.Savings; s != nil && s.AfterPerHour < s.BeforePerHour {
			shown.Nodes, shown.After = drawFleet(s.before), drawFleet(s.after)
		}
	}
	shown.Answers, shown.Tables = tablesOf(r.answers()), tablesOf(append(r.sections(), r.findings()...))
	return shown.Write(w)
}

func drawFleet(fleet []savings.Node) (nodes []page.Node) {
	for _, n := range fleet {
		nodes = append(nodes, page.Existing(n.Node, n.Price))
	}
	return nodes
}

func tablesOf(sections []section) (tables []page.Table) {
	for _, s := range sections {
		tables = append(tables, page.NewTable(s.title, s.rows))
	}
	return tables
}
