package instancetype

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	corev1 "k8s.io/api/core/v1"
)

const labelPrefix = "karpenter.k8s.aws/instance-"

// The labels by which images are matched to types.
const (
	LabelGPUCount         = labelPrefix + "gpu-count"
	LabelAcceleratorCount = labelPrefix + "accelerator-count"
)

var (
	lineage     = regexp.MustCompile(`^([a-z]+)(?:-[0-9]+tb)?([0-9]+)`)
	notForLabel = regexp.MustCompile(`[^a-z0-9._]+`)
)

func labelText(text *string) string {
	return strings.Trim(notForLabel.ReplaceAllString(strings.ToLower(aws.StringValue(text)), "-"), "-._")
}

func (i *Info) readName() {
	i.Family, i.Size, _ = strings.Cut(i.Name, ".")
	if match := lineage.FindStringSubmatch(i.Family); match != nil {
		i.Category = match[1]
		i.Generation, _ = strconv.Atoi(match[2])
	}
}

func (i *Info) labels(raw *ec2.InstanceTypeInfo) map[string]string {
	labels := map[string]string{
		corev1.LabelArchStable:            i.Arch,
		corev1.LabelOSStable:              "linux",
		"karpenter.k8s.aws/nitro-sandbox": strconv.FormatBool(aws.StringValue(raw.NitroEnclavesSupport) == ec2.NitroEnclavesSupportSupported),
		labelPrefix + "hypervisor":        aws.StringValue(raw.Hypervisor),
	}
	text := func(key, value string) {
		if value != "" {
			labels[labelPrefix+key] = value
		}
	}
	number := func(key string, value int64) {
		if value > 0 {
			text(key, strconv.FormatInt(value, 10))
		}
	}
	text("tenancy", "default")
	text("family", i.Family)
	text("size", i.Size)
	text("category", i.Category)
	number("generation", int64(i.Generation))
	text("capability-flex", strconv.FormatBool(strings.Contains(i.Family, "-flex")))
	number("cpu", i.CPUs)
	number("memory", i.MemoryMiB)
	text("cpu-manufacturer", i.Manufacturer)
	number("cpu-sustained-clock-speed-mhz", thousands(aws.Float64Value(raw.ProcessorInfo.SustainedClockSpeedInGhz)))
	text("encryption-in-transit-supported", strconv.FormatBool(aws.BoolValue(raw.NetworkInfo.EncryptionInTransitSupported)))
	if i.NVMe {
		number("local-nvme", i.LocalGB)
	}
	if ebs := raw.EbsInfo; ebs != nil && ebs.EbsOptimizedInfo != nil && aws.StringValue(ebs.EbsOptimizedSupport) == ec2.EbsOptimizedSupportDefault {
		number("ebs-bandwidth", aws.Int64Value(ebs.EbsOptimizedInfo.MaximumBandwidthInMbps))
	}
	var gigabits float64
	for _, card := range raw.NetworkInfo.NetworkCards {
		gigabits += aws.Float64Value(card.BaselineBandwidthInGbps)
	}
	number("network-bandwidth", thousands(gigabits))
	for kind, device := range map[string]Device{"gpu": i.GPU, "accelerator": i.Accelerator} {
		text(kind+"-name", device.Name)
		text(kind+"-manufacturer", device.Manufacturer)
		number(kind+"-count", device.Count)
	}
	number("gpu-memory", i.GPU.MemoryMiB)
	return labels
}

func thousands(value float64) int64 { return int64(math.Round(value * 1000)) }
