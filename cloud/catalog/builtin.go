package catalog

import (
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Builtin returns a catalog like EC2's in three zones of us-east-1. Its spot prices are made up.
func Builtin() *Catalog { return builtin() }

var builtin = sync.OnceValue(func() *Catalog {
	file := File{
		Zones:   []string{"us-east-1a", "us-east-1b", "us-east-1c"},
		ZoneIDs: map[string]string{"us-east-1a": "use1-az1", "us-east-1b": "use1-az2", "us-east-1c": "use1-az4"},
	}
	for _, m := range slices.Concat(generalModels(), burstableModels(), accelerated) {
		file.InstanceTypes = append(file.InstanceTypes, Type{
			Name: m.name, Labels: m.labels(), Capacity: m.capacity(), OnDemandPrice: m.price,
			SpotPrices: m.spotPrices(file.Zones), VolumeLimits: map[string]int32{ebsDriver: m.attachments() - 1},
		})
	}
	return file.build()
})

func generalModels() (models []model) {
	for _, p := range processors {
		for i, category := range categories {
			add := func(size string, cpus, pods int) {
				name := category.name + p.suffix + "." + size
				if p.large[i] > 0 && cpus > 0 && cpus <= p.largest && !unsold[name] {
					models = append(models, model{
						name: name, manufacturer: p.manufacturer, megahertz: p.megahertz, cpus: cpus, gib: cpus * category.gib,
						pods: pods, nvme: int(p.nvme * float64(cpus)), price: rounded(p.large[i] * float64(cpus) / 2),
					})
				}
			}
			for _, size := range sizes {
				add(size.name, size.cpus, size.pods)
			}
			add("metal", p.metal, 737)
		}
	}
	return models
}

func burstableModels() (models []model) {
	for _, b := range burstable {
		for _, size := range burstableSizes {
			models = append(models, model{
				name: b.family + "." + size.name, manufacturer: b.manufacturer, megahertz: b.megahertz,
				cpus: size.cpus, gib: size.gib, pods: size.pods, price: rounded(b.perGiB * float64(size.gib)),
			})
		}
	}
	return models
}

func rounded(price float64) float64 { return math.Round(price*1e5) / 1e5 }

func (m model) graviton() bool { return m.manufacturer == "aws" }
func (m model) metal() bool    { return strings.HasSuffix(m.name, ".metal") }

// lineage splits a name such as inf2.xlarge into inf and 2.
func (m model) lineage() (category string, generation int) {
	digit := strings.IndexAny(m.name, "0123456789")
	return m.name[:digit], int(m.name[digit] - '0')
}

func (m model) labels() map[string]string {
	family, size, _ := strings.Cut(m.name, ".")
	category, generation := m.lineage()
	labels := map[string]string{"karpenter.k8s.aws/nitro-sandbox": strconv.FormatBool(category != "t" && m.cpus >= 4 && !m.metal())}
	text := func(key, value string) { labels["karpenter.k8s.aws/instance-"+key] = value }
	number := func(key string, value int) { text(key, strconv.Itoa(value)) }
	text("family", family)
	text("size", size)
	text("category", category)
	number("generation", generation)
	number("cpu", m.cpus)
	number("memory", m.gib<<10)
	text("cpu-manufacturer", m.manufacturer)
	number("cpu-sustained-clock-speed-mhz", m.megahertz)
	text("capability-flex", strconv.FormatBool(strings.Contains(family, "-flex")))
	text("encryption-in-transit-supported", strconv.FormatBool(m.device != nil || generation > 6 || generation == 6 && !m.graviton()))
	number("ebs-bandwidth", min(max(m.cpus*625/2, 10000), 40000))
	number("network-bandwidth", min(m.cpus*3125/8, 50000))
	text("hypervisor", "nitro")
	if m.metal() {
		text("hypervisor", "")
	}
	if m.graviton() {
		labels[corev1.LabelArchStable] = "arm64"
	}
	if m.nvme > 0 {
		number("local-nvme", m.nvme)
	}
	if m.device != nil {
		kind := "accelerator"
		if m.device.cores == 0 {
			kind = "gpu"
			number("gpu-memory", m.device.mib)
		}
		text(kind+"-name", m.device.name)
		text(kind+"-manufacturer", m.device.manufacturer)
		number(kind+"-count", m.devices)
	}
	return labels
}

func (m model) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{}
	set := func(name corev1.ResourceName, units int64) {
		if units > 0 {
			capacity[name] = amount(name, units)
		}
	}
	// The firmware and the kernel keep part of the memory.
	mib := int64(m.gib) << 10
	if m.graviton() {
		mib -= 64
	}
	set(corev1.ResourceMemory, mib*925/1000<<20)
	set(corev1.ResourceCPU, int64(m.cpus)*1000)
	set(corev1.ResourcePods, int64(m.pods))
	set("vpc.amazonaws.com/efa", int64(m.efa))
	if category, _ := m.lineage(); category != "t" {
		set("vpc.amazonaws.com/pod-eni", int64(min(m.cpus*9/2, 107)))
	}
	if m.device != nil {
		set(m.device.resource, int64(m.devices))
		set("aws.amazon.com/neuroncore", int64(m.devices*m.device.cores))
	}
	return capacity
}

// attachments is how many EBS volumes the type takes, its boot volume included.
func (m model) attachments() int32 {
	_, generation := m.lineage()
	dedicated := generation > 7 || generation == 7 && !m.graviton()
	switch {
	case dedicated:
		if limit, ok := map[int]int32{64: 48, 96: 64, 128: 88, 192: 128}[m.cpus]; ok {
			return limit
		}
		return 32
	case m.metal():
		return 31
	case m.nvme > 0 || m.devices > 0:
		return int32(max(26-2*m.devices, 9))
	}
	return 27
}

// spotPrices are 30 to 55% of the on-demand price, fixed by the family and the zone.
func (m model) spotPrices(zones []string) map[string]float64 {
	family, _, _ := strings.Cut(m.name, ".")
	prices := map[string]float64{}
	for _, zone := range zones {
		percent := 30 + crc32.ChecksumIEEE([]byte(zone+family))%26
		prices[zone] = rounded(m.price * float64(percent) / 100)
	}
	return prices
}
