package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
)

func TestAContextPicksTheCluster(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(`{apiVersion: v1, kind: Config, current-context: staging,
  contexts: [{name: staging, context: {cluster: a}}, {name: production, context: {cluster: b}}],
  clusters: [{name: a, cluster: {server: "http://127.0.0.1:1"}}, {name: b, cluster: {server: "http://127.0.0.1:2"}}]}`), 0o600))
	t.Setenv("KUBECONFIG", path)

	for kubeconfig, host := range map[cli.Kubeconfig]string{
		{}: "http://127.0.0.1:1", {Context: "production"}: "http://127.0.0.1:2", {Path: path, Context: "production"}: "http://127.0.0.1:2",
	} {
		config, err := kubeconfig.Load()
		require.NoError(t, err)
		assert.Equal(t, host, config.Host)
	}
	_, err := cli.Kubeconfig{Context: "prodution"}.Load()
	assert.ErrorContains(t, err, `no context "prodution" (did you mean production?)`)
}
