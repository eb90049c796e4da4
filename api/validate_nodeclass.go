package api

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"joiner.dev/joiner/api/awsv1"
)

var (
	imageID          = regexp.MustCompile(`^ami-[0-9a-z]`)
	subnetID         = regexp.MustCompile(`^subnet-[0-9a-z]`)
	securityGroupID  = regexp.MustCompile(`^sg-[0-9a-z]`)
	reservationID    = regexp.MustCompile(`^cr-[0-9a-z]+$`)
	placementGroupID = regexp.MustCompile(`^pg-[0-9a-z]+$`)
	accountID        = regexp.MustCompile(`^[0-9]{12}$`)
	volumeSize       = regexp.MustCompile(`^([1-9][0-9]*)([GT]i?)$`)

	largestVolume = map[string]int{"Gi": 59000, "G": 64000, "Ti": 58, "T": 64}
	reservedTags  = []string{"eks:eks-cluster-name", LabelNodePool, "karpenter.sh/nodeclaim", LabelEC2NodeClass}
)

const maxSelectorTerms = 30

// nodeClass applies the rules of the EC2NodeClass's CRD to a spec that has its defaults.
func (c *checker) nodeClass(spec awsv1.EC2NodeClassSpec) {
	c.require((spec.Role == "") != (spec.InstanceProfile == ""), "spec", "set either role or instanceProfile")
	c.oneOf("spec.amiFamily", spec.AMIFamily, append(slices.Sorted(maps.Values(aliasFamilies)), "Custom")...)
	c.oneOf("spec.instanceStorePolicy", spec.InstanceStorePolicy, "RAID0")
	c.require(spec.IPPrefixCount == nil || *spec.IPPrefixCount >= 0, "spec.ipPrefixCount", "must not be negative")
	c.imageTerms("spec.amiSelectorTerms", spec.AMISelectorTerms)
	c.subnetTerms("spec.subnetSelectorTerms", spec.SubnetSelectorTerms)
	c.securityGroupTerms("spec.securityGroupSelectorTerms", spec.SecurityGroupSelectorTerms)
	c.reservationTerms("spec.capacityReservationSelectorTerms", spec.CapacityReservationSelectorTerms)
	c.disks("spec.blockDeviceMappings", spec.BlockDeviceMappings)
	c.interfaces("spec.networkInterfaces", spec.NetworkInterfaces)
	c.metadataOptions("spec.metadataOptions", spec.MetadataOptions)
	c.kubelet("spec.kubelet", spec.Kubelet)
	for _, key := range slices.Sorted(maps.Keys(spec.Tags)) {
		c.require(key != "", "spec.tags", "a tag needs a key")
		c.require(!slices.Contains(reservedTags, key) && !strings.HasPrefix(key, "kubernetes.io/cluster"), "spec.tags."+key, "is set by Joiner")
	}
	if group := spec.PlacementGroupSelector; group != nil {
		c.require((group.ID == "") != (group.Name == ""), "spec.placementGroupSelector", "set either id or name")
		c.matches("spec.placementGroupSelector.id", group.ID, placementGroupID, "a placement group's ID")
	}
	if spec.CPUOptions != nil {
		c.oneOf("spec.cpuOptions.nestedVirtualization", spec.CPUOptions.NestedVirtualization, "enabled", "disabled")
	}
	if tracking := spec.ConnectionTracking; tracking != nil {
		c.require(*tracking != awsv1.ConnectionTracking{}, "spec.connectionTracking", "set at least one timeout")
		within(c, "spec.connectionTracking.tcpEstablishedTimeout", tracking.TCPEstablishedTimeout, 60, 432000)
		within(c, "spec.connectionTracking.udpStreamTimeout", tracking.UDPStreamTimeout, 60, 180)
		within(c, "spec.connectionTracking.udpTimeout", tracking.UDPTimeout, 30, 60)
	}
}

func (c *checker) metadataOptions(field string, options *awsv1.MetadataOptions) {
	c.oneOf(field+".httpEndpoint", options.HTTPEndpoint, "enabled", "disabled")
	c.oneOf(field+".httpProtocolIPv6", options.HTTPProtocolIPv6, "enabled", "disabled")
	c.oneOf(field+".httpTokens", options.HTTPTokens, "required", "optional")
	within(c, field+".httpPutResponseHopLimit", options.HTTPPutResponseHopLimit, 1, 64)
}

func (c *checker) requiredTerms(field string, count int) {
	c.require(count > 0, field, "needs at least one term")
	c.atMost(field, count, maxSelectorTerms)
}

func (c *checker) selectorTags(field string, tags map[string]string) {
	c.atMost(field, len(tags), 20)
	_, keyless := tags[""]
	c.require(!keyless && !slices.Contains(slices.Collect(maps.Values(tags)), ""), field, "a tag needs a key and a value; * matches any value")
}

// standsAlone refuses a list in which every term combines an ID or name with other fields. A list with
// only some such terms passes Karpenter's CRD, so classes in use may have them.
func standsAlone[T awsv1.SubnetSelectorTerm | awsv1.SecurityGroupSelectorTerm | awsv1.CapacityReservationSelectorTerm](
	c *checker, field, what string, terms []T, combined func(T) bool,
) {
	c.require(len(terms) == 0 || slices.ContainsFunc(terms, func(t T) bool { return !combined(t) }), field, what+" stands alone in its term")
}

func (c *checker) imageTerms(field string, terms []awsv1.AMISelectorTerm) {
	c.requiredTerms(field, len(terms))
	for i, t := range terms {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.require(t.Alias+t.ID+t.Name+t.SSMParameter != "" || t.Tags != nil, at, "needs an alias, id, name, ssmParameter or tags")
		combined := t.Alias != "" && t.ID != "" || t.Alias+t.ID != "" && (t.Name+t.Owner != "" || t.Tags != nil)
		c.require(!combined, at, "an alias or an id stands alone in its term")
		c.matches(at+".id", t.ID, imageID, "an image's ID")
		c.selectorTags(at+".tags", t.Tags)
	}
}

func (c *checker) subnetTerms(field string, terms []awsv1.SubnetSelectorTerm) {
	c.requiredTerms(field, len(terms))
	standsAlone(c, field, "an id", terms, func(t awsv1.SubnetSelectorTerm) bool { return t.ID != "" && t.Tags != nil })
	for i, t := range terms {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.require(t.ID != "" || t.Tags != nil, at, "needs an id or tags")
		c.matches(at+".id", t.ID, subnetID, "a subnet's ID")
		c.selectorTags(at+".tags", t.Tags)
	}
}

func (c *checker) securityGroupTerms(field string, terms []awsv1.SecurityGroupSelectorTerm) {
	c.requiredTerms(field, len(terms))
	standsAlone(c, field, "an id", terms, func(t awsv1.SecurityGroupSelectorTerm) bool { return t.ID != "" && (t.Name != "" || t.Tags != nil) })
	standsAlone(c, field, "a name", terms, func(t awsv1.SecurityGroupSelectorTerm) bool { return t.Name != "" && (t.ID != "" || t.Tags != nil) })
	for i, t := range terms {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.require(t.ID+t.Name != "" || t.Tags != nil, at, "needs an id, a name or tags")
		c.matches(at+".id", t.ID, securityGroupID, "a security group's ID")
		c.selectorTags(at+".tags", t.Tags)
	}
}

func (c *checker) reservationTerms(field string, terms []awsv1.CapacityReservationSelectorTerm) {
	c.atMost(field, len(terms), maxSelectorTerms)
	standsAlone(c, field, "an id", terms, func(t awsv1.CapacityReservationSelectorTerm) bool {
		return t.ID != "" && (t.OwnerID+t.InstanceMatchCriteria != "" || t.Tags != nil)
	})
	for i, t := range terms {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.require(t.ID+t.InstanceMatchCriteria != "" || t.Tags != nil, at, "needs an id, instanceMatchCriteria or tags")
		c.matches(at+".id", t.ID, reservationID, "a capacity reservation's ID")
		c.matches(at+".ownerID", t.OwnerID, accountID, "an account's 12 digits")
		c.oneOf(at+".instanceMatchCriteria", t.InstanceMatchCriteria, "open", "targeted")
		c.selectorTags(at+".tags", t.Tags)
	}
}

func (c *checker) disks(field string, disks []awsv1.BlockDeviceMapping) {
	c.atMost(field, len(disks), 50)
	hasRoot := false
	for i, disk := range disks {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.require(!hasRoot || !disk.RootVolume, at+".rootVolume", "only one disk can be the rootVolume")
		hasRoot = hasRoot || disk.RootVolume
		if disk.EBS != nil {
			c.volume(at+".ebs", disk.EBS)
		}
	}
}

func (c *checker) volume(field string, ebs *awsv1.EBS) {
	c.require(ebs.VolumeSize+ebs.SnapshotID != "", field, "needs a volumeSize or a snapshotID")
	c.require(ebs.VolumeInitializationRate == nil || ebs.SnapshotID != "", field+".volumeInitializationRate", "needs a snapshotID")
	within(c, field+".volumeInitializationRate", ebs.VolumeInitializationRate, 100, 300)
	c.oneOf(field+".volumeType", ebs.VolumeType, "standard", "io1", "io2", "gp2", "gp3", "sc1", "st1")
	c.matches(field+".volumeSize", ebs.VolumeSize, volumeSize, "a whole number of Gi, G, Ti or T")
	if parts := volumeSize.FindStringSubmatch(ebs.VolumeSize); parts != nil {
		if number, err := strconv.Atoi(parts[1]); err != nil || number > largestVolume[parts[2]] {
			c.fail(field+".volumeSize", "is more than %d%s", largestVolume[parts[2]], parts[2])
		}
	}
}

func (c *checker) interfaces(field string, interfaces []awsv1.NetworkInterface) {
	c.atMost(field, len(interfaces), 150)
	primary := awsv1.NetworkInterface{InterfaceType: "interface"}
	c.require(len(interfaces) == 0 || slices.Contains(interfaces, primary), field, "device 0 of card 0 must be listed, with the type interface")
	for i, n := range interfaces {
		at := fmt.Sprintf("%s[%d]", field, i)
		c.require(n.InterfaceType == "interface" || n.InterfaceType == "efa-only", at+".interfaceType", "must be interface or efa-only")
		c.require(n.DeviceIndex >= 0 && n.NetworkCardIndex >= 0, at, "an index must not be negative")
		for _, earlier := range interfaces[:i] {
			if earlier.NetworkCardIndex == n.NetworkCardIndex {
				c.require(earlier.DeviceIndex != n.DeviceIndex, at, "this device of the card is listed twice")
				c.require(earlier.InterfaceType != "efa-only" || n.InterfaceType != "efa-only", at, "a card takes one efa-only interface at most")
			}
		}
	}
}
