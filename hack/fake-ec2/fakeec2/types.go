package fakeec2

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

const archLabel = "kubernetes.io/arch"

func architecture(t *cloud.InstanceType) string {
	return strings.Replace(t.Labels[archLabel], "amd64", "x86_64", 1)
}

func (s *Server) describeInstanceTypes(f *Form) (markup, *apiError) {
	var rows []row
	for i := range s.types {
		rows = append(rows, row{render: func() markup { return renderType(&s.types[i]) }})
	}
	return s.listing(f, "instanceTypeSet", 100, rows)
}

// facts reads a catalog's labels back into EC2's terms.
type facts struct{ *cloud.InstanceType }

func (t facts) text(key string) string { return t.Labels["karpenter.k8s.aws/instance-"+key] }

func (t facts) thousandths(key string) float64 {
	number, _ := strconv.ParseFloat(t.text(key), 64)
	return number / 1000
}

func (t facts) count(resource string) int64 {
	for name, quantity := range t.Capacity {
		if string(name) == resource {
			return quantity.Value()
		}
	}
	return 0
}

func renderType(instanceType *cloud.InstanceType) markup {
	t := facts{instanceType}
	memory := cmp.Or(t.text("memory"), strconv.Itoa(int(math.Round(float64(t.count("memory")>>20)/0.925))))
	enclaves := "unsupported"
	if t.Labels["karpenter.k8s.aws/nitro-sandbox"] == "true" {
		enclaves = "supported"
	}
	return leaf("instanceType", t.Name) + set("supportedUsageClasses", api.OnDemand, api.Spot) +
		leaf("bareMetal", strings.Contains(t.Name, ".metal")) + leaf("hypervisor", t.text("hypervisor")) +
		leaf("burstablePerformanceSupported", t.text("category") == "t") + leaf("nitroEnclavesSupport", enclaves) +
		element("processorInfo", set("supportedArchitectures", architecture(instanceType)),
			leaf("manufacturer", strings.ToUpper(t.text("cpu-manufacturer"))), leaf("sustainedClockSpeedInGhz", t.thousandths("cpu-sustained-clock-speed-mhz"))) +
		leaf("vCpuInfo/defaultVCpus", t.count("cpu")) + leaf("memoryInfo/sizeInMiB", memory) +
		element("ebsInfo", leaf("ebsOptimizedSupport", "default"), leaf("ebsOptimizedInfo/maximumBandwidthInMbps", t.text("ebs-bandwidth"))) +
		set("placementGroupInfo/supportedStrategies", t.strategies()...) + t.network() + t.devices()
}

func (t facts) strategies() []string {
	if t.text("category") == "t" {
		return []string{"partition", "spread"}
	}
	return []string{"cluster", "partition", "spread"}
}

func (t facts) network() markup {
	// Find interfaces and addresses that come to the catalog's pod limit.
	addressed, interfaces := t.count("pods")-2, int64(15)
	for interfaces > 1 && (addressed%interfaces != 0 || addressed/interfaces < 2*interfaces) {
		interfaces--
	}
	adapters := t.count("vpc.amazonaws.com/efa")
	cards := []markup{item(leaf("networkCardIndex", 0), leaf("maximumNetworkInterfaces", interfaces), leaf("baselineBandwidthInGbps", t.thousandths("network-bandwidth")))}
	for card := int64(1); card < adapters; card++ {
		cards = append(cards, item(leaf("networkCardIndex", card), leaf("maximumNetworkInterfaces", interfaces)))
	}
	return element("networkInfo", leaf("maximumNetworkInterfaces", interfaces*int64(len(cards))), leaf("defaultNetworkCardIndex", 0),
		leaf("ipv4AddressesPerInterface", addressed/interfaces+1), leaf("ipv6Supported", true), element("networkCards", cards...),
		leaf("encryptionInTransitSupported", t.text("encryption-in-transit-supported")), leaf("efaInfo/maximumEfaInterfaces", adapters))
}

func (t facts) devices() (devices markup) {
	if size := t.text("local-nvme"); size != "" {
		devices += element("instanceStorageInfo", leaf("totalSizeInGB", size), leaf("nvmeSupport", "required"), leaf("disks/item/count", 1))
	}
	if count := t.count("nvidia.com/gpu") + t.count("amd.com/gpu"); count > 0 {
		devices += element("gpuInfo/gpus/item", leaf("name", strings.ReplaceAll(strings.ToUpper(t.text("gpu-name")), "-", " ")), leaf("count", count),
			leaf("manufacturer", strings.ToUpper(cmp.Or(t.text("gpu-manufacturer"), "nvidia"))), leaf("memoryInfo/sizeInMiB", t.text("gpu-memory")))
	}
	if count := t.count("aws.amazon.com/neuron"); count > 0 {
		devices += element("neuronInfo/neuronDevices/item", leaf("name", t.text("accelerator-name")), leaf("count", count),
			leaf("coreInfo/count", t.count("aws.amazon.com/neuroncore")/count))
	}
	return devices
}

func (s *Server) describeOfferings(f *Form) (markup, *apiError) {
	var rows []row
	for _, t := range s.types {
		var zones []string
		for _, offering := range t.Offerings {
			zones = append(zones, offering.Zone)
		}
		for _, zone := range slices.Compact(zones) {
			rows = append(rows, row{render: func() markup { return leaf("instanceType", t.Name) + leaf("location", zone) }})
		}
	}
	return s.listing(f, "instanceTypeOfferingSet", 1000, rows)
}

func (s *Server) describeSpotPrices(f *Form) (markup, *apiError) {
	var rows []row
	for _, t := range s.types {
		for _, offering := range t.Offerings {
			rows = append(rows, row{hidden: offering.CapacityType != api.Spot, render: func() markup {
				return leaf("instanceType", t.Name) + leaf("availabilityZone", offering.Zone) +
					leaf("spotPrice", strconv.FormatFloat(offering.Price, 'f', 6, 64)) + leaf("timestamp", stamp(s.clock.Now()))
			}})
		}
	}
	return s.listing(f, "spotPriceHistorySet", 1000, rows)
}

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }
