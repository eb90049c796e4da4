package fakeec2

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud/sim"
)

// Machine is an instance as it really is, whatever reads show.
type Machine struct {
	ID           string            `json:"id"`
	ProviderID   string            `json:"providerID"`
	State        string            `json:"state"`
	InstanceType string            `json:"instanceType"`
	Zone         string            `json:"zone"`
	CapacityType string            `json:"capacityType"`
	SubnetID     string            `json:"subnetID"`
	Reservation  string            `json:"reservation,omitempty"`
	Tags         map[string]string `json:"tags"`
	LaunchedAt   time.Time         `json:"launchedAt"`
	// JoinError is why the machine's user data does not let it join.
	JoinError string    `json:"joinError,omitempty"`
	Protected bool      `json:"protected,omitempty"`
	Template  *Template `json:"-"`
}

// Machines returns those that are not terminated, oldest first.
func (s *Server) Machines() []Machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	machines := []Machine{}
	for _, m := range s.machines {
		if m.State = s.state(m); m.State != "terminated" {
			machines = append(machines, *m)
		}
	}
	return machines
}

// Plant starts a machine that no fleet asked for, as another tool might have. Its kubelet registers
// with the labels, or never if they are nil. An empty type, zone or capacity type takes a default.
func (s *Server) Plant(m Machine, labels map[string]string) (Machine, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if labels == nil {
		labels = map[string]string{sim.LabelFault: "never-join"}
	}
	zone := cmp.Or(m.Zone, s.account.Subnets[0].Zone)
	choice := api.Choice{InstanceType: cmp.Or(m.InstanceType, "c6a.large"), CapacityType: cmp.Or(m.CapacityType, api.OnDemand), Zones: []string{zone}}
	started, failures := s.Fleet.Start(fmt.Sprintf("planted/%d", len(s.machines)), 1, sim.Request{Choices: []api.Choice{choice}, Labels: labels})
	if len(started) == 0 {
		return m, fmt.Errorf("cannot start %s in %s: %s", choice.InstanceType, zone, failures[0].Message)
	}
	if subnet := find(s.account.Subnets, func(subnet Subnet) bool { return subnet.Zone == zone }); subnet != nil {
		m.SubnetID = subnet.ID
	}
	m.Tags, m.Template = maps.Clone(m.Tags), &Template{Data: &Form{}}
	return s.record(started[0], m), nil
}

func (s *Server) record(instance sim.Instance, m Machine) Machine {
	m.ID, m.ProviderID, m.LaunchedAt, m.State = instance.ID, instance.ProviderID, instance.LaunchedAt, "running"
	m.InstanceType, m.Zone, m.CapacityType = instance.InstanceType, instance.Zone, instance.CapacityType
	s.machines = append(s.machines, &m)
	return m
}

// machine takes an instance's ID or its provider ID.
func (s *Server) machine(id string) *Machine {
	if found := find(s.machines, func(m *Machine) bool { return m.ID == path.Base(id) }); found != nil {
		return *found
	}
	return nil
}

func (s *Server) state(m *Machine) string {
	switch instance, known := s.Fleet.Instance(m.ID); {
	case known && instance.Live(s.clock.Now()):
		return "running"
	case known && s.clock.Since(instance.EndsAt) < s.options.ShutdownTime:
		return "shutting-down"
	}
	return "terminated"
}

func (s *Server) countLive(matches func(*Machine) bool) (count int) {
	for _, m := range s.machines {
		if matches(m) && s.state(m) != "terminated" {
			count++
		}
	}
	return count
}

func (s *Server) visible(m *Machine) bool {
	return m != nil && s.clock.Since(m.LaunchedAt) >= s.options.Sim.ReadLag
}

func (s *Server) checkKnown(ids []string) *apiError {
	unknown := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return s.visible(s.machine(id)) })
	if len(unknown) == 0 {
		return nil
	}
	return reject("InvalidInstanceID.NotFound", "The instance IDs '%s' do not exist", strings.Join(unknown, ", "))
}

func (s *Server) describeInstances(f *Form) (markup, *apiError) {
	ids := f.texts("InstanceId")
	if len(ids) > 0 && f.Get("MaxResults") != "" {
		return "", reject("InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
	}
	if err := s.checkKnown(ids); err != nil {
		return "", err
	}
	inDownZone := func(id string) bool { return slices.Contains(s.account.DownZones, s.machine(id).Zone) }
	if len(ids) == 0 && len(s.account.DownZones) > 0 || slices.ContainsFunc(ids, inDownZone) {
		return "", &apiError{http.StatusServiceUnavailable, "Unavailable", "The service is unavailable."}
	}
	var rows []row
	for _, m := range s.machines {
		group := cmp.Or(find(s.account.PlacementGroups, func(g PlacementGroup) bool { return g.ID == m.Template.Data.Get("Placement.GroupId") }), &PlacementGroup{})
		rows = append(rows, row{
			fields: map[string]string{"instance-id": m.ID, "instance-state-name": s.state(m), "placement-group-name": group.Name},
			tags:   m.Tags, hidden: !s.visible(m) || len(ids) > 0 && !slices.Contains(ids, m.ID),
			render: func() markup { return element("instancesSet/item", s.renderMachine(m)) },
		})
	}
	return s.listing(f, "reservationSet", 1000, rows)
}

func (s *Server) renderMachine(m *Machine) markup {
	var groups []markup
	for _, id := range m.Template.Data.texts("NetworkInterface.1.SecurityGroupId") {
		groups = append(groups, item(leaf("groupId", id)))
	}
	rendered := leaf("instanceId", m.ID) + leaf("instanceState/name", s.state(m)) + leaf("instanceType", m.InstanceType) +
		element("placement", leaf("availabilityZone", m.Zone), leaf("tenancy", cmp.Or(m.Template.Data.Get("Placement.Tenancy"), "default")), leaf("partitionNumber", s.partition(m))) +
		leaf("subnetId", m.SubnetID) + leaf("imageId", m.Template.Data.Get("ImageId")) +
		leaf("launchTime", stamp(m.LaunchedAt)) + element("groupSet", groups...) + tagSet(m.Tags) +
		leaf("capacityReservationSpecification/capacityReservationTarget/capacityReservationId", m.Reservation)
	// A machine outlives its reservation, at the on-demand price.
	if find(s.account.Reservations, func(r Reservation) bool { return r.ID == m.Reservation }) != nil {
		rendered += leaf("capacityReservationId", m.Reservation)
	}
	if m.CapacityType == api.Spot {
		rendered += leaf("instanceLifecycle", api.Spot)
	} else {
		rendered += leaf("instanceLifecycle", m.Template.Data.Get("InstanceMarketOptions.MarketType"))
	}
	return rendered
}

// partition is the one that was asked for, or else the last of a partition group.
func (s *Server) partition(m *Machine) string {
	group := find(s.account.PlacementGroups, func(g PlacementGroup) bool { return g.ID == m.Template.Data.Get("Placement.GroupId") })
	if group == nil || group.Partitions == 0 {
		return ""
	}
	return cmp.Or(m.Template.Data.Get("Placement.PartitionNumber"), strconv.Itoa(group.Partitions))
}

func (s *Server) terminateInstances(f *Form) (markup, *apiError) {
	ids := f.texts("InstanceId")
	if err := s.checkKnown(ids); err != nil {
		return "", err
	}
	if at := slices.IndexFunc(ids, func(id string) bool { return s.machine(id).Protected }); at >= 0 {
		return "", reject("OperationNotPermitted", "The instance '%s' may not be terminated. Modify its 'disableApiTermination' attribute.", ids[at])
	}
	if err := s.take("terminated", len(ids)); err != nil {
		return "", err
	}
	var changes []markup
	for _, id := range ids {
		s.Fleet.Stop(id)
		changes = append(changes, item(leaf("instanceId", id), leaf("currentState/name", s.state(s.machine(id)))))
	}
	return element("instancesSet", changes...), nil
}
