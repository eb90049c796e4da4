package report

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"joiner.dev/joiner/cli/report/text"
)

// markup matches what Markdown, or a site that shows it, would take for more than text: a mention and a link too.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&#@!$]|://|www\\.")

func escaped(plain string) string {
	return markup.ReplaceAllStringFunc(text.Clean(plain), func(mark string) string {
		switch mark {
		case "@", "#":
			return mark + "&#8203;"
		case "://", "www.":
			return mark[:1] + "&#8203;" + mark[1:]
		}
		return `\` + mark
	})
}

// Markdown writes the report as a review comment: the answer first, and no table longer than a screen.
func (r Report) Markdown(w io.Writer) error {
	if r.Change != nil && r.Cluster != nil {
		// A review is about the change, and not about what could be saved without it.
		r.Cluster = new(*r.Cluster)
		r.Cluster.Savings = nil
	}
	lines, nodes := slices.Concat(r.totals()[:1], r.notes()), r.newNodes()
	if r.Change != nil {
		// Without a cluster every node of the plan is new, whether the base had it or not.
		lines, nodes = r.notes(), r.Change.nodeSection()
	}
	if verdict := r.verdict(); verdict != "" {
		lines = append([]string{verdict}, lines...)
	}
	var out strings.Builder
	out.WriteString("**" + escaped(lines[0]) + "**\n")
	for _, s := range slices.Concat([]section{r.unschedulable()}, r.answers(), []section{nodes}, r.sections(), r.findings()) {
		if len(s.rows) < 2 {
			continue
		}
		out.WriteString("\n#### " + s.title + "\n\n")
		for i, row := range s.shortened().rows {
			for _, cell := range row {
				out.WriteString("| " + escaped(cell) + " ")
			}
			if out.WriteString("|\n"); i == 0 {
				out.WriteString(strings.Repeat("|---", len(row)) + "|\n")
			}
		}
	}
	out.WriteString("\n" + escaped(strings.Join(lines[1:], " ")) + "\n")
	_, err := io.WriteString(w, out.String())
	return err
}

// newNodes counts the nodes to launch by kind.
func (r Report) newNodes() section {
	s := section{"New nodes", [][]string{{"Type", "Capacity", "Nodes", "USD a month"}}}
	type kind struct{ instanceType, capacityType string }
	var kinds []kind
	counts, prices := map[kind]int{}, map[kind]float64{}
	for _, n := range r.Plan.Nodes {
		k := kind{n.InstanceType.Name, n.Offering.CapacityType}
		if counts[k], prices[k] = counts[k]+1, prices[k]+n.Price.Total(); counts[k] == 1 {
			kinds = append(kinds, k)
		}
	}
	for _, k := range kinds {
		s.rows = append(s.rows, []string{k.instanceType, k.capacityType, strconv.Itoa(counts[k]), monthly(prices[k])})
	}
	return s
}

func (r Report) unschedulable() section {
	return sectionOf("Pods without a place, which the price leaves out", "Pods", "Reason", r.refusals())
}
