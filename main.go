// Joiner is a Kubernetes node autoscaler.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"joiner.dev/joiner/api/suggest"
	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/account"
	"joiner.dev/joiner/cli/cost"
	"joiner.dev/joiner/cli/daemon"
	"joiner.dev/joiner/cli/demo"
	"joiner.dev/joiner/cli/doctor"
	"joiner.dev/joiner/cli/explain"
	"joiner.dev/joiner/cli/plan"
	"joiner.dev/joiner/deploy"
)

// version is set by the linker for a release.
var version string

var build = cli.ReadBuild(version)

type command struct {
	name, summary string
	run           func(ctx context.Context, args []string, streams cli.Streams) error
}

var commands = []command{
	{"demo", "watch Joiner run a simulated cluster", demo.Run},
	{"plan", "show what manifests or a cluster would launch, cost and save", plan.Run},
	{"explain", "say why a pod waits, or why a node is there", explain.Run},
	{"cost", "share out the nodes' price by namespace, workload, pool or label", cost.Run},
	{"doctor", "check a cluster and an AWS account for what Joiner needs", doctor.Run},
	{"catalog", "write an AWS account's instance types and prices, for plan", account.Run},
	{"crds", "print the CustomResourceDefinitions", printCRDs},
	{"version", "print the version and how it was built", build.Print},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	err := run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "joiner:", err)
	}
	os.Exit(cli.ExitCode(err))
}

func run(ctx context.Context, args []string, streams cli.Streams) error {
	switch {
	case len(args) > 0 && args[0] == "help":
		return run(ctx, slices.Concat(args[1:], []string{"--help"}), streams)
	case len(args) > 0 && args[0] == "--version":
		return build.Print(ctx, args[1:], streams)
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

func runDaemon(ctx context.Context, args []string, streams cli.Streams) error {
	settings, err := daemon.ParseSettings(cli.Command{Name: "joiner", Help: help(), Commands: commandNames()}, args, streams.Out)
	if err != nil {
		return err
	}
	// The heap is mostly a cache that stays. Go's default would reserve as much again for garbage.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	log := settings.Logger(streams.Err)
	klog.SetSlogLogger(log)
	return daemon.Run(ctx, settings, build.Version, log)
}

func help() string {
	var list strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&list, "  %-9s %s\n", command.name, command.summary)
	}
	return `Joiner launches the cheapest nodes that hold pending pods, and removes those that are not needed.

Usage:
  joiner [flags]      run the autoscaler
  joiner COMMAND --help

Commands:
` + list.String() + `
Examples:
  joiner --cluster-name prod --interruption-queue prod
  joiner --cluster-name prod --dry-run --log-format text
  joiner --kubeconfig ./kubeconfig --cloud sim --disable-leader-election

Each flag can be given as a variable instead: --cluster-name is CLUSTER_NAME. docs/flags.md also has the flags for fine tuning.
`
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
