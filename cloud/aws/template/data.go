// Package template builds launch templates, creates each distinct one once, and deletes idle ones.
package template

import (
	"encoding/base64"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/aws/nodeclass"
	"joiner.dev/joiner/cloud/sizing"
)

// Spec is everything that a launch template is made from.
type Spec struct {
	Class        *nodeclass.Resolved
	Image        string
	Profile      string
	UserData     []byte
	Tags         map[string]string
	CapacityType string
	// TagSpotRequest is never set for on-demand, whose launch would fail.
	TagSpotRequest bool
	// Reservation is set for reserved capacity.
	Reservation   string
	CapacityBlock bool
	Dedicated     bool
	// Partition is 0 if EC2 is to choose.
	Partition int64
	Enclaves  bool
	// EFAs is how many adapters to attach, unless the class lists its own interfaces.
	EFAs int64
	IPv6 bool
}

// data renders the template's content.
func (s Spec) data() *ec2.RequestLaunchTemplateData {
	class := &s.Class.Class.Spec
	data := &ec2.RequestLaunchTemplateData{
		ImageId:            &s.Image,
		IamInstanceProfile: &ec2.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &s.Profile},
		UserData:           client.Optional(base64.StdEncoding.EncodeToString(s.UserData)),
		Monitoring:         &ec2.LaunchTemplatesMonitoringRequest{Enabled: new(aws.BoolValue(class.DetailedMonitoring))},
		MetadataOptions: &ec2.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpEndpoint: &class.MetadataOptions.HTTPEndpoint, HttpPutResponseHopLimit: class.MetadataOptions.HTTPPutResponseHopLimit, HttpTokens: &class.MetadataOptions.HTTPTokens,
			// An account's default may switch this on, and then tag keys with a slash fail the launch.
			InstanceMetadataTags: new(ec2.LaunchTemplateInstanceMetadataTagsStateDisabled),
		},
		NetworkInterfaces:                s.interfaces(),
		CapacityReservationSpecification: s.reservation(),
		Placement:                        s.placement(),
	}
	// Isolated regions refuse this field whatever its value.
	if ipv6 := class.MetadataOptions.HTTPProtocolIPv6; ipv6 == ec2.LaunchTemplateInstanceMetadataProtocolIpv6Enabled {
		data.MetadataOptions.HttpProtocolIpv6 = &ipv6
	}
	for _, disk := range sizing.ClassOf(class).Disks() {
		data.BlockDeviceMappings = append(data.BlockDeviceMappings,
			&ec2.LaunchTemplateBlockDeviceMappingRequest{DeviceName: &disk.DeviceName, Ebs: volume(disk.EBS)})
	}
	if s.CapacityBlock {
		data.InstanceMarketOptions = &ec2.LaunchTemplateInstanceMarketOptionsRequest{MarketType: new(ec2.MarketTypeCapacityBlock)}
	}
	if s.Enclaves {
		data.EnclaveOptions = &ec2.LaunchTemplateEnclaveOptionsRequest{Enabled: new(true)}
	}
	tagged := []string{ec2.ResourceTypeNetworkInterface}
	if s.TagSpotRequest {
		tagged = append(tagged, ec2.ResourceTypeSpotInstancesRequest)
	}
	for _, kind := range tagged {
		data.TagSpecifications = append(data.TagSpecifications, &ec2.LaunchTemplateTagSpecificationRequest{ResourceType: &kind, Tags: client.Tags(s.Tags)})
	}
	return data
}

func (s Spec) placement() *ec2.LaunchTemplatePlacementRequest {
	if s.Class.Placement == nil && !s.Dedicated {
		return nil
	}
	placement := &ec2.LaunchTemplatePlacementRequest{}
	if s.Class.Placement != nil {
		placement.GroupId = &s.Class.Placement.ID
	}
	if s.Partition > 0 {
		placement.PartitionNumber = &s.Partition
	}
	if s.Dedicated {
		placement.Tenancy = new(ec2.TenancyDedicated)
	}
	return placement
}

func volume(ebs *awsv1.EBS) *ec2.LaunchTemplateEbsBlockDeviceRequest {
	if ebs == nil {
		return nil
	}
	request := &ec2.LaunchTemplateEbsBlockDeviceRequest{
		DeleteOnTermination: ebs.DeleteOnTermination, Encrypted: ebs.Encrypted, Iops: ebs.IOPS, Throughput: ebs.Throughput,
		KmsKeyId: client.Optional(ebs.KMSKeyID), SnapshotId: client.Optional(ebs.SnapshotID), VolumeType: client.Optional(ebs.VolumeType),
	}
	if gib := sizing.GiB(ebs); gib > 0 {
		request.VolumeSize = &gib
	}
	return request
}

func (s Spec) reservation() *ec2.LaunchTemplateCapacityReservationSpecificationRequest {
	switch {
	case s.Reservation != "":
		return &ec2.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: new(machine.ReservationsOnly),
			CapacityReservationTarget:     &ec2.CapacityReservationTarget{CapacityReservationId: &s.Reservation},
		}
	case s.CapacityType == api.OnDemand && len(s.Class.Class.Spec.CapacityReservationSelectorTerms) > 0:
		// Slipping into an open reservation would take room that the plan counts on.
		return &ec2.LaunchTemplateCapacityReservationSpecificationRequest{CapacityReservationPreference: new(ec2.CapacityReservationPreferenceNone)}
	}
	return nil
}

type interfaceRequest = ec2.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest

func (s Spec) interfaces() []*interfaceRequest {
	class := &s.Class.Class.Spec
	wanted := class.NetworkInterfaces
	if len(wanted) == 0 {
		for card := range int32(s.EFAs) {
			wanted = append(wanted, awsv1.NetworkInterface{NetworkCardIndex: card, DeviceIndex: min(card, 1), InterfaceType: "efa"})
		}
	}
	if len(wanted) == 0 {
		wanted = []awsv1.NetworkInterface{{InterfaceType: "interface"}}
	}
	var requests []*interfaceRequest
	for _, w := range wanted {
		request := &interfaceRequest{
			DeviceIndex: new(int64(w.DeviceIndex)), Groups: aws.StringSlice(s.Class.GroupIDs()), DeleteOnTermination: new(true),
		}
		if w.NetworkCardIndex > 0 {
			request.NetworkCardIndex = new(int64(w.NetworkCardIndex))
		}
		if w.InterfaceType != "interface" {
			request.InterfaceType = &w.InterfaceType
		}
		if tracking := class.ConnectionTracking; tracking != nil && w.InterfaceType != sizing.EFAOnly {
			request.ConnectionTrackingSpecification = &ec2.ConnectionTrackingSpecificationRequest{
				TcpEstablishedTimeout: widen(tracking.TCPEstablishedTimeout), UdpStreamTimeout: widen(tracking.UDPStreamTimeout), UdpTimeout: widen(tracking.UDPTimeout),
			}
		}
		if w.NetworkCardIndex == 0 && w.DeviceIndex == 0 {
			s.address(request)
		}
		requests = append(requests, request)
	}
	return requests
}

func (s Spec) address(primary *interfaceRequest) {
	class := &s.Class.Class.Spec
	primary.AssociatePublicIpAddress = class.AssociatePublicIPAddress
	if s.IPv6 {
		primary.Ipv6AddressCount, primary.PrimaryIpv6, primary.Ipv6PrefixCount = new(int64(1)), new(true), widen(class.IPPrefixCount)
	} else {
		primary.Ipv4PrefixCount = widen(class.IPPrefixCount)
	}
}

func widen(number *int32) *int64 {
	if number == nil {
		return nil
	}
	return new(int64(*number))
}
