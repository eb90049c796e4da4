// Joiner is a Kubernetes node autoscaler.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/account"
	"joiner.dev/joiner/cli/demo"
	"joiner.dev/joiner/cli/doctor"
	"joiner.dev/joiner/cli/explain"
	"joiner.dev/joiner/cli/plan"
	"joiner.dev/joiner/deploy"
)

type command struct {
	name, summary string
	run           func(ctx context.Context, args []string, streams cli.Streams) error
}

var commands = []command{
	{"demo", "watch Joiner run a simulated cluster", demo.Run},
	{"plan", "show what would be launched and removed, for manifests or a cluster", plan.Run},
	{"explain", "say why a pod waits, or why a node is there", explain.Run},
	{"doctor", "check a cluster and an AWS account for what Joiner needs", doctor.Run},
	{"catalog", "write an AWS account's instance types and prices, for plan", account.Run},
	{"crds", "print the CustomResourceDefinitions", printCRDs},
	{"version", "print the version and how it was built", printVersion},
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
	switch {
	case len(args) > 0 && args[0] == "help":
		return run(ctx, slices.Concat(args[1:], []string{"--help"}), streams)
	case len(args) > 0 && args[0] == "--version":
		return printVersion(ctx, args[1:], streams)
	case len(args) == 0 || strings.HasPrefix(args[0], "-"):
		return runDaemon(ctx, args, streams)
	}
	for _, command := range commands {
		if command.name == args[0] {
			return command.run(ctx, args[1:], streams)
		}
	}
	return cli.Usagef("%q is not a command%s; see joiner --help", args[0], suggest.Hint(args[0], commandNames()))
}

func commandNames() (names []string) {
	for _, command := range commands {
		names = append(names, command.name)
	}
	return names
}

func printCRDs(_ context.Context, args []string, streams cli.Streams) error {
	const help = "Usage: joiner crds\n\nPrints the CustomResourceDefinitions. To install them:\n\n  " + cli.InstallCRDs + "\n"
	if _, err := (cli.Command{Name: "joiner crds", Help: help}).Parse(args, streams.Out); err != nil {
		return err
	}
	return deploy.WriteCRDs(streams.Out)
}
