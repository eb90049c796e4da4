package cli

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"strconv"
	"strings"

	"joiner.dev/joiner/scheduler"
)

// PlannerFlags registers the planner's flags, which the daemon and plan share. Parsing checks their
// values and fills in the result.
func PlannerFlags(flags *flag.FlagSet) *scheduler.Options {
	o := new(scheduler.DefaultOptions())
	flags.Var(preferencePolicy{&o.IgnorePreferences}, "preference-policy", "`policy` for pods' preferred rules: Respect or Ignore")
	flags.Var(bounded[int32]{&o.PriorityCutoff, math.MinInt32, math.MaxInt32}, "priority-cutoff", "lowest pod `priority` for which a machine is bought")
	flags.Var(bounded[float64]{&o.NearTie, 0, 1}, "near-tie", "largest `share` of the price that is paid to get fewer nodes")
	flags.Var(bounded[int]{&o.SpotFlexibility, 0, 1000}, "spot-flexibility", "`number` of similarly priced instance types that should hold a spot node's pods")
	flags.Var(bounded[int]{&o.MaxInstanceTypes, 0, 10_000}, "max-instance-types", "largest `number` of instance types in one launch; 0 for no bound")
	flags.Var(bounded[int]{&o.MaxNodes, 0, 1e9}, "max-nodes", "cap on the `number` of nodes of all provisioners; 0 for none")
	flags.Var(bounded[int64]{&o.MaxCPU, 0, 1e9}, "max-cpu", "cap on the `number` of CPUs of all provisioners; 0 for none")
	flags.Var(bounded[float64]{&o.MaxPrice, 0, 1e9}, "max-price", "cap on the `price` of all provisioners' nodes, in USD per hour; 0 for none")
	return o
}

type preferencePolicy struct{ ignore *bool }

func (p preferencePolicy) String() string {
	switch {
	case p.ignore == nil:
		return ""
	case *p.ignore:
		return "Ignore"
	}
	return "Respect"
}

func (p preferencePolicy) Set(text string) error {
	*p.ignore = strings.EqualFold(text, "Ignore")
	if !*p.ignore && !strings.EqualFold(text, "Respect") {
		return errors.New("must be Respect or Ignore")
	}
	return nil
}

// bounded is a flag for a number within a range.
type bounded[T int | int32 | int64 | float64] struct {
	value       *T
	least, most T
}

func (b bounded[T]) String() string {
	if b.value == nil {
		return "0"
	}
	return plain(float64(*b.value))
}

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
