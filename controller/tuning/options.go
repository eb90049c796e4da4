// Package tuning holds the settings of the controller, and the flags that change them.
package tuning

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/lifecycle"
	"joiner.dev/joiner/scheduler"
)

// Options are the controller's settings.
type Options struct {
	Planner scheduler.Options
	lifecycle.Timing

	// Namespace holds the lease and the ConfigMap.
	Namespace string
	Workers   int
	DryRun    bool
	// Flags are those that plan and explain should decide with too.
	Flags api.Flags
	// NodeAndPodMetrics adds the series that name a node or a pod.
	NodeAndPodMetrics bool

	BatchIdle, BatchMax, ReplanInterval time.Duration
	Bind                                bool
	BindPause                           time.Duration
	BreakerMisses                       int

	LaunchRate              float64
	LaunchBurst, LaunchSize int
	OutageTTL               time.Duration
	BackoffBase, BackoffMax time.Duration

	RefreshInterval, CollectInterval, CollectGrace time.Duration

	PauseDisruption                              bool
	DisruptionInterval, SettleTime, DrainTimeout time.Duration
	EvictionRetry, SurgeWait                     time.Duration
	Repair, Steer                                bool
}

// DefaultOptions returns the settings that hold unless a flag changes them.
func DefaultOptions() Options {
	return Options{
		Planner: scheduler.DefaultOptions(),
		Timing: lifecycle.Timing{
			BindHold: 30 * time.Second, SlotLapse: time.Minute, LivenessTimeout: 5 * time.Minute,
			MetalLivenessTimeout: 20 * time.Minute, InitializationTimeout: 15 * time.Minute, ExpiryDeadline: time.Hour,
			VolumeDetachTimeout: 2 * time.Minute, RepairAfter: 15 * time.Minute,
		},
		Namespace: "kube-system", Workers: 10,
		BatchIdle: time.Second, BatchMax: 10 * time.Second, ReplanInterval: 10 * time.Second,
		Bind: true, BindPause: 500 * time.Millisecond, BreakerMisses: 3,
		LaunchRate: 10, LaunchBurst: 500, LaunchSize: 20,
		OutageTTL: 3 * time.Minute, BackoffBase: 15 * time.Second, BackoffMax: 30 * time.Minute,
		RefreshInterval: time.Minute, CollectInterval: time.Minute, CollectGrace: time.Minute,
		DisruptionInterval: 10 * time.Second, SettleTime: 500 * time.Millisecond, DrainTimeout: 10 * time.Minute,
		EvictionRetry: 2 * time.Second, SurgeWait: 5 * time.Minute,
		Steer: true,
	}
}

// Rules returns the settings of the lifecycle rules.
func (o *Options) Rules() lifecycle.Timing {
	timing := o.Timing
	if !o.Repair {
		timing.RepairAfter = 0
	}
	return timing
}

// AddProvisioningFlags registers the flags that govern how nodes come.
func (o *Options) AddProvisioningFlags(flags *pflag.FlagSet) {
	duration := func(value *time.Duration, name, usage string) { flags.DurationVar(value, name, *value, usage) }
	duration(&o.BatchIdle, "batch-idle-duration", "close a batch when no new pod has come for this long")
	duration(&o.BatchMax, "batch-max-duration", "close a batch this long after its first pod at the latest")
	duration(&o.ReplanInterval, "replan-interval", "how often pods that still wait are planned again")
	flags.BoolVar(&o.Bind, "bind", o.Bind, "bind pods to the nodes bought for them; if false, kube-scheduler does")
	duration(&o.BindHold, "bind-hold", "the longest that a node is kept from kube-scheduler for pods that cannot be bound yet")
	duration(&o.BindPause, "bind-pause", "the wait between a node's last bind and its opening")
	duration(&o.SlotLapse, "slot-lapse", "how long an open node's unused slots still count")
	flags.IntVar(&o.BreakerMisses, "breaker-misses", o.BreakerMisses,
		"stop buying for a workload for a while after this many nodes in a row that its pods did not land on (0: never)")
	flags.Float64Var(&o.LaunchRate, "launch-rate", o.LaunchRate, "machines launched per second, after the burst")
	flags.IntVar(&o.LaunchBurst, "launch-burst", o.LaunchBurst, "machines that may be launched at once")
	flags.IntVar(&o.LaunchSize, "launch-size", o.LaunchSize, "the most equal machines in one call to the cloud")
	duration(&o.OutageTTL, "outage-ttl", "how long a stock-out or quota rules an offering out")
	duration(&o.BackoffBase, "backoff-base", "the first pause after a pool's launches or a move fail; it doubles")
	duration(&o.BackoffMax, "backoff-max", "the longest such pause")
	duration(&o.RefreshInterval, "refresh-interval", "how often node classes and offerings are resolved again")
}

// AddRemovalFlags registers the flags that govern how nodes go.
func (o *Options) AddRemovalFlags(flags *pflag.FlagSet) {
	duration := func(value *time.Duration, name, usage string) { flags.DurationVar(value, name, *value, usage) }
	duration(&o.LivenessTimeout, "liveness-timeout", "terminate a machine that has not joined after this long")
	duration(&o.MetalLivenessTimeout, "metal-liveness-timeout", "the same for bare metal and Windows")
	duration(&o.InitializationTimeout, "initialization-timeout", "terminate a node that joined and is not initialised after this long")
	duration(&o.ExpiryDeadline, "expiry-deadline", "how long an expired node waits for budgets and windows; after that such nodes go one at a time")
	duration(&o.VolumeDetachTimeout, "volume-detach-timeout", "how long a drained node waits for its volumes to detach")
	duration(&o.EvictionRetry, "eviction-retry", "the first pause after a refused eviction; it doubles, up to a minute")
	flags.BoolVar(&o.Repair, "node-repair", o.Repair, "replace nodes that stay unhealthy")
	duration(&o.RepairAfter, "node-repair-after", "how long a node may be unhealthy")
	flags.BoolVar(&o.PauseDisruption, "pause-disruption", o.PauseDisruption, "start no voluntary disruption in any pool, and call off the moves under way")
	duration(&o.DisruptionInterval, "disruption-interval", "how often nodes are weighed for removal; up to 5 times rarer while thousands of nodes stand still")
	duration(&o.SettleTime, "settle-time", "the wait between tainting a move's nodes and checking them again")
	duration(&o.DrainTimeout, "drain-timeout", "how long a drain waits without progress; then a move is called off, and a deleted node goes on without places or successors")
	flags.BoolVar(&o.Steer, "steer", o.Steer, "let the least useful nodes run dry, with PreferNoSchedule taints and a low deletion cost on their pods")
	duration(&o.SurgeWait, "surge-timeout", "how long a moved pod's successor may take to turn Ready; then a surge is called off, and a rollout stops")
	duration(&o.CollectInterval, "collect-interval", "how often machines and claims are compared; up to 5 times rarer while thousands of nodes stand still")
	duration(&o.CollectGrace, "collect-grace", "how long past the cloud's read lag a machine or claim may lack the other")
}

// Validate names the flags whose values cannot work.
func (o *Options) Validate() error {
	var faults []error
	need := func(ok bool, name, what string) {
		if !ok {
			faults = append(faults, fmt.Errorf("--%s must be %s", name, what))
		}
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.AddProvisioningFlags(flags)
	o.AddRemovalFlags(flags)
	flags.VisitAll(func(f *pflag.Flag) {
		duration, notDuration := flags.GetDuration(f.Name)
		switch f.Name {
		case "replan-interval", "refresh-interval", "collect-interval", "disruption-interval", "eviction-retry", "backoff-base",
			"liveness-timeout", "node-repair-after", "drain-timeout", "outage-ttl":
			need(duration > 0, f.Name, "above 0")
		default:
			need(notDuration != nil || duration >= 0, f.Name, "at least 0")
		}
	})
	need(o.Workers > 0, "workers", "above 0")
	need(o.BatchMax >= o.BatchIdle, "batch-max-duration", "at least --batch-idle-duration")
	need(o.BackoffMax >= o.BackoffBase, "backoff-max", "at least --backoff-base")
	need(o.LaunchRate > 0, "launch-rate", "above 0")
	need(o.LaunchBurst > 0, "launch-burst", "above 0")
	need(o.LaunchSize > 0, "launch-size", "above 0")
	need(o.BreakerMisses >= 0, "breaker-misses", "at least 0")
	return errors.Join(faults[:min(1, len(faults))]...)
}

// Backoff returns the pause after a number of failures in a row.
func (o *Options) Backoff(failures int) time.Duration {
	pause := o.BackoffBase
	for ; failures > 1 && pause < o.BackoffMax; failures-- {
		pause *= 2
	}
	return min(pause, o.BackoffMax)
}
