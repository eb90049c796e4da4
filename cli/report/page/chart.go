package page

import (
	"fmt"
	"strings"
	"time"

	"joiner.dev/joiner/api"
)

// The measures of the chart. page.html has them too.
const chartWidth, chartHeight = 1000, 100

// chart is the price over time, as steps.
type chart struct{ Line, Area, Top, From, To string }

// newChart returns nil until the prices span some time.
func newChart(prices []api.PricePoint) *chart {
	if len(prices) < 2 || !prices[len(prices)-1].At.After(prices[0].At) {
		return nil
	}
	from, to, top := prices[0].At, prices[len(prices)-1].At, 0.0
	for _, price := range prices {
		top = max(top, price.PerHour)
	}
	y := func(price api.PricePoint) float64 { return chartHeight * (1 - price.PerHour/max(top, 1e-9)) }
	var line strings.Builder
	fmt.Fprintf(&line, "M0 %.1f", y(prices[0]))
	for _, price := range prices[1:] {
		fmt.Fprintf(&line, "H%.1fV%.1f", chartWidth*price.At.Sub(from).Seconds()/to.Sub(from).Seconds(), y(price))
	}
	const stamp = time.DateTime + " MST"
	return &chart{
		Line: line.String(), Area: fmt.Sprintf("%sV%dH0z", &line, chartHeight), Top: fmt.Sprintf("%.3f", top),
		From: from.UTC().Format(stamp), To: to.UTC().Format(stamp),
	}
}
