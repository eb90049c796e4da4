package sizing

import (
	"cmp"
	"math"
	"strings"

	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
)

// The figures here are those of us-east-1. Other regions differ by less than what a node's disk or credits decide.

// GP3Price is in USD per GiB and month.
const GP3Price = 0.08

const hoursPerMonth = 730

var volumePrices = map[string]float64{"gp3": GP3Price, "gp2": 0.10, "io1": 0.125, "io2": 0.125, "st1": 0.045, "sc1": 0.015, "standard": 0.05}

// diskPrice is the hourly price of the class's volumes. One whose size only the image knows counts as the usual root disk.
func (c Class) diskPrice() float64 {
	disks := c.Disks()
	perMonth := float64(c.bootVolumes()-len(disks)) * GP3Price * (DefaultDisk >> 30)
	for _, disk := range disks {
		if disk.EBS != nil {
			perMonth += volumePrice(disk.EBS)
		}
	}
	return perMonth / hoursPerMonth
}

func volumePrice(volume *awsv1.EBS) float64 {
	kind, iops := cmp.Or(volume.VolumeType, "gp3"), float64(ptr.Deref(volume.IOPS, 0))
	price := volumePrices[kind] * float64(cmp.Or(GiB(volume), DefaultDisk>>30))
	switch kind {
	case "gp3":
		price += max(0, iops-3000)*0.005 + max(0, float64(ptr.Deref(volume.Throughput, 0))-125)*0.04
	case "io1", "io2":
		price += iops * 0.065
	}
	return price
}

// baselines is the share of each CPU that a burstable type may use at no charge, by type or else by size.
var baselines = map[string]float64{
	"nano": 0.05, "micro": 0.1, "small": 0.2, "medium": 0.2, "large": 0.3, "xlarge": 0.4, "2xlarge": 0.4,
	"t2.xlarge": 0.225, "t2.2xlarge": 0.17,
}

// credits treats a type that would be throttled like one that is billed, because its pods would not get what they request.
func (h *Hardware) credits(windows bool) cloud.Credits {
	if !h.Burstable {
		return cloud.Credits{}
	}
	credits := cloud.Credits{BaselineCPUs: float64(h.CPUs) * cmp.Or(baselines[h.Name], baselines[h.Size], 0.4), PricePerCPU: 0.05}
	if windows {
		credits.PricePerCPU = 0.096
	} else if strings.HasSuffix(h.Family, "g") {
		credits.PricePerCPU = 0.04
	}
	return credits
}

// windowsLicence is in USD per hour.
func (h *Hardware) windowsLicence() float64 {
	if h.Burstable {
		return 0.0184 * float64(h.CPUs)
	}
	return 0.046 * float64(h.CPUs)
}

// ConvertPrices turns the dollar prices that sizing gave a type into a region's own currency.
func ConvertPrices(t *cloud.InstanceType, perDollar float64) {
	t.DiskPrice, t.LicencePrice, t.Credits.PricePerCPU = t.DiskPrice*perDollar, t.LicencePrice*perDollar, t.Credits.PricePerCPU*perDollar
}

// PerGiBMonth returns the price of gp3 at which the default disk costs so much an hour.
func PerGiBMonth(diskPrice float64) float64 {
	return math.Round(diskPrice*hoursPerMonth/(DefaultDisk>>30)*1e6) / 1e6
}
