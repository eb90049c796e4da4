package nodeclass

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/userdata"
)

const (
	bootDevice = "/dev/xvda"
	// Bottlerocket keeps containers and pods' files on a second disk.
	bottlerocketDataDevice = "/dev/xvdb"
	usualDiskGiB           = 20
)

// Disks returns a class's block devices, or its family's. Custom images have their own.
func Disks(spec *awsv1.EC2NodeClassSpec) []awsv1.BlockDeviceMapping {
	disk := func(device, size string) awsv1.BlockDeviceMapping {
		return awsv1.BlockDeviceMapping{DeviceName: device, EBS: &awsv1.EBS{VolumeSize: size, VolumeType: "gp3", Encrypted: new(true)}}
	}
	switch {
	case len(spec.BlockDeviceMappings) > 0, spec.AMIFamily == userdata.Custom:
		return spec.BlockDeviceMappings
	case spec.AMIFamily == userdata.Bottlerocket:
		return []awsv1.BlockDeviceMapping{disk(bootDevice, "4Gi"), disk(bottlerocketDataDevice, "20Gi")}
	}
	return []awsv1.BlockDeviceMapping{disk(bootDevice, "20Gi")}
}

// GiB rounds a volume's size up. It is 0 if the size is absent or unreadable.
func GiB(volume *awsv1.EBS) int64 {
	if volume == nil {
		return 0
	}
	size, err := quantity.Parse(volume.VolumeSize)
	if err != nil || size.Sign() <= 0 || size.CmpInt64(1<<50) > 0 {
		return 0
	}
	return (size.Value() + 1<<30 - 1) >> 30
}

// RAID0 reports whether local disks become the ephemeral storage.
func RAID0(spec *awsv1.EC2NodeClassSpec) bool { return spec.InstanceStorePolicy == "RAID0" }

func ephemeralStorage(spec *awsv1.EC2NodeClassSpec, info *instancetype.Info) resource.Quantity {
	if RAID0(spec) && info.NVMe && info.LocalGB > 0 {
		return *resource.NewScaledQuantity(info.LocalGB, resource.Giga)
	}
	disks := Disks(spec)
	at := slices.IndexFunc(disks, func(disk awsv1.BlockDeviceMapping) bool { return disk.RootVolume })
	switch {
	case at >= 0:
	case spec.AMIFamily == userdata.Custom:
		at = len(disks) - 1
	case spec.AMIFamily == userdata.Bottlerocket:
		at = indexOfDevice(disks, bottlerocketDataDevice)
	default:
		at = indexOfDevice(disks, bootDevice)
	}
	gib := int64(usualDiskGiB)
	if at >= 0 && GiB(disks[at].EBS) > 0 {
		gib = GiB(disks[at].EBS)
	}
	return *resource.NewQuantity(gib<<30, resource.BinarySI)
}

// bootVolumes counts the class's volumes, and those that the image brings unasked.
func bootVolumes(spec *awsv1.EC2NodeClassSpec) int64 {
	disks := Disks(spec)
	count := int64(len(disks))
	if indexOfDevice(disks, bootDevice) < 0 && indexOfDevice(disks, "/dev/sda1") < 0 {
		count++
	}
	if spec.AMIFamily == userdata.Bottlerocket && indexOfDevice(disks, bottlerocketDataDevice) < 0 {
		count++
	}
	return count
}

func indexOfDevice(disks []awsv1.BlockDeviceMapping, device string) int {
	return slices.IndexFunc(disks, func(disk awsv1.BlockDeviceMapping) bool { return disk.DeviceName == device })
}
