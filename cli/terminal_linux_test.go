package cli_test

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report/text"
)

func TestOnlyATerminalGetsColourAndAWidth(t *testing.T) {
	terminal, err := os.Open("/dev/ptmx")
	require.NoError(t, err)
	defer terminal.Close()
	file, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer file.Close()
	t.Setenv("TERM", "xterm")
	t.Setenv("COLUMNS", "61")
	t.Setenv("NO_COLOR", "")
	require.Equal(t, text.Style{Width: 61, Colour: true}, cli.StyleOf(terminal))
	require.Zero(t, cli.StyleOf(file))
	t.Setenv("NO_COLOR", "1")
	require.Equal(t, text.Style{Width: 61}, cli.StyleOf(terminal))
}

func TestOnlyLongWorkShowsProgress(t *testing.T) {
	for work, want := range map[time.Duration]string{time.Second: "", 25 * time.Second: "Planning... 10s\nPlanning... 20s\n"} {
		synctest.Test(t, func(t *testing.T) {
			var shown strings.Builder
			done := cli.Streams{Err: &shown}.Progress("Planning")
			time.Sleep(work)
			done()
			require.Equal(t, want, shown.String())
		})
	}
}
