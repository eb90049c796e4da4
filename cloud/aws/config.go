package aws

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	"github.com/spf13/pflag"

	"joiner.dev/joiner/cloud/aws/client"
	"joiner.dev/joiner/cloud/aws/userdata"
	"joiner.dev/joiner/cloud/sizing"
)

// Config holds the provider's settings. Start from DefaultConfig or AddFlags.
type Config struct {
	ClusterName string
	// These four are asked of EKS unless all are given.
	ClusterEndpoint, ClusterCABundle, ClusterCIDR, KubernetesVersion string

	client.Options
	ReadLag time.Duration

	InterruptionQueue      string
	DrainOnRebalance       bool
	ZonalShift             bool
	CommitmentShare        float64
	MemoryOverhead         float64
	ReservedENIs           int
	DefaultInstanceProfile string
}

// DefaultConfig lacks only the cluster's name.
func DefaultConfig() Config {
	return Config{
		Options: client.Options{RequestTimeout: time.Minute, Retries: 3, RateShare: 0.8},
		ReadLag: 5 * time.Minute, MemoryOverhead: sizing.DefaultMemoryOverhead,
	}
}

// AddFlags declares the flags, and sets their fields to the defaults.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	usual := DefaultConfig()
	flags.StringVar(&c.ClusterName, "cluster-name", "", "the cluster's `name`, which tags its machines (required on AWS)")
	flags.StringVar(&c.ClusterEndpoint, "cluster-endpoint", "", "the API server's `URL` as nodes reach it (default: ask EKS)")
	flags.StringVar(&c.ClusterCABundle, "cluster-ca-bundle", "", "the API server's CA certificate in `base64` (default: ask EKS)")
	flags.StringVar(&c.ClusterCIDR, "cluster-cidr", "", "the address `range` of the cluster's services (default: ask EKS)")
	flags.StringVar(&c.KubernetesVersion, "cluster-version", "", "the Kubernetes `version` for which image aliases are resolved (default: ask EKS)")
	flags.StringVar(&c.Region, "aws-region", "", "the AWS `region` (default: that of the AWS configuration)")
	flags.StringVar(&c.Endpoint, "aws-endpoint", "", "one `URL` in place of every AWS service, for fakes")
	flags.DurationVar(&c.RequestTimeout, "aws-request-timeout", usual.RequestTimeout, "how long one request to AWS may take")
	flags.IntVar(&c.Retries, "aws-retries", usual.Retries, "how often a throttled or failed request to AWS is repeated")
	flags.Float64Var(&c.RateShare, "aws-rate-share", usual.RateShare, "the part of EC2's default rate limits that Joiner may use; above 1 if yours were raised")
	flags.DurationVar(&c.ReadLag, "aws-read-lag", usual.ReadLag, "how long a new machine may be missing from EC2's listings")
	flags.StringVar(&c.InterruptionQueue, "interruption-queue", "", "the `name` or URL of the SQS queue with interruption events (default: none)")
	flags.BoolVar(&c.DrainOnRebalance, "drain-on-rebalance", false, "replace a spot node when EC2 recommends it, ahead of any interruption")
	flags.BoolVar(&c.ZonalShift, "enable-zonal-shift", false, "neither launch nor terminate in a zone from which the cluster's traffic is shifted")
	flags.Float64Var(&c.CommitmentShare, "aws-commitment-share", 0, "the part of the account's Savings Plans and Reserved Instances that is this cluster's to use, from 0 to 1")
	flags.BoolVar(&c.IsolatedVPC, "isolated-vpc", false, "estimate on-demand prices, and do not call the Pricing API")
	flags.Float64Var(&c.MemoryOverhead, "vm-memory-overhead-percent", usual.MemoryOverhead, "the part of a machine's memory that its kubelet never sees, from 0 to 1")
	flags.IntVar(&c.ReservedENIs, "reserved-enis", 0, "network interfaces that hold no pods: 1 with the VPC CNI's custom networking")
	flags.StringVar(&c.DefaultInstanceProfile, "default-instance-profile", "", "the instance `profile` for an AWSNodeTemplate or inline provider that names none")
}

var minorVersion = regexp.MustCompile(`^[0-9]+\.[0-9]+$`)

// Validate names the first flag that is wrong.
func (c *Config) Validate() error {
	if c.ClusterName == "" {
		return errors.New("--cluster-name: is required on AWS")
	}
	if err := c.cluster().Validate(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	if c.KubernetesVersion != "" && !minorVersion.MatchString(c.KubernetesVersion) {
		return fmt.Errorf("--cluster-version: %q is not a version such as 1.33", c.KubernetesVersion)
	}
	return c.validateAccount()
}

// validateAccount checks what does not concern the cluster.
func (c *Config) validateAccount() error {
	endpoint, badEndpoint := url.Parse(c.Endpoint)
	switch {
	case c.Endpoint != "" && (badEndpoint != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https"):
		return fmt.Errorf("--aws-endpoint: %q is not an http:// or https:// address", c.Endpoint)
	case c.RequestTimeout <= 0:
		return errors.New("--aws-request-timeout: must be above 0")
	case c.Retries < 0:
		return errors.New("--aws-retries: must not be negative")
	case !(c.RateShare > 0 && c.RateShare <= 1000):
		return errors.New("--aws-rate-share: must be above 0 and at most 1000")
	case !(c.CommitmentShare >= 0 && c.CommitmentShare <= 1):
		return errors.New("--aws-commitment-share: must be from 0 to 1; write 0.4 for 40%")
	case c.ReadLag <= 0:
		return errors.New("--aws-read-lag: must be above 0")
	}
	return c.Overhead().Validate()
}

func (c *Config) cluster() userdata.Cluster {
	return userdata.Cluster{Name: c.ClusterName, Endpoint: c.ClusterEndpoint, CABundle: c.ClusterCABundle, ServiceCIDR: c.ClusterCIDR}
}
