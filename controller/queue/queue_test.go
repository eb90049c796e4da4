package queue

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/utils/clock"
)

const longestWait = time.Hour

// visits reconciles one key for a span of virtual time, and returns how far into it each visit came.
func visits(t *testing.T, span time.Duration, next func(elapsed time.Duration) time.Duration) (seen []time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), span)
		defer cancel()
		start := time.Now()
		q := New[string]("test", Settings{Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler)}).WaitingAtMost(longestWait)
		q.Add("node")
		q.Run(ctx, 1, func(context.Context, string) (time.Time, error) {
			seen = append(seen, time.Since(start))
			if due := next(time.Since(start)); due > 0 {
				return start.Add(due), nil
			}
			return time.Time{}, nil
		})
	})
	return seen
}

func TestAKeyDoesNotWaitForTheDeadlineOfAnObjectThatHasGone(t *testing.T) {
	const expiry, deleted = 24 * time.Hour, time.Minute
	seen := visits(t, 2*expiry, func(elapsed time.Duration) time.Duration {
		if elapsed < deleted {
			return expiry
		}
		return 0
	})
	assert.Equal(t, []time.Duration{0, longestWait}, seen)
}

func TestADistantDeadlineIsMetExactly(t *testing.T) {
	const expiry = 2*longestWait + time.Second
	seen := visits(t, 2*expiry, func(elapsed time.Duration) time.Duration {
		if elapsed < expiry {
			return expiry
		}
		return 0
	})
	assert.Equal(t, []time.Duration{0, longestWait, 2 * longestWait, expiry}, seen)
}
