package instancetype

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
)

// setLimits fills in what this SDK cannot read from EC2. The built-in catalog has it for the types
// that it knows, and rules serve for the others.
func (i *Info) setLimits() {
	table := catalog.Table()
	at, known := slices.BinarySearchFunc(table, i.Name, func(row catalog.Row, name string) int { return cmp.Compare(row.Name, name) })
	if !known {
		i.BranchInterfaces = i.estimateBranchInterfaces()
		i.Attachments, i.SharedAttachments = i.EstimateAttachments()
		return
	}
	row := &table[at]
	i.BranchInterfaces, i.Attachments, i.SharedAttachments = row.BranchInterfaces, row.Attachments, row.SharedAttachments
	// The cards' bandwidths do not always add up to the type's.
	i.NetworkMbps = row.NetworkMbps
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
		return max(1, 39-20*min(1, i.GPU.Count+i.OtherDevices)), true
	case dedicated && i.Category != "hpc":
		return i.dedicatedAttachments(), false
	case i.Hypervisor == "":
		return 31, true
	}
	return max(1, 27-i.localDisks-i.GPU.Count-i.Accelerator.Count-2*i.OtherDevices), true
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
