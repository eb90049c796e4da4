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
)

// reservedShare prices what is already paid for below all else, and keeps the types in order.
const reservedShare = 1e-4

// InstanceTypes implements cloud.Provider.
func (p *Provider) InstanceTypes(ctx context.Context, pool *api.Pool) ([]cloud.InstanceType, error) {
	s, err := p.resolve(ctx, pool.Class)
	if err != nil {
		return nil, err
	}
	return p.instanceTypes(ctx, s.Resolved, p.sizing(pool, s.cluster.IPv6()))
}

func (p *Provider) sizing(pool *api.Pool, ipv6 bool) nodeclass.Sizing {
	return nodeclass.Sizing{Kubelet: pool.Kubelet, MemoryOverhead: p.config.MemoryOverhead, ReservedENIs: int64(p.config.ReservedENIs), IPv6: ipv6}
}

func (p *Provider) instanceTypes(ctx context.Context, class *nodeclass.Resolved, sizing nodeclass.Sizing) ([]cloud.InstanceType, error) {
	infos, err := p.types.List(ctx)
	if err != nil {
		return nil, err
	}
	sheet, err := p.prices.Current(ctx)
	if err != nil {
		return nil, err
	}
	zoneLabels := p.zoneLabels(class)
	var types []cloud.InstanceType
	for _, info := range infos {
		fit, ok := class.Fit(info, sizing)
		if !ok {
			continue
		}
		for _, zone := range info.Zones {
			if labels, usable := zoneLabels[zone]; usable {
				fit.Type.Offerings = append(fit.Type.Offerings, offerings(class, info, sheet, zone, labels)...)
			}
		}
		if len(fit.Type.Offerings) > 0 {
			types = append(types, fit.Type)
		}
	}
	return types, nil
}

func (p *Provider) zoneLabels(class *nodeclass.Resolved) map[string]map[string]string {
	zones := map[string]map[string]string{}
	for zone, id := range class.Zones() {
		zones[zone] = map[string]string{corev1.LabelTopologyRegion: p.clients.Region}
		if id != "" {
			zones[zone]["topology.k8s.aws/zone-id"] = id
		}
		if class.Placement != nil {
			zones[zone]["karpenter.k8s.aws/placement-group-id"] = class.Placement.ID
		}
	}
	return zones
}

func offerings(class *nodeclass.Resolved, info *instancetype.Info, sheet *price.Sheet, zone string, labels map[string]string) (offerings []cloud.Offering) {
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
