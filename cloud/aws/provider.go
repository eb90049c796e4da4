// Package aws is the cloud.Provider for EC2. It and its sub-packages are the only users of the AWS
// SDK, whose first major version is out of support.
package aws

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/fleet"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/interruption"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/memo"
	"joiner.dev/joiner/cloud/aws/nodeclass"
	"joiner.dev/joiner/cloud/aws/price"
	"joiner.dev/joiner/cloud/aws/profile"
	"joiner.dev/joiner/cloud/aws/template"
)

// upkeepPeriod is how often prices and idle templates are looked at.
const upkeepPeriod = 5 * time.Minute

// errReadOnly is what Prepare, Launch and Terminate give under Config.ReadOnly.
var errReadOnly = errors.New("the AWS provider is read-only")

// Provider is one AWS account and region, seen from one cluster.
type Provider struct {
	config  Config
	clock   clock.Clock
	log     *slog.Logger
	clients *client.Set

	clusters  *memo.Cache[cluster]
	types     *memo.Cache[[]*instancetype.Info]
	prices    *price.Cache
	prepaid   *price.CommitmentReader
	classes   *nodeclass.Resolver
	profiles  *profile.Manager
	templates *template.Store
	machines  *machine.Inventory
	launcher  *fleet.Launcher
	// These two hold what dry runs have shown.
	spotTagging   *memo.Cache[bool]
	knownProfiles *memo.Cache[struct{}]
	clusterARN    *memo.Cache[*string]
	shifts        *memo.BestEffort[zonalShifts]
	commitments   *memo.BestEffort[[]cloud.Commitment]
	// queue is nil without an interruption queue.
	queue *interruption.Queue
}

var _ cloud.Provider = (*Provider)(nil)

// New makes no call to AWS, so its errors are all faults of the configuration.
func New(config Config, clock clock.Clock, log *slog.Logger) (*Provider, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	return connect(config, clock, log)
}

func connect(config Config, clock clock.Clock, log *slog.Logger) (*Provider, error) {
	clients, err := client.New(config.Options)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		config: config, clock: clock, log: log, clients: clients,
		clusters:  memo.New[cluster](clock, 5*time.Minute),
		types:     memo.New[[]*instancetype.Info](clock, 6*time.Hour),
		prices:    price.NewCache(clients.EC2, clients.Pricing, clients.Region, clock, log),
		prepaid:   price.NewCommitmentReader(clients, clock),
		classes:   nodeclass.NewResolver(clients.EC2, clients.SSM, clock),
		profiles:  profile.NewManager(clients.IAM, config.ClusterName, clients.Region, clock),
		templates: template.NewStore(clients.EC2, config.ClusterName, clock),
		machines:  machine.NewInventory(clients.EC2, config.ClusterName, config.RateShare),

		spotTagging: memo.New[bool](clock, 15*time.Minute), knownProfiles: memo.New[struct{}](clock, 24*time.Hour),
	}
	warn := func(message string) func(error) { return func(err error) { log.Warn(message, "error", err) } }
	p.clusterARN = memo.New[*string](clock, 24*time.Hour)
	p.shifts = memo.NewBestEffort(clock, 30*time.Second, p.readShifts, warn("cannot read the zonal shifts"))
	p.commitments = memo.NewBestEffort(clock, 15*time.Minute, p.readCommitments, warn("cannot read the Savings Plans and Reserved Instances"))
	p.launcher = fleet.NewLauncher(fleet.Config{
		EC2: clients.EC2, Machines: p.machines, Templates: p.templates, Profiles: p.profiles, Classes: p.classes, Clock: clock, ReadLag: config.ReadLag,
	}, config.RateShare)
	if config.InterruptionQueue != "" {
		p.queue = &interruption.Queue{SQS: clients.SQS, Name: config.InterruptionQueue, Rebalance: config.DrainOnRebalance, Clock: clock, Log: log}
	}
	return p, nil
}

// Traits implements cloud.Provider.
func (p *Provider) Traits() cloud.Traits {
	return cloud.Traits{Scheme: "aws", ReadLag: p.config.ReadLag, NeedsClass: true}
}

// Run refreshes prices, deletes idle launch templates and reads the interruption queue and the status checks.
func (p *Provider) Run(ctx context.Context, handle func(context.Context, cloud.Notice) error) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	if p.queue != nil && !p.config.ReadOnly {
		reader.Go(func() { p.queue.Run(ctx, handle) })
	}
	if !p.config.ReadOnly {
		checks := &interruption.StatusChecks{EC2: p.clients.EC2, Suspended: p.suspended, Clock: p.clock, Log: p.log}
		reader.Go(func() { checks.Run(ctx, handle) })
	}
	for {
		p.upkeep(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-p.clock.After(upkeepPeriod):
		}
	}
}

func (p *Provider) upkeep(ctx context.Context) {
	p.prices.Refresh(ctx)
	if p.config.ReadOnly {
		return
	}
	if err := p.templates.Sweep(ctx); err != nil && ctx.Err() == nil {
		p.log.Warn("cannot delete idle launch templates", "error", err)
	}
}

// Launch implements cloud.Provider. The launch's ID must be at most 64 ASCII characters.
func (p *Provider) Launch(ctx context.Context, launch api.Launch) (cloud.Outcome, error) {
	if p.config.ReadOnly {
		return cloud.Outcome{}, errReadOnly
	}
	outcome, err := p.launcher.Launch(ctx, launch)
	if slices.ContainsFunc(outcome.Failures, func(f cloud.Failure) bool { return f.Kind == cloud.Quota }) {
		// Without the types, the failures stand as EC2 gave them.
		infos, _ := p.regionTypes(ctx)
		outcome.Failures = widenQuotas(outcome.Failures, infos)
	}
	return outcome, err
}

// Machines implements cloud.Provider.
func (p *Provider) Machines(ctx context.Context) ([]cloud.Machine, error) {
	return p.machines.List(ctx)
}

// Machine implements cloud.Provider.
func (p *Provider) Machine(ctx context.Context, providerID string) (cloud.Machine, error) {
	return p.machines.Get(ctx, providerID)
}

// Terminate implements cloud.Provider. It gives cloud.ErrForeign for someone else's machine.
func (p *Provider) Terminate(ctx context.Context, providerID string) error {
	if p.config.ReadOnly {
		return errReadOnly
	}
	if why := p.suspended(ctx)(path.Base(path.Dir(providerID))); why != "" {
		return errors.New("the machine is kept for now: " + why)
	}
	return p.machines.Terminate(ctx, providerID)
}
