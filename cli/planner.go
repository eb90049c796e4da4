package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"joiner.dev/joiner/scheduler"
)

// Planner is the settings that the daemon and plan share.
type Planner struct {
	scheduler.Options
	// NodeRepair is the feature gate of that name. Either it or --node-repair turns repair on.
	NodeRepair bool
}

// PlannerFlags registers the planner's flags, which the daemon and plan share. Parsing checks their
// values and fills in the result.
func PlannerFlags(flags *pflag.FlagSet) *Planner {
	o := &Planner{Options: scheduler.DefaultOptions()}
	flags.Var(policy{&o.IgnorePreferences, "Respect", "Ignore"}, "preference-policy", "`policy` for pods' preferred rules: Respect or Ignore")
	flags.Var(policy{&o.BestEffortMinValues, "Strict", "BestEffort"}, "min-values-policy",
		"`policy` for a pod that too few types hold to meet minValues: Strict lets it wait, BestEffort buys a node")
	flags.Var(&parsedText{parse: o.setFeatureGates, joint: ","}, "feature-gates",
		"Karpenter's `gates`, as Name=true or Name=false with commas between; all but NodeRepair are on unless named")
	flags.Var(&parsedText{parse: o.setSchedulerConfig}, "scheduler-config",
		"YAML or JSON `text` that gives kube-scheduler's default topology spread as podTopologySpread.defaultConstraints")
	flags.Var(bounded[int32]{&o.PriorityCutoff, math.MinInt32, math.MaxInt32}, "priority-cutoff", "lowest pod `priority` for which a machine is bought")
	flags.Var(bounded[float64]{&o.NearTie, 0, 1}, "near-tie", "largest `share` of the price that is paid to get fewer nodes")
	flags.Var(bounded[int]{&o.SpotFlexibility, 0, 1000}, "spot-flexibility", "`number` of similarly priced instance types that should hold a spot node's pods")
	flags.Var(bounded[int]{&o.MaxInstanceTypes, 0, 10_000}, "max-instance-types", "largest `number` of instance types in one launch; 0 for no bound")
	flags.Var(bounded[int]{&o.MaxNodes, 0, 1e9}, "max-nodes", "cap on the `number` of nodes of all pools; 0 for none")
	flags.Var(bounded[int64]{&o.MaxCPU, 0, 1e9}, "max-cpu", "cap on the `number` of CPUs of all pools; 0 for none")
	flags.Var(bounded[float64]{&o.MaxPrice, 0, 1e9}, "max-price", "cap on the `price` of all pools' nodes, in USD per hour; 0 for none")
	return o
}

// parsedText is a flag that a function reads, and that remembers its text. With a joint, a repeated flag adds to it.
type parsedText struct {
	text, joint string
	parse       func(string) error
}

func (*parsedText) Type() string     { return "text" }
func (p *parsedText) String() string { return p.text }

func (p *parsedText) Set(text string) error {
	if p.text != "" && p.joint != "" {
		text = p.text + p.joint + text
	}
	p.text = text
	return p.parse(text)
}

// policy is a flag with two named values.
type policy struct {
	value   *bool
	off, on string
}

func (policy) Type() string { return "policy" }

func (p policy) String() string {
	if *p.value {
		return p.on
	}
	return p.off
}

func (p policy) Set(text string) error {
	*p.value = strings.EqualFold(text, p.on)
	if !*p.value && !strings.EqualFold(text, p.off) {
		return fmt.Errorf("must be %s or %s", p.off, p.on)
	}
	return nil
}

// bounded is a flag for a number within a range.
type bounded[T int | int32 | int64 | float64] struct {
	value       *T
	least, most T
}

func (bounded[T]) Type() string     { return "number" }
func (b bounded[T]) String() string { return plain(float64(*b.value)) }

func (b bounded[T]) Set(text string) error {
	number, err := strconv.ParseFloat(text, 64)
	if inRange := number >= float64(b.least) && number <= float64(b.most); err != nil || !inRange {
		return fmt.Errorf("must be a number from %s to %s", plain(float64(b.least)), plain(float64(b.most)))
	}
	if float64(T(number)) != number {
		return errors.New("must be a whole number")
	}
	*b.value = T(number)
	return nil
}

func plain(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }
