package report

import (
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/scheduler"
)

// Table writes the report as text.
func (r Report) Table(w io.Writer, style text.Style) error {
	var out strings.Builder
	rows := [][]string{{"NODE", "TYPE", "ZONE", "CAPACITY", "PODS", "CPU", "MEMORY", "USD/H"}}
	for _, n := range r.Plan.Nodes {
		rows = append(rows, []string{
			n.Name, n.InstanceType.Name, n.Offering.Zone, n.Offering.CapacityType, fmt.Sprint(len(n.Pods)),
			share(n, corev1.ResourceCPU), share(n, corev1.ResourceMemory), fmt.Sprintf("%.4f", n.Price.Total()),
		})
	}
	out.WriteString(style.Table(rows))
	table := func(s section) {
		for i, heading := range s.rows[0] {
			s.rows[0][i] = strings.ToUpper(heading)
		}
		out.WriteString(style.Table(s.rows))
	}
	for _, s := range r.sections() {
		table(s)
	}
	for _, s := range r.answers() {
		table(s.shortened())
	}
	if r.Cluster != nil {
		out.WriteString(list(style, text.Caution, "DUE TO GO", r.Cluster.due()))
	}
	out.WriteString(list(style, text.Strong, "GANGS AND BUFFERS", r.groupFindings()))
	out.WriteString(list(style, text.Bad, "UNSCHEDULABLE", r.refusals()))
	for _, warning := range r.Plan.Warnings {
		out.WriteString(style.Paragraph(0, fmt.Sprintf("Warning: %s: %s", warning.Pool, warning.Message)) + "\n")
	}
	for _, line := range append(r.totals(), r.notes()...) {
		out.WriteString(style.Paragraph(0, line))
	}
	if verdict := r.verdict(); verdict != "" {
		out.WriteString("\n" + style.Paragraph(0, verdict))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// finding is a sentence about an object.
type finding struct{ subject, sentence string }

// grouped gives each sentence once, under the first few objects that have it.
func grouped(all []finding, named int) (groups []finding) {
	subjects := map[string][]string{}
	for _, f := range all {
		if subjects[f.sentence] = append(subjects[f.sentence], f.subject); len(subjects[f.sentence]) == 1 {
			groups = append(groups, f)
		}
	}
	for i, group := range groups {
		groups[i].subject = text.List(subjects[group.sentence], named)
	}
	return groups
}

func list(style text.Style, tone text.Tone, heading string, findings []finding) string {
	if len(findings) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString(style.Paint(tone, heading) + "\n")
	for _, f := range findings {
		out.WriteString(style.Paragraph(0, f.subject) + style.Paragraph(2, f.sentence))
	}
	return out.String() + "\n"
}

func share(node *scheduler.PlannedNode, name corev1.ResourceName) string {
	used, room := node.Requests[name], node.InstanceType.Allocatable[name]
	if room.Sign() <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*used.AsApproximateFloat64()/room.AsApproximateFloat64())
}
