package api

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/quantity"
)

const annotationPrefix = "joiner.dev/"

// Annotations on a pool. They are not fields, so that they also work on Karpenter's CRDs.
const (
	// AnnotationPause is "true" to stop every voluntary disruption in the pool.
	AnnotationPause = "joiner.dev/pause-disruption"
	// AnnotationWindows lists when voluntary disruption may start, as "CRON for DURATION [in ZONE]; ...".
	AnnotationWindows = "joiner.dev/disruption-windows"
	// AnnotationMinNodes is the fewest nodes that the pool keeps.
	AnnotationMinNodes = "joiner.dev/min-nodes"
	// AnnotationHeadroom is spare room to keep: "cpu=4,memory=16Gi", or "10%" of what pods request.
	AnnotationHeadroom = "joiner.dev/headroom"
)

const maxMinNodes = 5000

// Settings are Joiner's additions to a pool.
// +kubebuilder:object:generate=true
type Settings struct {
	Paused bool
	// Windows is the text of AnnotationWindows.
	Windows  string
	MinNodes int
	// At most one of Headroom and HeadroomPercent is set.
	Headroom        corev1.ResourceList
	HeadroomPercent int
}

func readSettings(annotations map[string]string, check *checker) Settings {
	var settings Settings
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if strings.HasPrefix(key, annotationPrefix) {
			if err := settings.set(key, strings.TrimSpace(annotations[key])); err != nil {
				check.fail("metadata.annotations."+key, "%v", err)
			}
		}
	}
	return settings
}

func (s *Settings) set(key, value string) (err error) {
	switch key {
	case AnnotationPause:
		if s.Paused, err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("%q is neither true nor false", value)
		}
	case AnnotationWindows:
		s.Windows = value
		_, err = parseWindows(value)
	case AnnotationMinNodes:
		if s.MinNodes, err = strconv.Atoi(value); err != nil || s.MinNodes < 0 || s.MinNodes > maxMinNodes {
			return fmt.Errorf("%q is not a count from 0 to %d", value, maxMinNodes)
		}
	case AnnotationHeadroom:
		err = s.setHeadroom(value)
	default:
		err = fmt.Errorf("is not one of %s, %s, %s and %s", AnnotationPause, AnnotationWindows, AnnotationMinNodes, AnnotationHeadroom)
	}
	return err
}

func (s *Settings) setHeadroom(text string) error {
	invalid := fmt.Errorf("%q is neither like cpu=4,memory=16Gi nor a percentage up to 100%%", text)
	if number, isPercent := strings.CutSuffix(text, "%"); isPercent {
		percent, err := strconv.Atoi(number)
		if err != nil || percent < 0 || percent > 100 {
			return invalid
		}
		s.HeadroomPercent = percent
		return nil
	}
	s.Headroom = corev1.ResourceList{}
	for _, item := range commaList(text) {
		key, amount, _ := strings.Cut(item, "=")
		name := corev1.ResourceName(strings.TrimSpace(key))
		room, err := quantity.Parse(strings.TrimSpace(amount))
		known := name == corev1.ResourceCPU || name == corev1.ResourceMemory || strings.Contains(key, "/")
		if err != nil || !known {
			return invalid
		}
		s.Headroom[name] = room
	}
	return nil
}

func parseWindows(text string) ([]window, error) {
	var windows []window
	for item := range strings.SplitSeq(text, ";") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		schedule, rest, found := strings.Cut(item, " for ")
		if !found {
			return nil, fmt.Errorf("%q is not like \"0 22 * * mon-fri for 6h in Europe/Berlin\"", item)
		}
		length, zone, hasZone := strings.Cut(rest, " in ")
		if !hasZone {
			zone = "UTC"
		}
		parsed, err := parseWindow(schedule, strings.TrimSpace(length), strings.TrimSpace(zone))
		if err != nil {
			return nil, err
		}
		windows = append(windows, parsed)
	}
	return windows, nil
}

func (s *Settings) inWindow(now time.Time) bool {
	windows, err := parseWindows(s.Windows)
	return err == nil && (len(windows) == 0 || slices.ContainsFunc(windows, func(w window) bool { return w.open(now) }))
}
