// Package cost is "joiner cost", which shares out the nodes' price.
package cost

import (
	"context"
	"fmt"
	"io"
	"strings"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/report/bill"
	"joiner.dev/joiner/cli/report/text"
	"joiner.dev/joiner/cli/source"
	"joiner.dev/joiner/cloud"
)

const help = `Usage:
  joiner cost [--by namespace|workload|pool|label:KEY] [flags]

Shares out what the nodes cost now among the pods that request them, with DaemonSets and idle room apart. The parts add up to the bill.

It reads the usual cluster and writes nothing. With -f alone it needs no cluster: it takes the nodes of a dump, or those that the manifests would get.

Examples:
  joiner cost
  joiner cost --by label:team -o csv > teams.csv
  joiner cost --by workload -f examples/nodepool.yaml -f examples/web.yaml
`

// document is the command's JSON.
type document struct {
	bill.Bill
	PrepaidPerHour float64 `json:"prepaidPerHour"`
	Prices         string  `json:"prices"`
}

var formats = map[string]func(document, io.Writer) error{
	"table": document.table,
	"csv":   document.CSV,
	"json":  func(d document, out io.Writer) error { return report.WriteJSON(out, d) },
}

// Run runs "joiner cost".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	// A dump has many namespaces.
	flags := source.Flags{OtherNamespaces: true, IgnoreDrift: true}
	var format, by string
	groups := flags.Groups()
	groups[0].Title = "Input and output"
	groups[0].Flags.StringVarP(&format, "output", "o", "table", "`format` of the bill: table, json or csv")
	groups[0].Flags.StringVar(&by, "by", "namespace", "the `rows`: namespace, workload, pool, or label:KEY for a label of the pod, its namespace or its node")
	if _, err := (cli.Command{Name: "joiner cost", Help: help, Groups: groups}).Parse(args, streams.Out); err != nil {
		return err
	}
	grouping, err := bill.ParseGrouping(by)
	if err != nil {
		return cli.Usagef("--by: %w", err)
	} else if formats[format] == nil {
		return cli.Usagef("-o: %q is not one of table, json, csv", format)
	}
	return cli.Interruptible(ctx, func() error {
		src, err := flags.Load(ctx, streams)
		if err != nil {
			return err
		}
		if flags.Namespace != "" && src.Live() && !src.Edited {
			streams.Warn([]string{"-n is only the namespace of manifests that name none, so the bill has every namespace"})
		}
		fleet := src.Fleet(src.Demand())
		if src.Edited || len(fleet.Nodes) == 0 && !src.Live() {
			preview := src.Preview()
			if fleet = src.Fleet(preview.Demand).With(preview.Plan); len(preview.Unschedulable) > 0 {
				streams.Warn([]string{quantity.Count(len(preview.Unschedulable), "pod") + " without a place, which joiner plan explains, left out"})
			}
		}
		cluster := fleet.Snapshot()
		return formats[format](document{bill.Split(cluster, fleet.Nodes, grouping), cloud.Round(cluster.Prepaid()), src.Prices}, streams.Out)
	})
}

func (d document) table(out io.Writer) error {
	style, cells := cli.StyleOf(out), d.Cells()
	for i, heading := range cells[0] {
		cells[0][i] = strings.ToUpper(heading)
	}
	notes := fmt.Sprintf("%s: %s.", quantity.Count(d.Nodes, "node"), text.Price(d.PricePerHour))
	if d.Unpriced > 0 {
		notes += fmt.Sprintf(" That leaves out %d whose price is not known.", d.Unpriced)
	}
	if d.PrepaidPerHour > 0 {
		notes += fmt.Sprintf(" Commitments cover %.4f USD/h of that.", d.PrepaidPerHour)
	}
	_, err := io.WriteString(out, style.Table(cells)+style.Paragraph(0, notes+" Types and prices are from "+d.Prices+"."))
	return err
}
