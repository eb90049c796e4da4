package price

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/savingsplans"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/memo"
	"joiner.dev/joiner/cloud/catalog"
)

const linux = "Linux/UNIX"

// CommitmentReader reads the account's active commitments for Linux on shared hardware in the region.
type CommitmentReader struct {
	clients *client.Set
	// rates are by plan. They take many calls, and change only as new types appear.
	rates *memo.Cache[map[string]float64]
}

// NewCommitmentReader makes no call.
func NewCommitmentReader(clients *client.Set, clock clock.PassiveClock) *CommitmentReader {
	return &CommitmentReader{clients, memo.New[map[string]float64](clock, onDemandLifetime)}
}

// Read returns a share of them.
func (c *CommitmentReader) Read(ctx context.Context, share float64) (catalog.Commitments, error) {
	reserved, reservedErr := c.ReservedInstances(ctx, share)
	plans, plansErr := c.SavingsPlans(ctx, share)
	return catalog.Commitments{SavingsPlans: plans, ReservedInstances: reserved}, cmp.Or(reservedErr, plansErr)
}

// ReservedInstances returns that half of Read.
func (c *CommitmentReader) ReservedInstances(ctx context.Context, share float64) (all []catalog.ReservedInstances, err error) {
	found, err := c.clients.EC2.DescribeReservedInstancesWithContext(ctx, &ec2.DescribeReservedInstancesInput{
		Filters: []*ec2.Filter{client.Filter("state", ec2.ReservedInstanceStateActive)},
	})
	if err != nil {
		return nil, client.Wrap("ec2:DescribeReservedInstances", err)
	}
	for _, r := range found.ReservedInstances {
		if strings.HasPrefix(aws.StringValue(r.ProductDescription), linux) && aws.StringValue(r.InstanceTenancy) == ec2.TenancyDefault {
			all = append(all, catalog.ReservedInstances{
				InstanceType: aws.StringValue(r.InstanceType), Count: float64(aws.Int64Value(r.InstanceCount)) * share, Zone: aws.StringValue(r.AvailabilityZone),
			})
		}
	}
	return all, nil
}

// SavingsPlans returns the other half.
func (c *CommitmentReader) SavingsPlans(ctx context.Context, share float64) (all []catalog.SavingsPlan, err error) {
	input := &savingsplans.DescribeSavingsPlansInput{States: []*string{new(savingsplans.SavingsPlanStateActive)}}
	for {
		page, err := c.clients.SavingsPlans.DescribeSavingsPlansWithContext(ctx, input)
		if err != nil {
			return nil, client.Wrap("savingsplans:DescribeSavingsPlans", err)
		}
		for _, plan := range page.SavingsPlans {
			kind := aws.StringValue(plan.SavingsPlanType)
			if kind != savingsplans.SavingsPlanTypeCompute && (kind != savingsplans.SavingsPlanTypeEc2instance || aws.StringValue(plan.Region) != c.clients.Region) {
				continue
			}
			rates, err := c.rates.Get(ctx, aws.StringValue(plan.SavingsPlanId), func() (map[string]float64, error) { return c.planRates(ctx, plan.SavingsPlanId) })
			if err != nil {
				return nil, client.Wrap("savingsplans:DescribeSavingsPlanRates", err)
			}
			if perHour, _ := strconv.ParseFloat(aws.StringValue(plan.Commitment), 64); perHour > 0 && len(rates) > 0 {
				all = append(all, catalog.SavingsPlan{CommitmentPerHour: perHour * share, Rates: rates})
			}
		}
		if input.NextToken = page.NextToken; aws.StringValue(page.NextToken) == "" {
			return all, nil
		}
	}
}

func (c *CommitmentReader) planRates(ctx context.Context, plan *string) (map[string]float64, error) {
	filter := func(name, value string) *savingsplans.SavingsPlanRateFilter {
		return &savingsplans.SavingsPlanRateFilter{Name: &name, Values: []*string{&value}}
	}
	input := &savingsplans.DescribeSavingsPlanRatesInput{SavingsPlanId: plan, MaxResults: new(int64(1000)), Filters: []*savingsplans.SavingsPlanRateFilter{
		filter(savingsplans.SavingsPlanRateFilterNameRegion, c.clients.Region), filter(savingsplans.SavingsPlanRateFilterNameProductDescription, linux),
		filter(savingsplans.SavingsPlanRateFilterNameTenancy, "shared"),
	}}
	for rates := map[string]float64{}; ; {
		page, err := c.clients.SavingsPlans.DescribeSavingsPlanRatesWithContext(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, result := range page.SearchResults {
			// The usage type of a running machine is BoxUsage:m5.large, after a prefix for the region.
			_, instanceType, running := strings.Cut(aws.StringValue(result.UsageType), "BoxUsage:")
			if rate, _ := strconv.ParseFloat(aws.StringValue(result.Rate), 64); running && rate > 0 {
				rates[instanceType] = rate
			}
		}
		if input.NextToken = page.NextToken; aws.StringValue(page.NextToken) == "" {
			return rates, nil
		}
	}
}
