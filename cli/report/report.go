// Package report renders plans for people and for programs.
package report

import (
	"fmt"
	"strings"
	"time"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/scheduler"
)

// Report is a plan and what a reader needs beside it.
type Report struct {
	Plan *scheduler.Plan
	Took time.Duration
	// Purpose says, by name, what each new node is bought for.
	Purpose map[string]string
	Groups  []Group
	// Unchecked says, in sentences, what was left out or could not be checked.
	Unchecked []string
	// InputWarnings have been written to standard error too, so the table leaves them out.
	InputWarnings []string
	// Prices says where types and prices come from.
	Prices string
	// Cluster is nil unless there are nodes.
	Cluster *Cluster
	// Change is nil unless there is a base.
	Change *Change
}

// section is a table that text and HTML both show. Its first row is the heading.
type section struct {
	title string
	rows  [][]string
}

func sectionOf(title, subject, sentence string, findings []finding) section {
	s := section{title, [][]string{{subject, sentence}}}
	for _, f := range findings {
		s.rows = append(s.rows, []string{f.subject, f.sentence})
	}
	return s
}

// shortened keeps the first rows, and counts the rest in one more.
func (s section) shortened() section {
	const shown = 15
	if more := len(s.rows) - 1 - shown; more > 1 {
		last := make([]string, len(s.rows[0]))
		last[0] = fmt.Sprintf("and %d more", more)
		s.rows = append(s.rows[:shown+1:shown+1], last)
	}
	return s
}

// answers are the sections about the bill.
func (r Report) answers() (all []section) {
	if r.Cluster != nil && r.Cluster.Savings != nil {
		all = r.Cluster.Savings.sections()
	}
	if r.Change != nil {
		all = append(all, r.Change.section())
	}
	return all
}

// verdict says in a sentence what Joiner would save, or what the change costs. It may be "".
func (r Report) verdict() string {
	switch {
	case r.Cluster != nil && r.Cluster.Savings != nil:
		return r.Cluster.Savings.sentence()
	case r.Change == nil:
		return ""
	case len(r.Plan.Unschedulable) > 0:
		return "The price leaves out " + quantity.Count(len(r.Plan.Unschedulable), "pod") + " without a place. " + r.Change.sentence()
	}
	return r.Change.sentence()
}

// findings are the sections of sentences about groups, nodes that are due, pools and the input.
func (r Report) findings() []section {
	var due, warnings []finding
	if r.Cluster != nil {
		due = r.Cluster.due()
	}
	for _, warning := range r.Plan.Warnings {
		warnings = append(warnings, finding{warning.Pool.String(), warning.Message})
	}
	for _, warning := range r.InputWarnings {
		warnings = append(warnings, finding{"The input", warning})
	}
	return []section{
		sectionOf("Gangs and buffers", "Group", "Outcome", r.groupFindings()), sectionOf("Nodes that are due to go", "Nodes", "Why", due), sectionOf("Warnings", "About", "Warning", warnings),
	}
}

func (r Report) refusals() []finding {
	var refusals []finding
	for _, refusal := range r.Plan.Unschedulable {
		refusals = append(refusals, finding{podName(refusal.Pod), refusal.Reason()})
	}
	return grouped(refusals, 1)
}

// sections are those about nodes that are there.
func (r Report) sections() []section {
	placed := section{"Pending pods that go to existing nodes", [][]string{{"Existing node", "New pods"}}}
	for _, n := range existing(r.Plan) {
		placed.rows = append(placed.rows, []string{n.Name, fmt.Sprint(len(n.Pods))})
	}
	return []section{placed, disruptionSection(r.Plan)}
}

func (r Report) countPods() (onNew, onExisting int) {
	for _, n := range r.Plan.Nodes {
		onNew += len(n.Pods)
	}
	for _, n := range existing(r.Plan) {
		onExisting += len(n.Pods)
	}
	return onNew, onExisting
}

// Placed counts the pending pods that get a place.
func (r Report) Placed() int {
	onNew, onExisting := r.countPods()
	return onNew + onExisting
}

// totals says what becomes of the pending pods.
func (r Report) totals() []string {
	newPods, existingPods := r.countPods()
	if len(r.Plan.Nodes)+existingPods+len(r.Plan.Unschedulable)+len(r.Groups) == 0 && r.Cluster != nil {
		return []string{"No pod waits for a node."}
	}
	return []string{
		fmt.Sprintf("%s for %s: %s.", quantity.Count(len(r.Plan.Nodes), "new node"), quantity.Count(newPods, "pod"), text.Price(r.Plan.Price())) + parts(r.Plan.Parts()),
		fmt.Sprintf("%s on existing nodes, %d unschedulable. Planned in %s.",
			quantity.Count(existingPods, "pod"), len(r.Plan.Unschedulable), r.Took.Round(100*time.Microsecond)),
	}
}

// parts is a sentence that names the parts of a price, unless the machines are all of it.
func parts(price cloud.Price) string {
	if price = price.Rounded(); price == (cloud.Price{Machine: price.Machine}) {
		return ""
	}
	var named []string
	for _, part := range []struct {
		name  string
		value float64
	}{
		{"machines", price.Machine}, {"disks", price.Disks}, {"licences", price.Licence}, {"CPU credits", price.Credits},
		{"NodeOverlays", price.Overlay}, {"prepaid", price.Prepaid},
	} {
		if part.value != 0 {
			named = append(named, fmt.Sprintf("%s %.4f", part.name, part.value))
		}
	}
	return " Its parts: " + strings.Join(named, ", ") + "."
}

// notes are about the cluster and the prices.
func (r Report) notes() (lines []string) {
	later := 0
	for _, d := range r.Plan.Disruptions {
		later += len(d.Later)
	}
	if later > 0 {
		lines = append(lines, quantity.Count(later, "more node")+" would be removed as the budget allows.")
	}
	var spare []finding
	for _, node := range r.Plan.Nodes {
		if len(node.Pods) == 0 && r.Purpose[node.Name] != "" {
			spare = append(spare, finding{node.Name, r.Purpose[node.Name]})
		}
	}
	for _, group := range grouped(spare, 3) {
		lines = append(lines, fmt.Sprintf("Bought %s: %s.", group.sentence, group.subject))
	}
	if r.Cluster != nil {
		lines = append(lines, r.Cluster.summary()...)
	}
	lines = append(lines, r.Unchecked...)
	if r.Prices != "" {
		lines = append(lines, "Types and prices are from "+r.Prices+".")
	}
	return lines
}
