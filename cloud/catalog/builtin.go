package catalog

import (
	_ "embed"
	"sync"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sizing"
)

// AssumedSpotShare of the on-demand price stands in for a spot price that is not known.
const AssumedSpotShare = 0.5

// ec2Types is written by hack/refresh-catalog. Its first lines say where the figures come from.
//
//go:embed ec2-types.tsv
var ec2Types string

// Table returns the rows of the built-in catalog, sorted by name. They are shared.
var Table = sync.OnceValue(func() []Row {
	rows, err := ParseTable(ec2Types)
	if err != nil {
		panic("ec2-types.tsv: " + err.Error())
	}
	return rows
})

// Builtin returns EC2's types and on-demand prices in us-east-1, with assumed spot prices.
var Builtin = sync.OnceValue(func() *Catalog { return FromTable(Table()) })

// Each account has its own order of zone IDs. These are one account's.
var tableZoneIDs = map[rune]string{'a': "use1-az1", 'b': "use1-az2", 'c': "use1-az4", 'd': "use1-az6", 'e': "use1-az3", 'f': "use1-az5"}

// FromTable returns the catalog of some rows. Only an account can tell which zones a class has
// subnets in, so a pool is taken to have the first three and any that its requirements name.
func FromTable(rows []Row) *Catalog {
	zones := map[rune]cloud.Offering{}
	entries := make([]Entry, len(rows))
	for i, row := range rows {
		entries[i].Hardware = &rows[i].Hardware
		for _, letter := range row.ZoneLetters {
			offering, seen := zones[letter]
			if !seen {
				offering.Zone = TableRegion + string(letter)
				offering.Labels = zoneLabels(offering.Zone, tableZoneIDs[letter])
				zones[letter] = offering
			}
			offering.CapacityType, offering.Price = api.OnDemand, row.Price
			entries[i].Offerings = append(entries[i].Offerings, offering)
			if row.Spot {
				offering.CapacityType, offering.Price = api.Spot, row.Price*AssumedSpotShare
				entries[i].Offerings = append(entries[i].Offerings, offering)
			}
		}
	}
	c := FromHardware(entries, sizing.Overhead{Memory: sizing.DefaultMemoryOverhead}, Guesses{Spot: true})
	return c.In([]string{TableRegion + "a", TableRegion + "b", TableRegion + "c"})
}
