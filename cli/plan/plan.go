// Package plan is "joiner plan", which shows what would be launched and removed.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/source"
)

const help = `Usage:
  joiner plan -f FILE|DIR|- [-f ...] [--base FILE|DIR] [flags]
  joiner plan --kubeconfig FILE [-f ...] [flags]

Shows the nodes that Joiner would launch and remove. With -f alone it needs no cluster. Of a cluster or a dump it also shows what Joiner would save. With a base, which is --base or else the cluster, it shows what the manifests change on the bill. It writes nothing.

Exit status: 0 all pods placed, 3 some not or a request unmet, 4 above --max-increase, 2 bad usage or input, 1 anything else.

Examples:
  joiner plan -f examples/nodepool.yaml -f examples/web.yaml
  joiner plan --live -o html > savings.html
  joiner plan --base old/ -f new/ -o markdown --max-increase 200
  joiner plan --live -f edited-pool.yaml --aws-region eu-west-1
`

var formats = map[string]func(report.Report, io.Writer) error{
	"table":    func(r report.Report, out io.Writer) error { return r.Table(out, cli.StyleOf(out)) },
	"json":     report.Report.JSON,
	"html":     report.Report.HTML,
	"markdown": report.Report.Markdown,
}

// command is the flags of one run.
type command struct {
	source.Flags
	format string
	// maxIncrease is in USD a month, and nil without the flag.
	maxIncrease *float64
}

func parse(args []string, out io.Writer) (*command, error) {
	c := &command{}
	groups := c.Groups()
	groups[0].Title = "Input and output"
	flags := groups[0].Flags
	flags.StringVarP(&c.format, "output", "o", "table", "`format` of the plan: table, json, html or markdown")
	flags.StringArrayVar(&c.Base, "base", nil, "`path` of the manifests as they were, pools included, or of a cluster's dump, to compare those of -f with; may be repeated")
	flags.Func("max-increase", "exit with 4 if the manifests add more than so many `USD` a month to the base", func(text string) error {
		amount, err := strconv.ParseFloat(text, 64)
		if c.maxIncrease = &amount; err != nil || !(amount >= 0) {
			return errors.New("must be a number of at least 0")
		}
		return nil
	})
	switch _, err := (cli.Command{Name: "joiner plan", Help: help, Groups: groups}).Parse(args, out); {
	case err != nil:
		return nil, err
	case c.Empty():
		return nil, cli.Usagef("-f is required, unless --kubeconfig or --live names a cluster; see joiner plan --help")
	case formats[c.format] == nil:
		return nil, cli.Usagef("-o: %q is not one of table, json, html, markdown", c.format)
	case len(c.Base) > 0 && c.NamesCluster():
		return nil, cli.Usagef("give --base or a cluster, not both: a cluster is the base itself")
	case slices.Contains(c.Base, "-") && slices.Contains(c.Paths(), "-"):
		return nil, cli.Usagef("only one of --base and -f can be standard input")
	case c.maxIncrease != nil && len(c.Base) == 0 && (!c.NamesCluster() || len(c.Paths()) == 0):
		return nil, cli.Usagef("--max-increase needs -f and something to compare it with: --base, --kubeconfig or --live")
	}
	return c, nil
}

// Run runs "joiner plan".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	c, err := parse(args, streams.Out)
	if err != nil {
		return err
	}
	return cli.Interruptible(ctx, func() error { return c.run(ctx, streams) })
}

func (c *command) run(ctx context.Context, streams cli.Streams) error {
	// Go starts collecting garbage at 4 MiB, so a small plan would do that five times. This block, which is never
	// touched and so takes no memory, puts the first collection off.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	src, err := c.Load(ctx, streams)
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
	if err := formats[c.format](result, streams.Out); err != nil {
		return fmt.Errorf("writing the plan: %w", err)
	}
	return cmp.Or(misconfigured, c.checkIncrease(result.Change), shortfall(result))
}

func (c *command) checkIncrease(change *report.Change) error {
	if c.maxIncrease == nil || math.Round(change.PerMonth()*100)/100 <= *c.maxIncrease {
		return nil
	}
	return fmt.Errorf("%w: %.2f USD a month, and --max-increase is %v", cli.ErrTooExpensive, change.PerMonth(), *c.maxIncrease)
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
