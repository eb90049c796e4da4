package price

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/pricing"

	"joiner.dev/joiner/cloud/aws/client"
)

func (c *Cache) loadSpot(ctx context.Context) (map[spotPool]float64, error) {
	prices, dates := map[spotPool]float64{}, map[spotPool]time.Time{}
	input := &ec2.DescribeSpotPriceHistoryInput{
		StartTime: new(c.clock.Now()), MaxResults: new(int64(1000)),
		ProductDescriptions: aws.StringSlice([]string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"}),
	}
	err := c.ec2.DescribeSpotPriceHistoryPagesWithContext(ctx, input, func(page *ec2.DescribeSpotPriceHistoryOutput, _ bool) bool {
		for _, row := range page.SpotPriceHistory {
			key, date := spotPool{aws.StringValue(row.InstanceType), aws.StringValue(row.AvailabilityZone)}, aws.TimeValue(row.Timestamp)
			if price, ok := parse(aws.StringValue(row.SpotPrice)); ok && !date.Before(dates[key]) {
				prices[key], dates[key] = price, date
			}
		}
		return true
	})
	return prices, client.Wrap("ec2:DescribeSpotPriceHistory", err)
}

func (c *Cache) loadOnDemand(ctx context.Context) (map[string]float64, error) {
	prices := map[string]float64{}
	for _, kind := range [][2]string{{"Dedicated", "Compute Instance (bare metal)"}, {"Shared", "Compute Instance"}} {
		input := &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), MaxResults: new(int64(100))}
		for _, term := range [][2]string{
			{"regionCode", c.region}, {"operatingSystem", "Linux"}, {"preInstalledSw", "NA"}, {"capacitystatus", "Used"},
			{"marketoption", "OnDemand"}, {"tenancy", kind[0]}, {"productFamily", kind[1]},
		} {
			input.Filters = append(input.Filters, &pricing.Filter{Type: new(pricing.FilterTypeTermMatch), Field: new(term[0]), Value: new(term[1])})
		}
		err := c.pricing.GetProductsPagesWithContext(ctx, input, func(page *pricing.GetProductsOutput, _ bool) bool {
			for _, item := range page.PriceList {
				if name, price := readProduct(item); price > 0 {
					prices[name] = price
				}
			}
			return true
		})
		if err != nil {
			return nil, client.Wrap("pricing:GetProducts", err)
		}
	}
	return prices, nil
}

// readProduct gives a price of 0 for an item that has none or cannot be read.
func readProduct(item aws.JSONValue) (instanceType string, price float64) {
	var product struct {
		Product struct{ Attributes struct{ InstanceType string } }
		Terms   struct {
			OnDemand map[string]struct {
				PriceDimensions map[string]struct{ PricePerUnit struct{ USD, CNY string } }
			}
		}
	}
	text, err := json.Marshal(item)
	if err != nil || json.Unmarshal(text, &product) != nil {
		return "", 0
	}
	for _, term := range product.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			if value, ok := parse(cmp.Or(dimension.PricePerUnit.USD, dimension.PricePerUnit.CNY)); ok {
				price = max(price, value)
			}
		}
	}
	return product.Product.Attributes.InstanceType, price
}

func parse(text string) (float64, bool) {
	price, err := strconv.ParseFloat(text, 64)
	return price, err == nil && price > 0 && !math.IsInf(price, 0)
}
