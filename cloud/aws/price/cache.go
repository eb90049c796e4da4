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

type spotPool struct{ instanceType, zone string }

// List is the prices at one moment. It never changes.
type List struct {
	onDemand map[string]float64
	spot     map[spotPool]float64
}

// Guesses says which prices could not be read.
func (l *List) Guesses() catalog.Guesses {
	return catalog.Guesses{OnDemand: len(l.onDemand) == 0, Spot: len(l.spot) == 0}
}

// OnDemand returns a type's hourly price, and whether it is sold that way.
func (l *List) OnDemand(info *instancetype.Info) (float64, bool) {
	if l.Guesses().OnDemand {
		return info.EstimatedPrice, true
	}
	price, sold := l.onDemand[info.Name]
	return price, sold
}

// Spot returns a type's hourly price in a zone, and whether it is sold that way.
func (l *List) Spot(info *instancetype.Info, zone string) (float64, bool) {
	if l.Guesses().Spot {
		price, sold := l.OnDemand(info)
		return price * catalog.AssumedSpotShare, sold
	}
	price, sold := l.spot[spotPool{info.Name, zone}]
	return price, sold
}

// Cache holds the latest list.
type Cache struct {
	ec2     *ec2.EC2
	pricing *pricing.Pricing
	region  string
	clock   clock.PassiveClock
	log     *slog.Logger

	latest atomic.Pointer[List]
	// refreshing guards the due times.
	refreshing           sync.Mutex
	onDemandDue, spotDue time.Time
}

// NewCache returns an empty cache. Without a Pricing client, on-demand prices are estimated.
func NewCache(ec2 *ec2.EC2, pricing *pricing.Pricing, region string, clock clock.PassiveClock, log *slog.Logger) *Cache {
	return &Cache{ec2: ec2, pricing: pricing, region: region, clock: clock, log: log}
}

// Current returns the latest list. Only the first call waits for AWS, so that nothing is planned
// on estimates that real prices overturn a moment later.
func (c *Cache) Current(ctx context.Context) (*List, error) {
	if c.latest.Load() == nil {
		c.Refresh(ctx)
	}
	if list := c.latest.Load(); list != nil {
		return list, nil
	}
	return nil, ctx.Err()
}

// Refresh reads the prices that are due. Those that cannot be read stay as they were.
func (c *Cache) Refresh(ctx context.Context) {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	var next List
	if last := c.latest.Load(); last != nil {
		next = *last
	}
	bounded, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	onDemandDue, spotDue := c.onDemandDue, c.spotDue
	var loads sync.WaitGroup
	if c.pricing != nil {
		loads.Go(func() { renew(bounded, c, &next.onDemand, &onDemandDue, onDemandLifetime, c.loadOnDemand) })
	}
	renew(bounded, c, &next.spot, &spotDue, spotLifetime, c.loadSpot)
	loads.Wait()
	if ctx.Err() == nil {
		c.onDemandDue, c.spotDue = onDemandDue, spotDue
		if last := c.latest.Swap(&next); last == nil && next.Guesses().Spot {
			c.log.Warn("spot prices are assumed to be half the on-demand prices, until EC2 gives some")
		}
	}
}

func renew[K comparable](ctx context.Context, c *Cache, prices *map[K]float64, due *time.Time, lifetime time.Duration,
	load func(context.Context) (map[K]float64, error)) {
	now := c.clock.Now()
	if now.Before(*due) {
		return
	}
	loaded, err := load(ctx)
	if err != nil {
		c.log.Warn("cannot read prices; using the last known or estimates", "error", err)
	}
	if err != nil || len(loaded) == 0 {
		*due = now.Add(retryAfter)
		return
	}
	*prices, *due = loaded, now.Add(lifetime)
}
