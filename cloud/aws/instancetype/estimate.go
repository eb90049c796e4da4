package instancetype

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
)

// complete fills in what this SDK cannot read from EC2. The table has it for the types that it
// knows, and estimates serve for the others.
func (i *Info) complete(table []catalog.Row) {
	at, known := slices.BinarySearchFunc(table, i.Name, func(row catalog.Row, name string) int { return cmp.Compare(row.Name, name) })
	if !known {
		i.EstimatedPrice, i.BranchInterfaces = i.estimatePrice(), i.estimateBranchInterfaces()
		i.Attachments, i.SharedAttachments = i.EstimateAttachments()
		return
	}
	row := &table[at]
	i.EstimatedPrice = row.Price
	i.BranchInterfaces, i.Attachments, i.SharedAttachments = row.BranchInterfaces, row.Attachments, row.SharedAttachments
	// The cards' bandwidths do not always add up to the type's.
	i.NetworkMbps = row.NetworkMbps
}

// estimatePrice guesses an on-demand price from a type's parts, at rates like those of us-east-1. It is
// meant to order types, not to predict a bill.
func (i *Info) estimatePrice() float64 {
	gib := float64(i.MemoryMiB) / 1024
	price := 0.035*float64(i.CPUs) + 0.0035*gib
	if i.Burstable {
		price = 0.0104 * gib
	}
	price *= i.processorFactor()
	price += 0.00014 * float64(i.NVMeGB)
	price += float64(i.GPU.Count) * 0.0035 * math.Pow(float64(i.GPUMemoryMiB)/1024, 1.68)
	price += 0.7*float64(i.Accelerator.Count) + float64(i.otherDevices)
	return math.Round(price*1e5) / 1e5
}

func (i *Info) processorFactor() float64 {
	factor := 1 + 0.05*float64(max(0, i.Generation-6))
	switch {
	case i.Arch == "arm64":
		factor *= 0.8
	case i.CPUMaker == "amd" && i.Generation < 7:
		factor *= 0.9
	case i.CPUMaker == "amd":
		factor *= 1.15
	case i.Hypervisor == sizing.Xen:
		factor *= 1.15
	}
	// Letters after the generation name extras: n is network, b is EBS and z is clock speed.
	extras, flex := strings.CutSuffix(strings.TrimPrefix(i.Family, i.Category), "-flex")
	if strings.ContainsAny(extras, "nbz") {
		factor *= 1.3
	}
	if flex {
		factor *= 0.95
	}
	return factor
}

func (i *Info) estimateBranchInterfaces() int64 {
	switch {
	case i.Hypervisor == sizing.Xen || i.Burstable:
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

// EstimateAttachments errs on the low side.
func (i *Info) EstimateAttachments() (limit int64, shared bool) {
	if limit, ok := unusualAttachments[i.Name]; ok {
		return limit, true
	}
	since, special := dedicatedSince[i.Category]
	dedicated := special && i.Generation >= since || i.Generation > 7 || i.Generation == 7 && i.Arch != "arm64"
	switch {
	case i.Hypervisor == sizing.Xen:
		return max(1, 39-20*min(1, i.GPU.Count+i.otherDevices)), true
	case dedicated && i.Category != "hpc":
		return i.dedicatedAttachments(), false
	case i.Hypervisor == "":
		return 31, true
	}
	return max(1, 27-i.localDisks-i.GPU.Count-i.Accelerator.Count-2*i.otherDevices), true
}

func (i *Info) dedicatedAttachments() int64 {
	switch multiple, _ := strconv.Atoi(strings.TrimSuffix(i.Size, "xlarge")); {
	case i.Hypervisor == "":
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
