package daemon

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cli/source"
	"joiner.dev/joiner/cli/status"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/controller/leader"
	"joiner.dev/joiner/controller/tuning"
)

// Settings are the daemon's flags.
type Settings struct {
	controller tuning.Options
	planner    *cli.Planner
	lease      leader.Options
	aws        aws.Config

	kubeconfig  cli.Kubeconfig
	kubeQPS     float64
	kubeBurst   int
	kubeTimeout time.Duration

	cloud       string
	catalog     string
	simBootTime time.Duration

	bindAddress             string
	metricsPort, healthPort int
	profiling               bool
	status                  statusSettings
	logLevel                slog.Level
	logFormat               string
}

type statusSettings struct {
	enabled        bool
	address, hosts string
	port           int
	// chosen is whether the user named the address or the port.
	chosen bool
}

// tuningFlags are left out of --help, since an operator has no reason to set them. Tests shorten the waits with them.
var tuningFlags = []string{
	"workers", "kube-client-timeout", "aws-read-lag", "aws-request-timeout", "aws-retries", "near-tie", "max-instance-types",
	"backoff-base", "backoff-max", "bind-hold", "bind-pause", "breaker-misses", "launch-size", "outage-ttl", "refresh-interval",
	"replan-interval", "slot-lapse", "collect-grace", "collect-interval", "disruption-interval", "eviction-retry", "settle-time",
}

// groups declares the flags, and sets their fields to the defaults.
func (s *Settings) groups() []cli.Group {
	s.controller = tuning.DefaultOptions()
	groups := []cli.Group{
		cli.NewGroup("Cluster", s.addClusterFlags),
		cli.NewGroup("Cloud", s.addCloudFlags),
		cli.NewGroup("AWS", s.aws.AddFlags),
		cli.NewGroup("Planning", func(flags *pflag.FlagSet) { s.planner = cli.PlannerFlags(flags) }),
		cli.NewGroup("Launching and binding", s.controller.AddProvisioningFlags),
		cli.NewGroup("Removing nodes", s.controller.AddRemovalFlags),
		cli.NewGroup("Endpoints and logs", s.addEndpointFlags),
	}
	for _, group := range groups {
		group.Flags.VisitAll(func(f *pflag.Flag) { f.Hidden = slices.Contains(tuningFlags, f.Name) })
	}
	return groups
}

func (s *Settings) addClusterFlags(flags *pflag.FlagSet) {
	s.kubeconfig.AddFlags(flags)
	flags.Float64Var(&s.kubeQPS, "kube-client-qps", 200, "requests per second to the API server")
	flags.IntVar(&s.kubeBurst, "kube-client-burst", 300, "requests that may go to the API server at once")
	flags.DurationVar(&s.kubeTimeout, "kube-client-timeout", time.Minute, "the longest wait for one reply from the API server")
	flags.IntVar(&s.controller.Workers, "workers", s.controller.Workers, "workers of each queue, and binds in flight")
	flags.BoolVar(&s.controller.DryRun, "dry-run", false, "decide and log, but take no lease and write nothing to the cluster or the cloud")
	flags.StringVar(&s.controller.Namespace, "system-namespace", s.controller.Namespace, "`namespace` of Joiner's ConfigMap")
	flags.StringVar(&s.lease.Namespace, "leader-election-namespace", "", "`namespace` of the lease, if not --system-namespace")
	flags.DurationVar(&s.lease.Duration, "leader-election-lease-duration", 15*time.Second, "how long a standby waits for a silent leader")
	flags.BoolVar(&s.lease.Disabled, "disable-leader-election", false, "act without a lease; run only one replica then")
}

func (s *Settings) addCloudFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.cloud, "cloud", "aws", "`name` of the cloud: aws, or sim for simulated machines")
	flags.StringVar(&s.catalog, "catalog", "", "`file` with the simulated cloud's instance types, in place of the built-in ones")
	flags.DurationVar(&s.simBootTime, "sim-boot-time", 20*time.Second, "how long a simulated machine takes to register")
}

func (s *Settings) addEndpointFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.bindAddress, "bind-address", "", "`address` for metrics and probes; empty for all")
	flags.IntVar(&s.metricsPort, "metrics-port", 8080, "`port` of /metrics")
	flags.BoolVar(&s.controller.NodeAndPodMetrics, "node-and-pod-metrics", false,
		"also serve Karpenter's metrics that name a node or a pod, which its capacity dashboard needs; they grow with the cluster")
	flags.IntVar(&s.healthPort, "health-probe-port", 8081, "`port` of /healthz and /readyz")
	flags.BoolVar(&s.profiling, "enable-profiling", false, "serve /debug/pprof/ beside the metrics")
	flags.BoolVar(&s.status.enabled, "status-page", true, "serve the read-only status page; --status-page=false turns it off")
	flags.StringVar(&s.status.address, "status-address", "127.0.0.1", "`address` of the status page, which asks for no password; empty for all")
	flags.IntVar(&s.status.port, "status-port", status.DefaultPort, "`port` of the status page; if the default one is taken, there is no page")
	flags.StringVar(&s.status.hosts, "status-hosts", "", "host `names`, with commas between, that the status page answers to beside localhost and IP addresses")
	flags.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "least `level` that is logged: debug, info, warn or error")
	flags.StringVar(&s.logFormat, "log-format", "json", "`format` of the log: json or text")
}

// ParseSettings adds the daemon's flags to the command and reads them, and the environment for those that are not given.
func ParseSettings(command cli.Command, args []string, out io.Writer) (*Settings, error) {
	s := &Settings{}
	command.Groups, command.Environment = s.groups(), true
	parsed, err := command.Parse(args, out)
	if err != nil {
		return nil, err
	}
	s.controller.Planner, s.status.chosen = s.planner.Options, parsed.Changed("status-port") || parsed.Changed("status-address")
	s.controller.Repair, s.controller.Flags = s.controller.Repair || s.planner.NodeRepair, source.DaemonFlags(parsed)
	if err := s.validate(); err != nil {
		return nil, cli.UsageError{Err: err}
	}
	return s, nil
}

func (s *Settings) validate() error {
	switch {
	case s.cloud != "aws" && s.cloud != "sim":
		return fmt.Errorf("--cloud must be aws or sim, not %q", s.cloud)
	case s.cloud == "aws" && s.catalog != "":
		return errors.New("--catalog goes with --cloud sim; on AWS the account is asked")
	case s.logFormat != "json" && s.logFormat != "text":
		return fmt.Errorf("--log-format must be json or text, not %q", s.logFormat)
	case !(s.kubeQPS > 0) || s.kubeBurst <= 0:
		return errors.New("--kube-client-qps and --kube-client-burst must be above 0")
	case s.kubeTimeout <= 0:
		return errors.New("--kube-client-timeout must be above 0")
	case s.simBootTime < 0:
		return errors.New("--sim-boot-time must be at least 0")
	case s.lease.Duration < 3*time.Second:
		return errors.New("--leader-election-lease-duration must be at least 3s")
	case s.metricsPort < 0 || s.metricsPort > 65535:
		return errors.New("--metrics-port must be from 0 to 65535")
	case s.healthPort < 0 || s.healthPort > 65535:
		return errors.New("--health-probe-port must be from 0 to 65535")
	case s.status.port < 0 || s.status.port > 65535:
		return errors.New("--status-port must be from 0 to 65535")
	case s.controller.Namespace == "":
		return errors.New("--system-namespace must not be empty")
	}
	return s.controller.Validate()
}

// Logger returns the logger that the flags describe.
func (s *Settings) Logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.logLevel}
	if s.logFormat == "text" {
		return slog.New(slog.NewTextHandler(out, options))
	}
	return slog.New(slog.NewJSONHandler(out, options))
}
