package fakeec2

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
)

func architecture(arch string) string { return strings.Replace(arch, "amd64", "x86_64", 1) }

func (s *Server) describeInstanceTypes(f *Form) (markup, *apiError) {
	var rows []row
	for _, t := range s.types {
		rows = append(rows, row{render: func() markup { return renderType(t) }})
	}
	return s.listing(f, "instanceTypeSet", 100, rows)
}

func renderType(t catalog.Entry) markup {
	h, usage, strategies, enclaves := t.Hardware, []string{api.OnDemand}, []string{"partition", "spread"}, "unsupported"
	if slices.ContainsFunc(t.Offerings, func(o cloud.Offering) bool { return o.CapacityType == api.Spot }) {
		usage = append(usage, api.Spot)
	}
	if !h.Burstable {
		strategies = append(strategies, "cluster")
	}
	if h.Enclaves {
		enclaves = "supported"
	}
	return leaf("instanceType", h.Name) + set("supportedUsageClasses", usage...) + leaf("hypervisor", h.Hypervisor) +
		leaf("burstablePerformanceSupported", h.Burstable) + leaf("nitroEnclavesSupport", enclaves) +
		element("processorInfo", set("supportedArchitectures", architecture(h.Arch)),
			leaf("manufacturer", strings.ToUpper(h.CPUMaker)), leaf("sustainedClockSpeedInGhz", h.CPUGHz)) +
		leaf("vCpuInfo/defaultVCpus", h.CPUs) + leaf("memoryInfo/sizeInMiB", h.MemoryMiB) +
		element("ebsInfo", leaf("ebsOptimizedSupport", "default"), leaf("ebsOptimizedInfo/maximumBandwidthInMbps", h.EBSMbps)) +
		set("placementGroupInfo/supportedStrategies", strategies...) + renderNetwork(h) + renderDevices(h)
}

func renderNetwork(h *sizing.Hardware) markup {
	var cards []markup
	var interfaces int64
	for index, limit := range h.Cards {
		interfaces += limit
		cards = append(cards, item(leaf("networkCardIndex", index), leaf("maximumNetworkInterfaces", limit),
			leaf("baselineBandwidthInGbps", float64(h.NetworkMbps)/float64(1000*len(h.Cards)))))
	}
	return element("networkInfo", leaf("maximumNetworkInterfaces", interfaces), leaf("defaultNetworkCardIndex", 0),
		leaf("ipv4AddressesPerInterface", h.Addresses), leaf("ipv6Supported", true), element("networkCards", cards...),
		leaf("encryptionInTransitSupported", h.EncryptedInTransit), leaf("efaInfo/maximumEfaInterfaces", h.EFAs))
}

func renderDevices(h *sizing.Hardware) (devices markup) {
	if h.NVMeGB > 0 {
		devices += element("instanceStorageInfo", leaf("totalSizeInGB", h.NVMeGB), leaf("nvmeSupport", "required"), leaf("disks/item/count", 1))
	}
	if gpu := h.GPU; gpu.Count > 0 {
		devices += element("gpuInfo/gpus/item", leaf("name", gpu.Name), leaf("count", gpu.Count),
			leaf("manufacturer", strings.ToUpper(gpu.Maker)), leaf("memoryInfo/sizeInMiB", h.GPUMemoryMiB))
	}
	if neuron := h.Accelerator; neuron.Count > 0 {
		devices += element("neuronInfo/neuronDevices/item", leaf("name", neuron.Name), leaf("count", neuron.Count),
			leaf("coreInfo/count", h.NeuronCores/neuron.Count))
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
			rows = append(rows, row{render: func() markup { return leaf("instanceType", t.Hardware.Name) + leaf("location", zone) }})
		}
	}
	return s.listing(f, "instanceTypeOfferingSet", 1000, rows)
}

func (s *Server) describeSpotPrices(f *Form) (markup, *apiError) {
	var rows []row
	for _, t := range s.types {
		for _, offering := range t.Offerings {
			rows = append(rows, row{hidden: offering.CapacityType != api.Spot, render: func() markup {
				return leaf("instanceType", t.Hardware.Name) + leaf("availabilityZone", offering.Zone) +
					leaf("spotPrice", strconv.FormatFloat(offering.Price, 'f', -1, 64)) + leaf("timestamp", stamp(s.clock.Now()))
			}})
		}
	}
	return s.listing(f, "spotPriceHistorySet", 1000, rows)
}

func stamp(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }
