// Package instancetype reads EC2's instance types.
package instancetype

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
)

// Info is what EC2 says about an instance type, whatever node class it is used with.
type Info struct {
	sizing.Hardware
	// Zones offer the type, and are sorted.
	Zones []string
	// CapacityTypes and PlacementStrategies are those that the type supports.
	CapacityTypes       []string
	PlacementStrategies []string
	IPv6                bool
	// EstimatedPrice stands in for an on-demand price that cannot be read.
	EstimatedPrice float64
	// otherDevices counts FPGAs and media accelerators.
	otherDevices int64
	localDisks   int64
}

// List returns the types that can run Linux in some zone, sorted by name.
func List(ctx context.Context, api *ec2.EC2) ([]*Info, error) {
	zones := map[string][]string{}
	err := api.DescribeInstanceTypeOfferingsPagesWithContext(ctx,
		&ec2.DescribeInstanceTypeOfferingsInput{LocationType: new(ec2.LocationTypeAvailabilityZone), MaxResults: new(int64(1000))},
		func(page *ec2.DescribeInstanceTypeOfferingsOutput, _ bool) bool {
			for _, offering := range page.InstanceTypeOfferings {
				name := aws.StringValue(offering.InstanceType)
				zones[name] = append(zones[name], aws.StringValue(offering.Location))
			}
			return true
		})
	if err != nil {
		return nil, client.Wrap("ec2:DescribeInstanceTypeOfferings", err)
	}
	var infos []*Info
	err = api.DescribeInstanceTypesPagesWithContext(ctx, &ec2.DescribeInstanceTypesInput{MaxResults: new(int64(100))},
		func(page *ec2.DescribeInstanceTypesOutput, _ bool) bool {
			for _, raw := range page.InstanceTypes {
				if info := Parse(raw); info != nil && len(zones[info.Name]) > 0 {
					info.Zones = slices.Compact(slices.Sorted(slices.Values(zones[info.Name])))
					infos = append(infos, info)
				}
			}
			return true
		})
	if err != nil {
		return nil, client.Wrap("ec2:DescribeInstanceTypes", err)
	}
	if len(infos) == 0 {
		return nil, errors.New("EC2 lists no instance type for this region")
	}
	slices.SortFunc(infos, func(a, b *Info) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(infos, func(a, b *Info) bool { return a.Name == b.Name }), nil
}

// Named finds a type in what List returned, or gives nil.
func Named(infos []*Info, name string) *Info {
	if at, found := slices.BinarySearchFunc(infos, name, func(info *Info, name string) int { return cmp.Compare(info.Name, name) }); found {
		return infos[at]
	}
	return nil
}

// QuotaGroup names the types that share a limit on vCPUs with this one.
func (i *Info) QuotaGroup() string {
	switch i.Category {
	case "a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z":
		return "standard"
	case "gr", "vt":
		return "g"
	}
	return i.Category
}

// Parse returns nil for a type that cannot be a Linux node.
func Parse(raw *ec2.InstanceTypeInfo) *Info {
	if raw.ProcessorInfo == nil || raw.VCpuInfo == nil || raw.MemoryInfo == nil || raw.NetworkInfo == nil {
		return nil
	}
	info := &Info{
		Hardware: sizing.Hardware{
			Name:       aws.StringValue(raw.InstanceType),
			Hypervisor: aws.StringValue(raw.Hypervisor),
			Burstable:  aws.BoolValue(raw.BurstablePerformanceSupported),
			Enclaves:   aws.StringValue(raw.NitroEnclavesSupport) == ec2.NitroEnclavesSupportSupported,
			CPUs:       aws.Int64Value(raw.VCpuInfo.DefaultVCpus),
			MemoryMiB:  aws.Int64Value(raw.MemoryInfo.SizeInMiB),
			CPUMaker:   maker(raw.ProcessorInfo.Manufacturer),
			CPUGHz:     aws.Float64Value(raw.ProcessorInfo.SustainedClockSpeedInGhz),
		},
		CapacityTypes:       aws.StringValueSlice(raw.SupportedUsageClasses),
		PlacementStrategies: aws.StringValueSlice(ptr.Deref(raw.PlacementGroupInfo, ec2.PlacementGroupInfo{}).SupportedStrategies),
	}
	for _, architecture := range raw.ProcessorInfo.SupportedArchitectures {
		info.Arch = cmp.Or(info.Arch, Arch(aws.StringValue(architecture)))
	}
	if info.Arch == "" || info.CPUs <= 0 || info.MemoryMiB <= 0 {
		return nil
	}
	info.readNetwork(raw.NetworkInfo)
	info.readDisks(raw)
	info.readDevices(raw)
	info.ParseName()
	info.complete(catalog.Table())
	info.SetLabels()
	return info
}

func maker(name *string) string { return strings.ToLower(aws.StringValue(name)) }

// Arch turns EC2's name for an architecture into Kubernetes', or into nothing if Linux nodes have none such.
func Arch(architecture string) string {
	switch architecture {
	case ec2.ArchitectureTypeX8664:
		return "amd64"
	case ec2.ArchitectureTypeArm64:
		return "arm64"
	}
	return ""
}

func (i *Info) readNetwork(network *ec2.NetworkInfo) {
	i.Interfaces, i.Addresses = aws.Int64Value(network.MaximumNetworkInterfaces), aws.Int64Value(network.Ipv4AddressesPerInterface)
	i.IPv6, i.EncryptedInTransit = aws.BoolValue(network.Ipv6Supported), aws.BoolValue(network.EncryptionInTransitSupported)
	i.EFAs = aws.Int64Value(ptr.Deref(network.EfaInfo, ec2.EfaInfo{}).MaximumEfaInterfaces)
	for _, card := range network.NetworkCards {
		i.Cards = append(i.Cards, aws.Int64Value(card.MaximumNetworkInterfaces))
		i.NetworkMbps += int64(math.Round(aws.Float64Value(card.BaselineBandwidthInGbps) * 1000))
		if aws.Int64Value(card.NetworkCardIndex) == aws.Int64Value(network.DefaultNetworkCardIndex) {
			i.Interfaces = aws.Int64Value(card.MaximumNetworkInterfaces)
		}
	}
}

func (i *Info) readDisks(raw *ec2.InstanceTypeInfo) {
	if ebs := raw.EbsInfo; ebs != nil && ebs.EbsOptimizedInfo != nil && aws.StringValue(ebs.EbsOptimizedSupport) == ec2.EbsOptimizedSupportDefault {
		i.EBSMbps = aws.Int64Value(ebs.EbsOptimizedInfo.MaximumBandwidthInMbps)
	}
	storage := ptr.Deref(raw.InstanceStorageInfo, ec2.InstanceStorageInfo{})
	if aws.StringValue(storage.NvmeSupport) != ec2.EphemeralNvmeSupportUnsupported {
		i.NVMeGB = aws.Int64Value(storage.TotalSizeInGB)
	}
	for _, disk := range storage.Disks {
		i.localDisks += aws.Int64Value(disk.Count)
	}
}

func (i *Info) readDevices(raw *ec2.InstanceTypeInfo) {
	if raw.GpuInfo != nil && len(raw.GpuInfo.Gpus) == 1 {
		gpu := raw.GpuInfo.Gpus[0]
		// A fraction of a GPU is counted as 0, and appears to the node as one device.
		i.GPU = sizing.Device{Name: aws.StringValue(gpu.Name), Maker: maker(gpu.Manufacturer), Count: max(1, aws.Int64Value(gpu.Count))}
		i.GPUMemoryMiB = aws.Int64Value(ptr.Deref(gpu.MemoryInfo, ec2.GpuDeviceMemoryInfo{}).SizeInMiB)
	}
	switch {
	case raw.NeuronInfo != nil && len(raw.NeuronInfo.NeuronDevices) == 1:
		neuron := raw.NeuronInfo.NeuronDevices[0]
		i.Accelerator = sizing.Device{Name: aws.StringValue(neuron.Name), Maker: "aws", Count: aws.Int64Value(neuron.Count)}
		i.NeuronCores = i.Accelerator.Count * aws.Int64Value(ptr.Deref(neuron.CoreInfo, ec2.NeuronDeviceCoreInfo{}).Count)
	case raw.InferenceAcceleratorInfo != nil && len(raw.InferenceAcceleratorInfo.Accelerators) == 1:
		other := raw.InferenceAcceleratorInfo.Accelerators[0]
		i.Accelerator = sizing.Device{Name: aws.StringValue(other.Name), Maker: maker(other.Manufacturer), Count: aws.Int64Value(other.Count)}
	}
	for _, fpga := range ptr.Deref(raw.FpgaInfo, ec2.FpgaInfo{}).Fpgas {
		i.otherDevices += aws.Int64Value(fpga.Count)
	}
	for _, media := range ptr.Deref(raw.MediaAcceleratorInfo, ec2.MediaAcceleratorInfo{}).Accelerators {
		i.otherDevices += aws.Int64Value(media.Count)
	}
}
