package aws_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/catalog/catalogtest"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func TestAllocatableMatchesRealNodes(t *testing.T) {
	types := usualAccount(t).types(pool(t, ""))
	require.Equal(t, []string{"1930m", "3114Mi", "29", "17Gi"}, sizes(named(t, types, "c6a.large").Allocatable))
	require.Equal(t, []string{"3920m", "6584Mi", "58", "17Gi"}, sizes(named(t, types, "c6a.xlarge").Allocatable))
}

func TestEveryPageOfTypesAndPricesIsRead(t *testing.T) {
	a := newAccount(t, fakeec2.Options{PageSize: 40})
	types, want := a.types(pool(t, "")), catalogtest.Common().InstanceTypes(nil)
	require.Len(t, types, len(want))
	for i, got := range types {
		require.Equal(t, want[i].Labels, got.Labels, got.Name)
		require.Equal(t, want[i].Offerings, got.Offerings, got.Name)
		require.Equal(t, sizes(want[i].Allocatable), sizes(got.Allocatable), got.Name)
	}
	calls := a.fake.Calls()
	a.types(pool(t, ""))
	require.Equal(t, calls, a.fake.Calls(), "a second look costs no call")
}

func TestTheBuiltinCatalogSizesAndLabelsAsTheAccountDoes(t *testing.T) {
	a := newAccount(t, fakeec2.Options{Sim: sim.Options{Catalog: catalog.Builtin()}})
	a.fake.Edit(func(account *fakeec2.Account) {
		account.PlacementGroups = []fakeec2.PlacementGroup{{ID: "pg-1", Name: "apart", Strategy: "partition", Partitions: 7}}
		// Amazon publishes this variant too.
		const folder = "/aws/service/eks/optimized-ami/1.32/amazon-linux-2023/arm64/"
		account.Parameters[folder+"nvidia/recommended/image_id"] = account.Parameters[folder+"standard/recommended/image_id"]
	})
	offline := sim.New(sim.Options{})
	for _, class := range []string{
		"",
		"amiSelectorTerms: [{alias: windows2025@latest}]",
		"instanceStorePolicy: RAID0\nkubelet: {podsPerCore: 4, systemReserved: {cpu: 30m}, evictionHard: {memory.available: 5%}}",
		"amiSelectorTerms: [{alias: bottlerocket@latest}]\nkubelet: {maxPods: 110}\nblockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {volumeSize: 200Gi}}]",
		"amiSelectorTerms: [{alias: al2@latest}]\nkubelet: {kubeReserved: {cpu: 200m}}\nipPrefixCount: 1\nplacementGroupSelector: {id: pg-1}",
		"networkInterfaces: [{interfaceType: interface, networkCardIndex: 0, deviceIndex: 0}, {interfaceType: efa-only, networkCardIndex: 1, deviceIndex: 0}]",
	} {
		want := a.types(pool(t, class))
		got, err := offline.InstanceTypes(t.Context(), pool(t, class))
		require.NoError(t, err)
		require.NotEmpty(t, want)
		require.Len(t, got, len(want), class)
		for i := range want {
			require.Equal(t, want[i], got[i], class)
		}
	}
}

func TestOverheadChangesTheRoomForPods(t *testing.T) {
	custom := usualAccount(t, func(c *aws.Config) { c.ReservedENIs, c.MemoryOverhead = 1, 0.05 })
	require.Equal(t, []string{"1930m", "3217Mi", "20", "17Gi"}, sizes(named(t, custom.types(pool(t, "")), "c6a.large").Allocatable))
}

func TestNodesComeOutAsPredicted(t *testing.T) {
	for _, family := range []string{"al2023", "al2"} {
		a := usualAccount(t)
		spec := pool(t, "amiSelectorTerms: [{alias: "+family+"@latest}]\nkubelet: {podsPerCore: 5, kubeReserved: {cpu: 200m}, evictionHard: {memory.available: 5%}}")
		instance, _ := a.fake.Fleet.Instance(a.launchOne(specOf(spec)).ID)
		require.True(t, equality.Semantic.DeepEqual(named(t, a.types(spec), "c6a.large").Allocatable, instance.Type.Allocatable), family)
	}
}

func TestDevicesAndVolumeLimits(t *testing.T) {
	types := usualAccount(t).types(pool(t, ""))
	for _, c := range []struct {
		instanceType string
		resource     corev1.ResourceName
		count        int64
	}{
		{"g5.12xlarge", "nvidia.com/gpu", 4}, {"g4ad.xlarge", "amd.com/gpu", 1}, {"inf2.24xlarge", "aws.amazon.com/neuron", 6},
		{"inf2.24xlarge", "aws.amazon.com/neuroncore", 12}, {"p4d.24xlarge", "vpc.amazonaws.com/efa", 4},
		{"m5.xlarge", "vpc.amazonaws.com/pod-eni", 18}, {"t3.large", "vpc.amazonaws.com/pod-eni", 0},
	} {
		got := named(t, types, c.instanceType).Allocatable[c.resource]
		require.Equal(t, c.count, got.Value(), c)
	}
	for name, limit := range map[string]int32{"m5.large": 26, "m6id.large": 25, "m7i.large": 31, "m7i.16xlarge": 47, "g5.48xlarge": 8} {
		require.Equal(t, limit, named(t, types, name).VolumeLimits["ebs.csi.aws.com"], name)
	}
}

func TestAnIsolatedVPCHasTheBuiltinPrices(t *testing.T) {
	a := usualAccount(t, func(c *aws.Config) { c.IsolatedVPC = true })
	types, listed := a.types(pool(t, "")), catalogtest.Common().InstanceTypes(nil)
	require.Zero(t, a.fake.Calls()["GetProducts"])
	for i := range types {
		require.Equal(t, listed[i].Offerings, types[i].Offerings)
	}
}

// oneType sells only c6a.large.
func oneType(price float64) *catalog.Catalog {
	rows := slices.DeleteFunc(slices.Clone(catalog.Table()), func(row catalog.Row) bool { return row.Name != "c6a.large" })
	rows[0].Price = price
	return catalog.FromTable(rows)
}

func TestPricesArriveOnceTheirServiceRecovers(t *testing.T) {
	a := newAccount(t, fakeec2.Options{Sim: sim.Options{Catalog: oneType(0.09)}})
	a.fake.SetFaults(fakeec2.Fault{Action: "GetProducts", Code: "InternalErrorException", Status: 500})
	price := func() float64 {
		offering, _ := named(t, a.types(pool(t, "")), "c6a.large").Offering(zoneA, api.OnDemand)
		return offering.Price
	}
	require.InDelta(t, 0.0765, price(), 1e-9, "an estimate")
	a.fake.SetFaults()
	a.clock.Step(5 * time.Minute)
	a.Upkeep(t.Context())
	require.InDelta(t, 0.09, price(), 1e-9)

	a.fake.SetFaults(fakeec2.Fault{Action: "GetProducts", Code: "InternalErrorException", Status: 500})
	a.clock.Step(13 * time.Hour)
	a.Upkeep(t.Context())
	require.InDelta(t, 0.09, price(), 1e-9, "the last known price")
}

func TestSlowPricesHoldUpNoPlanAndArriveLater(t *testing.T) {
	a := newAccount(t, fakeec2.Options{Sim: sim.Options{Catalog: oneType(0.09)}})
	a.fake.SetFaults(fakeec2.Fault{Action: "GetProducts", Times: 1, Delay: 3 * time.Minute})
	price := func() float64 {
		offering, _ := named(t, a.types(pool(t, "")), "c6a.large").Offering(zoneA, api.OnDemand)
		return offering.Price
	}
	first := make(chan float64, 1)
	go func() { first <- price() }()
	eventually(t, func() bool { return a.clock.Waiters() == 2 })
	a.clock.Step(time.Minute)
	require.InDelta(t, 0.0765, <-first, 1e-9, "an estimate")
	a.clock.Step(2 * time.Minute)
	eventually(t, func() bool { return price() > 0.08 })
}

func TestEstimatesInChinaAreInYuanAsSpotPricesAre(t *testing.T) {
	a := usualAccount(t, func(c *aws.Config) { c.Region, c.IsolatedVPC = "cn-north-1", true })
	offering, _ := named(t, a.types(pool(t, "")), "c6a.large").Offering(zoneA, api.OnDemand)
	require.InDelta(t, 7*0.0765, offering.Price, 1e-9)
}
