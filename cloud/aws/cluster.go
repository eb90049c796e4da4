package aws

import (
	"cmp"
	"context"
	"fmt"

	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/eks"
	"k8s.io/utils/ptr"

	"joiner.dev/joiner/cloud"
	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/userdata"
)

type cluster struct {
	userdata.Cluster
	version string
}

func (c cluster) complete() bool {
	return c.Endpoint != "" && c.CABundle != "" && c.ServiceCIDR != "" && c.version != ""
}

// cluster returns what the flags say, completed by EKS. An upgrade of the control plane shows within minutes.
func (p *Provider) cluster(ctx context.Context) (cluster, error) {
	given := cluster{p.config.cluster(), p.config.KubernetesVersion}
	if given.complete() {
		return given, nil
	}
	return p.clusters.Get(ctx, "", func() (cluster, error) { return p.describeCluster(ctx, given) })
}

func (p *Provider) describeCluster(ctx context.Context, c cluster) (cluster, error) {
	const instead = "or set --cluster-endpoint, --cluster-ca-bundle, --cluster-cidr and --cluster-version"
	found, err := p.clients.EKS.DescribeClusterWithContext(ctx, &eks.DescribeClusterInput{Name: &c.Name})
	if client.Code(err) == eks.ErrCodeResourceNotFoundException {
		return c, &cloud.ConfigError{Reason: "ClusterNotFound",
			Message: fmt.Sprintf("EKS has no cluster %q in %s: check --cluster-name and the region, %s", c.Name, p.clients.Region, instead)}
	}
	if err != nil {
		return c, client.Wrap("eks:DescribeCluster", err)
	}
	described := ptr.Deref(found.Cluster, eks.Cluster{})
	network := ptr.Deref(described.KubernetesNetworkConfig, eks.KubernetesNetworkConfigResponse{})
	c.Endpoint = cmp.Or(c.Endpoint, sdk.StringValue(described.Endpoint))
	c.CABundle = cmp.Or(c.CABundle, sdk.StringValue(ptr.Deref(described.CertificateAuthority, eks.Certificate{}).Data))
	c.ServiceCIDR = cmp.Or(c.ServiceCIDR, sdk.StringValue(network.ServiceIpv6Cidr), sdk.StringValue(network.ServiceIpv4Cidr))
	c.version = cmp.Or(c.version, sdk.StringValue(described.Version))
	if !c.complete() {
		return c, fmt.Errorf("EKS does not yet say how to join %q: wait until it is active, %s", c.Name, instead)
	}
	return c, nil
}
