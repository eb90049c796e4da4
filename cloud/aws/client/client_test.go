package client

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go/aws/endpoints"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/sqs"
	"github.com/stretchr/testify/require"

	"joiner.dev/joiner/hack/fake-ec2/fakeec2"
)

func TestReadOnlyClientsSendNoWrite(t *testing.T) {
	for _, setting := range fakeec2.Environment() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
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
