package daemon

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/controller/metrics"
)

var update = flag.Bool("update", false, "rewrite the generated pages of the manual")

const generated = "<!-- Written by `make generate`. Edit the code, not this file. -->\n\n"

func TestReferencesAreCurrent(t *testing.T) {
	for path, want := range map[string]string{"../../docs/flags.md": flagReference(), "../../docs/metrics.md": metricReference(t)} {
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		}
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, string(got), "run make generate")
	}
}

func code(words ...string) string {
	if strings.Join(words, "") == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func flagReference() string {
	var page strings.Builder
	page.WriteString(generated + `# Flags

These are the daemon's flags. Each can be given as an environment variable instead, in capitals and with underscores:
` + code("--cluster-name") + ` is ` + code("CLUSTER_NAME") + `. The flag wins over the variable. ` +
		code("joiner COMMAND --help") + " lists a command's flags.\n")
	const heading = "\n## %s\n\n%s| Flag | Default | Meaning |\n|---|---|---|\n"
	var tuning strings.Builder
	fmt.Fprintf(&tuning, heading, "Fine tuning", code("joiner --help")+" leaves these out. Keep their defaults: several are margins against races between\n"+
		"Joiner, kube-scheduler and the cloud, and a shorter one can buy or remove a node in vain.\n\n")
	for _, group := range new(Settings).groups() {
		fmt.Fprintf(&page, heading, group.Title, "")
		group.Flags.VisitAll(func(f *pflag.Flag) {
			d, section := cli.Describe(f), &page
			if f.Hidden {
				section = &tuning
			}
			fmt.Fprintf(section, "| %s | %s | %s |\n", code(d.Synopsis), code(d.Default), strings.ReplaceAll(d.Meaning, "|", `\|`))
		})
	}
	return page.String() + tuning.String()
}

func metricReference(t *testing.T) string {
	page, err := template.New("metrics.md.tmpl").Funcs(template.FuncMap{"table": metricTable}).ParseFiles("testdata/metrics.md.tmpl")
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, page.Execute(&text, metrics.New()))
	return generated + text.String()
}

func metricTable(all []metrics.Description) string {
	var table strings.Builder
	table.WriteString("| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n")
	for i, m := range all {
		labels := code(m.Labels...)
		if len(m.Labels) > 5 && i > 0 && slices.Equal(m.Labels, all[i-1].Labels) {
			labels = "as above"
		}
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", code(m.Name), m.Type, labels, m.Help)
	}
	return table.String()
}
