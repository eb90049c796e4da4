package sizing

import (
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
)

// reservable lists what a kubelet holds back, each with its eviction signal and default threshold.
var reservable = []struct {
	name              corev1.ResourceName
	signal, threshold string
}{
	{corev1.ResourceCPU, "", "0"},
	{corev1.ResourceMemory, "memory.available", "100Mi"},
	{corev1.ResourceEphemeralStorage, "nodefs.available", "10%"},
}

// units measures CPU in thousandths and everything else in ones.
func units(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// amount is the inverse of units, and never negative.
func amount(name corev1.ResourceName, units int64) resource.Quantity {
	units = max(units, 0)
	switch name {
	case corev1.ResourceCPU:
		return *resource.NewMilliQuantity(units, resource.DecimalSI)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return *resource.NewQuantity(units, resource.BinarySI)
	default:
		return *resource.NewQuantity(units, resource.DecimalSI)
	}
}

// share reads a quantity, or a percentage of the capacity. Settings are validated before they get
// here, so an unreadable one counts as nothing.
func share(name corev1.ResourceName, text string, capacity int64) int64 {
	if number, ok := strings.CutSuffix(text, "%"); ok {
		// To a kubelet, 100% switches the threshold off.
		if percent, err := strconv.ParseFloat(number, 64); err == nil && percent > 0 && percent < 100 {
			return int64(float64(capacity) * percent / 100)
		}
		return 0
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 {
		return 0
	}
	if quantity.CmpInt64(1<<50) > 0 {
		return capacity
	}
	return units(name, quantity)
}

// memoryPerPod is what the EKS images reserve for each pod that a node may run.
const memoryPerPod = 11 << 20

// defaultReserved is the kubeReserved of the EKS images.
func defaultReserved(name corev1.ResourceName, capacity corev1.ResourceList) int64 {
	switch name {
	case corev1.ResourceCPU:
		cpu := capacity.Cpu().MilliValue()
		between := func(from, to int64) int64 { return max(0, min(cpu, to)-from) }
		return between(0, 1000)*6/100 + between(1000, 2000)/100 + between(2000, 4000)/200 + between(4000, cpu)/400
	case corev1.ResourceMemory:
		return 255<<20 + memoryPerPod*min(capacity.Pods().Value(), 1<<20)
	}
	return 1 << 30
}

// completeKubeReserved adds the images' reservations where a setting has none.
func completeKubeReserved(setting map[string]string, capacity corev1.ResourceList) map[string]string {
	complete := map[string]string{}
	for _, r := range reservable {
		complete[string(r.name)] = new(amount(r.name, defaultReserved(r.name, capacity))).String()
	}
	maps.Copy(complete, setting)
	return complete
}

// DefaultAllocatable applies the reservations and eviction thresholds of the EKS images.
func DefaultAllocatable(capacity corev1.ResourceList) corev1.ResourceList {
	allocatable := maps.Clone(capacity)
	for _, r := range reservable {
		size := units(r.name, capacity[r.name])
		allocatable[r.name] = amount(r.name, size-defaultReserved(r.name, capacity)-share(r.name, r.threshold, size))
	}
	return allocatable
}

// reserve applies kubelet settings, and reserves memory for so many more pods. What the type holds back
// is taken to be the default eviction threshold plus kubeReserved, and a setting replaces its own part.
// A kubelet takes no soft threshold off the allocatable.
func reserve(t *cloud.InstanceType, kubelet *awsv1.Kubelet, extraPods int64) {
	for _, r := range reservable {
		size := units(r.name, t.Capacity[r.name])
		held := size - units(r.name, t.Allocatable[r.name])
		threshold := min(held, share(r.name, r.threshold, size))
		reserved := held - threshold
		if r.name == corev1.ResourceMemory {
			reserved = max(0, reserved+memoryPerPod*max(extraPods, -1<<20))
		}
		if text, ok := kubelet.EvictionHard[r.signal]; ok {
			threshold = share(r.name, text, size)
		}
		if text, ok := kubelet.KubeReserved[string(r.name)]; ok {
			reserved = share(r.name, text, size)
		}
		if text, ok := kubelet.SystemReserved[string(r.name)]; ok {
			reserved += share(r.name, text, size)
		}
		if cpus, _ := awsv1.CountCPUs(ptr.Deref(kubelet.ReservedSystemCPUs, "")); r.name == corev1.ResourceCPU && cpus > 0 {
			reserved = int64(cpus) * 1000
		}
		if reserved+threshold != held {
			t.Allocatable[r.name] = amount(r.name, size-reserved-threshold)
		}
	}
}
