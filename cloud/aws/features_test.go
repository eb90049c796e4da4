package aws_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/interruption"
	"joiner.dev/joiner/cloud/sizing"
	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func TestAWindowsNodeIsSizedPricedAndJoins(t *testing.T) {
	a := usualAccount(t)
	windows := pool(t, "amiSelectorTerms: [{alias: windows2022@latest}]\nuserData: \"<powershell>\\nWrite-Host 'mine'\\n</powershell>\"\nkubelet: {evictionHard: {nodefs.available: 15%}}")
	types := a.types(windows)
	for _, offered := range types {
		require.Equal(t, "amd64", offered.Labels[corev1.LabelArchStable])
	}
	m5 := named(t, types, "m5.large")
	require.Subset(t, m5.Labels, map[string]string{corev1.LabelOSStable: "windows", corev1.LabelWindowsBuild: "10.0.20348"})
	require.Equal(t, []string{"110", "50Gi"}, sizes(m5.Capacity)[2:])
	require.Equal(t, "9", m5.Allocatable.Name("vpc.amazonaws.com/PrivateIPv4Address", resource.DecimalSI).String())
	require.Equal(t, cloud.Price{Machine: 0.096, Disks: 0.005479, Licence: 0.092}, m5.Price(m5.Offerings[0], 0).Rounded())

	template := a.launchOne(specOf(windows)).Template
	require.Equal(t, "/dev/sda1", template.Data.Get("BlockDeviceMapping.1.DeviceName"))
	require.Regexp(t, `^<powershell>\nWrite-Host 'mine'\n+& .* -DNSClusterIP '172.20.0.10' .*--max-pods=110 .*--eviction-hard="memory.available<500Mi,nodefs.available<15%"'\n</powershell>\n$`, template.UserData)
}

func TestEveryKubeletFieldReachesAnAL2023Node(t *testing.T) {
	a := usualAccount(t)
	tuned := pool(t, "kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: 0-1, serializeImagePulls: false, shutdownGracePeriod: 30s, memorySwap: {swapBehavior: NoSwap}}")
	require.Equal(t, "2", named(t, a.types(tuned), "c6a.xlarge").Allocatable.Cpu().String())
	data := a.launchOne(specOf(tuned, choose(api.OnDemand, "c6a.xlarge")...)).Template.UserData
	for _, line := range []string{"cpuManagerPolicy: static", "reservedSystemCPUs: 0-1", "serializeImagePulls: false", "shutdownGracePeriod: 30s", "swapBehavior: NoSwap"} {
		require.Contains(t, data, line)
	}
}

func TestACapacityBlockIsUsedUntilShortlyBeforeItEnds(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		account.Reservations = []fakeec2.Reservation{
			{ID: "cr-block", InstanceType: "p5.48xlarge", Zone: zoneA, Count: 2, Block: true, Ends: a.clock.Now().Add(time.Hour)},
			{ID: "cr-plain", InstanceType: "p5.48xlarge", Zone: zoneB, Count: 2},
		}
	})
	training := pool(t, "capacityReservationSelectorTerms: [{id: cr-block}, {id: cr-plain}]")
	offering, _ := named(t, a.types(training), "p5.48xlarge").Offering(zoneA, api.Reserved)
	labels := map[string]string{api.LabelReservationID: "cr-block", api.LabelReservationType: api.CapacityBlock}
	require.Subset(t, offering.Labels, labels)

	launched := a.launch("block", 1, specOf(training, choose(api.Reserved, "p5.48xlarge")...))
	require.Len(t, launched.Machines, 1, launched.Failures)
	listed, err := a.Machine(t.Context(), launched.Machines[0].ProviderID)
	require.NoError(t, err)
	require.Equal(t, labels, launched.Machines[0].Labels)
	require.Equal(t, labels, listed.Labels)

	a.clock.Step(20 * time.Minute)
	_, offered := named(t, a.types(training), "p5.48xlarge").Offering(zoneA, api.Reserved)
	require.False(t, offered)
}

func TestALaunchAsksForTenancyPartitionAndEnclavesOnlyIfWanted(t *testing.T) {
	a := usualAccount(t)
	a.fake.Edit(func(account *fakeec2.Account) {
		account.PlacementGroups = []fakeec2.PlacementGroup{{ID: "pg-1", Name: "racks", Strategy: "partition", Partitions: 3}}
	})
	racks := pool(t, "placementGroupSelector: {name: racks}")
	require.Equal(t, []string{"1", "2", "3"}, a.types(racks)[0].LaunchLabels[api.LabelPartition])
	look := func(spec cloud.LaunchSpec) (asked []string, labels map[string]string) {
		launched := a.launchOne(spec)
		listed, err := a.Machine(t.Context(), launched.ProviderID)
		require.NoError(t, err)
		data := launched.Template.Data
		return []string{data.Get("Placement.Tenancy"), data.Get("Placement.PartitionNumber"), data.Get("EnclaveOptions.Enabled")}, listed.Labels
	}
	spec := specOf(racks, choose(api.OnDemand, "c6a.xlarge")...)
	asked, labels := look(spec)
	require.Equal(t, []string{"", "", ""}, asked)
	require.Equal(t, map[string]string{api.LabelPartition: "3"}, labels)

	spec.Labels = map[string]string{api.LabelTenancy: api.Dedicated, api.LabelPartition: "2"}
	spec.Requests = corev1.ResourceList{sizing.ResourceEnclave: resource.MustParse("1")}
	asked, labels = look(spec)
	require.Equal(t, []string{"dedicated", "2", "true"}, asked)
	require.Equal(t, spec.Labels, labels)
}

func TestAZonalShiftSuspendsItsZoneUntilItExpires(t *testing.T) {
	a := usualAccount(t, func(config *aws.Config) { config.ZonalShift = true })
	machine := a.launchOne(specOf(pool(t, "")))
	require.Equal(t, zoneA, machine.Zone)
	a.fake.Edit(func(account *fakeec2.Account) {
		until := a.clock.Now().Add(time.Hour)
		account.ZonalShifts = []fakeec2.ZonalShift{{ZoneID: account.Subnets[0].ZoneID, Expires: until}, {ZoneID: account.Subnets[1].ZoneID, Expires: until, NotApplied: true}}
	})
	suspended := func() (zones []string) {
		for _, offering := range named(t, a.types(pool(t, "")), "c6a.large").Offerings {
			if offering.Suspended != "" && offering.CapacityType == api.OnDemand {
				zones = append(zones, offering.Zone)
			}
		}
		return zones
	}
	require.Equal(t, []string{zoneA}, suspended())
	require.ErrorContains(t, a.Terminate(t.Context(), machine.ProviderID), "zonal shift")

	a.fake.SetFaults(fakeec2.Fault{Action: "GetManagedResource", Code: "InternalServerException", Status: 500})
	a.clock.Step(59 * time.Minute)
	require.Equal(t, []string{zoneA}, suspended(), "a failed read ends no shift")
	a.clock.Step(time.Minute)
	require.Empty(t, suspended())
	require.NoError(t, a.Terminate(t.Context(), machine.ProviderID))
}

func TestStatusChecksReportLastingFailuresAndComingEvents(t *testing.T) {
	a := usualAccount(t)
	a.launch("five", 5, specOf(pool(t, "")))
	machines, now := a.fake.Machines(), a.clock.Now()
	a.fake.Edit(func(account *fakeec2.Account) {
		account.Troubles = map[string]fakeec2.Trouble{
			machines[0].ID: {Check: "system", At: now.Add(-2 * time.Minute)},
			machines[1].ID: {Check: "instance", At: now.Add(-time.Minute)},
			machines[2].ID: {Event: "instance-retirement", Description: "The instance is running on degraded hardware", At: now.Add(time.Hour)},
			machines[3].ID: {Event: "system-reboot", Description: "[Completed] scheduled reboot", At: now.Add(-time.Hour)},
			machines[4].ID: {Event: "system-reboot", Description: "scheduled reboot", At: now.Add(49 * time.Hour)},
		}
	})
	clients, err := client.New(a.config.Options)
	require.NoError(t, err)
	poll := func(suspension string) (notices []cloud.Notice) {
		checks := interruption.StatusChecks{EC2: clients.EC2, Clock: a.clock, Log: slog.Default(), Suspended: func(context.Context) func(string) string {
			return func(string) string { return suspension }
		}}
		require.NoError(t, checks.Poll(t.Context(), func(_ context.Context, notice cloud.Notice) error {
			notices = append(notices, notice)
			return nil
		}))
		return notices
	}
	require.Equal(t, []cloud.Notice{
		{Kind: cloud.Impaired, MachineID: machines[0].ID, Deadline: now.Add(15 * time.Minute)},
		{Kind: cloud.Maintenance, MachineID: machines[2].ID, Deadline: now.Add(time.Hour)},
	}, poll(""))
	require.Empty(t, poll("shifted"))
}

func TestTheClustersShareOfCommitmentsIsReadAndKept(t *testing.T) {
	a := newAccount(t, fakeec2.Options{PageSize: 50}, func(config *aws.Config) { config.CommitmentShare = 0.5 })
	a.fake.Edit(func(account *fakeec2.Account) {
		account.ReservedInstances = []fakeec2.ReservedInstances{
			{InstanceType: "m5.large", Count: 4}, {InstanceType: "c5.large", Zone: zoneB, Count: 2}, {InstanceType: "r5.large", Count: 9, Product: "Windows"},
		}
		rates := map[string]float64{"c6a.large": 0.05}
		account.SavingsPlans = []fakeec2.SavingsPlan{
			{Type: "Compute", Commitment: 3, Rates: rates}, {Type: "EC2Instance", Region: "eu-west-1", Commitment: 9, Rates: rates}, {Type: "SageMaker", Commitment: 9, Rates: rates},
		}
	})
	a.fake.SetFaults(fakeec2.Fault{Action: "DescribeSavingsPlanRates", Code: "InternalServerException", Status: 500, Times: 1})
	_, known := a.Commitments(t.Context())
	require.False(t, known)
	a.clock.Step(time.Minute)
	read, known := a.Commitments(t.Context())
	require.True(t, known)
	require.Len(t, read, 3)
	require.Equal(t, cloud.Commitment{PerHour: 0.085, Zone: zoneB, Rates: map[string]cloud.Rate{"c5.large": {Committed: 0.085, OnDemand: 0.085}}}, read[0])
	require.InDelta(t, 2*0.096, read[1].PerHour, 1e-9)
	require.Equal(t, cloud.Rate{Committed: 0.192, OnDemand: 0.192}, read[1].Rates["m5.xlarge"])
	require.Equal(t, cloud.Commitment{PerHour: 1.5, Rates: map[string]cloud.Rate{"c6a.large": {Committed: 0.05, OnDemand: 0.0765}}}, read[2])

	a.fake.SetFaults(fakeec2.Fault{Action: "DescribeSavingsPlans", Code: "AccessDeniedException"})
	a.clock.Step(time.Hour)
	kept, _ := a.Commitments(t.Context())
	require.Equal(t, read, kept)
	require.Contains(t, a.Check(t.Context(), nil), aws.Finding{
		Subject: "savingsplans:DescribeSavingsPlans, savingsplans:DescribeSavingsPlanRates", Verdict: aws.Failed,
		Problem: "the IAM role is not allowed savingsplans:DescribeSavingsPlans: AccessDeniedException: injected fault",
		Fix:     "allow it in the controller's IAM policy, as deploy/cloudformation.yaml does",
	})
}
