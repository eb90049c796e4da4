package aws_test

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/request"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/eks"
	"github.com/aws/aws-sdk-go/service/iam"
	"github.com/aws/aws-sdk-go/service/sqs"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/instancetype"
	"joiner.dev/joiner/cloud/catalog"
	"joiner.dev/joiner/cloud/sizing"
	"joiner.dev/joiner/test/controlplane"
)

// startMoto returns the address of an account that has moto's default network.
func startMoto(t *testing.T) string {
	program, port := controlplane.Tool(t, "moto_server"), controlplane.FreePorts(t, 1)[0]
	controlplane.Spawn(t, nil, program, "-H", "127.0.0.1", "-p", strconv.Itoa(port))
	address := fmt.Sprintf("http://127.0.0.1:%d", port)
	eventually(t, func() bool {
		reply, err := http.Get(address + "/moto-api/")
		return err == nil && reply.Body.Close() == nil
	})
	return address
}

// moto is written by others from EC2's behaviour, and ships EC2's real catalog.
func TestAgainstMoto(t *testing.T) {
	config := aws.DefaultConfig()
	config.ClusterName, config.Endpoint, config.IsolatedVPC, config.InterruptionQueue = "test", startMoto(t), true, "events"
	// moto makes up a certificate that is not base64.
	config.ClusterCABundle = "Y2E="
	clients, err := client.New(client.Options{Endpoint: config.Endpoint, RateShare: 1})
	require.NoError(t, err)
	spec := pool(t, furnish(t, clients))
	provider, err := aws.New(config, clock.RealClock{}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)

	t.Run("catalog", func(t *testing.T) { checkRealCatalog(t, provider, spec) })
	t.Run("volume limits", func(t *testing.T) { checkVolumeLimits(t, clients) })
	t.Run("life of a machine", func(t *testing.T) { checkLifeOfAMachine(t, provider, spec, clients) })
	t.Run("queue", func(t *testing.T) { checkQueue(t, provider, clients) })
}

// furnish creates what a cluster needs, and returns the fields of a class that selects it.
func furnish(t *testing.T, clients *client.Set) string {
	_, err := clients.EKS.CreateCluster(&eks.CreateClusterInput{
		Name: new("test"), RoleArn: new("arn:aws:iam::123456789012:role/cluster"), Version: new("1.32"), ResourcesVpcConfig: &eks.VpcConfigRequest{},
	})
	require.NoError(t, err)
	_, err = clients.IAM.CreateRole(&iam.CreateRoleInput{RoleName: new("node-role"), AssumeRolePolicyDocument: new("{}")})
	require.NoError(t, err)
	subnets, err := clients.EC2.DescribeSubnets(nil)
	require.NoError(t, err)
	tags := &ec2.CreateTagsInput{Tags: client.Tags(map[string]string{"karpenter.sh/discovery": "test"})}
	for _, subnet := range subnets.Subnets {
		tags.Resources = append(tags.Resources, subnet.SubnetId)
	}
	_, err = clients.EC2.CreateTags(tags)
	require.NoError(t, err)
	// moto publishes no EKS image, so one of its own stands in for each architecture.
	var images []any
	for _, arch := range []string{"x86_64", "arm64"} {
		found, err := clients.EC2.DescribeImages(&ec2.DescribeImagesInput{Filters: []*ec2.Filter{client.Filter("architecture", arch)}})
		require.NoError(t, err)
		images = append(images, *found.Images[0].ImageId)
	}
	return fmt.Sprintf("amiFamily: AL2023\namiSelectorTerms: [{id: %s}, {id: %s}]\nsecurityGroupSelectorTerms: [{name: default}]", images...)
}

func checkRealCatalog(t *testing.T, provider *aws.Provider, pool *api.Pool) {
	types, err := provider.InstanceTypes(t.Context(), pool)
	require.NoError(t, err)
	require.Greater(t, len(types), 700)
	require.Equal(t, []string{"1930m", "3114Mi", "29", "17Gi"}, sizes(named(t, types, "c6a.large").Allocatable))
	require.Equal(t, []string{"3920m", "6584Mi", "58", "17Gi"}, sizes(named(t, types, "c6a.xlarge").Allocatable))
	require.EqualValues(t, 737, named(t, types, "p4d.24xlarge").Allocatable.Pods().Value(), "the default card alone")
	const prefix = "karpenter.k8s.aws/instance-"
	for name, labels := range map[string]map[string]string{
		"inf2.xlarge":      {"category": "inf", "generation": "2", "accelerator-name": "inferentia2", "accelerator-manufacturer": "aws", "network-bandwidth": "2083"},
		"g4ad.xlarge":      {"gpu-name": "radeon-pro-v520", "gpu-manufacturer": "amd", "gpu-count": "1", "local-nvme": "150"},
		"g6f.large":        {"gpu-count": "1"},
		"m7i-flex.large":   {"family": "m7i-flex", "capability-flex": "true", "cpu-manufacturer": "intel", "cpu-sustained-clock-speed-mhz": "3200"},
		"u-6tb1.112xlarge": {"category": "u", "generation": "1"},
		"m5.metal":         {"hypervisor": "", "size": "metal"},
	} {
		for key, value := range labels {
			require.Subset(t, named(t, types, name).Labels, map[string]string{prefix + key: value}, name)
		}
	}
	for _, instanceType := range types {
		require.NotContains(t, instanceType.Name, "mac")
		for _, value := range instanceType.Labels {
			require.Empty(t, validation.IsValidLabelValue(value), instanceType.Name)
		}
	}
	_, err = catalog.New(catalog.Describe(types))
	require.NoError(t, err)
	compared := 0
	for _, want := range types {
		if got := catalog.Builtin().InstanceType(want.Name, sizing.SettingsOf(pool)); got.Labels != nil {
			got.Offerings, want.Offerings = nil, nil
			require.Equal(t, want, got)
			compared++
		}
	}
	t.Logf("%d types are as the built-in catalog has them", compared)
	require.Greater(t, compared, 700)
}

// checkVolumeLimits reads the field that the SDK lacks from the reply itself.
func checkVolumeLimits(t *testing.T, clients *client.Set) {
	call, parsed := clients.EC2.DescribeInstanceTypesRequest(nil)
	var raw bytes.Buffer
	call.Handlers.Unmarshal.PushFront(func(r *request.Request) { r.HTTPResponse.Body = io.NopCloser(io.TeeReader(r.HTTPResponse.Body, &raw)) })
	require.NoError(t, call.Send())
	var reply struct {
		Limits []struct {
			Volumes int64 `xml:"ebsInfo>maximumEbsAttachments"`
		} `xml:"instanceTypeSet>item"`
	}
	require.NoError(t, xml.Unmarshal(raw.Bytes(), &reply))
	var known, exact int
	var over []string
	for i, described := range parsed.InstanceTypes {
		if info, limit := instancetype.Parse(described), reply.Limits[i].Volumes; info != nil && limit > 0 {
			estimate, _ := info.EstimateAttachments()
			if known++; estimate == limit {
				exact++
			} else if estimate > limit {
				over = append(over, fmt.Sprintf("%s: %d > %d", info.Name, estimate, limit))
			}
		}
	}
	t.Logf("the volume limit is exact for %d of %d types", exact, known)
	require.Empty(t, over)
	require.Greater(t, exact, known*3/4)
}

func checkLifeOfAMachine(t *testing.T, provider *aws.Provider, pool *api.Pool, clients *client.Set) {
	status, err := provider.ResolveClass(t.Context(), pool.Class)
	require.NoError(t, err)
	profile := &iam.GetInstanceProfileInput{InstanceProfileName: &status.InstanceProfile}
	found, err := clients.IAM.GetInstanceProfile(profile)
	require.NoError(t, err)
	require.Equal(t, "node-role", sdk.StringValue(found.InstanceProfile.Roles[0].RoleName))

	for _, capacityType := range []string{api.OnDemand, api.Spot} {
		stored, err := provider.Prepare(t.Context(), specOf(pool, choose(capacityType, "c6a.large", "c6a.xlarge")...))
		require.NoError(t, err)
		outcome, err := provider.Launch(t.Context(), api.Launch{ID: capacityType, Started: time.Now(), Claims: make([]string, 2), Request: stored})
		require.NoError(t, err)
		require.Len(t, outcome.Machines, 2, outcome.Failures)
		listed, err := provider.Machines(t.Context())
		require.NoError(t, err)
		require.Equal(t, providerIDs(outcome.Machines), providerIDs(listed))
		for _, machine := range listed {
			require.Equal(t, []string{capacityType, capacityType, "c6a.large"}, []string{machine.LaunchID, machine.CapacityType, machine.InstanceType})
			require.NoError(t, provider.Terminate(t.Context(), machine.ProviderID))
			_, err = provider.Machine(t.Context(), machine.ProviderID)
			require.ErrorIs(t, err, cloud.ErrTerminated)
		}
	}

	require.NoError(t, provider.ReleaseClass(t.Context(), pool.Class))
	_, err = clients.IAM.GetInstanceProfile(profile)
	require.Equal(t, iam.ErrCodeNoSuchEntityException, client.Code(err))
	templates, err := clients.EC2.DescribeLaunchTemplates(nil)
	require.NoError(t, err)
	require.Empty(t, templates.LaunchTemplates)
}

func checkQueue(t *testing.T, provider *aws.Provider, clients *client.Set) {
	queue, err := clients.SQS.CreateQueue(&sqs.CreateQueueInput{QueueName: new("events")})
	require.NoError(t, err)
	_, err = clients.SQS.SendMessage(&sqs.SendMessageInput{QueueUrl: queue.QueueUrl,
		MessageBody: new(`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","detail":{"instance-id":"i-0badcafe"}}`)})
	require.NoError(t, err)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var got cloud.Notice
	require.NoError(t, provider.Run(ctx, func(_ context.Context, notice cloud.Notice) error { got = notice; stop(); return nil }))
	require.Equal(t, cloud.Notice{Kind: cloud.SpotInterruption, MachineID: "i-0badcafe"}, got)
}
