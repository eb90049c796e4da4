package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"joiner.dev/joiner/cli"
)

// version is set by the linker for a release. Otherwise Go's own record of the build serves.
var version string

type build struct{ version, commit string }

func currentBuild() build {
	b := build{version: version}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.version = cmp.Or(b.version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.commit = setting.Value
			}
		}
	}
	return build{cmp.Or(b.version, "unknown"), cmp.Or(b.commit, "unknown")}
}

func printVersion(_ context.Context, args []string, streams cli.Streams) error {
	const help = "Usage: joiner version\n\nPrints the version, the commit, and the Go release and platform of this build.\n"
	if _, err := (cli.Command{Name: "joiner version", Help: help}).Parse(args, streams.Out); err != nil {
		return err
	}
	b := currentBuild()
	_, err := fmt.Fprintf(streams.Out, "joiner %s (commit %.12s, %s, %s/%s)\n", b.version, b.commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
