package report

import (
	"fmt"
	"io"
	"time"

	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/scheduler/report/page"
)

// HTML writes a plan that took the given time to make as a page.
func HTML(w io.Writer, plan *scheduler.Plan, took time.Duration) error {
	shown := page.Page{Title: "Joiner plan", Subtitle: fmt.Sprintf("The nodes that would be launched. Planned in %s.", took.Round(100*time.Microsecond))}
	for _, node := range plan.Nodes {
		shown.Nodes = append(shown.Nodes, page.Planned(node))
	}
	for _, r := range plan.Unschedulable {
		shown.Waiting = append(shown.Waiting, page.Waiting{Pod: r.Pod, Code: r.Code, Reason: r.Reason()})
	}
	return shown.Write(w)
}
