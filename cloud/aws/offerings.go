package aws

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/nodeclass"
	"joiner.dev/joiner/cloud/aws/price"
	"joiner.dev/joiner/cloud/sizing"
)

// reservedShare prices what is already paid for below all else, and keeps the types in order.
const reservedShare = 1e-4

// InstanceTypes implements cloud.Provider.
func (p *Provider) InstanceTypes(ctx context.Context, pool *api.Pool) ([]cloud.InstanceType, error) {
	s, err := p.resolve(ctx, pool.Class)
	if err != nil {
		return nil, err
	}
	infos, sheet, err := p.typesAndPrices(ctx)
	if err != nil {
		return nil, err
	}
	zones, size := p.zoneLabels(s.Resolved), p.sizing(pool, s.cluster.IPv6())
	var types []cloud.InstanceType
	for _, info := range infos {
		fit, runs := s.Fit(info, size)
		fit.Type.Offerings = offerings(s.Resolved, info, sheet, zones)
		if runs && len(fit.Type.Offerings) > 0 {
			types = append(types, fit.Type)
		}
	}
	return types, nil
}

// Overhead returns the settings that size every node.
func (c *Config) Overhead() sizing.Overhead {
	return sizing.Overhead{Memory: c.MemoryOverhead, ENIs: int64(c.ReservedENIs)}
}

func (p *Provider) sizing(pool *api.Pool, ipv6 bool) nodeclass.Sizing {
	return nodeclass.Sizing{Kubelet: pool.Kubelet, Overhead: p.config.Overhead(), IPv6: ipv6}
}

func (p *Provider) typesAndPrices(ctx context.Context) ([]*instancetype.Info, *price.Sheet, error) {
	infos, err := p.types.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	sheet, err := p.prices.Current(ctx)
	return infos, sheet, err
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
func offerings(class *nodeclass.Resolved, info *instancetype.Info, sheet *price.Sheet, zones map[string]map[string]string) (all []cloud.Offering) {
	for _, zone := range info.Zones {
		if labels, usable := zones[zone]; usable {
			all = append(all, zoneOfferings(class, info, sheet, zone, labels)...)
		}
	}
	return all
}

func zoneOfferings(class *nodeclass.Resolved, info *instancetype.Info, sheet *price.Sheet, zone string, labels map[string]string) (offerings []cloud.Offering) {
	onDemand, sold := sheet.OnDemand(info)
	if !sold {
		onDemand = price.Estimate(info)
	}
	if sold && slices.Contains(info.CapacityTypes, api.OnDemand) {
		offerings = append(offerings, cloud.Offering{Zone: zone, CapacityType: api.OnDemand, Price: onDemand, Labels: labels})
	}
	if spot, sold := sheet.Spot(info, zone); sold && slices.Contains(info.CapacityTypes, api.Spot) {
		offerings = append(offerings, cloud.Offering{Zone: zone, CapacityType: api.Spot, Price: spot, Labels: labels})
	}
	if reservation, found := class.Reservation(info.Name, zone); found {
		reserved := machine.ReservationLabels(reservation.ID)
		maps.Copy(reserved, labels)
		offerings = append(offerings, cloud.Offering{
			Zone: zone, CapacityType: api.Reserved, Price: onDemand * reservedShare, Labels: reserved, Remaining: reservation.Available,
		})
	}
	return offerings
}
