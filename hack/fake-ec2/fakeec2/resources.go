package fakeec2

import (
	"cmp"
	"slices"
)

func (s *Server) describeSubnets(f *Form) (markup, *apiError) {
	var rows []row
	for _, subnet := range s.account.Subnets {
		rows = append(rows, row{fields: map[string]string{"subnet-id": subnet.ID}, tags: subnet.Tags, render: func() markup {
			return leaf("subnetId", subnet.ID) + leaf("availabilityZone", subnet.Zone) + leaf("availabilityZoneId", subnet.ZoneID) +
				leaf("availableIpAddressCount", s.freeAddresses(subnet)) + tagSet(subnet.Tags)
		}})
	}
	return s.listing(f, "subnetSet", 1000, rows)
}

func (s *Server) freeAddresses(subnet Subnet) int {
	return subnet.Addresses - s.countLive(func(m *Machine) bool { return m.SubnetID == subnet.ID })
}

func (s *Server) freePlaces(reservation Reservation) int {
	return reservation.Count - s.countLive(func(m *Machine) bool { return m.Reservation == reservation.ID })
}

func (s *Server) freeInSpreadGroup(id, zone string) (free int, limited bool) {
	const perZone = 7
	if find(s.account.PlacementGroups, func(g PlacementGroup) bool { return g.ID == id && g.Strategy == "spread" }) == nil {
		return 0, false
	}
	return perZone - s.countLive(func(m *Machine) bool { return m.Zone == zone && m.Template.Data.Get("Placement.GroupId") == id }), true
}

func (s *Server) describeGroups(f *Form) (markup, *apiError) {
	var rows []row
	for _, group := range s.account.Groups {
		rows = append(rows, row{fields: map[string]string{"group-id": group.ID, "group-name": group.Name}, tags: group.Tags, render: func() markup {
			return leaf("groupId", group.ID) + leaf("groupName", group.Name) + tagSet(group.Tags)
		}})
	}
	return s.listing(f, "securityGroupInfo", 1000, rows)
}

func (s *Server) describeImages(f *Form) (markup, *apiError) {
	owners := f.texts("Owner")
	var rows []row
	for _, image := range s.account.Images {
		deprecated := image.Deprecated != "" && image.Deprecated < stamp(s.clock.Now())
		rows = append(rows, row{
			fields: map[string]string{"image-id": image.ID, "name": image.Name, "state": "available"}, tags: image.Tags,
			hidden: len(owners) > 0 && !slices.Contains(owners, cmp.Or(image.Owner, "self")) || deprecated && f.Get("IncludeDeprecated") != "true",
			render: func() markup {
				return leaf("imageId", image.ID) + leaf("name", image.Name) + leaf("architecture", image.Arch) +
					leaf("creationDate", image.Created) + leaf("deprecationTime", image.Deprecated) + tagSet(image.Tags)
			},
		})
	}
	return s.listing(f, "imagesSet", 1000, rows)
}

func (s *Server) describeReservations(f *Form) (markup, *apiError) {
	ids := f.texts("CapacityReservationId")
	for _, id := range ids {
		if find(s.account.Reservations, func(r Reservation) bool { return r.ID == id }) == nil {
			return "", reject("InvalidCapacityReservationId.NotFound", "The capacity reservation ID '%s' was not found", id)
		}
	}
	var rows []row
	for _, r := range s.account.Reservations {
		kind := "default"
		if r.Block {
			kind = "capacity-block"
		}
		var ends markup
		if !r.Ends.IsZero() {
			ends = leaf("endDate", stamp(r.Ends))
		}
		rows = append(rows, row{
			fields: map[string]string{"state": "active", "owner-id": AccountID, "instance-match-criteria": "targeted"}, tags: r.Tags,
			hidden: len(ids) > 0 && !slices.Contains(ids, r.ID),
			render: func() markup {
				return leaf("capacityReservationId", r.ID) + leaf("instanceType", r.InstanceType) + leaf("availabilityZone", r.Zone) +
					leaf("ownerId", AccountID) + leaf("instanceMatchCriteria", "targeted") + leaf("state", "active") +
					leaf("reservationType", kind) + leaf("interruptible", r.Interruptible) + leaf("availableInstanceCount", s.freePlaces(r)) + ends
			},
		})
	}
	return s.listing(f, "capacityReservationSet", 1000, rows)
}

func (s *Server) describePlacementGroups(f *Form) (markup, *apiError) {
	group := find(s.account.PlacementGroups, func(g PlacementGroup) bool { return g.ID == f.Get("GroupId.1") || g.Name == f.Get("GroupName.1") })
	if group == nil {
		return "", reject("InvalidPlacementGroup.Unknown", "The placement group is unknown.")
	}
	return element("placementGroupSet/item",
		leaf("groupId", group.ID), leaf("groupName", group.Name), leaf("strategy", group.Strategy), leaf("state", "available"),
		leaf("partitionCount", group.Partitions)), nil
}
