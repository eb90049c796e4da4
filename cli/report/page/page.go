// Package page draws nodes and their pods as one HTML page that loads nothing else.
package page

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/scheduler"
)

// Page is a plan, or a cluster at one moment.
type Page struct {
	// Verdict is the answer that the reader came for, if any.
	Title, Verdict, Subtitle string
	// Live makes the page fetch itself again and again.
	Live bool
	// After, unless nil, is drawn beside Nodes as what they would become.
	Nodes, After []Node
	Waiting      []scheduler.Refusal
	Prices       []api.PricePoint
	// Answers stand before the nodes, and Tables after them.
	Answers, Tables []Table
}

// Table is a section of its own. One without rows is left out.
type Table struct {
	Title   string
	Heading []string
	Rows    []Row
}

// NewTable makes a table of a heading and further rows.
func NewTable(title string, cells [][]string) Table {
	table := Table{Title: title, Heading: cells[0]}
	for _, row := range cells[1:] {
		table.Rows = append(table.Rows, Row{Cells: row})
	}
	return table
}

// Numeric reports whether the table ends in a column of figures, and not of sentences.
func (t Table) Numeric() bool {
	last := t.Rows[0].Cells[len(t.Rows[0].Cells)-1]
	return strings.Trim(last, "+-.%0123456789") == ""
}

// Row is one line of a Table.
type Row struct {
	Cells   []string
	Warning bool
}

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	styles string
	//go:embed page.js
	script string

	layout = template.Must(template.New("page").Parse(markup))
	policy = fmt.Sprintf("default-src 'none'; connect-src 'self'; img-src data:; style-src %s; script-src %s", digest(styles), digest(script))
)

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// view is what the template shows.
type view struct {
	Page
	Policy   string
	Styles   template.CSS
	Script   template.JS
	Figures  []figure
	Chart    *chart
	Unplaced Table
	Legend   []legendEntry
	Fleets   []fleet
}

// fleet is some nodes by zone. It has a title if it stands beside another.
type fleet struct {
	Title string
	Zones []zone
}

func (p Page) fleets(colours *palette) []fleet {
	if p.After == nil {
		return []fleet{{Zones: zones(p.Nodes, colours)}}
	}
	titled := func(title string, nodes []Node) fleet {
		var all totals
		for _, node := range nodes {
			all.add(node)
		}
		return fleet{fmt.Sprintf("%s: %s, %.0f USD a month", title, quantity.Count(len(nodes), "node"), all.price*text.HoursPerMonth), zones(nodes, colours)}
	}
	return []fleet{titled("Today", p.Nodes), titled("With Joiner", p.After)}
}

type figure struct {
	Name, Value, Detail string
	Warning             bool
}

// Write writes the page.
func (p Page) Write(w io.Writer) error {
	colours := newPalette(p.Nodes)
	v := view{
		Page: p, Policy: policy, Styles: template.CSS(styles), Script: template.JS(script), Figures: p.figures(),
		Chart: newChart(p.Prices), Unplaced: unplaced(p.Waiting), Legend: colours.legend, Fleets: p.fleets(colours),
	}
	buffered := bufio.NewWriter(w)
	if err := layout.Execute(buffered, v); err != nil {
		return err
	}
	return buffered.Flush()
}

func (p Page) figures() []figure {
	var all totals
	for _, node := range p.Nodes {
		all.add(node)
	}
	return []figure{
		{Name: "Nodes", Value: fmt.Sprint(len(p.Nodes)), Detail: "for " + quantity.Count(all.pods, "pod")},
		{Name: "USD per hour", Value: fmt.Sprintf("%.3f", all.price), Detail: fmt.Sprintf("about %.0f USD a month", all.price*text.HoursPerMonth)},
		{Name: "CPU requested", Value: percent(all.used.cpu, all.room.cpu), Detail: fmt.Sprintf("%.1f of %.1f cores", all.used.cpu, all.room.cpu)},
		{Name: "Memory requested", Value: percent(all.used.memory, all.room.memory), Detail: fmt.Sprintf("%.1f of %.1f GiB", all.used.memory, all.room.memory)},
		{Name: "Waste", Value: percent(all.waste, all.price), Detail: fmt.Sprintf("%.3f USD/h idle", all.waste)},
		{Name: "Without a place", Value: fmt.Sprint(len(p.Waiting)), Detail: "pending pods", Warning: len(p.Waiting) > 0},
	}
}

// unplaced gives each reason once, the most frequent first.
func unplaced(waiting []scheduler.Refusal) Table {
	type cause struct {
		code   scheduler.Code
		reason string
	}
	var causes []cause
	pods := map[cause][]string{}
	for _, w := range waiting {
		c := cause{w.Code, w.Reason()}
		if pods[c] = append(pods[c], w.Pod.Namespace+"/"+w.Pod.Name); len(pods[c]) == 1 {
			causes = append(causes, c)
		}
	}
	slices.SortFunc(causes, func(a, b cause) int { return cmp.Or(len(pods[b])-len(pods[a]), cmp.Compare(a.reason, b.reason)) })
	table := Table{Title: "Pods without a place", Heading: []string{"Pods", "Kind", "Reason"}}
	for _, c := range causes {
		slices.Sort(pods[c])
		table.Rows = append(table.Rows, Row{Cells: []string{text.List(pods[c], 3), string(c.code), c.reason}, Warning: true})
	}
	return table
}

func percent(part, whole float64) string {
	if whole <= 0 {
		return "–"
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}
