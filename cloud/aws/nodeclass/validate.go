package nodeclass

import (
	"cmp"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/cloud/aws/machine"
	"joiner.dev/joiner/cloud/sizing"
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
	return cmp.Or(sizing.Validate(spec), validateSelectors(spec), validateVolumeSizes(spec.BlockDeviceMappings))
}

func invalid(format string, args ...any) error { return configError("Invalid", format, args...) }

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

func validateVolumeSizes(disks []awsv1.BlockDeviceMapping) error {
	for i, disk := range disks {
		if disk.EBS != nil && disk.EBS.VolumeSize != "" && sizing.GiB(disk.EBS) == 0 {
			return invalid("blockDeviceMappings[%d].ebs.volumeSize: %q is not a size such as 100Gi", i, disk.EBS.VolumeSize)
		}
	}
	return nil
}
