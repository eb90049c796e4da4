package aws

import (
	"context"
	"log/slog"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// Catalog is what a region sells, as the AL2023 images would run it.
type Catalog struct {
	Types []cloud.InstanceType
	// Estimated is whether the on-demand prices are guesses.
	Estimated bool
}

// CatalogReader reads an account's catalog. It needs no cluster.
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
func (r *CatalogReader) Read(ctx context.Context) (Catalog, error) {
	p := r.provider
	class, err := p.classes.Everywhere(ctx)
	if err != nil {
		return Catalog{}, err
	}
	sheet, err := p.prices.Current(ctx)
	if err != nil {
		return Catalog{}, err
	}
	types, err := p.instanceTypes(ctx, class, p.sizing(&api.Pool{}, false))
	return Catalog{types, sheet.Estimated()}, err
}
