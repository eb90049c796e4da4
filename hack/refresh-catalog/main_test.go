package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

// refreshFrom returns what a file that held "before" holds after a refresh from an account with these types.
func refreshFrom(t *testing.T, rows []catalog.Row, faults ...fakeec2.Fault) (table, report string, err error) {
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	fake, err := fakeec2.New(fakeec2.Options{Sim: sim.Options{Catalog: catalog.FromTable(rows)}})
	require.NoError(t, err)
	fake.SetFaults(faults...)
	server := httptest.NewServer(fake)
	defer server.Close()
	path := filepath.Join(t.TempDir(), "types.tsv")
	require.NoError(t, os.WriteFile(path, []byte("before"), 0o600))
	var said strings.Builder
	failure := refresh(t.Context(), server.URL, path, &said)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text), said.String(), failure
}

func TestAnAccountWithTheSameTypesGivesTheSameTable(t *testing.T) {
	table, report, err := refreshFrom(t, catalog.Table())
	require.NoError(t, err)
	require.NotContains(t, report, "is new")
	rows, err := catalog.ParseTable(table)
	require.NoError(t, err)
	require.Len(t, rows, len(catalog.Table()))
	for i, want := range catalog.Table() {
		require.Equal(t, want, rows[i])
	}
}

func TestNewTypesAndPricesAreTakenIn(t *testing.T) {
	at := slices.IndexFunc(catalog.Table(), func(row catalog.Row) bool { return row.Name == "m7i.xlarge" })
	sold := []catalog.Row{catalog.Table()[at], catalog.Table()[at]}
	sold[0].Price, sold[1].Name = 0.123, "m99i.xlarge"
	table, report, err := refreshFrom(t, sold)
	require.NoError(t, err)
	require.Contains(t, table, "\nm7i.xlarge\t0.123\t")
	require.Contains(t, table, "\nm99i.xlarge\t")
	require.Contains(t, report, "m99i.xlarge is new; check its estimates of 18 branch interfaces and 32 EBS attachments")
}

func TestEstimatedPricesAreNotWritten(t *testing.T) {
	table, report, err := refreshFrom(t, catalog.Table()[:20], fakeec2.Fault{Action: "GetProducts", Code: "AccessDeniedException"})
	require.EqualError(t, err, "the on-demand prices cannot be read")
	require.Contains(t, report, "pricing:GetProducts")
	require.Equal(t, "before", table)
}
