package api

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "joiner.dev/joiner/api/v1"
)

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"Never", "0s", "720h", "1h30m", "1.5s", "-1s", "-0", "2562047h47m16s", "9999999999h", "30d", "", "1µs"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		duration, err := ParseDuration(text)
		if err != nil {
			return
		}
		written := FormatDuration(duration)
		require.Regexp(t, `^(([0-9]+(s|m|h))+|Never)$`, written, "the CRDs' pattern")
		again, err := ParseDuration(written)
		require.NoError(t, err)
		if duration == nil {
			require.Nil(t, again)
		} else {
			require.Equal(t, duration.Truncate(time.Second), *again)
		}
	})
}

var fuzzNow = time.Date(2026, 3, 29, 1, 30, 0, 0, time.UTC)

func FuzzBudget(f *testing.F) {
	for _, seed := range [][3]string{
		{"10%"}, {"0"}, {"100%"}, {"101%"}, {"-1"}, {"2147483647"}, {"99999999999"}, {"5", "0 9 * * mon-fri", "8h"}, {"0", "@daily", "10m"},
		{"0", "@every 1h", "1h"}, {"0", "0 0 30 2 *", "1h"}, {"0", "TZ=UTC * * * * *", "1m"}, {"0", "*/0 * * * *", "1m"}, {"0", "* * * * *", "2562047h"},
	} {
		f.Add(seed[0], seed[1], seed[2], uint16(7))
	}
	f.Fuzz(func(t *testing.T, nodes, schedule, duration string, total uint16) {
		wire := v1.Budget{Nodes: nodes, Schedule: schedule, Duration: duration}
		parsed, err := parseBudget(wire)
		if err != nil {
			return
		}
		allowed, rule := (&Pool{Budgets: []v1.Budget{wire}}).Allowance(v1.Drifted, int(total), fuzzNow)
		require.GreaterOrEqual(t, allowed, 0)
		if parsed.percent && rule != "" {
			require.LessOrEqual(t, allowed, int(total))
			require.Equal(t, parsed.amount > 0 && total > 0, allowed > 0, "a share is rounded up")
		}
	})
}

func FuzzWindows(f *testing.F) {
	for _, seed := range []string{
		"", ";", "0 22 * * mon-fri for 6h in Europe/Berlin", "@daily for 1h; 0 2 * * * for 30m in America/New_York", "* * * * * for 0s",
		" for 1h", "* * * * * for 1h in ", "* * * * * for 1h in ../zone", "0 0 31 2 * for 1h", "CRON_TZ=UTC for 1h", ", , , , , for 1h",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		windows, err := parseWindows(text)
		if open := (&Settings{Windows: text}).inWindow(fuzzNow); err != nil {
			require.False(t, open, "windows that cannot be read allow nothing")
		}
		for _, w := range windows {
			if opens := w.schedule.Next(fuzzNow); !opens.IsZero() {
				require.True(t, w.open(opens), "a window is open when its schedule fires")
			}
		}
	})
}

func survivesRewriting[R Record](t *testing.T, text string) {
	record, err := Decode[R](text)
	if err != nil {
		return
	}
	written := Encode(record)
	again, err := Decode[R](written)
	require.NoError(t, err)
	require.Equal(t, written, Encode(again))
}

func FuzzStoredRecords(f *testing.F) {
	for _, seed := range []string{
		`{"1-abc":3,"":-1}`, `{"1-abc":2147483648}`, `null`, `[]`, `{"choices":[{"type":"a","zones":null}],"capacity":{"cpu":"1e3","memory":"-1Gi"}}`,
		`{"id":"a","started":"2026-03-01T12:00:00Z","claims":["a"],"request":{"a":[1]}}`, `{"started":"2026-03-01T12:00:00+24:00"}`,
		`{"since":"0000-01-01T00:00:00+23:59","price":1e308,"moved":{"a":1}}`, `{"NodePool/a":{"types":{"a":{"memory":"1Gi"}}}}`, `{"a/b":{"since":null}}`,
	} {
		f.Add(`{"version":1,"value":` + seed + `}`)
	}
	f.Add(`{"version":2}`)
	f.Fuzz(func(t *testing.T, text string) {
		survivesRewriting[Slots](t, text)
		survivesRewriting[Order](t, text)
		survivesRewriting[Launch](t, text)
		survivesRewriting[Move](t, text)
		survivesRewriting[Learned](t, text)
		survivesRewriting[Surges](t, text)
	})
}
