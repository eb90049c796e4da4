package daemon

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli/status"
	"joiner.dev/joiner/controller"
	"joiner.dev/joiner/controller/metrics"
	"joiner.dev/joiner/controller/serve"
)

func TestRoutesAreServed(t *testing.T) {
	health, exporter := serve.Health(func() error { return nil }), serve.Metrics(metrics.New().Registry, true)
	page := status.Page{Acting: func() *controller.Controller { return nil }}.Handler()
	for route, handler := range map[string]http.Handler{"/healthz": health, "/readyz": health, "/metrics": exporter, "/debug/pprof/": exporter, "/": page} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://localhost"+route, nil))
		assert.Equal(t, http.StatusOK, reply.Code, route)
	}
}

func TestTakenStatusPortIsFatalOnlyIfItWasAskedFor(t *testing.T) {
	// If this fails, something else has taken the port, which serves as well.
	if taken, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", status.DefaultPort)); err == nil {
		defer taken.Close()
	}
	for args, fatal := range map[string]bool{"--log-level=info": false, fmt.Sprint("--status-port=", status.DefaultPort): true} {
		s, err := parse(args)
		require.NoError(t, err)
		logged := &strings.Builder{}
		tasks, err := (&daemon{Settings: s, log: s.Logger(logged)}).statusPage()
		require.Empty(t, tasks)
		if fatal {
			require.ErrorContains(t, err, "--status-port")
		} else {
			require.NoError(t, err)
			require.Contains(t, logged.String(), "going on without the status page")
		}
	}
}
