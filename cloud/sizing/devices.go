package sizing

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

const nvidiaDriver = "gpu.nvidia.com"

// gpuModel is what NVIDIA's driver says of a GPU, beyond what EC2 does.
type gpuModel struct {
	product, architecture, computeCapability string
	// memoryMiB is set where the driver reports less than EC2.
	memoryMiB int64
}

// gpuModels is keyed by the label instance-gpu-name.
var gpuModels = map[string]gpuModel{
	"v100":                {"Tesla V100-SXM2", "Volta", "7.0.0", 0},
	"t4":                  {"Tesla T4", "Turing", "7.5.0", 15360},
	"t4g":                 {"NVIDIA T4G", "Turing", "7.5.0", 15360},
	"a100":                {"NVIDIA A100-SXM4", "Ampere", "8.0.0", 0},
	"a10g":                {"NVIDIA A10G", "Ampere", "8.6.0", 0},
	"l4":                  {"NVIDIA L4", "Ada Lovelace", "8.9.0", 0},
	"l40s":                {"NVIDIA L40S", "Ada Lovelace", "8.9.0", 0},
	"h100":                {"NVIDIA H100 80GB HBM3", "Hopper", "9.0.0", 81559},
	"h200":                {"NVIDIA H200", "Hopper", "9.0.0", 143771},
	"b200":                {"NVIDIA B200", "Blackwell", "10.0.0", 0},
	"rtx-pro-server-6000": {"NVIDIA RTX PRO 6000 Blackwell Server Edition", "Blackwell", "12.0.0", 0},
}

// maxGPUs bounds what a catalog's label can ask for.
const maxGPUs = resourcev1.ResourceSliceMaxDevices

// DevicesOf returns the devices that a type is listed with: those that its catalog states, and its NVIDIA GPUs.
func DevicesOf(t *cloud.InstanceType) []api.Devices {
	count, _ := strconv.Atoi(t.Labels[LabelGPUCount])
	if t.Labels[labelPrefix+"gpu-manufacturer"] != "nvidia" || count < 1 ||
		slices.ContainsFunc(t.Devices, func(stated api.Devices) bool { return stated.Driver == nvidiaDriver }) {
		return t.Devices
	}
	gpu, gpus := nvidiaGPU(t.Labels), api.Devices{Driver: nvidiaDriver}
	for i := range min(count, maxGPUs) {
		gpu.Name = "gpu-" + strconv.Itoa(i)
		gpus.Devices = append(gpus.Devices, gpu)
	}
	return append(slices.Clip(t.Devices), gpus)
}

func nvidiaGPU(labels map[string]string) resourcev1.Device {
	name := labels[labelPrefix+"gpu-name"]
	model, known := gpuModels[name]
	listed, _ := strconv.ParseInt(labels[labelPrefix+"gpu-memory"], 10, 32)
	gpu := resourcev1.Device{Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"type": {StringValue: new("gpu")}}}
	if memory := cmp.Or(model.memoryMiB, listed); memory > 0 {
		gpu.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: *resource.NewQuantity(memory<<20, resource.BinarySI)}}
	}
	if !known {
		return gpu
	}
	brand := "Nvidia"
	if name == "v100" {
		brand = "Tesla"
	}
	if name == "v100" || name == "a100" {
		model.product += fmt.Sprintf("-%dGB", listed>>10) // Each comes in two sizes.
	}
	gpu.Attributes["brand"] = resourcev1.DeviceAttribute{StringValue: &brand}
	gpu.Attributes["productName"] = resourcev1.DeviceAttribute{StringValue: &model.product}
	gpu.Attributes["architecture"] = resourcev1.DeviceAttribute{StringValue: &model.architecture}
	gpu.Attributes["cudaComputeCapability"] = resourcev1.DeviceAttribute{VersionValue: &model.computeCapability}
	return gpu
}
