// Package account is "joiner catalog", which writes down what an AWS account can launch.
package account

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/catalog"
)

const help = `Usage: joiner catalog [flags] > catalog.json

Writes an AWS account's instance types and prices, for joiner plan --catalog. It covers the zones where the account has a subnet, only reads, and needs no cluster.
`

// Run runs "joiner catalog".
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	var config aws.Config
	flags := cli.NewGroup("AWS", config.AddFlags).Only(
		"aws-region", "aws-endpoint", "aws-request-timeout", "aws-retries", "isolated-vpc", "vm-memory-overhead-percent", "reserved-enis",
		"aws-commitment-share")
	if _, err := (cli.Command{Name: "joiner catalog", Help: help, Groups: []cli.Group{flags}}).Parse(args, streams.Out); err != nil {
		return err
	}
	reader, err := aws.NewCatalogReader(config, clock.RealClock{}, slog.New(slog.NewTextHandler(streams.Err, nil)))
	if err != nil {
		return cli.UsageError{Err: err}
	}
	done := streams.Progress("Asking AWS")
	offered, err := reader.Read(ctx)
	done()
	if err != nil {
		return err
	}
	file := catalog.Describe(offered.InstanceTypes(nil))
	file.SpotPricesAssumed, file.Commitments = offered.Guesses.Spot, offered.Commitments.Covering(file)
	if _, err := catalog.New(file); err != nil {
		return fmt.Errorf("what AWS lists makes no valid catalog: %w", err)
	}
	if offered.Guesses.OnDemand {
		fmt.Fprintln(streams.Err, "warning: the on-demand prices are estimates")
	}
	if offered.Guesses.Spot {
		fmt.Fprintln(streams.Err, "warning: the spot prices are assumed to be half the on-demand prices")
	}
	encoder := json.NewEncoder(streams.Out)
	encoder.SetIndent("", " ")
	return encoder.Encode(file)
}
