package catalog_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/catalog"
)

const small = `zones: [eu-west-1a, eu-west-1b]
instanceTypes:
- name: small
  capacity: {cpu: 4, memory: 8Gi}
  allocatable: {cpu: 3900m}
  onDemandPrice: 0.2
  zones: [eu-west-1b]
  spotPrices: {eu-west-1b: 0.05}
`

func named(t *testing.T, types []cloud.InstanceType, name string) cloud.InstanceType {
	t.Helper()
	i := slices.IndexFunc(types, func(t cloud.InstanceType) bool { return t.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	return types[i]
}

func sizes(list corev1.ResourceList) []string {
	return []string{list.Cpu().String(), list.Memory().String(), list.Pods().String(), list.StorageEphemeral().String()}
}

func TestParseFillsInDefaults(t *testing.T) {
	c, err := catalog.Parse([]byte(small))
	require.NoError(t, err)
	got := named(t, c.InstanceTypes(nil), "small")
	require.Equal(t, []string{"4", "8Gi", "110", "20Gi"}, sizes(got.Capacity))
	require.Equal(t, []string{"3900m", "6627Mi", "110", "17Gi"}, sizes(got.Allocatable))
	require.Len(t, got.Offerings, 2)
	spot, _ := got.Offering("eu-west-1b", api.Spot)
	require.InDelta(t, 0.05, spot.Price, 0)
	require.Subset(t, got.NodeLabels(spot), map[string]string{corev1.LabelTopologyRegion: "eu-west-1", corev1.LabelOSStable: "linux"})
}

var faults = [][3]string{
	{"onDemandPrice", "onDemandPrise", "line 6: instanceTypes[0].onDemandPrise: unknown field"},
	{"0.2", "-1", "instanceTypes[0].onDemandPrice: must be above 0"},
	{"0.2", "$0.2", "line 6: instanceTypes[0].onDemandPrice: expected a number"},
	{"0.05", "0", "instanceTypes[0].spotPrices.eu-west-1b: must be above 0"},
	{"{eu-west-1b", "{eu-west-1a", `spotPrices: "eu-west-1a" is not one of the zones`},
	{"[eu-west-1b]", "[mars]", `instanceTypes[0].zones: "mars"`},
	{"3900m", "5", "allocatable.cpu: 5 is more than the capacity of 4"},
	{"8Gi", "8Ei", "capacity.memory: must be at most"},
	{"8Gi", "8Gi, gpu: 1", `"gpu" is neither`},
	{", memory: 8Gi", "", "capacity.memory: must be above 0"},
	{"name: small", "name: ${TYPE}", "line 3: instanceTypes[0].name: ${TYPE} was not expanded"},
	{"- name", "- {name: small, capacity: {cpu: 1, memory: 1Gi}, onDemandPrice: 1}\n- name", "listed twice"},
	{"[eu-west-1a, eu-west-1b]", "[]", "zones: at least one"},
	{small, "", "found 0 documents"},
}

func TestParseNamesTheField(t *testing.T) {
	for _, fault := range faults {
		_, err := catalog.Parse([]byte(strings.Replace(small, fault[0], fault[1], 1)))
		require.ErrorContains(t, err, fault[2])
	}
	_, err := catalog.Load("absent.json")
	require.EqualError(t, err, "absent.json: no such file or directory")
}

func TestBuiltinMatchesRealNodes(t *testing.T) {
	types := catalog.Builtin().InstanceTypes(nil)
	require.Equal(t, []string{"1930m", "3114Mi", "29", "17Gi"}, sizes(named(t, types, "c6a.large").Allocatable))
	require.Equal(t, []string{"3920m", "6584Mi", "58", "17Gi"}, sizes(named(t, types, "c6a.xlarge").Allocatable))
	require.Equal(t, "arm64", named(t, types, "m7g.large").Labels[corev1.LabelArchStable])
	require.Equal(t, "inf", named(t, types, "inf2.xlarge").Labels["karpenter.k8s.aws/instance-category"])
	require.EqualValues(t, 47, named(t, types, "m7i.16xlarge").VolumeLimits["ebs.csi.aws.com"])
	gpus := named(t, types, "g5.12xlarge").Allocatable["nvidia.com/gpu"]
	require.EqualValues(t, 4, gpus.Value())
}

func TestDescribeReadsBack(t *testing.T) {
	want := catalog.Builtin().InstanceTypes(nil)
	data, err := json.Marshal(catalog.Describe(want))
	require.NoError(t, err)
	got, err := catalog.Parse(data)
	require.NoError(t, err)
	require.True(t, equality.Semantic.DeepEqual(want, got.InstanceTypes(nil)))
}

func FuzzParse(f *testing.F) {
	f.Add(small)
	for _, fault := range faults {
		f.Add(strings.Replace(small, fault[0], fault[1], 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := catalog.Parse([]byte(text))
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		for _, instanceType := range c.InstanceTypes(nil) {
			require.NotEmpty(t, instanceType.Offerings)
			for name, room := range instanceType.Allocatable {
				require.GreaterOrEqual(t, room.Sign(), 0, name)
			}
		}
	})
}
