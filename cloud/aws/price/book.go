// Package price keeps EC2's on-demand and spot prices.
package price

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/pricing"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/catalog"
)

const (
	onDemandLifetime = 12 * time.Hour
	spotLifetime     = time.Hour
	retryAfter       = 5 * time.Minute
	// loadTimeout bounds how long the first plan waits for an endpoint that cannot be reached.
	loadTimeout = 45 * time.Second
)

type pool struct{ instanceType, zone string }

// Sheet is the prices at one moment. It never changes.
type Sheet struct {
	onDemand map[string]float64
	spot     map[pool]float64
}

// Guesses says which prices could not be read.
func (s *Sheet) Guesses() catalog.Guesses {
	return catalog.Guesses{OnDemand: len(s.onDemand) == 0, Spot: len(s.spot) == 0}
}

// OnDemand returns a type's hourly price, and whether it is sold that way.
func (s *Sheet) OnDemand(info *instancetype.Info) (float64, bool) {
	if s.Guesses().OnDemand {
		return info.EstimatedPrice, true
	}
	price, sold := s.onDemand[info.Name]
	return price, sold
}

// Spot returns a type's hourly price in a zone, and whether it is sold that way.
func (s *Sheet) Spot(info *instancetype.Info, zone string) (float64, bool) {
	if s.Guesses().Spot {
		price, sold := s.OnDemand(info)
		return price * catalog.AssumedSpotShare, sold
	}
	price, sold := s.spot[pool{info.Name, zone}]
	return price, sold
}

// Book holds the latest sheet.
type Book struct {
	ec2     *ec2.EC2
	pricing *pricing.Pricing
	region  string
	clock   clock.PassiveClock
	log     *slog.Logger

	sheet atomic.Pointer[Sheet]
	// refreshing guards the due times.
	refreshing           sync.Mutex
	onDemandDue, spotDue time.Time
}

// NewBook returns an empty book. Without a Pricing client, on-demand prices are estimated.
func NewBook(ec2 *ec2.EC2, pricing *pricing.Pricing, region string, clock clock.PassiveClock, log *slog.Logger) *Book {
	return &Book{ec2: ec2, pricing: pricing, region: region, clock: clock, log: log}
}

// Current returns the latest sheet. Only the first call waits for AWS, so that nothing is planned
// on estimates that real prices overturn a moment later.
func (b *Book) Current(ctx context.Context) (*Sheet, error) {
	if b.sheet.Load() == nil {
		b.Refresh(ctx)
	}
	if sheet := b.sheet.Load(); sheet != nil {
		return sheet, nil
	}
	return nil, ctx.Err()
}

// Refresh reads the prices that are due. Those that cannot be read stay as they were.
func (b *Book) Refresh(ctx context.Context) {
	b.refreshing.Lock()
	defer b.refreshing.Unlock()
	var next Sheet
	if last := b.sheet.Load(); last != nil {
		next = *last
	}
	bounded, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	onDemandDue, spotDue := b.onDemandDue, b.spotDue
	var loads sync.WaitGroup
	if b.pricing != nil {
		loads.Go(func() { renew(bounded, b, &next.onDemand, &onDemandDue, onDemandLifetime, b.loadOnDemand) })
	}
	renew(bounded, b, &next.spot, &spotDue, spotLifetime, b.loadSpot)
	loads.Wait()
	if ctx.Err() == nil {
		b.onDemandDue, b.spotDue = onDemandDue, spotDue
		if last := b.sheet.Swap(&next); last == nil && next.Guesses().Spot {
			b.log.Warn("spot prices are assumed to be half the on-demand prices, until EC2 gives some")
		}
	}
}

func renew[K comparable](ctx context.Context, b *Book, prices *map[K]float64, due *time.Time, lifetime time.Duration,
	load func(context.Context) (map[K]float64, error)) {
	now := b.clock.Now()
	if now.Before(*due) {
		return
	}
	loaded, err := load(ctx)
	if err != nil {
		b.log.Warn("cannot read prices; using the last known or estimates", "error", err)
	}
	if err != nil || len(loaded) == 0 {
		*due = now.Add(retryAfter)
		return
	}
	*prices, *due = loaded, now.Add(lifetime)
}
