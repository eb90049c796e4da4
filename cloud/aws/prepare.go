package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/fleet"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/memo"
	"joiner.dev/joiner/cloud/aws/template"
	"joiner.dev/joiner/cloud/aws/userdata"
	"joiner.dev/joiner/cloud/sizing"
)

// These keep a call within what CreateFleet takes.
const (
	maxTypes     = 60
	maxTemplates = 50
)

// draft is a request whose templates are yet to be created. Its specs go with the request's templates.
type draft struct {
	request *fleet.Request
	specs   []template.Spec
}

// templateKey is what types must have in common in order to share a template.
type templateKey struct {
	image, kubelet, reservation string
	efas                        int64
}

// Prepare implements cloud.Provider. A fleet has one capacity type: that of the first choice on offer.
func (p *Provider) Prepare(ctx context.Context, spec cloud.LaunchSpec) (json.RawMessage, error) {
	if p.config.ReadOnly {
		return nil, errReadOnly
	}
	d, err := p.draft(ctx, spec)
	if err != nil {
		return nil, err
	}
	if p.keepsProfile(spec.Pool.Class) {
		if err := p.profiles.Ensure(ctx, spec.Pool.Class); err != nil {
			return nil, err
		}
	}
	var tagSpotRequest bool
	if d.request.CapacityType == api.Spot {
		if tagSpotRequest, err = p.mayTagSpotRequests(ctx, d); err != nil {
			return nil, err
		}
	}
	errs := make([]error, len(d.specs))
	var creations sync.WaitGroup
	for i := range d.specs {
		d.specs[i].TagSpotRequest = tagSpotRequest
		creations.Go(func() { d.request.Templates[i].Name, errs[i] = p.templates.Ensure(ctx, d.specs[i]) })
	}
	creations.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return json.Marshal(d.request)
}

func (p *Provider) draft(ctx context.Context, spec cloud.LaunchSpec) (*draft, error) {
	s, err := p.resolve(ctx, spec.Pool.Class)
	if err != nil {
		return nil, err
	}
	infos, err := p.regionTypes(ctx)
	if err != nil {
		return nil, err
	}
	candidates := p.offered(s, infos, spec)
	if len(candidates) == 0 {
		return nil, &cloud.ConfigError{Reason: "NotOffered", Message: "the node class no longer offers any of the planned instance types in their zones"}
	}
	d := &draft{request: p.launcher.NewRequest(s.Resolved, candidates[0].capacityType, machine.Tags(p.config.ClusterName, spec.Pool))}
	d.request.Dedicated, d.request.CapacityBlock = spec.Labels[api.LabelTenancy] == api.Dedicated, candidates[0].block
	adapters := spec.Requests[sizing.ResourceEFA]
	index := map[templateKey]int{}
	for _, c := range candidates {
		v := templateKey{image: s.Image(c.info), kubelet: memo.Key(c.kubelet), reservation: c.reservation}
		if !adapters.IsZero() {
			v.efas = c.info.EFAs
		}
		if _, known := index[v]; !known {
			if len(index) == maxTemplates {
				continue
			}
			index[v] = len(index)
			if err := d.addTemplate(s, spec, c.kubelet, v); err != nil {
				return nil, err
			}
		}
		t := &d.request.Templates[index[v]]
		t.Types = append(t.Types, fleet.Type{Name: c.info.Name, Rank: c.rank, Zones: c.zones})
	}
	return d, nil
}

func (d *draft) addTemplate(s resolvedClass, spec cloud.LaunchSpec, kubelet awsv1.Kubelet, v templateKey) error {
	// A template serves several types and zones, so it must not state what EC2 is yet to choose.
	labels := map[string]string{}
	maps.Copy(labels, spec.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return api.IsCloudLabel(key) })
	labels[api.LabelCapacityType] = d.request.CapacityType
	data, err := s.userData(userdata.Node{Labels: labels, Taints: spec.Taints, Kubelet: kubelet})
	if err != nil {
		return err
	}
	d.request.Templates = append(d.request.Templates, fleet.Template{Image: v.image, Reservation: v.reservation})
	partition, _ := strconv.ParseInt(spec.Labels[api.LabelPartition], 10, 64) // Without the label, EC2 chooses.
	enclaves := spec.Requests[sizing.ResourceEnclave]
	d.specs = append(d.specs, template.Spec{
		Class: s.Resolved, Image: v.image, Profile: s.profile, UserData: data, Tags: d.request.Tags,
		CapacityType: d.request.CapacityType, Reservation: v.reservation, EFAs: v.efas, IPv6: s.cluster.IPv6(),
		CapacityBlock: d.request.CapacityBlock, Dedicated: d.request.Dedicated, Partition: partition, Enclaves: !enclaves.IsZero(),
	})
	return nil
}

// candidate is a choice, narrowed to the zones where the class can launch it.
type candidate struct {
	info                      *instancetype.Info
	kubelet                   awsv1.Kubelet
	capacityType, reservation string
	rank                      int
	zones                     []string
	block                     bool
}

// offered returns candidates of one capacity type that name no type in a zone twice, which EC2 would refuse.
func (p *Provider) offered(s resolvedClass, infos []*instancetype.Info, spec cloud.LaunchSpec) (candidates []candidate) {
	usable, seen := s.Zones(), map[[2]string]bool{}
	for rank, choice := range spec.Choices {
		info := instancetype.Named(infos, choice.InstanceType)
		if info == nil || len(candidates) >= maxTypes || len(candidates) > 0 && choice.CapacityType != candidates[0].capacityType {
			continue
		}
		node, runs := p.size(s, spec.Pool, info)
		if !runs {
			continue
		}
		c := candidate{info: info, kubelet: node.Kubelet, capacityType: choice.CapacityType, rank: rank}
		for _, zone := range c.info.Zones {
			pool := [2]string{c.info.Name, zone}
			if _, ok := usable[zone]; ok && slices.Contains(choice.Zones, zone) && !seen[pool] {
				c.zones = append(c.zones, zone)
			}
		}
		for _, part := range c.byReservation(s, p.clock.Now()) {
			// A capacity block takes a call of its own.
			if len(candidates) > 0 && (part.block || candidates[0].block) {
				continue
			}
			candidates = append(candidates, part)
			for _, zone := range part.zones {
				seen[[2]string{c.info.Name, zone}] = true
			}
		}
	}
	return candidates
}

// byReservation splits a reserved candidate by zone, because a template targets one reservation.
func (c candidate) byReservation(s resolvedClass, now time.Time) (parts []candidate) {
	if c.capacityType != api.Reserved && len(c.zones) > 0 {
		return []candidate{c}
	}
	for _, zone := range c.zones {
		if reservation, found := s.Reservation(c.info.Name, zone, now); found {
			part := c
			part.zones, part.reservation, part.block = []string{zone}, reservation.ID, reservation.IsBlock()
			parts = append(parts, part)
		}
	}
	return parts
}
