package aws

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/price"
	"joiner.dev/joiner/cloud/catalog"
)

// CatalogReader reads what an account can launch. It needs no cluster.
type CatalogReader struct{ provider *Provider }

// NewCatalogReader makes no call to AWS, so its errors are all faults of the configuration.
func NewCatalogReader(config Config, clock clock.Clock, log *slog.Logger) (*CatalogReader, error) {
	if err := config.validateAccount(); err != nil {
		return nil, err
	}
	config.ReadOnly = true
	provider, err := connect(config, clock, log)
	if err != nil {
		return nil, err
	}
	return &CatalogReader{provider}, nil
}

// Read lists what the account can launch in the zones where it has a subnet.
func (r *CatalogReader) Read(ctx context.Context) (*catalog.Catalog, error) {
	p := r.provider
	class, err := p.classes.AllSubnets(ctx)
	if err != nil {
		return nil, err
	}
	infos, prices, err := r.typesAndAllPrices(ctx)
	if err != nil {
		return nil, err
	}
	var entries []catalog.Entry
	zones := p.zoneLabels(class)
	for _, info := range infos {
		if sold := p.offerings(class, info, prices, zones); len(sold) > 0 {
			entries = append(entries, catalog.Entry{Hardware: &info.Hardware, Offerings: sold})
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("EC2 sells no instance type in the zones where the account has a subnet")
	}
	read := catalog.FromHardware(entries, p.config.Overhead(), prices.Guesses()).InCurrency(prices.PerDollar())
	if p.config.CommitmentShare > 0 {
		read.Commitments, err = p.prepaid.Read(ctx, p.config.CommitmentShare)
	}
	return read, err
}

// Table lists the types that catalog.TableRegion sells on demand, as the built-in catalog keeps them.
func (r *CatalogReader) Table(ctx context.Context) ([]catalog.Row, error) {
	infos, prices, err := r.typesAndAllPrices(ctx)
	if err != nil {
		return nil, err
	}
	if prices.Guesses().OnDemand {
		return nil, errors.New("the on-demand prices cannot be read")
	}
	var rows []catalog.Row
	for _, info := range infos {
		row := catalog.Row{Hardware: info.Hardware, Spot: slices.Contains(info.CapacityTypes, api.Spot)}
		for _, zone := range info.Zones {
			// Local Zones have longer names, and other prices.
			if letter := strings.TrimPrefix(zone, catalog.TableRegion); len(letter) == 1 {
				row.ZoneLetters += letter
			}
		}
		row.Price, _ = prices.OnDemand(info)
		if row.Price > 0 && row.ZoneLetters != "" && slices.Contains(info.CapacityTypes, api.OnDemand) {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// typesAndAllPrices waits for slow prices, because no pod is waiting for a catalog.
func (r *CatalogReader) typesAndAllPrices(ctx context.Context) ([]*instancetype.Info, *price.List, error) {
	if _, err := r.provider.regionTypes(ctx); err != nil {
		return nil, nil, err
	}
	r.provider.prices.Refresh(ctx)
	return r.provider.typesAndPrices(ctx)
}
