package queue

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/clock"
)

func TestALoopKeepsALongInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 7*time.Hour)
		defer cancel()
		passes := 0
		NewLoop("test", Settings{Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler)}).Run(ctx, func(context.Context) (time.Time, error) {
			passes++
			return time.Now().Add(6 * time.Hour), nil
		})
		assert.Equal(t, 2, passes)
	})
}

func TestWhichPollsAreSkipped(t *testing.T) {
	const s, interval, span, eventAt = time.Second, 10 * time.Second, 65 * time.Second, 15 * time.Second
	for name, c := range map[string]struct {
		stride int
		// The first pass asks for firstWait if that is set, and returns firstError.
		firstWait  time.Duration
		firstError error
		event      func(Loop, *atomic.Uint64)
		want       []time.Duration
	}{
		"none without a stride":     {want: []time.Duration{0, 10 * s, 20 * s, 30 * s, 40 * s, 50 * s, 60 * s}},
		"all but one in the stride": {stride: 3, want: []time.Duration{0, 30 * s, 60 * s}},
		"not after a change": {
			stride: 3, event: func(_ Loop, revision *atomic.Uint64) { revision.Add(1) }, want: []time.Duration{0, 20 * s, 50 * s},
		},
		"not a kick": {
			stride: 5, event: func(l Loop, _ *atomic.Uint64) { l.Kick() }, want: []time.Duration{0, eventAt, 60 * s},
		},
		"not one that gathers a kick": {
			stride: 3, event: func(l Loop, _ *atomic.Uint64) { l.KickAfter(8 * s) }, want: []time.Duration{0, 20 * s, 50 * s},
		},
		"not one asked for early": {stride: 3, firstWait: s, want: []time.Duration{0, s, 31 * s, 61 * s}},
		"not a retry": {
			stride: 7, firstError: errors.New("throttled"), want: []time.Duration{0, firstRetry},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), span)
				defer cancel()
				loop := NewLoop("test", Settings{Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler)})
				var revision atomic.Uint64
				if c.event != nil {
					time.AfterFunc(eventAt, func() { c.event(loop, &revision) })
				}
				start := time.Now()
				var passes []time.Duration
				idling := Idling{Interval: interval, Revision: revision.Load, Stride: func() int { return c.stride }}
				loop.Poll(ctx, idling, func(context.Context) (time.Time, error) {
					if passes = append(passes, time.Since(start)); len(passes) == 1 {
						return time.Now().Add(cmp.Or(c.firstWait, interval)), c.firstError
					}
					return time.Now().Add(interval), nil
				})
				assert.Equal(t, c.want, passes)
			})
		})
	}
}
