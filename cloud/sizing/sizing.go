// Package sizing works out the node that an instance type becomes under a node class and kubelet
// settings: its labels, capacity, allocatable and volume limit. The AWS provider and the catalogs
// both use it, so a node has one size with and without an account.
package sizing

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
)

// EBSDriver is the CSI driver whose volumes take a machine's EBS attachments.
const EBSDriver = "ebs.csi.aws.com"

// Overhead is what every machine of a cluster keeps from its pods, whatever its class.
type Overhead struct {
	// Memory is the part that firmware and kernel keep, from 0 to 1.
	Memory float64
	// ENIs is the number of network interfaces that hold no pods.
	ENIs int64
}

// Validate names the flag that is wrong.
func (o Overhead) Validate() error {
	switch {
	case !(o.Memory >= 0 && o.Memory < 1):
		return fmt.Errorf("--vm-memory-overhead-percent: %v is not from 0 to below 1; write 0.075 for 7.5%%", o.Memory)
	case o.ENIs < 0:
		return errors.New("--reserved-enis: must not be negative")
	}
	return nil
}

// DefaultMemoryOverhead is the default of Overhead.Memory.
const DefaultMemoryOverhead = 0.075

// Settings are what a pool adds to the hardware. The zero value stands for a pool without a class.
type Settings struct {
	Class Class
	// Kubelet may be nil.
	Kubelet *awsv1.Kubelet
}

// SettingsOf returns those of a pool with its class attached. The pool may be nil.
func SettingsOf(pool *api.Pool) (settings Settings) {
	if pool == nil {
		return settings
	}
	if pool.Class != nil {
		settings.Class = ClassOf(&pool.Class.Spec)
	}
	settings.Kubelet = pool.Kubelet
	return settings
}

// Node is an instance type as a pool runs it.
type Node struct {
	Type cloud.InstanceType
	// Kubelet holds the settings that make a real node come out as Type says.
	Kubelet awsv1.Kubelet
}

// Size returns a node without offerings, or false if the class cannot run on the hardware. A pool
// without a class is taken to run AL2023.
func (s Settings) Size(h *Hardware, overhead Overhead) (Node, bool) {
	s.Class.Family = cmp.Or(s.Class.Family, AL2023)
	var addressless int64
	for _, i := range s.Class.Interfaces {
		if int(i.NetworkCardIndex) >= len(h.Cards) || int64(i.DeviceIndex) >= h.Cards[i.NetworkCardIndex] {
			return Node{}, false
		}
		if i.InterfaceType == EFAOnly && i.NetworkCardIndex == 0 {
			addressless++
		}
	}
	volumes := h.Attachments - 1
	if h.SharedAttachments {
		volumes -= int64(max(0, len(s.Class.Interfaces)-1))
	}
	plain := cloud.InstanceType{
		Name: h.Name, Labels: h.Labels, Capacity: h.capacity(overhead.Memory),
		VolumeLimits: map[string]int32{EBSDriver: int32(max(0, volumes))},
	}
	plain.Credits = h.credits(s.Class.Windows())
	if s.Class.Windows() {
		plain.LicencePrice = h.windowsLicence()
		plain.Capacity[resourceWindowsAddress] = amount(resourceWindowsAddress, h.Addresses-1)
	}
	plain.Allocatable = DefaultAllocatable(plain.Capacity)
	plain.Allocatable[corev1.ResourcePods] = amount(corev1.ResourcePods, h.pods(overhead.ENIs+addressless))
	return s.Resize(plain)
}

// Resize applies the settings to a type that is sized for AL2023 with its default disk, and reads the
// facts that it needs from the type's labels. It reports false if the class cannot run the type.
func (s Settings) Resize(plain cloud.InstanceType) (Node, bool) {
	node := Node{plain, ptr.Deref(s.Kubelet, awsv1.Kubelet{})}
	pods := s.Class.podLimit(&plain, &node.Kubelet)
	if pods <= 0 || !s.Class.runs(&plain) {
		return Node{}, false
	}
	node.Kubelet.MaxPods, node.Kubelet.PodsPerCore = new(int32(pods)), nil
	// AL2 takes reservations as a flag, which replaces all of the image's.
	if s.Class.Family == AL2 && len(node.Kubelet.KubeReserved) > 0 {
		node.Kubelet.KubeReserved = completeKubeReserved(node.Kubelet.KubeReserved, plain.Capacity)
	}

	t := &node.Type
	t.Capacity, t.Allocatable = maps.Clone(t.Capacity), maps.Clone(t.Allocatable)
	s.Class.attachDisks(t)
	s.Class.attachInterfaces(t)
	*t = s.Class.Complete(*t)
	// Amazon Linux reserves memory by the type's own pod limit, and the others by the one that they are given.
	var extraPods int64
	if s.Class.Family == Bottlerocket || s.Class.Windows() {
		extraPods = pods - plain.Capacity.Pods().Value()
	}
	applied := node.Kubelet
	if s.Class.Windows() {
		applied.EvictionHard = labels.Merge(labels.Set{"memory.available": WindowsMemoryThreshold}, applied.EvictionHard)
	}
	reserve(t, &applied, extraPods)
	setCount(t, corev1.ResourcePods, pods)
	if s.Class.PlacementGroupID != "" {
		t.Labels = maps.Clone(t.Labels)
		t.Labels[labelPlacementGroup] = s.Class.PlacementGroupID
	}
	if s.Class.Windows() {
		s.Class.runWindows(t)
		// The Windows images reserve nothing by these rules, so they are told to.
		node.Kubelet.KubeReserved = completeKubeReserved(node.Kubelet.KubeReserved, t.Capacity)
	}
	return node, true
}

// WindowsMemoryThreshold is the free memory below which a kubelet on Windows evicts pods.
const WindowsMemoryThreshold = "500Mi"

// resourceWindowsAddress is what EKS's webhook makes each Windows pod request.
const resourceWindowsAddress corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"

// runWindows relabels a type, and drops the devices that Windows cannot use.
func (c Class) runWindows(t *cloud.InstanceType) {
	t.Labels = maps.Clone(t.Labels)
	t.Labels[corev1.LabelOSStable], t.Labels[corev1.LabelWindowsBuild] = string(corev1.Windows), c.windowsBuild()
	if _, known := t.Capacity[resourceWindowsAddress]; !known {
		setCount(t, resourceWindowsAddress, t.Capacity.Pods().Value()) // A catalog file has no network cards.
	}
	setCount(t, ResourceEFA, 0)
	setCount(t, ResourceEnclave, 0)
}

// Complete gives a type the price of the class's disks, and the labels for which a launch can ask.
func (c Class) Complete(t cloud.InstanceType) cloud.InstanceType {
	t.DiskPrice, t.LaunchLabels = c.diskPrice(), tenancies
	if family := t.Labels[labelPrefix+"family"]; t.Credits != (cloud.Credits{}) && family != "t3" {
		t.LaunchLabels = sharedOnly // Of the burstable types, only T3 is sold as dedicated.
	}
	if c.Partitions > 0 {
		t.LaunchLabels = maps.Clone(t.LaunchLabels)
	}
	for partition := range c.Partitions {
		t.LaunchLabels[api.LabelPartition] = append(t.LaunchLabels[api.LabelPartition], strconv.Itoa(partition+1))
	}
	return t
}

var (
	tenancies  = map[string][]string{api.LabelTenancy: {"default", api.Dedicated}}
	sharedOnly = map[string][]string{api.LabelTenancy: {"default"}}
)

func (c Class) podLimit(t *cloud.InstanceType, kubelet *awsv1.Kubelet) int64 {
	usual := t.Allocatable.Pods().Value()
	if c.Windows() {
		usual = 110
	}
	pods := cmp.Or(int64(ptr.Deref(kubelet.MaxPods, 0)), usual)
	if perCore := ptr.Deref(kubelet.PodsPerCore, 0); perCore > 0 {
		pods = min(pods, int64(perCore)*t.Capacity.Cpu().Value())
	}
	return pods
}

// runs reports whether the class has an image for the type, and the type has the network that the class asks for.
func (c Class) runs(t *cloud.InstanceType) bool {
	adapters := t.Capacity[ResourceEFA]
	switch {
	case c.Family == AL2023 && t.Labels[labelPrefix+"family"] == "a1",
		c.AL2Alias && t.Labels[corev1.LabelArchStable] == "arm64" && t.Labels[LabelGPUCount] != "",
		c.Windows() && (t.Labels[corev1.LabelArchStable] != "amd64" || t.Labels[LabelAcceleratorCount] != ""),
		c.NeedsNitro && t.Labels[labelPrefix+"hypervisor"] == Xen,
		c.adapters() > adapters.Value():
		return false
	}
	return true
}

// attachInterfaces leaves a class that lists its interfaces with only the adapters among them.
func (c Class) attachInterfaces(t *cloud.InstanceType) {
	if len(c.Interfaces) > 0 {
		setCount(t, ResourceEFA, c.adapters())
	}
}

func (c Class) adapters() int64 {
	return int64(len(slices.DeleteFunc(slices.Clone(c.Interfaces), func(i awsv1.NetworkInterface) bool { return i.InterfaceType != EFAOnly })))
}

// setCount sets a resource of which the kubelet holds nothing back.
func setCount(t *cloud.InstanceType, name corev1.ResourceName, count int64) {
	if count == 0 {
		delete(t.Capacity, name)
		delete(t.Allocatable, name)
		return
	}
	t.Capacity[name], t.Allocatable[name] = amount(name, count), amount(name, count)
}
