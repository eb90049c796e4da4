package catalog_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
)

func TestTheTableIsWrittenAsItIsRead(t *testing.T) {
	text, err := os.ReadFile("ec2-types.tsv")
	require.NoError(t, err)
	credit, whole := strings.CutSuffix(string(text), catalog.FormatTable(catalog.Table()))
	require.True(t, whole)
	require.Contains(t, credit, "Apache License 2.0")
	require.True(t, slices.IsSortedFunc(catalog.Table(), func(a, b catalog.Row) int { return strings.Compare(a.Name, b.Name) }))

	_, err = catalog.ParseTable(strings.Replace(string(text), "\tarm64\t8\t", "\tarm64\teight\t", 1))
	require.ErrorContains(t, err, "a1.2xlarge: cpus:")
}

func zonesOf(t cloud.InstanceType) (zones []string) {
	for _, offering := range t.Offerings {
		zones = append(zones, strings.TrimPrefix(offering.Zone, "us-east-1"))
	}
	return slices.Compact(zones)
}

func TestAPoolGetsThreeZonesAndThoseThatItNames(t *testing.T) {
	require.Equal(t, []string{"a", "b", "c"}, zonesOf(named(t, catalog.Builtin().InstanceTypes(nil), "c6a.large")))
	types := catalog.Builtin().InstanceTypes(&api.Pool{Requirements: []v1.Requirement{
		{Key: corev1.LabelTopologyZone, Operator: v1.In, Values: []string{"us-east-1d", "us-east-1e", "us-west-2a"}},
	}})
	require.Equal(t, []string{"a", "b", "c", "d"}, zonesOf(named(t, types, "c6a.large")))
	require.Equal(t, []string{"a", "b", "c", "d", "e"}, zonesOf(named(t, types, "c4.large")))
	require.Equal(t, []string{"c"}, zonesOf(named(t, types, "p6-b200.48xlarge")))
}

func TestAnotherRegionsZonesOfferEveryType(t *testing.T) {
	moved := named(t, catalog.Builtin().In([]string{"us-east-1d", "eu-west-1a"}).InstanceTypes(nil), "p6-b200.48xlarge")
	require.Equal(t, []string{"eu-west-1a"}, zonesOf(moved))
	require.Equal(t, map[string]string{corev1.LabelTopologyRegion: "eu-west-1"}, moved.Offerings[0].Labels)
	require.Equal(t, []string{"c"}, zonesOf(named(t, catalog.Builtin().InstanceTypes(nil), "p6-b200.48xlarge")), "the original is as it was")
}

func TestSpotPricesAreAssumed(t *testing.T) {
	require.Equal(t, "assumed spot prices", catalog.Builtin().Guesses.String())
	types := catalog.Builtin().InstanceTypes(nil)
	spot, _ := new(named(t, types, "c5.large")).Offering("us-east-1a", api.Spot)
	require.InDelta(t, 0.0425, spot.Price, 0)
	_, sold := new(named(t, types, "hpc7g.4xlarge")).Offering("us-east-1a", api.Spot)
	require.False(t, sold)
}

func TestOverheadSizesTheBuiltinTypes(t *testing.T) {
	types := catalog.Builtin().With(sizing.Overhead{Memory: 0.05, ENIs: 1}).InstanceTypes(nil)
	require.Equal(t, []string{"1930m", "3217Mi", "20", "17Gi"}, sizes(named(t, types, "c6a.large").Allocatable))
}

// BenchmarkBuiltin is what the catalog adds to the start of a plan.
func BenchmarkBuiltin(b *testing.B) {
	text := catalog.FormatTable(catalog.Table())
	for b.Loop() {
		rows, err := catalog.ParseTable(text)
		require.NoError(b, err)
		catalog.FromTable(rows).InstanceTypes(nil)
	}
}
