package report

import (
	"io"
	"strings"

	"joiner.dev/joiner/cli/report/page"
)

// HTML writes the report as a page. It draws the new nodes, and with them those that are there.
func (r Report) HTML(w io.Writer) error {
	drawn := "The nodes that would be launched. "
	if r.Cluster != nil {
		drawn = "The cluster's nodes, and those that would be launched. "
	}
	shown := page.Page{Title: "Joiner plan", Subtitle: drawn + strings.Join(r.notes(), " ")}
	for _, node := range r.Plan.Nodes {
		shown.Nodes = append(shown.Nodes, page.Planned(node, r.Cluster != nil))
	}
	shown.Waiting = r.Plan.Unschedulable
	due := section{"Nodes that are due to go", [][]string{{"Nodes", "Why"}}}
	if r.Cluster != nil {
		for _, n := range r.Cluster.Nodes {
			shown.Nodes = append(shown.Nodes, page.Existing(n.Node, n.Price))
		}
		for _, f := range r.Cluster.due() {
			due.rows = append(due.rows, []string{f.subject, f.sentence})
		}
	}
	warnings := section{"Warnings", [][]string{{"About", "Warning"}}}
	for _, warning := range r.Plan.Warnings {
		warnings.rows = append(warnings.rows, []string{warning.Pool.String(), warning.Message})
	}
	for _, warning := range r.InputWarnings {
		warnings.rows = append(warnings.rows, []string{"The input", warning})
	}
	groups := section{"Gangs and buffers", [][]string{{"Group", "Outcome"}}}
	for _, f := range r.groupFindings() {
		groups.rows = append(groups.rows, []string{f.subject, f.sentence})
	}
	for _, s := range append(r.sections(), groups, due, warnings) {
		table := page.Table{Title: s.title, Heading: s.rows[0]}
		for _, cells := range s.rows[1:] {
			table.Rows = append(table.Rows, page.Row{Cells: cells})
		}
		shown.Tables = append(shown.Tables, table)
	}
	return shown.Write(w)
}
