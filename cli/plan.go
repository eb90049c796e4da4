package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"joiner.dev/joiner/cli/manifest"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/scheduler"
	"joiner.dev/joiner/scheduler/report"
)

const planUsage = `Usage: joiner plan -f FILE|DIR|- [-f ...] [flags]

Shows the nodes that Joiner would launch for the pods in some manifests. It needs no cluster.
Exit status: 0 all pods placed, 3 some not, 2 bad usage or input, 1 anything else.

`

var formats = map[string]func(io.Writer, *scheduler.Plan, time.Duration) error{"table": report.Table, "json": report.JSON, "html": report.HTML}

// maxWarnings keeps a dump of a large cluster from burying the plan.
const maxWarnings = 20

type planCommand struct {
	paths           []string
	catalog, format string
	options         *scheduler.Options
}

// Plan runs "joiner plan" with the arguments that follow those words.
func Plan(ctx context.Context, args []string, streams Streams) error {
	command, err := parsePlan(args, streams.Out)
	if errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	// Neither a read of standard input nor the planner can be cancelled, so an interrupt leaves them behind.
	done := make(chan error, 1)
	go func() { done <- command.run(streams) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func parsePlan(args []string, out io.Writer) (*planCommand, error) {
	flags := flag.NewFlagSet("joiner plan", flag.ContinueOnError)
	c := &planCommand{options: PlannerFlags(flags)}
	names := strings.Join(slices.Sorted(maps.Keys(formats)), ", ")
	addPath := func(path string) error {
		c.paths = append(c.paths, path)
		return nil
	}
	flags.Func("filename", "`path` of a manifest or a directory of them, or - for standard input; may be repeated", addPath)
	flags.StringVar(&c.catalog, "catalog", "", "`file` of instance types and prices, instead of the built-in ones")
	flags.StringVar(&c.format, "output", "table", "output `format`: "+names)
	switch _, err := (Command{Name: "joiner plan", Help: planUsage, Groups: []Group{{"Flags", flags}}}).Parse(args, out); {
	case err != nil:
		return nil, err
	case len(c.paths) == 0:
		return nil, Usagef("-f is required; see joiner plan --help")
	case formats[c.format] == nil:
		return nil, Usagef("-o: %q is not one of %s", c.format, names)
	}
	return c, nil
}

// LoadCatalog reads the value of a --catalog flag. An empty one gives the built-in catalog.
func LoadCatalog(path string) (*catalog.Catalog, error) {
	if path == "" {
		return catalog.Builtin(), nil
	}
	loaded, err := catalog.Load(path)
	if err != nil {
		return nil, UsageError{err}
	}
	return loaded, nil
}

func (c *planCommand) run(streams Streams) error {
	offered, err := LoadCatalog(c.catalog)
	if err != nil {
		return err
	}
	input, err := manifest.Read(c.paths, streams.In)
	if err != nil {
		return UsageError{err}
	}
	began := time.Now()
	snapshot := input.Snapshot(offered)
	warnings := input.Warnings
	plan := scheduler.Solve(snapshot, *c.options)
	took := time.Since(began)
	if len(snapshot.Nodes) > 0 {
		plan.Disruptions = Disruptions(Situation(snapshot, *c.options, time.Now()))
	}

	if more := len(warnings) - maxWarnings; more > 0 {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("and %d more", more))
	}
	for _, warning := range warnings {
		fmt.Fprintln(streams.Err, "Warning:", warning)
	}
	if err := formats[c.format](streams.Out, plan, took); err != nil {
		return fmt.Errorf("writing the plan: %w", err)
	}
	if left := len(plan.Unschedulable); left > 0 {
		return fmt.Errorf("%w: %d of %d", ErrUnschedulable, left, len(snapshot.Pending))
	}
	return nil
}
