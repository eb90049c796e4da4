package sizing

import (
	"math"

	corev1 "k8s.io/api/core/v1"
)

// ResourceEFA is the resource by which pods ask for Elastic Fabric Adapters.
const ResourceEFA corev1.ResourceName = "vpc.amazonaws.com/efa"

// ResourceEnclave is the resource by which pods ask for a Nitro Enclave.
const ResourceEnclave corev1.ResourceName = "eks.amazonaws.com/nitro-sandbox"

// Xen is the hypervisor of the older types.
const Xen = "xen"

// Hardware is what an EC2 instance type has, whatever runs on it.
type Hardware struct {
	Name string
	// Arch is amd64 or arm64, and Hypervisor is empty on bare metal.
	Arch, Hypervisor    string
	Burstable, Enclaves bool

	CPUs, MemoryMiB int64
	CPUMaker        string
	CPUGHz          float64

	// Cards holds how many interfaces each network card takes. Pods use the Interfaces of the
	// default card, with so many Addresses each.
	Cards                 []int64
	Interfaces, Addresses int64
	// BranchInterfaces is how many pods can have security groups of their own.
	BranchInterfaces, EFAs, NetworkMbps int64
	EncryptedInTransit                  bool

	// Attachments is how many EBS volumes the type takes, those it boots from included. If they
	// are shared, each further network interface takes one.
	Attachments       int64
	SharedAttachments bool
	// EBSMbps is 0 unless the type is EBS-optimized by default.
	EBSMbps, NVMeGB int64

	GPU, Accelerator Device
	// GPUMemoryMiB is that of one GPU, and NeuronCores are those of all accelerators.
	GPUMemoryMiB, NeuronCores int64

	// ParseName and SetLabels derive the rest.
	Family, Size, Category string
	Generation             int
	Labels                 map[string]string
}

// Device is one kind of GPU or accelerator. Its Maker is in lower case.
type Device struct {
	Name, Maker string
	Count       int64
}

var gpuResources = map[string]corev1.ResourceName{"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}

// pods is how many the VPC CNI has addresses for, with some interfaces kept from it.
func (h *Hardware) pods(reservedInterfaces int64) int64 {
	usable := h.Interfaces - reservedInterfaces
	if usable <= 0 {
		return 0
	}
	// The CNI and kube-proxy are on the host's network, and need no address.
	return usable*(h.Addresses-1) + 2
}

// capacity is what a kubelet with the image's own settings would report.
func (h *Hardware) capacity(memoryOverhead float64) corev1.ResourceList {
	mib := h.MemoryMiB
	if h.Arch == "arm64" {
		mib -= 64
	}
	mib -= int64(math.Ceil(float64(mib) * memoryOverhead))
	capacity := corev1.ResourceList{}
	set := func(name corev1.ResourceName, units int64) {
		if name != "" && units > 0 {
			capacity[name] = amount(name, units)
		}
	}
	set(corev1.ResourceCPU, h.CPUs*1000)
	set(corev1.ResourceMemory, mib<<20)
	set(corev1.ResourceEphemeralStorage, DefaultDisk)
	set(corev1.ResourcePods, h.pods(0))
	set(gpuResources[h.GPU.Maker], h.GPU.Count)
	if h.Accelerator.Maker == "aws" {
		set("aws.amazon.com/neuron", h.Accelerator.Count)
		set("aws.amazon.com/neuroncore", h.NeuronCores)
	}
	set(ResourceEFA, h.EFAs)
	if h.Enclaves {
		set(ResourceEnclave, 1)
	}
	set("vpc.amazonaws.com/pod-eni", h.BranchInterfaces)
	return capacity
}
