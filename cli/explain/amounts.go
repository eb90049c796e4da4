package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func amounts(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if quantity := list[name]; name != corev1.ResourcePods && !quantity.IsZero() {
			parts = append(parts, fmt.Sprintf("%s %s", name, amount(name, list)))
		}
	}
	if parts == nil {
		return "nothing"
	}
	return strings.Join(parts, ", ")
}

func amount(name corev1.ResourceName, list corev1.ResourceList) string {
	quantity := list[name]
	value, unit := quantity.AsApproximateFloat64(), ""
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		if value, unit = value/(1<<20), "Mi"; value >= 1024 {
			value, unit = value/1024, "Gi"
		}
	}
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.3f", value), "0"), ".") + unit
}
