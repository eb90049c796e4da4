package fakeec2

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/sim"
	"joiner.dev/joiner/cloud/sizing"
)

// fleetRecord is what a client token stands for.
type fleetRecord struct {
	request *Form
	reply   markup
}

// override is one pool that a fleet may draw on.
type override struct {
	template           *Template
	instanceType, zone string
	subnet             Subnet
	order              float64
}

// ExpireTokens forgets the client tokens, so that a repeated call launches again.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.fleets)
}

func (s *Server) createFleet(f *Form) (markup, *apiError) {
	// Templates are checked before tokens, which is the harder order for a caller.
	overrides, err := s.overrides(f)
	if err != nil {
		return "", err
	}
	token, wanted := f.Get("ClientToken"), f.number("TargetCapacitySpecification.TotalTargetCapacity")
	switch earlier, used := s.fleets[token]; {
	case used && reflect.DeepEqual(earlier.request, f):
		return earlier.reply, nil
	case used:
		return "", reject("IdempotentParameterMismatch", "The client token was already used with other parameters.")
	case len(token) > 64 || wanted < 1 || f.Get("Type") != "instant" || len(overrides) == 0:
		return "", reject("InvalidParameterValue", "An instant fleet needs a target capacity, overrides and a token of at most 64 characters.")
	case forBlock(f) && (len(overrides) > 1 || f.Get("OnDemandOptions.AllocationStrategy") != ""):
		return "", reject("InvalidParameterCombination", "A fleet for a capacity block takes one pool, and no OnDemandOptions.")
	}
	if err := s.take("launched", wanted); err != nil {
		return "", err
	}
	var instances, errs []markup
	for _, o := range overrides {
		if wanted == 0 {
			break
		}
		ids, err := s.draw(f, o, wanted)
		wanted -= len(ids)
		echo := element("launchTemplateAndOverrides", leaf("launchTemplateSpecification/launchTemplateId", o.template.ID),
			element("overrides", leaf("instanceType", o.instanceType), leaf("subnetId", o.subnet.ID), leaf("availabilityZone", o.zone))) +
			leaf("lifecycle", capacityType(f))
		if len(ids) > 0 {
			instances = append(instances, item(echo, set("instanceIds", ids...), leaf("instanceType", o.instanceType)))
		}
		if err != nil {
			errs = append(errs, item(echo, leaf("errorCode", err.code), leaf("errorMessage", err.message)))
		}
	}
	// Only machines that start use up the bucket.
	s.buckets["launched"].ReserveN(time.Now(), -wanted)
	id := leaf("fleetId", fmt.Sprintf("fleet-%d", s.calls["CreateFleet"]))
	reply := id + element("fleetInstanceSet", instances...) + element("errorSet", errs...)
	switch {
	case token == "":
	case s.options.EmptyRepeats:
		s.fleets[token] = fleetRecord{f, id}
	default:
		s.fleets[token] = fleetRecord{f, reply}
	}
	return reply, nil
}

// capacityType is on-demand for a capacity block too, whose machines are no different.
func capacityType(f *Form) string {
	if forBlock(f) {
		return api.OnDemand
	}
	return f.Get("TargetCapacitySpecification.DefaultTargetCapacityType")
}

func forBlock(f *Form) bool {
	return f.Get("TargetCapacitySpecification.DefaultTargetCapacityType") == api.CapacityBlock
}

func (s *Server) fleetTemplates(f *Form) ([]*Template, *apiError) {
	var templates []*Template
	for _, config := range f.List("LaunchTemplateConfigs") {
		template, err := s.template(config.Get("LaunchTemplateSpecification.LaunchTemplateName"))
		if err != nil {
			return nil, err
		}
		if config.Get("LaunchTemplateSpecification.Version") == "" || len(templates) == 50 {
			return nil, reject("InvalidParameterValue", "A fleet takes at most 50 launch templates, each with a version.")
		}
		templates = append(templates, template)
	}
	return templates, nil
}

// overrides lists a fleet's pools in the order that its strategy tries them.
func (s *Server) overrides(f *Form) ([]override, *apiError) {
	templates, err := s.fleetTemplates(f)
	if err != nil {
		return nil, err
	}
	var overrides []override
	for i, config := range f.List("LaunchTemplateConfigs") {
		for _, o := range config.List("Overrides") {
			name := o.Get("InstanceType")
			subnet := find(s.account.Subnets, func(subnet Subnet) bool { return subnet.ID == o.Get("SubnetId") })
			if subnet == nil || cmp.Or(o.Get("AvailabilityZone"), subnet.Zone) != subnet.Zone {
				return nil, reject("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist in that zone", o.Get("SubnetId"))
			}
			if slices.ContainsFunc(overrides, func(other override) bool { return other.instanceType == name && other.subnet.Zone == subnet.Zone }) {
				return nil, reject("InvalidFleetConfig", "The fleet configuration contains duplicate instance pools.")
			}
			offering, _ := s.typeNamed(name).Offering(subnet.Zone, capacityType(f))
			order := offering.Price
			if f.Get("OnDemandOptions.AllocationStrategy") == "prioritized" {
				order, _ = strconv.ParseFloat(o.Get("Priority"), 64)
			}
			overrides = append(overrides, override{templates[i], name, o.Get("AvailabilityZone"), *subnet, order})
		}
	}
	slices.SortStableFunc(overrides, func(a, b override) int { return cmp.Compare(a.order, b.order) })
	return overrides, nil
}

func (s *Server) typeNamed(name string) *cloud.InstanceType {
	return new(s.options.Sim.Catalog.InstanceType(name, sizing.Settings{}))
}

// draw starts up to the wanted number of machines in one pool, and says why it started fewer.
func (s *Server) draw(f *Form, o override, wanted int) (ids []string, err *apiError) {
	data := o.template.Data
	image := find(s.account.Images, func(image Image) bool { return image.ID == data.Get("ImageId") })
	if err := s.checkPool(f, o, image); err != nil {
		return nil, err
	}
	if free := s.freeAddresses(o.subnet); free < wanted {
		wanted, err = free, reject("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet '%s'.", o.subnet.ID)
	}
	if free, limited := s.freeInSpreadGroup(data.Get("Placement.GroupId"), o.subnet.Zone); limited && free < wanted {
		wanted, err = free, reject("InsufficientInstanceCapacity", "You've reached the limit of instances in this spread placement group.")
	}
	reservationID := data.Get("CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId")
	if reservationID != "" {
		reservation := cmp.Or(find(s.account.Reservations, func(r Reservation) bool {
			return r.ID == reservationID && r.InstanceType == o.instanceType && r.Zone == o.subnet.Zone
		}), &Reservation{ID: reservationID})
		if reservation.Block != forBlock(f) || reservation.Block != (data.Get("InstanceMarketOptions.MarketType") == api.CapacityBlock) {
			return nil, reject("InvalidParameterValue", "The market type does not match that of the reservation.")
		}
		if free := s.freePlaces(*reservation); free < wanted {
			wanted, err = free, reject("ReservationCapacityExceeded", "The reservation has no more capacity.")
		}
	}
	request, joinError := s.boot(*image, o.template.UserData)
	request.Pool, _ = api.Owner(f.Tags("instance"))
	request.Choices = []api.Choice{{InstanceType: o.instanceType, CapacityType: capacityType(f), Zones: []string{o.subnet.Zone}}}
	started, failures := s.Fleet.Start(fmt.Sprintf("%s/%d/%s/%s", f.Get("ClientToken"), s.calls["CreateFleet"], o.instanceType, o.subnet.Zone), wanted, request)
	for _, instance := range started {
		ids = append(ids, instance.ID)
		s.record(instance, Machine{SubnetID: o.subnet.ID, Reservation: reservationID, Tags: f.Tags("instance"), JoinError: joinError, Template: o.template})
	}
	if len(failures) > 0 {
		err = &apiError{code: failureCode(failures[0], capacityType(f)), message: failures[0].Message}
	}
	return ids, err
}

func (s *Server) checkPool(f *Form, o override, image *Image) *apiError {
	data, instanceType := o.template.Data, s.typeNamed(o.instanceType)
	switch _, offered := instanceType.Offering(o.subnet.Zone, capacityType(f)); {
	case !offered:
		return reject("Unsupported", "The instance type %s is not supported in %s.", o.instanceType, o.subnet.Zone)
	case image == nil:
		return reject("InvalidAMIID.NotFound", "The image id '%s' does not exist", data.Get("ImageId"))
	case image.Arch != architecture(instanceType.Labels[corev1.LabelArchStable]):
		return reject("InvalidParameterValue", "The architecture of the instance type does not match that of the AMI.")
	case capacityType(f) != api.Spot && data.Tags("spot-instances-request") != nil:
		return reject("InvalidParameterValue", "'spot-instances-request' is not a valid taggable resource type for this operation.")
	case data.Get("MetadataOptions.InstanceMetadataTags") != "disabled":
		return reject("InvalidParameterValue", "Tag keys must not contain a slash while tags are in the instance metadata.")
	}
	return cmp.Or(s.authorizeTags(data), s.checkProfile(data.Get("IamInstanceProfile.Name")))
}

func failureCode(failure cloud.Failure, capacityType string) string {
	switch {
	case failure.Kind == cloud.OutOfStock:
		return "InsufficientInstanceCapacity"
	case failure.Kind == cloud.Quota && capacityType == api.Spot:
		return "MaxSpotInstanceCountExceeded"
	case failure.Kind == cloud.Quota:
		return "VcpuLimitExceeded"
	case failure.Kind == cloud.Transient:
		return "InternalError"
	}
	return "PendingVerification"
}

// boot reads the user data as the image would. A machine that cannot use it runs, and never joins.
func (s *Server) boot(image Image, userData string) (request sim.Request, joinError string) {
	join, err := ReadUserData(image.Name, userData)
	if err == nil {
		err = join.check(s.account.Cluster)
	}
	if err != nil {
		return sim.Request{Labels: map[string]string{sim.LabelFault: "never-join"}}, err.Error()
	}
	request = sim.Request{Labels: join.Labels, Taints: join.Taints, Kubelet: &join.Kubelet}
	if year, windows := strings.CutPrefix(image.Name, "Windows_Server-"); windows {
		request.Class.Family = "Windows" + year[:4]
	}
	return request, ""
}
