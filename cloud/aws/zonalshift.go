package aws

import (
	"context"
	"fmt"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/arczonalshift"
	"github.com/aws/aws-sdk-go/service/eks"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/cloud/aws/client"
)

// zonalShifts has, by zone, when the shift of traffic away from it expires. That is zero for one that AWS ends itself.
type zonalShifts map[string]time.Time

// suspended says why nothing may be launched or ended in a zone, or returns "".
func (p *Provider) suspended(ctx context.Context) func(zone string) string {
	var shifts zonalShifts
	if p.config.ZonalShift {
		shifts, _ = p.shifts.Get(ctx)
	}
	now := p.clock.Now()
	return func(zone string) string {
		if expiry, shifted := shifts[zone]; shifted && (expiry.IsZero() || now.Before(expiry)) {
			return fmt.Sprintf("a zonal shift has moved the cluster's traffic away from %s", zone)
		}
		return ""
	}
}

func (p *Provider) readShifts(ctx context.Context) (zonalShifts, error) {
	arn, err := p.clusterARN.Get(ctx, "", func() (*string, error) {
		found, err := p.clients.EKS.DescribeClusterWithContext(ctx, &eks.DescribeClusterInput{Name: &p.config.ClusterName})
		return ptr.Deref(found.Cluster, eks.Cluster{}).Arn, client.Wrap("eks:DescribeCluster", err)
	})
	if err != nil {
		return nil, err
	}
	found, err := p.clients.ZonalShift.GetManagedResourceWithContext(ctx, &arczonalshift.GetManagedResourceInput{ResourceIdentifier: arn})
	if err != nil {
		return nil, client.Wrap("arc-zonal-shift:GetManagedResource", err)
	}
	byID := zonalShifts{}
	for _, shift := range found.ZonalShifts {
		if sdk.StringValue(shift.AppliedStatus) == arczonalshift.AppliedStatusApplied {
			byID[sdk.StringValue(shift.AwayFrom)] = sdk.TimeValue(shift.ExpiryTime)
		}
	}
	for _, shift := range found.Autoshifts {
		if sdk.StringValue(shift.AppliedStatus) == arczonalshift.AutoshiftAppliedStatusApplied {
			byID[sdk.StringValue(shift.AwayFrom)] = time.Time{}
		}
	}
	if len(byID) == 0 {
		return nil, nil
	}
	network, err := p.classes.AllSubnets(ctx)
	if err != nil {
		return nil, err
	}
	shifts := zonalShifts{}
	for zone, id := range network.Zones() {
		if expiry, shifted := byID[id]; shifted {
			shifts[zone] = expiry
		}
	}
	return shifts, nil
}
