package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/report"
	"joiner.dev/joiner/cli/status"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/serve"
)

// TestWhatWasOfferedStillIs passes whatever is added. With -update the additions join the record, and
// nothing ever leaves it.
func TestWhatWasOfferedStillIs(t *testing.T) {
	const record = "testdata/offered.txt"
	text, err := os.ReadFile(record)
	require.NoError(t, err)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	offered := slices.Concat(offeredFlags(t), offeredMetrics(), jsonFields("json plan", reflect.TypeFor[report.Document]()))
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, offered))))
		require.NoError(t, os.WriteFile(record, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	}
	assert.Empty(t, slices.DeleteFunc(promised, func(line string) bool { return slices.Contains(offered, line) }), "these are no longer offered")
}

func offeredFlags(t *testing.T) (lines []string) {
	for _, group := range new(settings).command().Groups {
		group.Flags.VisitAll(func(f *flag.Flag) {
			lines = append(lines, "flag --"+f.Name)
			if f.Name != "kubeconfig" {
				lines = append(lines, "variable "+cli.VariableOf(f.Name))
			}
		})
	}
	listed := regexp.MustCompile(`(?m)^  (--?[a-z][a-z-]*)(?:, (--[a-z-]+))?`)
	for _, command := range commands {
		var help bytes.Buffer
		require.ErrorIs(t, run(t.Context(), []string{command.name, "--help"}, cli.Streams{Out: &help, Err: io.Discard}), flag.ErrHelp)
		lines = append(lines, "command "+command.name)
		for _, match := range listed.FindAllStringSubmatch(help.String(), -1) {
			for name := range strings.FieldsSeq(match[1] + " " + match[2]) {
				lines = append(lines, "command "+command.name+" "+name)
			}
		}
	}
	return lines
}

func offeredMetrics() (lines []string) {
	for _, m := range metrics.New().Reference {
		lines = append(lines, fmt.Sprintf("metric %s %s", m.Name, m.Type))
		for _, label := range m.Labels {
			lines = append(lines, fmt.Sprintf("metric %s{%s}", m.Name, label))
		}
	}
	return lines
}

// jsonFields lists the paths of a type's JSON form, each with its kind of value.
func jsonFields(path string, t reflect.Type) (lines []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return jsonFields(path, t.Elem())
	case reflect.Slice:
		return jsonFields(path+"[]", t.Elem())
	case reflect.Map:
		return jsonFields(path+".*", t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				lines = append(lines, jsonFields(path+"."+name, field.Type)...)
			} else if field.Anonymous {
				lines = append(lines, jsonFields(path, field.Type)...)
			}
		}
		return lines
	case reflect.String, reflect.Bool:
		return []string{path + " " + t.Kind().String()}
	default:
		return []string{path + " number"}
	}
}

func TestAVariableStandsInForItsFlag(t *testing.T) {
	t.Setenv("CLUSTER_NAME", "prod")
	s, err := parseSettings(nil, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, "prod", s.aws.ClusterName)
	assert.Equal(t, []int{8080, 8081, 8470}, []int{s.metricsPort, s.healthPort, s.status.port})
}

func TestRoutesAreServed(t *testing.T) {
	health, exporter := serve.Health(func() error { return nil }), serve.Metrics(metrics.New().Registry, true)
	page := status.New(status.Config{Acting: func() *controller.Controller { return nil }}).Handler()
	for route, handler := range map[string]http.Handler{"/healthz": health, "/readyz": health, "/metrics": exporter, "/debug/pprof/": exporter, "/": page} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://localhost"+route, nil))
		assert.Equal(t, http.StatusOK, reply.Code, route)
	}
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
