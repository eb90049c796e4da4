// Package status serves a read-only page that shows what the controller sees and does.
package status

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli/report/page"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/serve"
)

// DefaultPort is away from the ports that metrics and probes tend to be given.
const DefaultPort = 8470

// keptPrices bounds the history. Only a change of the price takes a place in it.
const keptPrices = 2000

// Config is what the page shows, and to whom.
type Config struct {
	// Subtitle says what kind of process this is.
	Subtitle string
	// SpotPricesAssumed has the page say so while it shows a spot node.
	SpotPricesAssumed bool
	// Acting returns the controller, or nil while another process leads.
	Acting func() *controller.Controller
	// Hosts are the names under which the page answers, beside localhost and IP addresses.
	Hosts []string
	// Interval is how often the price is noted.
	Interval time.Duration
	Clock    clock.WithTicker
}

// Page is the status page.
type Page struct {
	Config

	mutex  sync.Mutex
	prices []page.Price
}

// New returns a page. It has no history of the price until it runs.
func New(config Config) *Page { return &Page{Config: config} }

// Run notes the price until ctx ends.
func (p *Page) Run(ctx context.Context) error {
	ticker := p.Clock.NewTicker(p.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C():
			if acting := p.Acting(); acting != nil && acting.Ready() {
				p.notePrice(acting.Status())
			}
		}
	}
}

// notePrice returns the history up to this moment.
func (p *Page) notePrice(status controller.Status) []page.Price {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	now := page.Price{At: p.Clock.Now(), PerHour: status.Price()}
	if len(p.prices) == 0 || p.prices[len(p.prices)-1].PerHour != now.PerHour {
		p.prices = append(p.prices[max(0, len(p.prices)+1-keptPrices):], now)
	}
	return append(slices.Clone(p.prices), now)
}

// Handler serves the page at /.
func (p *Page) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		_ = p.current().Write(w) // The reader has gone.
	})
	return serve.OnlyAs(p.Hosts, mux)
}

func (p *Page) current() page.Page {
	shown := page.Page{Title: "Joiner", Live: true}
	switch acting := p.Acting(); {
	case acting == nil:
		shown.Subtitle = "This replica stands by. The one that holds the lease shows the cluster."
	case !acting.Ready():
		shown.Subtitle = "Joiner is still reading the cluster."
	default:
		status := acting.Status()
		shown.Subtitle, shown.Prices = p.Subtitle, p.notePrice(status)
		shown.Tables = []page.Table{blocked(status), journal(status)}
		for _, node := range status.Nodes {
			shown.Nodes = append(shown.Nodes, page.Existing(node.Node, node.Price))
			if p.SpotPricesAssumed && node.Node.Labels()[api.LabelCapacityType] == api.Spot {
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

func journal(status controller.Status) page.Table {
	table := page.Table{Title: "Recent decisions", Heading: []string{"UTC", "Object", "Kind", "What"}}
	for _, entry := range slices.Backward(status.Journal) {
		cells := []string{entry.Time.UTC().Format("Jan\u00a02\u00a015:04:05"), entry.Subject, entry.Reason, entry.Message}
		table.Rows = append(table.Rows, page.Row{Cells: cells, Warning: entry.Warning})
	}
	return table
}
