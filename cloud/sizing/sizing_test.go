package sizing_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
)

const (
	bottlerocket = "amiSelectorTerms: [{alias: bottlerocket@latest}]\n"
	al2          = "amiSelectorTerms: [{alias: al2@latest}]\n"
	twoCards     = "networkInterfaces: [{interfaceType: interface, networkCardIndex: 0, deviceIndex: 0}, {interfaceType: efa-only, networkCardIndex: 1, deviceIndex: 0}]"
	oneCard      = "networkInterfaces: [{interfaceType: interface, networkCardIndex: 0, deviceIndex: 0}, {interfaceType: efa-only, networkCardIndex: 0, deviceIndex: 1}]"
)

// class is AL2023 unless the fields say otherwise.
func class(t *testing.T, fields string) *api.NodeClass {
	wire := awsv1.EC2NodeClass{Spec: awsv1.EC2NodeClassSpec{AMISelectorTerms: []awsv1.AMISelectorTerm{{Alias: "al2023@latest"}}}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(fields), &wire.Spec))
	return api.FromEC2NodeClass(&wire)
}

func sized(t *testing.T, from *catalog.Catalog, name, fields string) cloud.InstanceType {
	return from.InstanceType(name, sizing.SettingsOf(new(api.Pool).WithClass(class(t, fields))))
}

// room spells the allocatable, with memory and disk in MiB.
func room(t cloud.InstanceType) string {
	list := t.Allocatable
	if list == nil {
		return "ruled out"
	}
	return fmt.Sprintf("cpu %s, memory %d, disk %d, pods %s, volumes %d",
		list.Cpu(), list.Memory().Value()>>20, list.StorageEphemeral().Value()>>20, list.Pods(), t.VolumeLimits[sizing.EBSDriver])
}

func TestEachFieldOfAClassSizesTheNode(t *testing.T) {
	for _, c := range []struct{ instanceType, class, want string }{
		{"c6a.large", "", "cpu 1930m, memory 3114, disk 17408, pods 29, volumes 26"},
		{"c6a.large", "kubelet: {maxPods: 110}", "cpu 1930m, memory 3114, disk 17408, pods 110, volumes 26"},
		{"c6a.large", "kubelet: {maxPods: 0, podsPerCore: 3}", "cpu 1930m, memory 3114, disk 17408, pods 6, volumes 26"},
		{"c6a.large", "kubelet: {kubeReserved: {cpu: 500m, memory: 1Gi, ephemeral-storage: 3Gi}}", "cpu 1500m, memory 2664, disk 15360, pods 29, volumes 26"},
		{"c6a.large", "kubelet: {systemReserved: {cpu: 30m, memory: 9Ei}}", "cpu 1900m, memory 0, disk 17408, pods 29, volumes 26"},
		{"c6a.large", "kubelet: {evictionHard: {memory.available: 200Mi, nodefs.available: 20%}}", "cpu 1930m, memory 3014, disk 15360, pods 29, volumes 26"},
		{"c6a.large", "kubelet: {evictionSoft: {memory.available: 1Gi}}", "cpu 1930m, memory 3114, disk 17408, pods 29, volumes 26"},
		{"c6a.large", bottlerocket + "kubelet: {maxPods: 110}", "cpu 1930m, memory 2223, disk 17408, pods 110, volumes 25"},
		{"c6a.large", bottlerocket + "kubelet: {maxPods: 9}", "cpu 1930m, memory 3334, disk 17408, pods 9, volumes 25"},

		{"c6a.large", "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 200Gi}}]", "cpu 1930m, memory 3114, disk 183296, pods 29, volumes 26"},
		{"c6a.large", "blockDeviceMappings: [{deviceName: /dev/xvdf, ebs: {volumeSize: 200Gi}}]", "cpu 1930m, memory 3114, disk 17408, pods 29, volumes 25"},
		{"c6a.large", "blockDeviceMappings: [{deviceName: /dev/xvdf, rootVolume: true, ebs: {volumeSize: 53G}}]", "cpu 1930m, memory 3114, disk 45056, pods 29, volumes 25"},
		{"c6a.large", bottlerocket + "blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 200Gi}}]", "cpu 1930m, memory 3114, disk 17408, pods 29, volumes 25"},
		{"c6a.large", bottlerocket + "blockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {volumeSize: 200Gi}}]", "cpu 1930m, memory 3114, disk 183296, pods 29, volumes 25"},
		{"c6a.large", "amiFamily: Custom\nblockDeviceMappings: [{deviceName: /dev/sda1, ebs: {volumeSize: 200Gi}}]", "cpu 1930m, memory 3114, disk 183296, pods 29, volumes 26"},
		{"c6a.large", "instanceStorePolicy: RAID0", "cpu 1930m, memory 3114, disk 17408, pods 29, volumes 26"},
		{"c6id.large", "instanceStorePolicy: RAID0", "cpu 1930m, memory 3114, disk 100256, pods 29, volumes 25"},

		{"c6a.48xlarge", oneCard, "cpu 191450m, memory 355262, disk 17408, pods 688, volumes 25"},
		{"c7a.48xlarge", oneCard, "cpu 191450m, memory 355262, disk 17408, pods 688, volumes 127"},
		{"c6a.48xlarge", twoCards, "ruled out"},
		{"c6a.large", oneCard, "ruled out"},
		{"a1.large", "", "ruled out"},
		{"a1.large", al2, "cpu 1930m, memory 3055, disk 17408, pods 29, volumes 26"},
		{"g5g.xlarge", al2, "ruled out"},
		{"c4.large", "ipPrefixCount: 1", "ruled out"},
		{"c4.large", "connectionTracking: {udpTimeout: 30}", "ruled out"},
	} {
		require.Equal(t, c.want, room(sized(t, catalog.Builtin(), c.instanceType, c.class)), "%s with %s", c.instanceType, c.class)
	}
}

func TestListedInterfacesReplaceTheAdapters(t *testing.T) {
	for fields, want := range map[string]int64{"": 4, twoCards: 1, "networkInterfaces: [{interfaceType: interface}]": 0} {
		got := sized(t, catalog.Builtin(), "p4d.24xlarge", fields).Allocatable[sizing.ResourceEFA]
		require.Equal(t, want, got.Value(), fields)
	}
}

func TestAPlacementGroupLabelsOnlyItsOwnNodes(t *testing.T) {
	const label = "karpenter.k8s.aws/placement-group-id"
	require.Equal(t, "pg-1", sized(t, catalog.Builtin(), "c6a.large", "placementGroupSelector: {id: pg-1}").Labels[label])
	require.NotContains(t, sized(t, catalog.Builtin(), "c6a.large", "").Labels, label)
}

func TestAFilesSizesStandUnlessTheClassSetsThem(t *testing.T) {
	file, err := catalog.Parse([]byte(`zones: [z]
instanceTypes:
- name: own
  labels: {karpenter.k8s.aws/instance-local-nvme: "118"}
  capacity: {cpu: 4, memory: 8Gi, ephemeral-storage: 100Gi, pods: 50}
  allocatable: {cpu: 4, memory: 7Gi, ephemeral-storage: 100Gi}
  onDemandPrice: 1
`))
	require.NoError(t, err)
	for fields, want := range map[string]string{
		"":                           "cpu 4, memory 7168, disk 102400, pods 50, volumes 26",
		"instanceStorePolicy: RAID0": "cpu 4, memory 7168, disk 100256, pods 50, volumes 26",
		"blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 200Gi}}]": "cpu 4, memory 7168, disk 183296, pods 50, volumes 26",
		bottlerocket + "kubelet: {maxPods: 60}":                                    "cpu 4, memory 7058, disk 102400, pods 60, volumes 25",
	} {
		require.Equal(t, want, room(sized(t, file, "own", fields)), fields)
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for fields, want := range map[string]string{
		"amiFamily: AL2\namiSelectorTerms: [{id: ami-1}]\nkubelet: {cpuManagerPolicy: static}": "kubelet.cpuManagerPolicy: only AL2023",
		"cpuOptions: {nestedVirtualization: enabled}":                                          "cpuOptions.nestedVirtualization",
		"blockDeviceMappings: [{deviceName: a}, {deviceName: a}]":                              "blockDeviceMappings[1].deviceName",
	} {
		require.ErrorContains(t, sizing.Validate(&class(t, fields).Spec), want)
	}
	require.NoError(t, sizing.Validate(&class(t, twoCards).Spec))
}
