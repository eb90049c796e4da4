package aws

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/iam"
	"github.com/aws/aws-sdk-go/service/pricing"
	"github.com/aws/aws-sdk-go/service/sts"

	"joiner.dev/joiner/api"
	v1 "joiner.dev/joiner/api/v1"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/template"
	"joiner.dev/joiner/cloud/sizing"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts. Unchecked is for what cannot be tried without changing something.
const (
	Passed    Verdict = "Passed"
	Failed    Verdict = "Failed"
	Unchecked Verdict = "Unchecked"
)

// Finding is the result of one check.
type Finding struct {
	// Subject is an IAM action, or a pool's node class.
	Subject string
	Verdict Verdict
	// Problem and Fix are empty for a check that passed.
	Problem, Fix string
}

const policyFix = "allow it in the controller's IAM policy, as deploy/cloudformation.yaml does"

// Check tries the caller's permissions, with reads and dry runs alone. Launch permissions are tried
// for each pool with its real tags, image and role, because policies depend on those.
func (p *Provider) Check(ctx context.Context, pools []*api.Pool) []Finding {
	if _, err := p.clients.EC2.Config.Credentials.GetWithContext(ctx); err != nil {
		return []Finding{{"credentials", Failed, client.Message(err), "give the service account an IAM role, through EKS Pod Identity or IRSA"}}
	}
	findings := p.checkReads(ctx)
	findings = slices.Concat(findings, p.checkOptional(ctx), p.checkQueue(ctx))
	findings = append(findings, p.checkTerminate(ctx))
	for _, pool := range pools {
		findings = append(findings, p.checkLaunch(ctx, pool)...)
	}
	return findings
}

func finding(subject string, err error) Finding {
	fault, isFault := errors.AsType[*cloud.ConfigError](err)
	switch {
	case err == nil, client.Code(err) == "DryRunOperation":
		return Finding{Subject: subject, Verdict: Passed}
	case client.Denied(err):
		return Finding{subject, Failed, client.Message(err), policyFix}
	case isFault && fault.Reason == "AccessDenied":
		return Finding{subject, Failed, fault.Message, policyFix}
	case isFault, client.Rejected(err):
		return Finding{subject, Failed, client.Message(err), "correct the setting, or create what it names"}
	}
	return Finding{subject, Failed, client.Message(err), "check the region, and that this network reaches the service or has a VPC endpoint for it"}
}

// errorOf drops a reply.
func errorOf[T any](_ T, err error) error { return err }

func (p *Provider) checkReads(ctx context.Context) []Finding {
	compute, dry := p.clients.EC2, new(true)
	findings := []Finding{
		finding("eks:DescribeCluster", errorOf(p.cluster(ctx))),
		finding("ec2:DescribeInstances", errorOf(compute.DescribeInstancesWithContext(ctx, &ec2.DescribeInstancesInput{DryRun: dry}))),
		finding("ec2:DescribeInstanceTypes", errorOf(compute.DescribeInstanceTypesWithContext(ctx, &ec2.DescribeInstanceTypesInput{DryRun: dry}))),
		finding("ec2:DescribeInstanceTypeOfferings", errorOf(compute.DescribeInstanceTypeOfferingsWithContext(ctx, &ec2.DescribeInstanceTypeOfferingsInput{DryRun: dry}))),
		finding("ec2:DescribeImages", errorOf(compute.DescribeImagesWithContext(ctx, &ec2.DescribeImagesInput{DryRun: dry}))),
		finding("ec2:DescribeSubnets", errorOf(compute.DescribeSubnetsWithContext(ctx, &ec2.DescribeSubnetsInput{DryRun: dry}))),
		finding("ec2:DescribeSecurityGroups", errorOf(compute.DescribeSecurityGroupsWithContext(ctx, &ec2.DescribeSecurityGroupsInput{DryRun: dry}))),
		finding("ec2:DescribeLaunchTemplates", errorOf(compute.DescribeLaunchTemplatesWithContext(ctx, &ec2.DescribeLaunchTemplatesInput{DryRun: dry}))),
		finding("ec2:DescribeSpotPriceHistory", errorOf(compute.DescribeSpotPriceHistoryWithContext(ctx, &ec2.DescribeSpotPriceHistoryInput{DryRun: dry}))),
		finding("ec2:DescribeInstanceStatus", errorOf(compute.DescribeInstanceStatusWithContext(ctx, &ec2.DescribeInstanceStatusInput{DryRun: dry}))),
	}
	if p.clients.Pricing == nil {
		return findings
	}
	prices := finding("pricing:GetProducts",
		errorOf(p.clients.Pricing.GetProductsWithContext(ctx, &pricing.GetProductsInput{ServiceCode: new("AmazonEC2"), MaxResults: new(int64(1))})))
	if prices.Verdict == Failed {
		prices.Fix += "; or set --isolated-vpc to use estimated prices"
	}
	return append(findings, prices)
}

// checkOptional tries what flags have switched on.
func (p *Provider) checkOptional(ctx context.Context) (findings []Finding) {
	if p.config.ZonalShift {
		_, err := p.readShifts(ctx)
		shifts := finding("arc-zonal-shift:GetManagedResource", err)
		if client.Code(err) == "ResourceNotFoundException" {
			shifts.Fix = "enable zonal shift on the EKS cluster"
		}
		findings = append(findings, shifts)
	}
	if p.config.CommitmentShare > 0 {
		findings = append(findings,
			finding("ec2:DescribeReservedInstances", errorOf(p.prepaid.ReservedInstances(ctx, 1))),
			finding("savingsplans:DescribeSavingsPlans, savingsplans:DescribeSavingsPlanRates", errorOf(p.prepaid.SavingsPlans(ctx, 1))))
	}
	return findings
}

// Account returns the ID of the account that the credentials belong to.
func (p *Provider) Account(ctx context.Context) (string, error) {
	caller, err := p.clients.STS.GetCallerIdentityWithContext(ctx, &sts.GetCallerIdentityInput{})
	return sdk.StringValue(caller.Account), client.Wrap("sts:GetCallerIdentity", err)
}

func (p *Provider) checkQueue(ctx context.Context) []Finding {
	if p.queue == nil {
		return []Finding{{"interruptions", Unchecked, "no queue is set, so spot nodes go without warning", "set --interruption-queue"}}
	}
	return []Finding{
		finding("sqs:GetQueueUrl", errorOf(p.queue.URL(ctx))),
		{"sqs:ReceiveMessage, sqs:DeleteMessage", Unchecked, "receiving would hide messages from the controller", policyFix},
	}
}

func (p *Provider) checkTerminate(ctx context.Context) Finding {
	const action = "ec2:TerminateInstances"
	machines, err := p.Machines(ctx)
	if err != nil || len(machines) == 0 {
		return Finding{action, Unchecked, "a dry run needs a machine of this cluster", policyFix}
	}
	input := &ec2.TerminateInstancesInput{DryRun: new(true), InstanceIds: []*string{new(path.Base(machines[0].ProviderID))}}
	return finding(action, errorOf(p.clients.EC2.TerminateInstancesWithContext(ctx, input)))
}

func (p *Provider) checkLaunch(ctx context.Context, pool *api.Pool) []Finding {
	about := func(subject string) string { return fmt.Sprintf("%s for %s", subject, pool.Ref) }
	d, err := p.dryRunDraft(ctx, pool)
	findings := []Finding{finding(about("the node class"), err)}
	if err != nil {
		return findings
	}
	if sizing.ClassOf(&pool.Class.Spec).Windows() {
		findings = append(findings, Finding{
			about("Windows support"), Unchecked, "the node role's groups and the VPC CNI's settings are not read",
			"give the node role an access entry of the type EC2_WINDOWS, and set enable-windows-ipam in the ConfigMap amazon-vpc-cni",
		})
	}
	spec := d.specs[0]
	create := spec.Input()
	create.DryRun = new(true)
	findings = append(findings, finding(about("ec2:CreateLaunchTemplate"), errorOf(p.clients.EC2.CreateLaunchTemplateWithContext(ctx, create))))

	if pool.Class.Spec.Role != "" {
		_, err := p.clients.IAM.GetInstanceProfileWithContext(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &spec.Profile})
		if client.Code(err) == iam.ErrCodeNoSuchEntityException {
			findings = append(findings, Finding{about("iam:CreateInstanceProfile, iam:PassRole"), Unchecked, "IAM has no dry run, and the profile is yet to be made", policyFix})
			spec.Profile, err = "", nil
		}
		findings = append(findings, finding(about("iam:GetInstanceProfile"), err))
	}
	findings = append(findings, finding(about("ec2:RunInstances"), p.dryRun(ctx, d.runInstances(spec.Profile))))
	if !slices.ContainsFunc(pool.Requirements, func(r v1.Requirement) bool { return r.Key == api.LabelCapacityType && !r.Allows(api.Spot, true) }) {
		tagged, err := p.mayTagSpotRequests(ctx, d)
		if err == nil {
			err = p.dryRun(ctx, d.runSpotInstances(spec.Profile, tagged))
		}
		findings = append(findings, finding(about("ec2:RunInstances on spot"), err))
	}
	return append(findings, p.checkFleet(ctx, about("ec2:CreateFleet"), d, sdk.StringValue(create.LaunchTemplateName)))
}

// checkFleet borrows a template of the pool's if there is one, because it may create none.
func (p *Provider) checkFleet(ctx context.Context, subject string, d *draft, absent string) Finding {
	owner, _ := api.Owner(d.request.Tags)
	d.request.Templates[0].Name = absent
	if names, err := p.templates.List(ctx, client.Filter("tag:"+owner.Label(), owner.Name)); err == nil && len(names) > 0 {
		d.request.Templates[0].Name = names[0]
	}
	input := d.request.Input("check", 1)
	input.DryRun, input.ClientToken = new(true), nil
	_, err := p.clients.EC2.CreateFleetWithContext(ctx, input)
	if template.Missing(client.Code(err)) {
		return Finding{subject, Unchecked, "a dry run needs a launch template, and none is made yet", policyFix}
	}
	return finding(subject, err)
}
