package sizing

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/cloud"
)

const (
	bootDevice        = "/dev/xvda"
	windowsBootDevice = "/dev/sda1"
	// Bottlerocket keeps containers and pods' files on a second disk.
	bottlerocketDataDevice = "/dev/xvdb"
	// DefaultDisk is the ephemeral storage, in bytes, of a class that states none.
	DefaultDisk = 20 << 30
	windowsDisk = 50 << 30
)

// Disks returns a class's block devices, or its family's. Custom images have their own.
func (c Class) Disks() []awsv1.BlockDeviceMapping {
	disk := func(device, size string) awsv1.BlockDeviceMapping {
		return awsv1.BlockDeviceMapping{DeviceName: device, EBS: &awsv1.EBS{VolumeSize: size, VolumeType: "gp3", Encrypted: new(true)}}
	}
	switch {
	case len(c.Mappings) > 0, c.Family == Custom:
		return c.Mappings
	case c.Family == Bottlerocket:
		return []awsv1.BlockDeviceMapping{disk(bootDevice, "4Gi"), disk(bottlerocketDataDevice, "20Gi")}
	case c.Windows():
		return []awsv1.BlockDeviceMapping{disk(windowsBootDevice, "50Gi")}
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

// attachDisks gives a type the class's ephemeral storage, and takes its volumes off the limit.
func (c Class) attachDisks(t *cloud.InstanceType) {
	const storage = corev1.ResourceEphemeralStorage
	if size := c.ephemeralStorage(t.Labels); size > 0 {
		t.Capacity[storage] = amount(storage, size)
		t.Allocatable[storage] = DefaultAllocatable(t.Capacity)[storage]
	}
	if limit, limited := t.VolumeLimits[EBSDriver]; limited && c.bootVolumes() > 1 {
		t.VolumeLimits = maps.Clone(t.VolumeLimits)
		t.VolumeLimits[EBSDriver] = max(0, limit-int32(c.bootVolumes()-1))
	}
}

// ephemeralStorage is in bytes, and 0 if the class leaves it as it is.
func (c Class) ephemeralStorage(labels map[string]string) int64 {
	if gb, err := strconv.ParseInt(labels[labelPrefix+"local-nvme"], 10, 32); c.RAID0 && err == nil && gb > 0 {
		return gb * 1e9
	}
	at := slices.IndexFunc(c.Mappings, func(disk awsv1.BlockDeviceMapping) bool { return disk.RootVolume })
	switch {
	case at >= 0:
	case c.Windows():
		if at = indexOfDevice(c.Mappings, windowsBootDevice); at < 0 {
			return windowsDisk
		}
	case c.Family == Custom:
		at = len(c.Mappings) - 1
	case c.Family == Bottlerocket:
		at = indexOfDevice(c.Mappings, bottlerocketDataDevice)
	default:
		at = indexOfDevice(c.Mappings, bootDevice)
	}
	if at < 0 {
		return 0
	}
	return GiB(c.Mappings[at].EBS) << 30
}

// bootVolumes counts the class's volumes, and those that the image brings unasked.
func (c Class) bootVolumes() int {
	disks := c.Disks()
	count := len(disks)
	if indexOfDevice(disks, bootDevice) < 0 && indexOfDevice(disks, windowsBootDevice) < 0 {
		count++
	}
	if c.Family == Bottlerocket && indexOfDevice(disks, bottlerocketDataDevice) < 0 {
		count++
	}
	return count
}

func indexOfDevice(disks []awsv1.BlockDeviceMapping, device string) int {
	return slices.IndexFunc(disks, func(disk awsv1.BlockDeviceMapping) bool { return disk.DeviceName == device })
}
