// Joiner is a Kubernetes node autoscaler.
package main

import (
	"context"
	"fmt"
	"os"

	"joiner.dev/joiner/cli"
)

func main() {
	err := run(context.Background(), os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	if err != nil {
		fmt.Fprintln(os.Stderr, "joiner:", err)
	}
	os.Exit(cli.ExitCode(err))
}

func run(ctx context.Context, args []string, streams cli.Streams) error {
	if len(args) > 0 && args[0] == "plan" {
		return cli.Plan(ctx, args[1:], streams)
	}
	return cli.Usagef("expected a command: plan")
}
