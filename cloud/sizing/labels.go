package sizing

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
)

const (
	labelPrefix         = "karpenter.k8s.aws/instance-"
	labelPlacementGroup = "karpenter.k8s.aws/placement-group-id"
)

// The labels that other packages read or set.
const (
	LabelGPUCount         = labelPrefix + "gpu-count"
	LabelAcceleratorCount = labelPrefix + "accelerator-count"
	LabelZoneID           = "topology.k8s.aws/zone-id"
)

var (
	// categoryAndGeneration splits inf2 into inf and 2, and u-6tb1 into u and 1.
	categoryAndGeneration = regexp.MustCompile(`^([a-z]+)(?:-[0-9]+tb)?([0-9]+)`)
	notForLabel           = regexp.MustCompile(`[^a-z0-9._]+`)
)

func labelValue(text string) string {
	return strings.Trim(notForLabel.ReplaceAllString(strings.ToLower(text), "-"), "-._")
}

// Specialised reports whether a type's labels show bare metal, a GPU or another accelerator.
func Specialised(labels map[string]string) bool {
	return strings.HasPrefix(labels[labelPrefix+"size"], "metal") || labels[LabelGPUCount] != "" || labels[LabelAcceleratorCount] != ""
}

// ParseName sets the family, size, category and generation.
func (h *Hardware) ParseName() {
	h.Family, h.Size, _ = strings.Cut(h.Name, ".")
	if match := categoryAndGeneration.FindStringSubmatch(h.Family); match != nil {
		h.Category = match[1]
		h.Generation, _ = strconv.Atoi(match[2])
	}
}

// SetLabels derives the well-known labels from the other fields.
func (h *Hardware) SetLabels() {
	h.Labels = map[string]string{
		corev1.LabelArchStable:            h.Arch,
		corev1.LabelOSStable:              "linux",
		"karpenter.k8s.aws/nitro-sandbox": strconv.FormatBool(h.Enclaves),
		labelPrefix + "hypervisor":        h.Hypervisor,
		api.LabelTenancy:                  "default",
	}
	text := func(key, value string) {
		if value != "" {
			h.Labels[labelPrefix+key] = value
		}
	}
	number := func(key string, value int64) {
		if value > 0 {
			text(key, strconv.FormatInt(value, 10))
		}
	}
	device := func(kind string, d Device) {
		if d.Count > 0 {
			text(kind+"-name", labelValue(d.Name))
			text(kind+"-manufacturer", labelValue(d.Maker))
			number(kind+"-count", d.Count)
		}
	}
	text("family", h.Family)
	text("size", h.Size)
	text("category", h.Category)
	number("generation", int64(h.Generation))
	text("capability-flex", strconv.FormatBool(strings.Contains(h.Family, "-flex")))
	number("cpu", h.CPUs)
	number("memory", h.MemoryMiB)
	text("cpu-manufacturer", labelValue(h.CPUMaker))
	number("cpu-sustained-clock-speed-mhz", int64(math.Round(h.CPUGHz*1000)))
	text("encryption-in-transit-supported", strconv.FormatBool(h.EncryptedInTransit))
	number("local-nvme", h.NVMeGB)
	number("ebs-bandwidth", h.EBSMbps)
	number("network-bandwidth", h.NetworkMbps)
	device("gpu", h.GPU)
	device("accelerator", h.Accelerator)
	number("gpu-memory", h.GPUMemoryMiB)
}
