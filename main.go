// Joiner is a Kubernetes node autoscaler.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/demo"
	"joiner.dev/joiner/deploy"
)

type command struct {
	name, summary string
	run           func(ctx context.Context, args []string, streams cli.Streams) error
}

var commands = []command{
	{"demo", "watch Joiner run a simulated cluster", demo.Run},
	{"plan", "show which nodes would be launched for some manifests", cli.Plan},
	{"catalog", "write an AWS account's instance types and prices, for plan", cli.Catalog},
	{"crds", "print the CustomResourceDefinitions", printCRDs},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	err := run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "joiner:", err)
	}
	os.Exit(cli.ExitCode(err))
}

func run(ctx context.Context, args []string, streams cli.Streams) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return runDaemon(ctx, args, streams)
	}
	for _, command := range commands {
		if command.name == args[0] {
			return command.run(ctx, args[1:], streams)
		}
	}
	return cli.Usagef("%q is not a command; see joiner --help", args[0])
}

func printCRDs(_ context.Context, args []string, streams cli.Streams) error {
	const usage = "Usage: joiner crds\n\nPrints the CustomResourceDefinitions. To install them:\n\n  " + installCRDs + "\n"
	if err := cli.Parse(flag.NewFlagSet("joiner crds", flag.ContinueOnError), usage, args, streams.Out); err != nil {
		return err
	}
	return deploy.WriteCRDs(streams.Out)
}
