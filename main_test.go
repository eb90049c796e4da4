package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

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
		"--workers many":                       `invalid value "many" for flag --workers`,
		"--cluster-name":                       "needs an argument: --cluster-name",
		"--status-port 70000":                  "--status-port must be",
		"demo --serve --status-port 70000":     "--status-port",
		"version now":                          `unexpected argument "now"`,
		"explain":                              "name a pod or a node",
		"explain deployment web":               "name a pod or a node",
		"explain pod wbe-1 -f examples":        "(did you mean default/",
		"explain node a -f examples":           `there is no Node or NodeClaim "a"`,
		"plan --kubeconfig absent":             "kubeconfig absent",
		"doctor --kubeconfig absent":           "kubeconfig absent",
		"plan -f - --catalog c --aws-region r": "not both",
	} {
		out, status := joiner(t, "", strings.Fields(args)...)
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
		out, status := joiner(t, "", strings.Fields(args)...)
		require.Zero(t, status)
		require.Contains(t, out, "Usage:")
		require.NotRegexp(t, `(?m)^.{81}|^  -[a-z]{2}|\x1b`, out, args)
	}
}

func TestVariableStandsInForAFlagThatIsNotGiven(t *testing.T) {
	t.Setenv("WORKERS", "3")
	t.Setenv("STATUS_PORT", "1")
	s, err := parseSettings([]string{"--workers", "4"}, nil)
	require.NoError(t, err)
	require.Equal(t, []int{4, 1}, []int{s.controller.Workers, s.status.port})
	require.True(t, s.status.chosen)

	t.Setenv("WORKERS", "many")
	_, err = parseSettings(nil, nil)
	require.ErrorContains(t, err, "in the variable WORKERS")
}

func TestVersionNamesTheRelease(t *testing.T) {
	defer func(was string) { version = was }(version)
	version = "v1.2.3"
	out, _ := joiner(t, "", "version")
	require.Regexp(t, `^joiner v1\.2\.3 \(commit \w+, go.+, \w+/\w+\)\n$`, out)
}
