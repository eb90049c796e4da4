// Package catalog holds fixed sets of instance types and prices: the built-in one, a file's, or an
// account's at one moment. It serves `joiner plan` and the simulated cloud.
package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sizing"
)

// Catalog never changes, and is safe for concurrent use.
type Catalog struct {
	Guesses     Guesses
	Commitments Commitments

	// entries are sorted by name.
	entries  []Entry
	overhead sizing.Overhead
	// diskPrice is that of gp3 in a file, per GiB and month. perDollar converts the prices that hardware gets from sizing.
	diskPrice, perDollar float64
	// zones are all that have an offering, and defaultZones those that a pool gets without naming them.
	zones, defaultZones []string
	// plain is what a pool without a class or kubelet settings gets.
	plain func() []cloud.InstanceType
}

// Entry is one instance type and the ways to buy it.
type Entry struct {
	// Hardware is nil for a file's type, which has the size that the file states instead.
	Hardware  *sizing.Hardware
	stated    cloud.InstanceType
	Offerings []cloud.Offering
}

func (e Entry) name() string {
	if e.Hardware != nil {
		return e.Hardware.Name
	}
	return e.stated.Name
}

// Guesses says which prices were not read from AWS.
type Guesses struct{ OnDemand, Spot bool }

// String is a phrase such as "assumed spot prices", and is empty if all prices are known.
func (g Guesses) String() string {
	var phrases []string
	if g.OnDemand {
		phrases = append(phrases, "estimated on-demand prices")
	}
	if g.Spot {
		phrases = append(phrases, "assumed spot prices")
	}
	return strings.Join(phrases, " and ")
}

// FromHardware returns a catalog whose types are sized as the AWS provider sizes them. It takes over the entries.
func FromHardware(entries []Entry, overhead sizing.Overhead, guesses Guesses) *Catalog {
	return Catalog{Guesses: guesses, entries: entries, overhead: overhead, perDollar: 1}.complete()
}

// complete derives the fields that follow from the entries.
func (c Catalog) complete() *Catalog {
	c.zones = nil
	for _, e := range c.entries {
		for _, offering := range e.Offerings {
			if !slices.Contains(c.zones, offering.Zone) {
				c.zones = append(c.zones, offering.Zone)
			}
		}
	}
	slices.Sort(c.zones)
	if c.defaultZones == nil {
		c.defaultZones = c.zones
	}
	c.plain = sync.OnceValue(func() []cloud.InstanceType { return c.list(sizing.Settings{}, c.defaultZones) })
	return &c
}

// With returns the catalog for a cluster with another overhead. A file's sizes stay as they are stated.
func (c Catalog) With(overhead sizing.Overhead) *Catalog {
	c.overhead = overhead
	return c.complete()
}

// InCurrency returns the catalog for offerings that are priced in a currency of which so much makes a dollar.
func (c Catalog) InCurrency(perDollar float64) *Catalog {
	c.perDollar = perDollar
	return c.complete()
}

// In returns the catalog for a cluster in other zones. A zone that it did not have offers every type.
func (c Catalog) In(zones []string) *Catalog {
	c.entries, c.defaultZones = slices.Clone(c.entries), sortedSet(zones)
	for _, zone := range c.defaultZones {
		if slices.Contains(c.zones, zone) {
			continue
		}
		labels := zoneLabels(zone, "")
		for i, e := range c.entries {
			added := slices.DeleteFunc(slices.Clone(e.Offerings), func(o cloud.Offering) bool { return o.Zone != e.Offerings[0].Zone })
			for j := range added {
				added[j].Zone, added[j].Labels = zone, labels
			}
			c.entries[i].Offerings = slices.Concat(e.Offerings, added)
		}
	}
	return c.complete()
}

// Prepaid returns the commitments with their rates.
func (c *Catalog) Prepaid() []cloud.Commitment {
	if c.Commitments.empty() {
		return nil
	}
	return c.Commitments.Resolve(c.onDemandPrices())
}

func (c *Catalog) onDemandPrices() map[string]float64 {
	prices := map[string]float64{}
	for _, e := range c.entries {
		if i := slices.IndexFunc(e.Offerings, func(o cloud.Offering) bool { return o.CapacityType == api.OnDemand }); i >= 0 {
			prices[e.name()] = e.Offerings[i].Price
		}
	}
	return prices
}

// Entries returns every type, in every zone. The result is shared.
func (c *Catalog) Entries() []Entry { return c.entries }

// Zones returns those that a pool can launch in, before its requirements narrow them. The pool may be nil.
func (c *Catalog) Zones(pool *api.Pool) []string {
	return slices.DeleteFunc(slices.Clone(c.zones), func(zone string) bool {
		named := func(r v1.Requirement) bool {
			return r.Key == corev1.LabelTopologyZone && r.Operator == v1.In && slices.Contains(r.Values, zone)
		}
		return !slices.Contains(c.defaultZones, zone) && (pool == nil || !slices.ContainsFunc(pool.Requirements, named))
	})
}

// InstanceTypes returns the types that the pool's class can run, as it and the kubelet settings size
// them, sorted by name. The pool may be nil. The result is shared and must not be changed.
func (c *Catalog) InstanceTypes(pool *api.Pool) []cloud.InstanceType {
	zones := c.Zones(pool)
	if pool == nil || pool.Class == nil && pool.Kubelet == nil && slices.Equal(zones, c.defaultZones) {
		return c.plain()
	}
	return c.list(sizing.SettingsOf(pool), zones)
}

func (c *Catalog) list(settings sizing.Settings, zones []string) []cloud.InstanceType {
	types := make([]cloud.InstanceType, 0, len(c.entries))
	for _, e := range c.entries {
		t := c.size(e, settings)
		if len(zones) < len(c.zones) {
			t.Offerings = slices.DeleteFunc(slices.Clone(t.Offerings), func(o cloud.Offering) bool { return !slices.Contains(zones, o.Zone) })
		}
		if len(t.Offerings) > 0 {
			types = append(types, t)
		}
	}
	return types
}

// InstanceType returns one type with its offerings in every zone. It has only its name if the catalog
// lacks it or the class cannot run it.
func (c *Catalog) InstanceType(name string, settings sizing.Settings) cloud.InstanceType {
	at, found := slices.BinarySearchFunc(c.entries, name, func(e Entry, name string) int { return cmp.Compare(e.name(), name) })
	if !found {
		return cloud.InstanceType{Name: name}
	}
	return c.size(c.entries[at], settings)
}

func (c *Catalog) size(e Entry, settings sizing.Settings) cloud.InstanceType {
	var node sizing.Node
	var runs bool
	switch {
	case e.Hardware != nil:
		node, runs = settings.Size(e.Hardware, c.overhead)
	case settings.Class.Family == "" && settings.Kubelet == nil:
		node.Type, runs = settings.Class.Complete(e.stated), true
	default:
		node, runs = settings.Resize(e.stated)
	}
	if !runs {
		return cloud.InstanceType{Name: e.name()}
	}
	node.Type.Offerings = e.Offerings
	if e.Hardware != nil {
		sizing.ConvertPrices(&node.Type, c.perDollar)
	} else {
		node.Type.DiskPrice *= c.diskPrice / sizing.GP3Price
	}
	return node.Type
}

var awsZone = regexp.MustCompile(`^([a-z]{2}(?:-[a-z]+)+-[0-9]+)[a-z-]`)

// zoneLabels returns the labels of an offering. The zone's ID may be empty.
func zoneLabels(zone, id string) map[string]string {
	labels := map[string]string{}
	if id != "" {
		labels[sizing.LabelZoneID] = id
	}
	if match := awsZone.FindStringSubmatch(zone); match != nil {
		labels[corev1.LabelTopologyRegion] = match[1]
	}
	return labels
}
