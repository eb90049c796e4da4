// Package plan is "joiner plan", which shows what would be launched and removed.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/source"
)

const help = `Usage:
  joiner plan -f FILE|DIR|- [-f ...] [flags]
  joiner plan --kubeconfig FILE [-f ...] [flags]

Shows the nodes that Joiner would launch and remove. With -f alone it needs no cluster. Of a cluster it also shows what the manifests would replace, and what the cluster would cost if repacked. It writes nothing.

Exit status: 0 all pods placed, 3 some not or a request unmet, 2 bad usage or input, 1 anything else.

Examples:
  joiner plan -f examples/nodepool.yaml -f examples/web.yaml
  joiner plan -f examples -o html > plan.html
  joiner plan --live -f edited-pool.yaml --aws-region eu-west-1
`

var formats = map[string]func(report.Report, io.Writer) error{
	"table": func(r report.Report, out io.Writer) error { return r.Table(out, cli.StyleOf(out)) },
	"json":  report.Report.JSON,
	"html":  report.Report.HTML,
}

// Run runs "joiner plan".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	var flags source.Flags
	var format string
	groups := flags.Groups()
	groups[0].Flags.StringVarP(&format, "output", "o", "table", "`format` of the plan: table, json or html")
	groups[0].Title = "Input and output"
	switch _, err := (cli.Command{Name: "joiner plan", Help: help, Groups: groups}).Parse(args, streams.Out); {
	case err != nil:
		return err
	case flags.Empty():
		return cli.Usagef("-f is required, unless --kubeconfig or --live names a cluster; see joiner plan --help")
	case formats[format] == nil:
		return cli.Usagef("-o: %q is not one of table, json, html", format)
	}
	return cli.Interruptible(ctx, func() error {
		// Go starts collecting garbage at 4 MiB, so a small plan would do that five times. This block, which is never
		// touched and so takes no memory, puts the first collection off.
		defer runtime.KeepAlive(make([]byte, 32<<20))
		src, err := flags.Load(ctx, streams)
		if err != nil {
			return err
		}
		done := streams.Progress("Planning")
		preview := src.Preview()
		took := time.Since(src.Read)
		// A cluster's other pools still have a plan, which may be what the user came for.
		misconfigured := src.CheckPools(preview.Demand.Pools)
		if misconfigured != nil && !src.Live() {
			done()
			return misconfigured
		}
		result := describe(src, preview)
		result.Took = took
		done()
		if err := formats[format](result, streams.Out); err != nil {
			return fmt.Errorf("writing the plan: %w", err)
		}
		return cmp.Or(misconfigured, shortfall(result))
	})
}

// shortfall returns an error if a pod or a request is left without a place.
func shortfall(result report.Report) error {
	if left := len(result.Plan.Unschedulable); left > 0 {
		return fmt.Errorf("%w: %d of %d", cli.ErrUnschedulable, left, left+result.Placed())
	}
	for _, group := range result.Groups {
		if group.Kind == api.KindProvisioningRequest && !group.Met {
			return fmt.Errorf("%w: the ProvisioningRequest %s cannot be met whole", cli.ErrUnschedulable, group.Name)
		}
	}
	return nil
}
