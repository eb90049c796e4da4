package cli

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
)

// Build identifies this program.
type Build struct{ Version, Commit string }

// ReadBuild returns Go's own record of the build. A release's version, if there is one, wins over it.
func ReadBuild(release string) Build {
	b := Build{Version: release}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	return Build{cmp.Or(b.Version, "unknown"), cmp.Or(b.Commit, "unknown")}
}

// Print runs "joiner version".
func (b Build) Print(_ context.Context, args []string, streams Streams) error {
	const help = "Usage: joiner version\n\nPrints the version, the commit, and the Go release and platform of this build.\n"
	if _, err := (Command{Name: "joiner version", Help: help}).Parse(args, streams.Out); err != nil {
		return err
	}
	_, err := fmt.Fprintf(streams.Out, "joiner %s (commit %.12s, %s, %s/%s)\n", b.Version, b.Commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
