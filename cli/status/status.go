// Package status serves a read-only page that shows what the controller sees and does.
package status

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/report/page"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/serve"
)

// DefaultPort is away from the ports that metrics and probes tend to be given.
const DefaultPort = 8470

// Page is the status page: what it shows, and to whom.
type Page struct {
	// Subtitle says what kind of process this is.
	Subtitle string
	// SpotPricesAssumed has the page say so while it shows a spot node.
	SpotPricesAssumed bool
	// Acting returns the controller, or nil while another process leads.
	Acting func() *controller.Controller
	// Hosts are the names under which the page answers, beside localhost and IP addresses.
	Hosts []string
	Clock clock.PassiveClock
}

// Handler serves the page at /, and its JSON at /status.json.
func (p Page) Handler() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern, contentType string, write func(io.Writer) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("X-Frame-Options", "DENY")
			_ = write(w) // The reader has gone.
		})
	}
	route("GET /{$}", "text/html; charset=utf-8", func(w io.Writer) error { return p.current().Write(w) })
	route("GET /status.json", "application/json", func(w io.Writer) error {
		if acting := p.Acting(); acting != nil && acting.Ready() {
			return report.WriteJSON(w, newDocument(acting.Status(), true))
		}
		return report.WriteJSON(w, newDocument(controller.Status{}, false))
	})
	return serve.OnlyAs(p.Hosts, mux)
}

func (p Page) current() page.Page {
	shown := page.Page{Title: "Joiner", Live: true}
	switch acting := p.Acting(); {
	case acting == nil:
		shown.Subtitle = "This replica stands by. The one that holds the lease shows the cluster."
	case !acting.Ready():
		shown.Subtitle = "Joiner is still reading the cluster."
	default:
		status := acting.Status()
		shown.Subtitle, shown.Prices = p.Subtitle, slices.Concat(status.History.Prices, []api.PricePoint{{At: p.Clock.Now(), PerHour: status.Price()}})
		shown.Tables = []page.Table{blocked(status), history(status)}
		if len(status.Nodes) > 0 {
			shown.Tables = append(shown.Tables, page.NewTable("Cost by namespace", costs(status).Cells()))
		}
		for _, node := range status.Nodes {
			shown.Nodes = append(shown.Nodes, page.Existing(node.Node, node.Price))
			if p.SpotPricesAssumed && node.CapacityType() == api.Spot {
				shown.Subtitle = p.Subtitle + " Spot prices are assumed, not read from AWS."
			}
		}
		shown.Waiting = status.Waiting
	}
	return shown
}

func blocked(status controller.Status) page.Table {
	table := page.Table{Title: "Nodes that are due to go and cannot yet", Heading: []string{"Node", "Cause", "Kept because"}}
	for _, b := range status.Blocked {
		table.Rows = append(table.Rows, page.Row{Cells: []string{b.Node.Name, string(b.Cause), b.Why}, Warning: !b.Waiting})
	}
	return table
}

func history(status controller.Status) page.Table {
	table := page.Table{Title: "Recent decisions", Heading: []string{"UTC", "Object", "Kind", "What"}}
	for _, entry := range slices.Backward(status.History.Entries) {
		if entry.Earlier > 0 {
			entry.Message += fmt.Sprintf(" (and %d more of this kind since %s)", entry.Earlier, entry.Since.UTC().Format(time.TimeOnly))
		}
		cells := []string{entry.Time.UTC().Format("Jan\u00a02\u00a015:04:05"), entry.Subject, entry.Reason, entry.Message}
		table.Rows = append(table.Rows, page.Row{Cells: cells, Warning: entry.Warning})
	}
	return table
}
