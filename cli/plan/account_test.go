package plan

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/account"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func runCatalog(t *testing.T, faults []fakeec2.Fault, args ...string) (out, warnings string, err error) {
	fake, err := fakeec2.New(fakeec2.Options{})
	require.NoError(t, err)
	fake.SetFaults(faults...)
	server := httptest.NewServer(fake)
	defer server.Close()
	var stdout, stderr strings.Builder
	err = account.Run(t.Context(), append(args, "--aws-endpoint", server.URL), cli.Streams{Out: &stdout, Err: &stderr})
	return stdout.String(), stderr.String(), err
}

func useFakeCredentials(t *testing.T) {
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestAccountsCatalogGivesThePlanOfItsPrices(t *testing.T) {
	useFakeCredentials(t)
	out, warnings, err := runCatalog(t, nil)
	require.NoError(t, err)
	require.Empty(t, warnings)
	path := filepath.Join(t.TempDir(), "catalog.json")
	require.NoError(t, os.WriteFile(path, []byte(out), 0o600))

	// The fake account sells what the built-in catalog holds.
	want, _ := planned(t, example(t, "web.yaml"))
	got, _ := planned(t, example(t, "web.yaml"), "--catalog", path)
	require.NotEmpty(t, got.Nodes)
	require.Equal(t, want, got)
}

func TestCatalogSaysWhatWentWrong(t *testing.T) {
	useFakeCredentials(t)
	_, warnings, err := runCatalog(t, []fakeec2.Fault{{Action: "GetProducts", Code: "AccessDeniedException"}})
	require.NoError(t, err)
	require.Contains(t, warnings, "pricing:GetProducts")
	require.Contains(t, warnings, "prices are estimates")

	out, _, err := runCatalog(t, []fakeec2.Fault{{Action: "DescribeInstanceTypes", Code: "UnauthorizedOperation"}})
	require.ErrorContains(t, err, "not allowed ec2:DescribeInstanceTypes")
	require.Equal(t, 1, cli.ExitCode(err))
	require.Empty(t, out)

	_, _, err = runCatalog(t, nil, "--reserved-enis=-1")
	require.Equal(t, 2, cli.ExitCode(err))
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	_, _, err = runCatalog(t, nil)
	require.EqualError(t, err, "no AWS region: set --aws-region or AWS_REGION")
	require.Equal(t, 2, cli.ExitCode(err))
}
