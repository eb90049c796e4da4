package cli

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/catalog"
)

const catalogUsage = `Usage: joiner catalog [flags] > catalog.json

Writes an AWS account's instance types and prices, for joiner plan --catalog. It covers the zones
where the account has a subnet, only reads, and needs no cluster.

`

// Catalog runs "joiner catalog" with the arguments that follow those words.
func Catalog(ctx context.Context, args []string, streams Streams) error {
	var config aws.Config
	all, flags := flag.NewFlagSet("", flag.ContinueOnError), flag.NewFlagSet("joiner catalog", flag.ContinueOnError)
	config.AddFlags(all)
	for _, name := range []string{"aws-region", "aws-endpoint", "aws-request-timeout", "aws-retries", "isolated-vpc", "vm-memory-overhead-percent", "reserved-enis"} {
		flags.Var(all.Lookup(name).Value, name, all.Lookup(name).Usage)
	}
	if err := Parse(flags, catalogUsage, args, streams.Out); errors.Is(err, flag.ErrHelp) {
		return nil
	} else if err != nil {
		return err
	}
	reader, err := aws.NewCatalogReader(config, clock.RealClock{}, slog.New(slog.NewTextHandler(streams.Err, nil)))
	if err != nil {
		return UsageError{err}
	}
	offered, err := reader.Read(ctx)
	if err != nil {
		return err
	}
	file := catalog.Describe(offered.Types)
	if _, err := catalog.New(file); err != nil {
		return fmt.Errorf("what AWS lists makes no valid catalog: %w", err)
	}
	if offered.Estimated {
		fmt.Fprintln(streams.Err, "warning: the on-demand prices are estimates")
	}
	encoder := json.NewEncoder(streams.Out)
	encoder.SetIndent("", " ")
	return encoder.Encode(file)
}
