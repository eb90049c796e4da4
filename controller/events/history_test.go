package events

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	clocktesting "k8s.io/utils/clock/testing"

	"joiner.dev/joiner/api"
)

func TestAWarningThatRecursShowsItsLatestTime(t *testing.T) {
	first := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	clock := clocktesting.NewFakeClock(first)
	r := New(clock, slog.New(slog.DiscardHandler))
	for range 3 {
		r.Warn(Subject{Kind: "NodePool", Name: "default"}, "OutOfStock", "no machine")
		clock.Step(24 * time.Hour)
	}
	assert.Equal(t, []api.HistoryEntry{{
		Time: first.Add(48 * time.Hour), Warning: true, Subject: "NodePool/default", Reason: "OutOfStock", Message: "no machine", Earlier: 2, Since: first,
	}}, r.History().Entries)
}
