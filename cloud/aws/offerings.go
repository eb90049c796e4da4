package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/nodeclass"
	"joiner.dev/joiner/cloud/aws/price"
	"joiner.dev/joiner/cloud/sizing"
)

// reservedShare of the on-demand price is the price of reserved capacity, which is already paid for.
// It is not 0, so that smaller reserved types still come before larger ones.
const reservedShare = 1e-4

// InstanceTypes implements cloud.Provider.
func (p *Provider) InstanceTypes(ctx context.Context, pool *api.Pool) ([]cloud.InstanceType, error) {
	s, err := p.resolve(ctx, pool.Class)
	if err != nil {
		return nil, err
	}
	infos, prices, err := p.typesAndPrices(ctx)
	if err != nil {
		return nil, err
	}
	zones, suspended := p.zoneLabels(s.Resolved), p.suspended(ctx)
	var types []cloud.InstanceType
	for _, info := range infos {
		node, runs := p.size(s, pool, info)
		node.Type.Offerings = p.offerings(s.Resolved, info, prices, zones)
		for i := range node.Type.Offerings {
			node.Type.Offerings[i].Suspended = suspended(node.Type.Offerings[i].Zone)
		}
		sizing.ConvertPrices(&node.Type, prices.PerDollar())
		if runs && len(node.Type.Offerings) > 0 {
			types = append(types, node.Type)
		}
	}
	return types, nil
}

// Commitments implements cloud.Provider.
func (p *Provider) Commitments(ctx context.Context) ([]cloud.Commitment, bool) {
	if p.config.CommitmentShare == 0 {
		return nil, true
	}
	return p.commitments.Get(ctx)
}

func (p *Provider) readCommitments(ctx context.Context) ([]cloud.Commitment, error) {
	infos, prices, err := p.typesAndPrices(ctx)
	if err != nil {
		return nil, err
	}
	onDemand := map[string]float64{}
	for _, info := range infos {
		onDemand[info.Name], _ = prices.OnDemand(info)
	}
	stated, err := p.prepaid.Read(ctx, p.config.CommitmentShare)
	return stated.Resolve(onDemand), err
}

// Overhead returns the settings that size every node.
func (c *Config) Overhead() sizing.Overhead {
	return sizing.Overhead{Memory: c.MemoryOverhead, ENIs: int64(c.ReservedENIs)}
}

// size reports false for a type that the class cannot run. To the rules of package sizing it adds
// what only the account knows: the images, the placement group and the cluster's address family.
func (p *Provider) size(s resolvedClass, pool *api.Pool, info *instancetype.Info) (sizing.Node, bool) {
	settings, ipv6 := sizing.SettingsOf(pool), s.cluster.IPv6()
	settings.Class.NeedsNitro = settings.Class.NeedsNitro || ipv6
	if s.Placement != nil {
		settings.Class.PlacementGroupID, settings.Class.Partitions = s.Placement.ID, s.Placement.Partitions
	}
	if s.Image(info) == "" || ipv6 && !info.IPv6 || s.Placement != nil && !slices.Contains(info.PlacementStrategies, s.Placement.Strategy) {
		return sizing.Node{}, false
	}
	return settings.Size(&info.Hardware, p.config.Overhead())
}

func (p *Provider) regionTypes(ctx context.Context) ([]*instancetype.Info, error) {
	return p.types.Get(ctx, "", func() ([]*instancetype.Info, error) { return instancetype.List(ctx, p.clients.EC2) })
}

func (p *Provider) typesAndPrices(ctx context.Context) ([]*instancetype.Info, *price.List, error) {
	infos, err := p.regionTypes(ctx)
	if err != nil {
		return nil, nil, err
	}
	prices, err := p.prices.Current(ctx)
	return infos, prices, err
}

func (p *Provider) zoneLabels(class *nodeclass.Resolved) map[string]map[string]string {
	zones := map[string]map[string]string{}
	for zone, id := range class.Zones() {
		zones[zone] = map[string]string{corev1.LabelTopologyRegion: p.clients.Region}
		if id != "" {
			zones[zone][sizing.LabelZoneID] = id
		}
	}
	return zones
}

// offerings lists the ways to buy a type in the zones that have labels.
func (p *Provider) offerings(class *nodeclass.Resolved, info *instancetype.Info, prices *price.List, zones map[string]map[string]string) (all []cloud.Offering) {
	onDemand, sold := prices.OnDemand(info)
	for _, zone := range info.Zones {
		labels, usable := zones[zone]
		if !usable {
			continue
		}
		if sold && slices.Contains(info.CapacityTypes, api.OnDemand) {
			all = append(all, cloud.Offering{Zone: zone, CapacityType: api.OnDemand, Price: onDemand, Labels: labels})
		}
		if spot, sold := prices.Spot(info, zone); sold && slices.Contains(info.CapacityTypes, api.Spot) {
			all = append(all, cloud.Offering{Zone: zone, CapacityType: api.Spot, Price: spot, Labels: labels})
		}
		if reservation, found := class.Reservation(info.Name, zone, p.clock.Now()); found {
			reserved := machine.ReservationLabels(reservation.ID, reservation.IsBlock())
			maps.Copy(reserved, labels)
			drain, ends := reservation.DrainsAt()
			all = append(all, cloud.Offering{
				Zone: zone, CapacityType: api.Reserved, Price: cmp.Or(onDemand, prices.Estimate(info)) * reservedShare,
				Labels: reserved, Remaining: reservation.Available, EndsSoon: ends && drain.Sub(p.clock.Now()) < time.Hour,
			})
		}
	}
	return all
}
