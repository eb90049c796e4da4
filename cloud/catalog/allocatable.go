package catalog

import (
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
)

// reservable lists what a kubelet holds back, each with its eviction signal and usual threshold.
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
	if quantity.Cmp(maxSize) > 0 {
		return capacity
	}
	return units(name, quantity)
}

// Size gives a type the allocatable of an EKS node with its capacity and these kubelet settings.
func Size(t *cloud.InstanceType, kubelet *awsv1.Kubelet) {
	t.Allocatable = usualAllocatable(t.Capacity)
	if resizes(kubelet) {
		resize(t, kubelet)
	}
}

// KubeReserved returns the kubeReserved setting that the EKS images give a node of this capacity.
func KubeReserved(capacity corev1.ResourceList) map[string]string {
	setting := map[string]string{}
	for name, size := range usualReserved(capacity) {
		setting[string(name)] = new(amount(name, size)).String()
	}
	return setting
}

func usualReserved(capacity corev1.ResourceList) map[corev1.ResourceName]int64 {
	cpu := capacity.Cpu().MilliValue()
	between := func(from, to int64) int64 { return max(0, min(cpu, to)-from) }
	return map[corev1.ResourceName]int64{
		corev1.ResourceCPU:              between(0, 1000)*6/100 + between(1000, 2000)/100 + between(2000, 4000)/200 + between(4000, cpu)/400,
		corev1.ResourceMemory:           (255 + 11*min(capacity.Pods().Value(), 1<<20)) << 20,
		corev1.ResourceEphemeralStorage: 1 << 30,
	}
}

// usualAllocatable applies the reservations of the EKS images.
func usualAllocatable(capacity corev1.ResourceList) corev1.ResourceList {
	reserved := usualReserved(capacity)
	allocatable := maps.Clone(capacity)
	for _, r := range reservable {
		size := units(r.name, capacity[r.name])
		allocatable[r.name] = amount(r.name, size-reserved[r.name]-share(r.name, r.threshold, size))
	}
	return allocatable
}

func resizes(k *awsv1.Kubelet) bool {
	return k != nil && (k.MaxPods != nil || k.PodsPerCore != nil || len(k.KubeReserved)+len(k.SystemReserved)+len(k.EvictionHard) > 0)
}

// resize applies kubelet settings. What the catalog holds back is taken to be the usual eviction
// threshold plus kubeReserved, and a setting replaces its own part.
func resize(t *cloud.InstanceType, kubelet *awsv1.Kubelet) {
	t.Capacity, t.Allocatable = maps.Clone(t.Capacity), maps.Clone(t.Allocatable)
	for _, r := range reservable {
		size := units(r.name, t.Capacity[r.name])
		held := size - units(r.name, t.Allocatable[r.name])
		threshold := min(held, share(r.name, r.threshold, size))
		reserved := held - threshold
		if text, ok := kubelet.EvictionHard[r.signal]; ok {
			threshold = share(r.name, text, size)
		}
		if text, ok := kubelet.KubeReserved[string(r.name)]; ok {
			reserved = share(r.name, text, size)
		}
		if text, ok := kubelet.SystemReserved[string(r.name)]; ok {
			reserved += share(r.name, text, size)
		}
		t.Allocatable[r.name] = amount(r.name, size-reserved-threshold)
	}
	pods := t.Allocatable.Pods().Value()
	if kubelet.MaxPods != nil {
		pods = int64(*kubelet.MaxPods)
	}
	if kubelet.PodsPerCore != nil && *kubelet.PodsPerCore > 0 {
		pods = min(pods, int64(*kubelet.PodsPerCore)*t.Capacity.Cpu().Value())
	}
	t.Capacity[corev1.ResourcePods] = amount(corev1.ResourcePods, pods)
	t.Allocatable[corev1.ResourcePods] = amount(corev1.ResourcePods, pods)
}
