package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
)

// joiner runs a command, and returns its output, followed by any error, and its exit status.
func joiner(t *testing.T, args ...string) (string, int) {
	var out strings.Builder
	err := run(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: io.Discard})
	if cli.ExitCode(err) != 0 {
		fmt.Fprintln(&out, err)
	}
	return out.String(), cli.ExitCode(err)
}

func TestSlipsGetOneLineWithASuggestion(t *testing.T) {
	for args, want := range map[string]string{
		"plna":                                 "(did you mean plan?)",
		"explian pod a":                        "(did you mean explain?)",
		"frobnicate":                           `"frobnicate" is not a command; see`,
		"--clustername x":                      "unknown flag --clustername (did you mean --cluster-name?)",
		"plan --file x":                        "unknown flag --file (did you mean --filename?)",
		"doctor --context x":                   "(did you mean --kube-context?)",
		"plan --region x":                      "(did you mean --aws-region?)",
		"plan -z":                              "unknown flag -z; see",
		"--kubeconfig x plan":                  "the command comes before its flags, as in: joiner plan [flags]",
		"explain pod a/b -n c -f examples":     `"a/b" is not in the namespace "c"`,
		"--workers many":                       `invalid argument "many" for "--workers"`,
		"-kubeconfig=x":                        "unknown flag -kubeconfig (did you mean --kubeconfig?)",
		"--kubeconfig x plan -f y":             "the command comes before its flags",
		"--cluster-name":                       "needs an argument: --cluster-name",
		"--status-port 70000":                  "--status-port must be",
		"demo --serve --status-port 70000":     "--status-port",
		"version now":                          `unexpected argument "now"`,
		"explain":                              "name what to explain",
		"explain deployment web":               "name what to explain",
		"explain pod wbe-1 -f examples":        "(did you mean default/",
		"explain node a -f examples":           `there is no Node or NodeClaim "a"`,
		"plan --kubeconfig absent":             "kubeconfig absent",
		"doctor --kubeconfig absent":           "kubeconfig absent",
		"plan -f - --catalog c --aws-region r": "not both",
	} {
		out, status := joiner(t, strings.Fields(args)...)
		require.Equal(t, 2, status, args)
		require.Contains(t, out, want)
		require.Equal(t, 1, strings.Count(out, "\n"), args)
	}
}

func TestEveryHelpFitsAndShowsTwoDashes(t *testing.T) {
	lines := []string{"--help"}
	for _, command := range commands {
		lines = append(lines, command.name+" --help", "help "+command.name)
	}
	for _, args := range lines {
		out, status := joiner(t, strings.Fields(args)...)
		require.Zero(t, status)
		require.Contains(t, out, "Usage:")
		require.NotRegexp(t, `(?m)^.{81}|^  -[a-z]{2}|\x1b`, out, args)
	}
}

func TestVersionNamesTheRelease(t *testing.T) {
	var out strings.Builder
	require.NoError(t, cli.ReadBuild("v1.2.3").Print(t.Context(), nil, cli.Streams{Out: &out}))
	require.Regexp(t, `^joiner v1\.2\.3 \(commit \w+, go.+, \w+/\w+\)\n$`, out.String())
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestExitStatusesKeepTheirMeaning(t *testing.T) {
	statusOf := func(out io.Writer, args ...string) int {
		return cli.ExitCode(run(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: out, Err: io.Discard}))
	}
	placed := []string{"plan", "-f", "examples/nodepool.yaml", "-f", "examples/web.yaml", "-o", "json"}
	assert.Equal(t, 0, statusOf(io.Discard, placed...))
	assert.Equal(t, 0, statusOf(io.Discard, "--help"))
	assert.Equal(t, 1, statusOf(brokenPipe{}, placed...))
	assert.Equal(t, 2, statusOf(io.Discard, "--no-such-flag"))
	assert.Equal(t, 2, statusOf(io.Discard, "plan", "-f", "no-such-file.yaml"))
	assert.Equal(t, 3, statusOf(io.Discard, "plan", "-f", "examples/web.yaml"))
}
