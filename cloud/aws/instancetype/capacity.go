package instancetype

import (
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// ResourceEFA is the resource by which pods ask for Elastic Fabric Adapters.
const ResourceEFA corev1.ResourceName = "vpc.amazonaws.com/efa"

var gpuResources = map[string]corev1.ResourceName{"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}

// Pods is how many pods the VPC CNI has addresses for, with some interfaces kept from it.
func (i *Info) Pods(reservedInterfaces int64) int64 {
	usable := i.Interfaces - reservedInterfaces
	if usable <= 0 {
		return 0
	}
	// The CNI and kube-proxy are on the host's network, and need no address.
	return usable*(i.Addresses-1) + 2
}

// Capacity returns the hardware that a kubelet would report, given the part of the memory that
// firmware and kernel keep. Ephemeral storage is left to the node class.
func (i *Info) Capacity(memoryOverhead float64) corev1.ResourceList {
	mib := i.MemoryMiB
	if i.Arch == "arm64" {
		mib -= 64
	}
	mib -= int64(math.Ceil(float64(mib) * memoryOverhead))
	capacity := corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(mib<<20, resource.BinarySI)}
	count := func(name corev1.ResourceName, n int64) {
		if name != "" && n > 0 {
			capacity[name] = *resource.NewQuantity(n, resource.DecimalSI)
		}
	}
	count(corev1.ResourceCPU, i.CPUs)
	count(corev1.ResourcePods, i.Pods(0))
	count(gpuResources[i.GPU.Manufacturer], i.GPU.Count)
	if i.Accelerator.Manufacturer == "aws" {
		count("aws.amazon.com/neuron", i.Accelerator.Count)
		count("aws.amazon.com/neuroncore", i.Accelerator.Count*i.Accelerator.Cores)
	}
	count(ResourceEFA, i.EFACards)
	count("vpc.amazonaws.com/pod-eni", i.branchInterfaces())
	return capacity
}

// branchInterfaces estimates how many pods can have security groups of their own. No API tells.
func (i *Info) branchInterfaces() int64 {
	switch {
	case i.Xen || i.Burstable:
		return 0
	case i.CPUs >= 64 && i.Interfaces >= 15:
		return 107
	case i.CPUs >= 16:
		return 54
	case i.CPUs >= 8:
		return 38
	}
	return i.CPUs * 9 / 2
}

// unusualAttachments lists the types that take fewer volumes than the rules below would give.
var unusualAttachments = map[string]int64{
	"g5.48xlarge": 9, "p3dn.24xlarge": 17, "p5.48xlarge": 64, "p5e.48xlarge": 64, "p5en.48xlarge": 64,
	"p6-b200.48xlarge": 64, "p6-b300.48xlarge": 64, "trn2.48xlarge": 64,
}

// dedicatedSince is the first generation, by category, whose volumes share no slots with other devices.
var dedicatedSince = map[string]int{"g": 6, "gr": 6, "f": 2, "p": 5, "trn": 2}

// Attachments is how many EBS volumes the type takes, those it boots from included. It follows
// rules, because this SDK cannot read the figure, and errs on the low side.
func (i *Info) Attachments() int64 {
	if limit, ok := unusualAttachments[i.Name]; ok {
		return limit
	}
	since, special := dedicatedSince[i.Category]
	dedicated := special && i.Generation >= since || i.Generation > 7 || i.Generation == 7 && i.Arch != "arm64"
	switch {
	case i.Xen:
		return max(1, 39-20*min(1, i.GPU.Count+i.OtherDevices))
	case dedicated && i.Category != "hpc":
		return i.dedicatedAttachments()
	case i.Metal:
		return 31
	}
	return max(1, 27-i.LocalDisks-i.GPU.Count-i.Accelerator.Count-2*i.OtherDevices)
}

func (i *Info) dedicatedAttachments() int64 {
	switch multiple, _ := strconv.Atoi(strings.TrimSuffix(i.Size, "xlarge")); {
	case i.Metal:
		return 39
	case multiple >= 48:
		return 128
	case multiple >= 32:
		return 88
	case multiple >= 24:
		return 64
	case multiple >= 16:
		return 48
	}
	return 32
}
