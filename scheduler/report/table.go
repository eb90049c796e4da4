package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/scheduler"
)

const hoursPerMonth = 730

// Table writes a plan that took the given time to make as text for a terminal.
func Table(w io.Writer, plan *scheduler.Plan, took time.Duration) error {
	var text strings.Builder
	newPods, existingPods := 0, 0
	rows := []string{"NODE\tTYPE\tZONE\tCAPACITY\tPODS\tCPU\tMEMORY\tUSD/H"}
	for _, n := range plan.Nodes {
		newPods += len(n.Pods)
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s\t%s\t%.4f", n.Name, n.InstanceType.Name, n.Offering.Zone,
			n.Offering.CapacityType, len(n.Pods), share(n, corev1.ResourceCPU), share(n, corev1.ResourceMemory), n.Offering.Price))
	}
	text.WriteString(section(rows))

	rows = []string{"EXISTING NODE\tNEW PODS"}
	for _, n := range existing(plan) {
		existingPods += len(n.Pods)
		rows = append(rows, fmt.Sprintf("%s\t%d", n.Name, len(n.Pods)))
	}
	text.WriteString(section(rows))
	text.WriteString(disruptionTable(plan))
	text.WriteString(refusals(plan.Unschedulable))
	for _, warning := range plan.Warnings {
		fmt.Fprintf(&text, "Warning: %s: %s\n\n", warning.Provisioner, warning.Message)
	}

	fmt.Fprintf(&text, "%s for %s: %.4f USD/h, about %.0f USD a month.\n",
		count(len(plan.Nodes), "new node"), count(newPods, "pod"), plan.Price(), plan.Price()*hoursPerMonth)
	fmt.Fprintf(&text, "%s on existing nodes, %d unschedulable. Planned in %s.\n",
		count(existingPods, "pod"), len(plan.Unschedulable), took.Round(100*time.Microsecond))
	_, err := io.WriteString(w, text.String())
	return err
}

// section aligns a heading and its rows. Without rows it is empty.
func section(rows []string) string {
	if len(rows) == 1 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	// Writes to a strings.Builder do not fail.
	_, _ = io.WriteString(table, strings.Join(rows, "\n")+"\n")
	_ = table.Flush()
	return text.String() + "\n"
}

// refusals gives each reason once, under the first pod that has it.
func refusals(all []scheduler.Refusal) string {
	if len(all) == 0 {
		return ""
	}
	pods := map[string]int{}
	var firsts []scheduler.Refusal
	for _, r := range all {
		if pods[r.Reason()]++; pods[r.Reason()] == 1 {
			firsts = append(firsts, r)
		}
	}
	var text strings.Builder
	text.WriteString("UNSCHEDULABLE\n")
	for _, r := range firsts {
		text.WriteString(podName(r.Pod))
		if more := pods[r.Reason()] - 1; more > 0 {
			fmt.Fprintf(&text, " and %d more", more)
		}
		fmt.Fprintf(&text, "\n  %s\n", r.Reason())
	}
	return text.String() + "\n"
}

func share(node *scheduler.PlannedNode, name corev1.ResourceName) string {
	used, room := node.Requests[name], node.InstanceType.Allocatable[name]
	if room.Sign() <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*used.AsApproximateFloat64()/room.AsApproximateFloat64())
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
