package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/api/awsv1"
	"joiner.dev/joiner/api/awsv1alpha1"
)

var aliasFamilies = map[string]string{
	"al2": "AL2", "al2023": "AL2023", "bottlerocket": "Bottlerocket",
	"windows2019": "Windows2019", "windows2022": "Windows2022", "windows2025": "Windows2025",
}

// FromEC2NodeClass converts and validates an EC2NodeClass. What only the cloud can judge is left to it.
func FromEC2NodeClass(wire *awsv1.EC2NodeClass) *NodeClass {
	var check checker
	class := newClass(KindEC2NodeClass, &wire.ObjectMeta)
	class.Spec = *wire.Spec.DeepCopy()
	class.Spec.AMIFamily = amiFamily(class.Spec, &check)
	class.Spec.MetadataOptions = metadataDefaults(ptr.Deref(class.Spec.MetadataOptions, awsv1.MetadataOptions{}), 1)
	check.nodeClass(class.Spec)
	class.Problem = check.problem()
	return class
}

// FromAWSNodeTemplate converts and validates an AWSNodeTemplate.
func FromAWSNodeTemplate(wire *awsv1alpha1.AWSNodeTemplate) *NodeClass {
	var check checker
	class := newClass(KindAWSNodeTemplate, &wire.ObjectMeta)
	class.Spec = legacyClass("spec", *wire.Spec.DeepCopy(), &check)
	class.Problem = check.problem()
	return class
}

func newClass(kind string, meta *metav1.ObjectMeta) *NodeClass {
	return &NodeClass{
		Ref: Ref{kind, meta.Name}, UID: meta.UID, Generation: meta.Generation, Deleting: meta.DeletionTimestamp != nil,
		KarpenterHash: KarpenterHash(meta.Annotations, KindEC2NodeClass),
	}
}

func amiFamily(spec awsv1.EC2NodeClassSpec, check *checker) string {
	for _, term := range spec.AMISelectorTerms {
		if term.Alias == "" {
			continue
		}
		name, version, _ := strings.Cut(term.Alias, "@")
		family, known := aliasFamilies[name]
		switch {
		case !known || version == "":
			check.fail("spec.amiSelectorTerms", "alias %q is not family@version, such as al2023@latest", term.Alias)
		case len(term.Alias) > 30:
			check.fail("spec.amiSelectorTerms", "alias %q has more than 30 characters", term.Alias)
		case strings.HasPrefix(name, "windows") && version != "latest":
			check.fail("spec.amiSelectorTerms", "alias %q must end in @latest", term.Alias)
		case len(spec.AMISelectorTerms) > 1:
			check.fail("spec.amiSelectorTerms", "an alias must be the only term")
		case spec.AMIFamily != "" && spec.AMIFamily != family && spec.AMIFamily != "Custom":
			check.fail("spec.amiFamily", "%s does not go with the alias %q", spec.AMIFamily, term.Alias)
		}
		return cmp.Or(spec.AMIFamily, family, "Custom")
	}
	if spec.AMIFamily == "" {
		check.fail("spec.amiFamily", "is required unless amiSelectorTerms has an alias")
	}
	return cmp.Or(spec.AMIFamily, "Custom")
}

func metadataDefaults(options awsv1.MetadataOptions, hops int64) *awsv1.MetadataOptions {
	return &awsv1.MetadataOptions{
		HTTPEndpoint:            cmp.Or(options.HTTPEndpoint, "enabled"),
		HTTPProtocolIPv6:        cmp.Or(options.HTTPProtocolIPv6, "disabled"),
		HTTPPutResponseHopLimit: cmp.Or(options.HTTPPutResponseHopLimit, &hops),
		HTTPTokens:              cmp.Or(options.HTTPTokens, "required"),
	}
}

// inlineClass decodes strictly, because the API server keeps whatever is written under provider.
func inlineClass(raw []byte, check *checker) awsv1.EC2NodeClassSpec {
	var old awsv1alpha1.AWSNodeTemplateSpec
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&old); err != nil {
		check.fail("spec.provider", "%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return legacyClass("spec.provider", old, check)
}

func legacyClass(field string, old awsv1alpha1.AWSNodeTemplateSpec, check *checker) awsv1.EC2NodeClassSpec {
	if old.LaunchTemplate != "" {
		check.fail(field+".launchTemplate", "is not supported; use amiSelector and userData")
	}
	// Pods on these nodes have always reached the metadata service, which takes two hops.
	const legacyHops = 2
	spec := awsv1.EC2NodeClassSpec{
		AMIFamily: cmp.Or(old.AMIFamily, "AL2"), Context: old.Context, DetailedMonitoring: old.DetailedMonitoring,
		InstanceProfile: old.InstanceProfile, Tags: old.Tags, UserData: old.UserData,
		MetadataOptions: metadataDefaults(awsv1.MetadataOptions(ptr.Deref(old.MetadataOptions, awsv1alpha1.MetadataOptions{})), legacyHops),
	}
	spec.SubnetSelectorTerms = legacyTerms(old.SubnetSelector)
	for _, term := range legacyTerms(old.SecurityGroupSelector) {
		spec.SecurityGroupSelectorTerms = append(spec.SecurityGroupSelectorTerms, awsv1.SecurityGroupSelectorTerm{ID: term.ID, Tags: term.Tags})
	}
	spec.AMISelectorTerms = legacyImages(old.AMISelector)
	switch alias := strings.ToLower(spec.AMIFamily); {
	case aliasFamilies[alias] != spec.AMIFamily && spec.AMIFamily != "Custom":
		check.fail(field+".amiFamily", "%q is not supported; use AL2023, Bottlerocket, AL2 or Custom", spec.AMIFamily)
	case len(spec.AMISelectorTerms) > 0:
	case spec.AMIFamily == "Custom":
		check.fail(field+".amiSelector", "is required for the Custom family")
	default:
		spec.AMISelectorTerms = []awsv1.AMISelectorTerm{{Alias: alias + "@latest"}}
	}
	for _, mapping := range old.BlockDeviceMappings {
		spec.BlockDeviceMappings = append(spec.BlockDeviceMappings, awsv1.BlockDeviceMapping{DeviceName: mapping.DeviceName, EBS: legacyVolume(mapping.EBS)})
	}
	return spec
}

func legacyTerms(selector map[string]string) []awsv1.SubnetSelectorTerm {
	var terms []awsv1.SubnetSelectorTerm
	for _, id := range commaList(cmp.Or(selector["aws::ids"], selector["aws-ids"])) {
		terms = append(terms, awsv1.SubnetSelectorTerm{ID: id})
	}
	if terms == nil && len(selector) > 0 {
		return []awsv1.SubnetSelectorTerm{{Tags: selector}}
	}
	return terms
}

func legacyImages(selector map[string]string) []awsv1.AMISelectorTerm {
	var images []awsv1.AMISelectorTerm
	for _, term := range legacyTerms(selector) {
		if term.ID != "" {
			images = append(images, awsv1.AMISelectorTerm{ID: term.ID})
			continue
		}
		tags := maps.Clone(term.Tags)
		delete(tags, "aws::name")
		delete(tags, "aws::owners")
		owners := commaList(selector["aws::owners"])
		if owners == nil {
			owners = []string{""}
		}
		for _, owner := range owners {
			images = append(images, awsv1.AMISelectorTerm{Name: selector["aws::name"], Owner: owner, Tags: tags})
		}
	}
	return images
}

func legacyVolume(old *awsv1alpha1.EBS) *awsv1.EBS {
	if old == nil {
		return nil
	}
	volume := &awsv1.EBS{
		DeleteOnTermination: old.DeleteOnTermination, Encrypted: old.Encrypted, IOPS: old.IOPS,
		KMSKeyID: old.KMSKeyID, SnapshotID: old.SnapshotID, Throughput: old.Throughput, VolumeType: old.VolumeType,
	}
	if old.VolumeSize != nil {
		volume.VolumeSize = old.VolumeSize.String()
	}
	return volume
}

func commaList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
