package price

import (
	"math"
	"strings"

	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/sizing"
)

// Estimate guesses an on-demand price from a type's parts, at rates like those of us-east-1. It is
// meant to order types, not to predict a bill.
func Estimate(info *instancetype.Info) float64 {
	gib := float64(info.MemoryMiB) / 1024
	price := 0.035*float64(info.CPUs) + 0.0035*gib
	if info.Burstable {
		price = 0.0104 * gib
	}
	price *= processorFactor(info)
	price += 0.00014 * float64(info.NVMeGB)
	price += float64(info.GPU.Count) * 0.0035 * math.Pow(float64(info.GPUMemoryMiB)/1024, 1.68)
	price += 0.7*float64(info.Accelerator.Count) + float64(info.OtherDevices)
	return math.Round(price*1e5) / 1e5
}

func processorFactor(info *instancetype.Info) float64 {
	factor := 1 + 0.05*float64(max(0, info.Generation-6))
	switch {
	case info.Arch == "arm64":
		factor *= 0.8
	case info.CPUMaker == "amd" && info.Generation < 7:
		factor *= 0.9
	case info.CPUMaker == "amd":
		factor *= 1.15
	case info.Hypervisor == sizing.Xen:
		factor *= 1.15
	}
	// Letters after the generation name extras: n is network, b is EBS and z is clock speed.
	extras, flex := strings.CutSuffix(strings.TrimPrefix(info.Family, info.Category), "-flex")
	if strings.ContainsAny(extras, "nbz") {
		factor *= 1.3
	}
	if flex {
		factor *= 0.95
	}
	return factor
}
