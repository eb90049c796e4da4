package cloud

import (
	"math"

	"joiner.dev/joiner/api"
)

// Price is what a node adds to the bill, in USD per hour, by its parts.
type Price struct {
	// Machine is the offering's own price.
	Machine float64 `json:"machine"`
	Disks   float64 `json:"disks,omitempty"`
	// Licence is the operating system's.
	Licence float64 `json:"licence,omitempty"`
	// Credits is what a burstable type pays if its pods use the CPU that they request.
	Credits float64 `json:"credits,omitempty"`
	// Overlay is what a NodeOverlay adds or takes off.
	Overlay float64 `json:"overlay,omitempty"`
	// Prepaid is negative: the part of Machine that commitments cover.
	Prepaid float64 `json:"prepaid,omitempty"`
}

// BeforeCommitments is the price of a node that no commitment covers.
func (p Price) BeforeCommitments() float64 {
	return p.Machine + p.Licence + p.Overlay + p.Disks + p.Credits
}

// Total is the sum of the parts.
func (p Price) Total() float64 { return p.BeforeCommitments() + p.Prepaid }

// Plus adds part to part.
func (p Price) Plus(q Price) Price {
	return Price{p.Machine + q.Machine, p.Disks + q.Disks, p.Licence + q.Licence, p.Credits + q.Credits, p.Overlay + q.Overlay, p.Prepaid + q.Prepaid}
}

// Rounded drops the noise that sums leave in the parts.
func (p Price) Rounded() Price {
	return Price{Round(p.Machine), Round(p.Disks), Round(p.Licence), Round(p.Credits), Round(p.Overlay), Round(p.Prepaid)}
}

// Round rounds a price to millionths, and never gives a negative zero.
func Round(price float64) float64 {
	if rounded := math.Round(price*1e6) / 1e6; rounded != 0 {
		return rounded
	}
	return 0
}

// Credits is how a burstable type is billed for CPU beyond its baseline. Other types have the zero value.
type Credits struct {
	// BaselineCPUs is how many of the machine's CPUs may be busy at no charge.
	BaselineCPUs float64 `json:"baselineCPUs"`
	// PricePerCPU is in USD per hour, for each further one.
	PricePerCPU float64 `json:"pricePerCPU"`
}

// At returns the hourly price of the credits for a steady load.
func (c Credits) At(milliCPU int64) float64 {
	return max(0, float64(milliCPU)/1000-c.BaselineCPUs) * c.PricePerCPU
}

// Price returns what a node of this type costs while its pods request some CPU, before commitments.
func (t *InstanceType) Price(offering Offering, milliCPU int64) Price {
	price := Price{Machine: offering.Price, Disks: t.DiskPrice, Credits: t.Credits.At(milliCPU), Overlay: offering.Overlay}
	// A reservation is paid for with its licence.
	if offering.CapacityType != api.Reserved {
		price.Licence = t.LicencePrice
	}
	return price
}

// Commitment is a Savings Plan or some Reserved Instances: on-demand Linux machines that are paid for
// whether or not they run.
type Commitment struct {
	// PerHour is this cluster's share of it, in USD.
	PerHour float64
	// Zone is empty unless it covers one zone alone.
	Zone string
	// Rates has the instance types that it covers.
	Rates map[string]Rate
}

// Rate says that a machine takes Committed USD per hour of a commitment, and so is spared its OnDemand price.
type Rate struct{ Committed, OnDemand float64 }

// Rate returns the rate of a type in a zone, and false if the commitment does not cover it.
func (c *Commitment) Rate(instanceType, zone string) (Rate, bool) {
	rate, covered := c.Rates[instanceType]
	return rate, covered && (c.Zone == "" || c.Zone == zone)
}
