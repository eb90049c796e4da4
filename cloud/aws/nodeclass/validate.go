package nodeclass

import (
	"cmp"
	"strings"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/machine"
)

// Validate refuses, by name, the fields that are wrong or that cannot be sent to EC2. It makes no call.
func Validate(class *api.NodeClass) error {
	if class.Problem != "" {
		return invalid("%s", class.Problem)
	}
	spec := &class.Spec
	if err := machine.ValidateTags(spec.Tags); err != nil {
		return invalid("tags: %v", err)
	}
	return cmp.Or(validateSupport(spec), validateSelectors(spec), validateDisks(spec.BlockDeviceMappings), validateInterfaces(spec))
}

func invalid(format string, args ...any) error { return fault("Invalid", format, args...) }

func validateSupport(spec *awsv1.EC2NodeClassSpec) error {
	const oldSDK = "is not supported, because the AWS SDK in use cannot send it"
	if strings.HasPrefix(spec.AMIFamily, "Windows") {
		return fault("Unsupported", "amiFamily: %s is not supported; Joiner runs Linux nodes only", spec.AMIFamily)
	}
	for i, term := range spec.AMISelectorTerms {
		if strings.HasPrefix(term.Alias, "windows") {
			return fault("Unsupported", "amiSelectorTerms[%d].alias: %s is not supported; Joiner runs Linux nodes only", i, term.Alias)
		}
	}
	// Off is EC2's default, so that much needs no sending.
	if spec.CPUOptions != nil && spec.CPUOptions.NestedVirtualization == "enabled" {
		return fault("Unsupported", "cpuOptions.nestedVirtualization: %s", oldSDK)
	}
	for i, disk := range spec.BlockDeviceMappings {
		if disk.EBS != nil && disk.EBS.VolumeInitializationRate != nil {
			return fault("Unsupported", "blockDeviceMappings[%d].ebs.volumeInitializationRate: %s", i, oldSDK)
		}
	}
	return nil
}

// validateSelectors refuses empty terms, which EC2 would take to match everything.
func validateSelectors(spec *awsv1.EC2NodeClassSpec) error {
	return cmp.Or(
		validateTerms("subnetSelectorTerms", "id or tags", true, spec.SubnetSelectorTerms,
			func(t awsv1.SubnetSelectorTerm) bool { return t.ID != "" || len(t.Tags) > 0 }),
		validateTerms("securityGroupSelectorTerms", "id, name or tags", true, spec.SecurityGroupSelectorTerms,
			func(t awsv1.SecurityGroupSelectorTerm) bool { return t.ID+t.Name != "" || len(t.Tags) > 0 }),
		validateTerms("amiSelectorTerms", "alias, id, name, ssmParameter or tags", true, spec.AMISelectorTerms,
			func(t awsv1.AMISelectorTerm) bool { return t.Alias+t.ID+t.Name+t.SSMParameter != "" || len(t.Tags) > 0 }),
		validateTerms("capacityReservationSelectorTerms", "id, instanceMatchCriteria or tags", false, spec.CapacityReservationSelectorTerms,
			func(t awsv1.CapacityReservationSelectorTerm) bool {
				return t.ID+t.InstanceMatchCriteria != "" || len(t.Tags) > 0
			}),
	)
}

func validateTerms[T any](field, needs string, required bool, terms []T, selects func(T) bool) error {
	if required && len(terms) == 0 {
		return invalid("%s: is required", field)
	}
	for i, term := range terms {
		if !selects(term) {
			return invalid("%s[%d]: needs %s", field, i, needs)
		}
	}
	return nil
}

func validateDisks(disks []awsv1.BlockDeviceMapping) error {
	for i, disk := range disks {
		switch {
		case disk.DeviceName == "" || indexOfDevice(disks, disk.DeviceName) != i:
			return invalid("blockDeviceMappings[%d].deviceName: must be set, and differ from the others", i)
		case disk.EBS != nil && disk.EBS.VolumeSize != "" && GiB(disk.EBS) == 0:
			return invalid("blockDeviceMappings[%d].ebs.volumeSize: %q is not a size such as 100Gi", i, disk.EBS.VolumeSize)
		}
	}
	return nil
}

func validateInterfaces(spec *awsv1.EC2NodeClassSpec) error {
	if public := spec.AssociatePublicIPAddress; len(spec.NetworkInterfaces) > 1 && public != nil && *public {
		return invalid("associatePublicIPAddress: EC2 gives no public address to a machine with several networkInterfaces")
	}
	return nil
}
