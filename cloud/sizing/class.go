package sizing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
)

// The families of image.
const (
	AL2          = "AL2"
	AL2023       = "AL2023"
	Bottlerocket = "Bottlerocket"
	Custom       = "Custom"
)

// windowsBuilds has the label node.kubernetes.io/windows-build of each Windows family.
var windowsBuilds = map[string]string{"Windows2019": "10.0.17763", "Windows2022": "10.0.20348", "Windows2025": "10.0.26100"}

// Windows reports whether the class runs one of Amazon's Windows images.
func (c Class) Windows() bool { return c.windowsBuild() != "" }

func (c Class) windowsBuild() string {
	return cmp.Or(windowsBuilds[c.Family], windowsBuilds[c.WindowsAlias])
}

// EFAOnly is the type of an interface that carries no IP traffic.
const EFAOnly = "efa-only"

// Class is the part of a node class that sizes or labels a node, or rules types out. The simulated
// cloud stores it with each launch.
type Class struct {
	Family string `json:"family,omitempty"`
	// AL2Alias is whether the images are Amazon's AL2, of which none is for GPUs on arm64.
	AL2Alias bool                       `json:"al2Alias,omitempty"`
	Mappings []awsv1.BlockDeviceMapping `json:"mappings,omitempty"`
	// WindowsAlias is the Windows family whose images a class of the family Custom selects.
	WindowsAlias string `json:"windowsAlias,omitempty"`
	// RAID0 is whether local disks become the ephemeral storage.
	RAID0            bool                     `json:"raid0,omitempty"`
	Interfaces       []awsv1.NetworkInterface `json:"interfaces,omitempty"`
	NeedsNitro       bool                     `json:"needsNitro,omitempty"`
	PlacementGroupID string                   `json:"placementGroupID,omitempty"`
	// Partitions is how many the placement group has.
	Partitions int `json:"partitions,omitempty"`
}

// ClassOf takes what can be known without an account.
func ClassOf(spec *awsv1.EC2NodeClassSpec) Class {
	class := Class{
		Family: spec.AMIFamily, AL2Alias: hasAlias(spec, "al2@"),
		Mappings: spec.BlockDeviceMappings, RAID0: spec.InstanceStorePolicy == "RAID0",
		Interfaces: spec.NetworkInterfaces, NeedsNitro: spec.ConnectionTracking != nil || ptr.Deref(spec.IPPrefixCount, 0) > 0,
		PlacementGroupID: ptr.Deref(spec.PlacementGroupSelector, awsv1.PlacementGroupSelector{}).ID,
	}
	for family := range windowsBuilds {
		if spec.AMIFamily == Custom && hasAlias(spec, strings.ToLower(family)+"@") {
			class.WindowsAlias = family
		}
	}
	if spec.PlacementGroupSelector != nil {
		class.Partitions = 7 // The most that a group can have.
	}
	return class
}

func hasAlias(spec *awsv1.EC2NodeClassSpec, prefix string) bool {
	return slices.ContainsFunc(spec.AMISelectorTerms, func(term awsv1.AMISelectorTerm) bool { return strings.HasPrefix(term.Alias, prefix) })
}

// Validate refuses, by name, the fields with which no account could launch a node.
func Validate(spec *awsv1.EC2NodeClassSpec) error {
	const oldSDK = "is not supported, because the AWS SDK in use cannot send it"
	refuse := func(reason, format string, args ...any) error {
		return &cloud.ConfigError{Reason: reason, Message: fmt.Sprintf(format, args...)}
	}
	switch {
	case len(spec.Kubelet.OtherFields()) > 0 && spec.AMIFamily != AL2023 && spec.AMIFamily != Custom:
		return refuse("Unsupported", "kubelet.%s: only AL2023 takes this field; for %s, set it in userData", spec.Kubelet.OtherFields()[0], spec.AMIFamily)
	// Off is EC2's default, so that much needs no sending.
	case spec.CPUOptions != nil && spec.CPUOptions.NestedVirtualization == "enabled":
		return refuse("Unsupported", "cpuOptions.nestedVirtualization: %s", oldSDK)
	case len(spec.NetworkInterfaces) > 1 && ptr.Deref(spec.AssociatePublicIPAddress, false):
		return refuse("Invalid", "associatePublicIPAddress: EC2 gives no public address to a machine with several networkInterfaces")
	}
	for i, disk := range spec.BlockDeviceMappings {
		if disk.EBS != nil && disk.EBS.VolumeInitializationRate != nil {
			return refuse("Unsupported", "blockDeviceMappings[%d].ebs.volumeInitializationRate: %s", i, oldSDK)
		}
		if disk.DeviceName == "" || indexOfDevice(spec.BlockDeviceMappings, disk.DeviceName) != i {
			return refuse("Invalid", "blockDeviceMappings[%d].deviceName: must be set, and differ from the others", i)
		}
	}
	return nil
}
