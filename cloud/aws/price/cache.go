// Package price keeps EC2's on-demand and spot prices.
package price

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/pricing"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/catalog"
)

const (
	onDemandLifetime = 12 * time.Hour
	spotLifetime     = time.Hour
	retryAfter       = 5 * time.Minute
	// firstWait bounds how long the first plan waits for prices. Those that take longer are used when they come.
	firstWait = 45 * time.Second
	// yuanPerDollar is rough. It keeps estimates in China comparable with the spot prices there.
	yuanPerDollar = 7
)

type spotPool struct{ instanceType, zone string }

// List is the prices at one moment. It never changes.
type List struct {
	onDemand  map[string]float64
	spot      map[spotPool]float64
	perDollar float64
}

// Guesses says which prices could not be read.
func (l *List) Guesses() catalog.Guesses {
	return catalog.Guesses{OnDemand: len(l.onDemand) == 0, Spot: len(l.spot) == 0}
}

// OnDemand returns a type's hourly price, and whether it is sold that way.
func (l *List) OnDemand(info *instancetype.Info) (float64, bool) {
	if l.Guesses().OnDemand {
		return l.Estimate(info), true
	}
	price, sold := l.onDemand[info.Name]
	return price, sold
}

// Estimate returns what stands in for a type's on-demand price, in the region's currency.
func (l *List) Estimate(info *instancetype.Info) float64 { return info.EstimatedPrice * l.perDollar }

// PerDollar is how much of the region's currency makes a dollar.
func (l *List) PerDollar() float64 { return l.perDollar }

// Spot returns a type's hourly price in a zone, and whether it is sold that way.
func (l *List) Spot(info *instancetype.Info, zone string) (float64, bool) {
	if l.Guesses().Spot {
		price, sold := l.OnDemand(info)
		return price * catalog.AssumedSpotShare, sold
	}
	price, sold := l.spot[spotPool{info.Name, zone}]
	return price, sold
}

// feed is one kind of price.
type feed[K comparable] struct {
	latest atomic.Pointer[map[K]float64]
	// loading guards due. It is a channel so that a shutdown need not wait for a slow load.
	loading chan struct{}
	due     time.Time
}

// Cache holds the latest prices.
type Cache struct {
	ec2     *ec2.EC2
	pricing *pricing.Pricing
	region  string
	clock   clock.Clock
	log     *slog.Logger

	onDemand feed[string]
	spot     feed[spotPool]
	start    sync.Once
	// waited is closed when the first prices have come, or firstWait has passed.
	waited chan struct{}
}

// NewCache returns an empty cache. Without a Pricing client, on-demand prices are estimated.
func NewCache(ec2 *ec2.EC2, pricing *pricing.Pricing, region string, clock clock.Clock, log *slog.Logger) *Cache {
	c := &Cache{ec2: ec2, pricing: pricing, region: region, clock: clock, log: log, waited: make(chan struct{})}
	c.onDemand.loading, c.spot.loading = make(chan struct{}, 1), make(chan struct{}, 1)
	return c
}

// Current returns the latest list. Only the first calls wait for AWS, so that nothing is planned
// on estimates that real prices overturn a moment later.
func (c *Cache) Current(ctx context.Context) (*List, error) {
	c.start.Do(func() { go c.loadFirst(context.WithoutCancel(ctx)) })
	select {
	case <-c.waited:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	list := &List{onDemand: ptr.Deref(c.onDemand.latest.Load(), nil), spot: ptr.Deref(c.spot.latest.Load(), nil), perDollar: 1}
	if strings.HasPrefix(c.region, "cn-") {
		list.perDollar = yuanPerDollar
	}
	return list, nil
}

func (c *Cache) loadFirst(ctx context.Context) {
	defer close(c.waited)
	timer := c.clock.NewTimer(firstWait)
	defer timer.Stop()
	loaded := make(chan struct{})
	go func() {
		defer close(loaded)
		c.Refresh(ctx)
	}()
	select {
	case <-loaded:
	case <-timer.C():
		c.log.Warn("prices are slow to arrive; using estimates meanwhile")
	}
	if c.spot.latest.Load() == nil {
		c.log.Warn("spot prices are assumed to be half the on-demand prices, until EC2 gives some")
	}
}

// Refresh reads the prices that are due, however many pages they have. Those that cannot be read stay as they were.
func (c *Cache) Refresh(ctx context.Context) {
	var loads sync.WaitGroup
	if c.pricing != nil {
		loads.Go(func() { c.onDemand.renew(ctx, c, onDemandLifetime, c.loadOnDemand) })
	}
	c.spot.renew(ctx, c, spotLifetime, c.loadSpot)
	loads.Wait()
}

func (f *feed[K]) renew(ctx context.Context, c *Cache, lifetime time.Duration, load func(context.Context) (map[K]float64, error)) {
	select {
	case f.loading <- struct{}{}:
		defer func() { <-f.loading }()
	case <-ctx.Done():
		return
	}
	now := c.clock.Now()
	if now.Before(f.due) {
		return
	}
	switch loaded, err := load(ctx); {
	case ctx.Err() != nil:
	case err != nil:
		c.log.Warn("cannot read prices; using the last known or estimates", "error", err)
		f.due = now.Add(retryAfter)
	case len(loaded) == 0:
		f.due = now.Add(retryAfter)
	default:
		f.latest.Store(&loaded)
		f.due = now.Add(lifetime)
	}
}
