package api

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows name time zones, and the image has no zone files.

	"github.com/robfig/cron/v3"

	v1 "joiner.dev/joiner/api/v1"
)

// window is a span that opens each time a cron schedule fires.
type window struct {
	schedule cron.Schedule
	length   time.Duration
}

func parseWindow(schedule, length, zone string) (window, error) {
	if _, err := time.LoadLocation(zone); err != nil || zone == "" || zone == "Local" || strings.Contains(zone, " ") {
		return window{}, fmt.Errorf("%q is not a time zone such as Europe/Berlin", zone)
	}
	// The parser also takes "@every", which fires at no fixed time.
	parsed, err := cron.ParseStandard("CRON_TZ=" + zone + " " + schedule)
	if _, fixed := parsed.(*cron.SpecSchedule); err != nil || !fixed {
		return window{}, fmt.Errorf("schedule %q is not a cron line such as \"0 9 * * mon-fri\"", schedule)
	}
	duration, err := time.ParseDuration(length)
	if err != nil || duration <= 0 {
		return window{}, fmt.Errorf("duration %q is not a length such as 8h", length)
	}
	return window{parsed, duration}, nil
}

func (w window) open(now time.Time) bool {
	opened := w.schedule.Next(now.Add(-w.length))
	return !opened.IsZero() && !opened.After(now)
}

type budget struct {
	amount  int
	percent bool
	// window is nil for a budget that is always active.
	window *window
}

func parseBudget(wire v1.Budget) (budget, error) {
	number, percent := strings.CutSuffix(wire.Nodes, "%")
	amount, err := strconv.ParseUint(number, 10, 31)
	if err != nil || (percent && amount > 100) {
		return budget{}, fmt.Errorf("nodes %q is neither a count nor a percentage", wire.Nodes)
	}
	for _, reason := range wire.Reasons {
		if reason != v1.Underutilized && reason != v1.Empty && reason != v1.Drifted {
			return budget{}, fmt.Errorf("reason %q is not Underutilized, Empty or Drifted", reason)
		}
	}
	parsed := budget{amount: int(amount), percent: percent}
	if (wire.Schedule == "") != (wire.Duration == "") {
		return budget{}, errors.New("schedule and duration go together")
	}
	if wire.Schedule != "" {
		active, err := parseWindow(wire.Schedule, wire.Duration, "UTC")
		if err != nil {
			return budget{}, err
		}
		parsed.window = &active
	}
	return parsed, nil
}

// Allowance returns how many of the pool's nodes, of which there are total, may be leaving
// at once for a reason, and names the rule that says so.
func (p *Pool) Allowance(reason v1.DisruptionReason, total int, now time.Time) (allowed int, rule string) {
	switch {
	case p.Problem != "":
		return 0, "the pool is invalid"
	case p.Settings.Paused:
		return 0, "disruption is paused by " + AnnotationPause
	case !p.Settings.inWindow(now):
		return 0, "it is outside " + AnnotationWindows
	}
	allowed = math.MaxInt32
	for _, wire := range p.Budgets {
		// Problem is empty, so every budget parses.
		parsed, _ := parseBudget(wire)
		if (len(wire.Reasons) > 0 && !slices.Contains(wire.Reasons, reason)) || (parsed.window != nil && !parsed.window.open(now)) {
			continue
		}
		count := parsed.amount
		if parsed.percent {
			count = (total*parsed.amount + 99) / 100
		}
		if count < allowed {
			allowed, rule = count, fmt.Sprintf("the budget of %s allows %d at once", wire.Nodes, count)
		}
	}
	return allowed, rule
}

// Unscheduled returns the pool without the schedules and windows that only put consolidation off. If they allow none
// in the coming weeks, it returns the pool as it is.
func (p *Pool) Unscheduled(total int, now time.Time) *Pool {
	const step, horizon = 15 * time.Minute, 35 * 24 * time.Hour
	for wait := time.Duration(0); wait < horizon; wait += step {
		if allowed, _ := p.Allowance(v1.Underutilized, total, now.Add(wait)); allowed > 0 {
			open := *p
			open.Settings.Windows, open.Budgets = "", slices.DeleteFunc(slices.Clone(p.Budgets), func(b v1.Budget) bool { return b.Schedule != "" })
			return &open
		}
	}
	return p
}
