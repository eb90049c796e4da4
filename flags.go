package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"joiner.dev/joiner/cli"
	"joiner.dev/joiner/cloud/aws"
	"joiner.dev/joiner/controller/core"
	"joiner.dev/joiner/controller/leader"
	"joiner.dev/joiner/scheduler"
)

// settings are the daemon's flags.
type settings struct {
	controller core.Options
	planner    *scheduler.Options
	lease      leader.Options
	aws        aws.Config

	kubeconfig  string
	kubeQPS     float64
	kubeBurst   int
	kubeTimeout time.Duration

	cloud       string
	catalog     string
	simBootTime time.Duration

	bindAddress             string
	metricsPort, healthPort int
	profiling               bool
	logLevel                slog.Level
	logFormat               string
}

// flagGroup is some flags under one heading.
type flagGroup struct {
	title string
	flags *flag.FlagSet
}

func (s *settings) groups() []flagGroup {
	s.controller = core.DefaultOptions()
	group := func(title string, add func(*flag.FlagSet)) flagGroup {
		flags := flag.NewFlagSet(title, flag.ContinueOnError)
		add(flags)
		return flagGroup{title, flags}
	}
	return []flagGroup{
		group("Cluster", s.addClusterFlags),
		group("Cloud", s.addCloudFlags),
		group("AWS", s.aws.AddFlags),
		group("Planning", func(flags *flag.FlagSet) { s.planner = cli.PlannerFlags(flags) }),
		group("Launching and binding", s.controller.AddProvisioningFlags),
		group("Removing nodes", s.controller.AddRemovalFlags),
		group("Endpoints and logs", s.addEndpointFlags),
	}
}

func (s *settings) addClusterFlags(flags *flag.FlagSet) {
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "kubeconfig `file`; without it KUBECONFIG, the pod's service account, then ~/.kube/config")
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

func (s *settings) addCloudFlags(flags *flag.FlagSet) {
	flags.StringVar(&s.cloud, "cloud", "aws", "`name` of the cloud: aws, or sim for simulated machines")
	flags.StringVar(&s.catalog, "catalog", "", "`file` with the simulated cloud's instance types, in place of the built-in ones")
	flags.DurationVar(&s.simBootTime, "sim-boot-time", 20*time.Second, "how long a simulated machine takes to register")
}

func (s *settings) addEndpointFlags(flags *flag.FlagSet) {
	flags.StringVar(&s.bindAddress, "bind-address", "", "`address` for metrics and probes; empty for all")
	flags.IntVar(&s.metricsPort, "metrics-port", 8080, "`port` of /metrics")
	flags.IntVar(&s.healthPort, "health-probe-port", 8081, "`port` of /healthz and /readyz")
	flags.BoolVar(&s.profiling, "enable-profiling", false, "serve /debug/pprof/ beside the metrics")
	flags.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "least `level` that is logged: debug, info, warn or error")
	flags.StringVar(&s.logFormat, "log-format", "json", "`format` of the log: json or text")
}

// variableOf returns the environment variable that stands in for a flag.
func variableOf(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// parseSettings reads the flags, and the environment for those that are not given.
func parseSettings(args []string, out io.Writer) (*settings, error) {
	s := &settings{}
	groups, all := s.groups(), flag.NewFlagSet("joiner", flag.ContinueOnError)
	for _, group := range groups {
		group.flags.VisitAll(func(f *flag.Flag) { all.Var(f.Value, f.Name, f.Usage) })
	}
	if err := cli.Parse(all, "", args, io.Discard); errors.Is(err, flag.ErrHelp) {
		printHelp(out, groups)
		return nil, err
	} else if err != nil {
		return nil, err
	}
	if err := readEnvironment(all); err != nil {
		return nil, err
	}
	s.controller.Planner = *s.planner
	if err := s.validate(); err != nil {
		return nil, cli.UsageError{Err: err}
	}
	return s, nil
}

func readEnvironment(flags *flag.FlagSet) (err error) {
	// KUBECONFIG is a list of files, and is read where they are.
	given := map[string]bool{"kubeconfig": true}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	flags.VisitAll(func(f *flag.Flag) {
		if value := os.Getenv(variableOf(f.Name)); value != "" && !given[f.Name] && err == nil {
			if failure := f.Value.Set(value); failure != nil {
				err = cli.Usagef("invalid value %q in the variable %s (--%s): %w", value, variableOf(f.Name), f.Name, failure)
			}
		}
	})
	return err
}

func (s *settings) validate() error {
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
	case s.controller.Namespace == "":
		return errors.New("--system-namespace must not be empty")
	}
	return s.controller.Validate()
}

func printHelp(out io.Writer, groups []flagGroup) {
	fmt.Fprint(out, "Joiner launches the cheapest nodes that hold pending pods, and removes those that are not needed.\n\n"+
		"Usage:\n  joiner [flags]      run the autoscaler\n  joiner COMMAND --help\n\nCommands:\n")
	for _, command := range commands {
		fmt.Fprintf(out, "  %-9s %s\n", command.name, command.summary)
	}
	fmt.Fprint(out, "\nExamples:\n  joiner --cluster-name prod --interruption-queue prod\n"+
		"  joiner --kubeconfig ./kubeconfig --cloud sim --disable-leader-election\n\n"+
		"Each flag can be given as a variable instead: --cluster-name is CLUSTER_NAME.\n")
	for _, group := range groups {
		fmt.Fprintf(out, "\n%s:\n", group.title)
		group.flags.SetOutput(out)
		group.flags.PrintDefaults()
	}
}
