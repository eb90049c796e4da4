package price

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/savingsplans"

	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/catalog"
)

const linux = "Linux/UNIX"

// ReadCommitments returns a share of the account's active commitments for Linux on shared hardware in the region.
func ReadCommitments(ctx context.Context, clients *client.Set, share float64) (catalog.Commitments, error) {
	reserved, reservedErr := ReservedInstances(ctx, clients, share)
	plans, plansErr := SavingsPlans(ctx, clients, share)
	return catalog.Commitments{SavingsPlans: plans, ReservedInstances: reserved}, cmp.Or(reservedErr, plansErr)
}

// ReservedInstances returns that half of ReadCommitments.
func ReservedInstances(ctx context.Context, clients *client.Set, share float64) (all []catalog.ReservedInstances, err error) {
	found, err := clients.EC2.DescribeReservedInstancesWithContext(ctx, &ec2.DescribeReservedInstancesInput{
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
func SavingsPlans(ctx context.Context, clients *client.Set, share float64) (all []catalog.SavingsPlan, err error) {
	input := &savingsplans.DescribeSavingsPlansInput{States: []*string{new(savingsplans.SavingsPlanStateActive)}}
	for {
		page, err := clients.SavingsPlans.DescribeSavingsPlansWithContext(ctx, input)
		if err != nil {
			return nil, client.Wrap("savingsplans:DescribeSavingsPlans", err)
		}
		for _, plan := range page.SavingsPlans {
			kind := aws.StringValue(plan.SavingsPlanType)
			if kind != savingsplans.SavingsPlanTypeCompute && (kind != savingsplans.SavingsPlanTypeEc2instance || aws.StringValue(plan.Region) != clients.Region) {
				continue
			}
			rates, err := planRates(ctx, clients, plan.SavingsPlanId)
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

func planRates(ctx context.Context, clients *client.Set, plan *string) (map[string]float64, error) {
	filter := func(name, value string) *savingsplans.SavingsPlanRateFilter {
		return &savingsplans.SavingsPlanRateFilter{Name: &name, Values: []*string{&value}}
	}
	input := &savingsplans.DescribeSavingsPlanRatesInput{SavingsPlanId: plan, MaxResults: new(int64(1000)), Filters: []*savingsplans.SavingsPlanRateFilter{
		filter(savingsplans.SavingsPlanRateFilterNameRegion, clients.Region), filter(savingsplans.SavingsPlanRateFilterNameProductDescription, linux),
		filter(savingsplans.SavingsPlanRateFilterNameTenancy, "shared"),
	}}
	for rates := map[string]float64{}; ; {
		page, err := clients.SavingsPlans.DescribeSavingsPlanRatesWithContext(ctx, input)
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
