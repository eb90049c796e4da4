package api

import (
	"fmt"
	"time"
)

// Never is how manifests write a duration without end.
const Never = "Never"

// ParseDuration reads a duration such as 1h30m, or Never, for which it returns nil.
func ParseDuration(text string) (*time.Duration, error) {
	if text == Never {
		return nil, nil //nolint:nilnil // nil is the value that stands for Never.
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return nil, fmt.Errorf("%q is not a duration such as 30s, 10m or 720h, nor Never", text)
	}
	return &duration, nil
}

// FormatDuration is the inverse of ParseDuration, in whole seconds as the CRDs demand.
func FormatDuration(duration *time.Duration) string {
	if duration == nil {
		return Never
	}
	return duration.Truncate(time.Second).String()
}
