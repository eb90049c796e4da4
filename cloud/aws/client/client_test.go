package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/credentials"
	"github.com/aws/aws-sdk-go/aws/ec2metadata"
	"github.com/aws/aws-sdk-go/aws/endpoints"
	"github.com/aws/aws-sdk-go/aws/request"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/sqs"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func isolate(t *testing.T) {
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestOnlyTheMetadataServiceIsGivenUpOnSoon(t *testing.T) {
	isolate(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	set, err := New(Options{Endpoint: server.URL, RequestTimeout: time.Minute, RateShare: 1})
	require.NoError(t, err)

	// The requests are built, and not sent.
	metadata := ec2metadata.NewClient(set.EC2.Config, set.EC2.Handlers, server.URL, "").NewRequest(&request.Operation{}, &struct{}{}, nil)
	describe, _ := set.EC2.DescribeInstancesRequest(nil)
	for built, want := range map[*request.Request]time.Duration{metadata: time.Second, describe: time.Minute} {
		require.NoError(t, built.Build())
		require.Equal(t, want, built.Config.HTTPClient.Timeout)
	}
}

func TestMissingCredentialsNameTheLastSource(t *testing.T) {
	isolate(t)
	shared, err := newSession(aws.Config{})
	require.NoError(t, err)
	chain := credentials.ChainProvider{VerboseErrors: aws.BoolValue(shared.Config.CredentialsChainVerboseErrors), Providers: []credentials.Provider{
		credentials.ErrorProvider{Err: awserr.New("SharedCredsLoad", "failed to load profile", nil)},
		credentials.ErrorProvider{Err: awserr.New("CredentialsEndpointError", "the agent refused", nil)},
	}}
	_, err = chain.Retrieve()
	require.Regexp(t, "^no AWS credentials .* pod or machine: CredentialsEndpointError: the agent refused$", Message(err))
}

func TestReadOnlyClientsSendNoWrite(t *testing.T) {
	isolate(t)
	var arrived atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Add(1)
		_, _ = io.WriteString(w, "<Response/>")
	}))
	defer server.Close()
	set, err := New(Options{Endpoint: server.URL, RateShare: 1, ReadOnly: true})
	require.NoError(t, err)

	terminate := &ec2.TerminateInstancesInput{InstanceIds: []*string{new("i-1")}, DryRun: new(false)}
	_, err = set.EC2.TerminateInstances(terminate)
	require.Equal(t, codeReadOnly, Code(err))
	_, err = set.SQS.ReceiveMessage(&sqs.ReceiveMessageInput{QueueUrl: &server.URL})
	require.Equal(t, codeReadOnly, Code(err))
	require.Zero(t, arrived.Load())

	_, err = set.EC2.TerminateInstances(terminate.SetDryRun(true))
	require.NoError(t, err)
	_, err = set.EC2.DescribeInstances(nil)
	require.NoError(t, err)
	require.EqualValues(t, 2, arrived.Load())
}

func TestRegionsFindTheirServices(t *testing.T) {
	for region, want := range map[string][2]string{
		"sa-east-1":      {"https://ec2.sa-east-1.amazonaws.com", "us-east-1"},
		"eu-west-1":      {"https://ec2.eu-west-1.amazonaws.com", "eu-central-1"},
		"ap-southeast-7": {"https://ec2.ap-southeast-7.amazonaws.com", "ap-south-1"},
		"cn-north-1":     {"https://ec2.cn-north-1.amazonaws.com.cn", "cn-northwest-1"},
		"us-gov-west-1":  {"https://ec2.us-gov-west-1.amazonaws.com", ""},
		"eusc-de-east-1": {"https://ec2.eusc-de-east-1.amazonaws.eu", ""},
	} {
		resolved, err := resolver("")("ec2", region, endpoints.ResolveUnknownServiceOption)
		require.NoError(t, err)
		require.Equal(t, want, [2]string{resolved.URL, pricingRegion(region)})
	}
}

func TestTheEuropeanSovereignCloudHasItsOwnIAM(t *testing.T) {
	resolved, err := resolver("")("iam", "eusc-de-east-1", endpoints.ResolveUnknownServiceOption)
	require.NoError(t, err)
	require.Equal(t, [2]string{"https://iam.eusc-de-east-1.amazonaws.eu", "eusc-de-east-1"}, [2]string{resolved.URL, resolved.SigningRegion})
}
