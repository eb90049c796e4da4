package nodeclass

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/ssm"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/awsv1"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/sizing"
)

type requirements = []corev1.NodeSelectorRequirement

var (
	noGPU         = corev1.NodeSelectorRequirement{Key: sizing.LabelGPUCount, Operator: corev1.NodeSelectorOpDoesNotExist}
	noAccelerator = corev1.NodeSelectorRequirement{Key: sizing.LabelAcceleratorCount, Operator: corev1.NodeSelectorOpDoesNotExist}

	forPlain       = requirements{noGPU, noAccelerator}
	forGPU         = requirements{{Key: sizing.LabelGPUCount, Operator: corev1.NodeSelectorOpExists}}
	forAccelerator = requirements{{Key: sizing.LabelAcceleratorCount, Operator: corev1.NodeSelectorOpExists}}
)

// variant is one of the images that an alias stands for.
type variant struct {
	parameter string
	suits     requirements
}

func variants(alias, kubernetes string) []variant {
	family, release, _ := strings.Cut(alias, "@")
	optimized := func(folder, name string, suits requirements) variant {
		leaf := "recommended"
		if release != "latest" {
			leaf = name + "-" + kubernetes + "-" + release
		}
		return variant{fmt.Sprintf("/aws/service/eks/optimized-ami/%s/%s/%s/image_id", kubernetes, folder, leaf), suits}
	}
	al2023 := func(arch, kind string, suits requirements) variant {
		return optimized("amazon-linux-2023/"+arch+"/"+kind, "amazon-eks-node-al2023-"+arch+"-"+kind, suits)
	}
	bottlerocket := func(arch, kind string, suits requirements) variant {
		return variant{fmt.Sprintf("/aws/service/bottlerocket/aws-k8s-%s%s/%s/%s/image_id", kubernetes, kind, arch, strings.TrimPrefix(release, "v")), suits}
	}
	switch family {
	case "al2023":
		return []variant{
			al2023("x86_64", "standard", forPlain), al2023("arm64", "standard", forPlain),
			al2023("x86_64", "nvidia", forGPU), al2023("arm64", "nvidia", forGPU), al2023("x86_64", "neuron", forAccelerator),
		}
	case "bottlerocket":
		return []variant{
			bottlerocket("x86_64", "", requirements{noGPU}), bottlerocket("arm64", "", forPlain),
			bottlerocket("x86_64", "-nvidia", forGPU), bottlerocket("arm64", "-nvidia", forGPU),
		}
	case "al2":
		return []variant{
			optimized("amazon-linux-2", "amazon-eks-node", forPlain), optimized("amazon-linux-2-arm64", "amazon-eks-arm64-node", forPlain),
			optimized("amazon-linux-2-gpu", "amazon-eks-gpu-node", forGPU), optimized("amazon-linux-2-gpu", "amazon-eks-gpu-node", forAccelerator),
		}
	}
	if year, windows := strings.CutPrefix(family, "windows"); windows {
		return []variant{{parameter: fmt.Sprintf("/aws/service/ami-windows-latest/Windows_Server-%s-English-Core-EKS_Optimized-%s/image_id", year, kubernetes)}}
	}
	return nil
}

func (r *Resolver) images(ctx context.Context, terms []awsv1.AMISelectorTerm, kubernetes string) ([]awsv1.AMI, error) {
	if alias := terms[0].Alias; alias != "" {
		return r.aliasImages(ctx, alias, kubernetes)
	}
	var found []*ec2.Image
	for i, term := range terms {
		images, err := r.termImages(ctx, i, term)
		if err != nil {
			return nil, err
		}
		found = append(found, images...)
	}
	images := r.newestPerArch(found)
	if len(images) == 0 {
		return nil, configError("AMIsNotFound", "the AMI selector matches no available x86_64 or arm64 image")
	}
	return images, nil
}

func (r *Resolver) aliasImages(ctx context.Context, alias, kubernetes string) ([]awsv1.AMI, error) {
	var ids []string
	var suits []requirements
	for _, v := range variants(alias, kubernetes) {
		id, err := r.parameter(ctx, v.parameter)
		if err != nil {
			return nil, err
		}
		if id != "" {
			ids, suits = append(ids, id), append(suits, v.suits)
		}
	}
	var images []awsv1.AMI
	if len(ids) > 0 {
		found, err := r.describeImages(ctx, nil, client.Filter("image-id", ids...))
		if err != nil {
			return nil, err
		}
		for i, id := range ids {
			if at := slices.IndexFunc(found, func(image *ec2.Image) bool { return aws.StringValue(image.ImageId) == id }); at >= 0 {
				images = append(images, r.convertImage(found[at], suits[i]))
			}
		}
	}
	if len(images) == 0 {
		return nil, configError("AMIsNotFound", "no image is published as %s for Kubernetes %s (AL2 ended with 1.32)", alias, kubernetes)
	}
	return images, nil
}

func (r *Resolver) termImages(ctx context.Context, index int, term awsv1.AMISelectorTerm) ([]*ec2.Image, error) {
	if term.SSMParameter != "" {
		id, err := r.parameter(ctx, term.SSMParameter)
		if err != nil || id == "" {
			return nil, err
		}
		if !strings.HasPrefix(id, "ami-") {
			return nil, configError("AMIsNotFound", "amiSelectorTerms[%d].ssmParameter: %s does not hold an image ID", index, term.SSMParameter)
		}
		term.ID = id
	}
	var owners []string
	switch {
	case term.Owner != "":
		owners = []string{term.Owner}
	case term.Name != "":
		// Anyone can publish an image under any name.
		owners = []string{"self", "amazon"}
	}
	return r.describeImages(ctx, owners, termFilters(term.Tags, map[string]string{"image-id": term.ID, "name": term.Name})...)
}

// parameter returns nothing for a parameter that does not exist.
func (r *Resolver) parameter(ctx context.Context, name string) (string, error) {
	found, err := r.ssm.GetParameterWithContext(ctx, &ssm.GetParameterInput{Name: &name})
	if client.Code(err) == ssm.ErrCodeParameterNotFound {
		return "", nil
	}
	if err != nil || found.Parameter == nil {
		return "", client.Wrap("ssm:GetParameter", err)
	}
	return aws.StringValue(found.Parameter.Value), nil
}

func (r *Resolver) describeImages(ctx context.Context, owners []string, filters ...*ec2.Filter) ([]*ec2.Image, error) {
	input := &ec2.DescribeImagesInput{
		Filters: append(filters, client.Filter("state", ec2.ImageStateAvailable)), IncludeDeprecated: new(true), MaxResults: new(pageSize),
	}
	if len(owners) > 0 {
		input.Owners = aws.StringSlice(owners)
	}
	var images []*ec2.Image
	err := r.ec2.DescribeImagesPagesWithContext(ctx, input, func(page *ec2.DescribeImagesOutput, _ bool) bool {
		images = append(images, page.Images...)
		return true
	})
	return images, client.Wrap("ec2:DescribeImages", err)
}

// newestPerArch takes a deprecated image only where there is no other.
func (r *Resolver) newestPerArch(found []*ec2.Image) []awsv1.AMI {
	slices.SortFunc(found, func(a, b *ec2.Image) int {
		if r.deprecated(a) != r.deprecated(b) {
			if r.deprecated(a) {
				return 1
			}
			return -1
		}
		return cmp.Or(cmp.Compare(aws.StringValue(b.CreationDate), aws.StringValue(a.CreationDate)),
			cmp.Compare(aws.StringValue(a.ImageId), aws.StringValue(b.ImageId)))
	})
	var images []awsv1.AMI
	for _, arch := range []string{ec2.ArchitectureValuesX8664, ec2.ArchitectureValuesArm64} {
		if at := slices.IndexFunc(found, func(image *ec2.Image) bool { return aws.StringValue(image.Architecture) == arch }); at >= 0 {
			images = append(images, r.convertImage(found[at], nil))
		}
	}
	return images
}

func (r *Resolver) deprecated(image *ec2.Image) bool {
	at, err := time.Parse(time.RFC3339, aws.StringValue(image.DeprecationTime))
	return err == nil && !at.After(r.clock.Now())
}

func (r *Resolver) convertImage(image *ec2.Image, suits requirements) awsv1.AMI {
	arch := corev1.NodeSelectorRequirement{
		Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{instancetype.Arch(aws.StringValue(image.Architecture))},
	}
	return awsv1.AMI{
		ID: aws.StringValue(image.ImageId), Name: aws.StringValue(image.Name), Deprecated: r.deprecated(image),
		Requirements: append(requirements{arch}, suits...),
	}
}

// Image returns the ID of the first image that suits a type, or nothing.
func (r *Resolved) Image(info *instancetype.Info) string {
	unmet := func(need corev1.NodeSelectorRequirement) bool {
		value, present := info.Labels[need.Key]
		return !v1.Requirement{Operator: v1.Operator(need.Operator), Values: need.Values}.Allows(value, present)
	}
	for _, image := range r.Images {
		if !slices.ContainsFunc(image.Requirements, unmet) {
			return image.ID
		}
	}
	return ""
}
