// Package client builds the SDK's clients, with the timeouts, pacing and guards that the SDK lacks.
package client

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/ec2metadata"
	"github.com/aws/aws-sdk-go/aws/endpoints"
	"github.com/aws/aws-sdk-go/aws/request"
	"github.com/aws/aws-sdk-go/service/arczonalshift"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/eks"
	"github.com/aws/aws-sdk-go/service/iam"
	"github.com/aws/aws-sdk-go/service/pricing"
	"github.com/aws/aws-sdk-go/service/savingsplans"
	"github.com/aws/aws-sdk-go/service/sqs"
	"github.com/aws/aws-sdk-go/service/ssm"
	"github.com/aws/aws-sdk-go/service/sts"
)

// LongPoll is the longest that SQS holds a receive open.
const LongPoll = 20 * time.Second

// Options are what all clients share.
type Options struct {
	Region string
	// Endpoint replaces the address of every service.
	Endpoint       string
	RequestTimeout time.Duration
	Retries        int
	// RateShare is the part of EC2's default buckets that may be used.
	RateShare   float64
	IsolatedVPC bool
	// ReadOnly keeps the provider from changing anything, and from receiving from the queue.
	ReadOnly bool
	// Observe, if set, hears of each finished call, its retries included. The code is empty on success.
	Observe func(service, operation, code string, took time.Duration)
}

// Set holds a client for each service.
type Set struct {
	Region string
	EC2    *ec2.EC2
	EKS    *eks.EKS
	IAM    *iam.IAM
	SQS    *sqs.SQS
	SSM    *ssm.SSM
	STS    *sts.STS

	SavingsPlans *savingsplans.SavingsPlans
	ZonalShift   *arczonalshift.ARCZonalShift
	// Pricing is nil in an isolated VPC, and in a partition that has no such service.
	Pricing *pricing.Pricing
}

// New finds the region and the source of credentials. It makes no call.
func New(options Options) (*Set, error) {
	config := aws.Config{
		HTTPClient:          &http.Client{Timeout: options.RequestTimeout},
		MaxRetries:          &options.Retries,
		STSRegionalEndpoint: endpoints.RegionalSTSEndpoint,
		EndpointResolver:    resolver(options.Endpoint),
	}
	if options.Region != "" {
		config.Region = &options.Region
	}
	shared, err := newSession(config)
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %s", Message(err))
	}
	region := aws.StringValue(shared.Config.Region)
	if region == "" {
		return nil, errors.New("no AWS region: set --aws-region or AWS_REGION")
	}
	install(&shared.Handlers, options)

	longPolling := *shared.Config.HTTPClient
	longPolling.Timeout += LongPoll
	set := &Set{
		Region: region, EC2: ec2.New(shared), EKS: eks.New(shared), IAM: iam.New(shared), SSM: ssm.New(shared),
		SQS: sqs.New(shared, &aws.Config{HTTPClient: &longPolling}),
		STS: sts.New(shared), SavingsPlans: savingsplans.New(shared), ZonalShift: arczonalshift.New(shared),
	}
	// Signing happens once per attempt, so retries are paced too.
	set.EC2.Handlers.Sign.PushFront(pace(options.RateShare))
	if home := pricingRegion(region); home != "" && !options.IsolatedVPC {
		set.Pricing = pricing.New(shared, &aws.Config{Region: &home})
	}
	return set, nil
}

func install(handlers *request.Handlers, options Options) {
	handlers.Build.PushBack(request.MakeAddToUserAgentFreeFormHandler("joiner"))
	if options.ReadOnly {
		handlers.Validate.PushFront(refuseWrites)
	}
	if options.Observe != nil {
		handlers.Complete.PushBack(func(r *request.Request) {
			options.Observe(strings.ToLower(r.ClientInfo.ServiceID), r.Operation.Name, Code(r.Error), time.Since(r.Time))
		})
	}
}

func resolver(override string) endpoints.ResolverFunc {
	return func(service, region string, options ...func(*endpoints.Options)) (endpoints.ResolvedEndpoint, error) {
		if override != "" && service != ec2metadata.ServiceName {
			return endpoints.ResolvedEndpoint{URL: override, SigningRegion: region, SigningNameDerived: true}, nil
		}
		resolved, err := endpoints.DefaultResolver().EndpointFor(service, region, options...)
		// The SDK predates the European Sovereign Cloud.
		if strings.HasPrefix(region, "eusc-") {
			resolved.URL = strings.Replace(resolved.URL, ".amazonaws.com", ".amazonaws.eu", 1)
			if service == iam.EndpointsID {
				resolved.URL, resolved.SigningRegion = "https://iam."+region+".amazonaws.eu", region
			}
		}
		return resolved, err
	}
}

func pricingRegion(region string) string {
	switch area, _, _ := strings.Cut(region, "-"); {
	case strings.Contains(region, "-gov-"), strings.Contains(region, "-iso"), area == "eusc":
		return ""
	case area == "cn":
		return "cn-northwest-1"
	case area == "eu":
		return "eu-central-1"
	case area == "ap":
		return "ap-south-1"
	}
	return "us-east-1"
}
